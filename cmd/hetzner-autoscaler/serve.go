package main

import (
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/sidecar/serve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/version"
)

func newServeCommand(getenv func(string) string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the provider to cluster-autoscaler over gRPC",
		Long: `Serve the provider to a cluster-autoscaler, 1.32 or later, that runs with
--cloud-provider=externalgrpc.

Whoever can call this server can buy and delete servers, so it needs either
mutual TLS or an explicit --insecure.

In a Pod, or with --kubeconfig, it watches the cluster so that it can replace
nodes safely, and keep those with data. The autoscaler's own rights are enough for that.

With --expander-address it is also the autoscaler's gRPC expander, which picks
among each pool's sizes and fallbacks. Put grpc first in the autoscaler's --expander.`,
		Example: `  # As a sidecar, reachable only inside the Pod
  hetzner-autoscaler serve --insecure --nodes=0:10:cx23:fsn1:workers

  # With the expander, for an autoscaler that has --expander=grpc,least-waste
  # --grpc-expander-url=127.0.0.1:8088 --grpc-expander-cert=/expander/tls.crt
  hetzner-autoscaler serve --insecure --nodes=0:10:cx23:fsn1:workers \
    --expander-address=127.0.0.1:8088 --expander-cert-dir=/expander

  # Over the network
  hetzner-autoscaler serve --nodes=0:10:cx23:fsn1:workers --address=:8086 \
    --tls-cert=tls.crt --tls-key=tls.key --tls-client-ca=ca.crt`,
		Args: cobra.NoArgs,
	}
	opts := addServeFlags(cmd)
	pod := cmd.Flags().String(serve.InheritFlag, "",
		"this Pod, as <namespace>/<name>; take --nodes, --skip-nodes-with-*, the taint flags and HCLOUD_* "+
			"from the autoscaler in it")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		klog.FromContext(ctx).Info("Starting hetzner-autoscaler", "version", version.String())
		opts.Provider.Getenv = getenv
		if *pod != "" {
			if err := opts.Inherit(ctx, *pod); err != nil {
				return fmt.Errorf("--%s: %w", serve.InheritFlag, err)
			}
		}
		return serve.Run(ctx, *opts)
	}
	return cmd
}

// addServeFlags is also used by validate, plan, try and status, so that each takes serve's command line.
func addServeFlags(cmd *cobra.Command) *serve.Options {
	opts, flags := &serve.Options{}, cmd.Flags()
	flags.StringArrayVar(&opts.Provider.NodeGroupSpecs, "nodes", nil,
		"a pool, as <min>:<max>:<type>:<location>:<name>; repeatable")
	flags.StringVar(&opts.Address, "address", "127.0.0.1:8086", "where serve listens for gRPC")
	flags.StringVar(&opts.MetricsAddress, "metrics-address", ":8087",
		"where serve listens for /metrics, /status, /healthz and /readyz; port 0 picks a free one")
	flags.StringVar(&opts.Security.CertFile, "tls-cert", "", "the gRPC server's certificate, as a PEM file")
	flags.StringVar(&opts.Security.KeyFile, "tls-key", "", "the key of --tls-cert, as a PEM file")
	flags.StringVar(&opts.Security.ClientCAFile, "tls-client-ca", "",
		"the authority that signs the autoscaler's certificate, as a PEM file")
	flags.BoolVar(&opts.Security.Insecure, "insecure", false, "serve gRPC to anyone who can reach --address")
	flags.StringVar(&opts.Expander.Address, "expander-address", "",
		"where serve listens as the autoscaler's gRPC expander; off if empty")
	flags.StringVar(&opts.Expander.CertDir, "expander-cert-dir", "",
		"the directory of the expander's tls.crt and tls.key; serve makes a self-signed pair if both are absent")
	flags.BoolVar(&opts.Expander.Cheapest, "expander-cheapest", false,
		"have the expander also choose among pools, by the lowest cost")
	flags.BoolVar(&opts.Cluster.Watch, "watch-cluster", true,
		"watch Nodes, pods, disruption budgets and volumes, and record Events on Nodes")
	flags.StringVar(&opts.Cluster.Kubeconfig, "kubeconfig", "",
		"the file that says how to reach the cluster; by default, serve uses its Pod's service account")
	serve.AddAutoscalerFlags(flags, &opts.Provider)
	return opts
}
