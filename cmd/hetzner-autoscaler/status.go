package main

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/spf13/cobra"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/command/remote"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/status"
)

const findTheProvider = "Name the provider's cluster with --kubeconfig or --context, " +
	"or its port with --provider=URL. With its --nodes flags, status reads Hetzner's API"

var errNeedsAttention = errors.New(
	"a server has drifted or is unhealthy, a pool is stuck or keeps failing, or the provider knows too little to tell")

func newStatusCommand(getenv func(string) string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show what needs attention, and each pool's servers, cost and drift",
		Long: `Show what needs attention, then each pool: its servers, whether it can grow, its
last failures, what is being replaced or held, its cost, and what has drifted.

It asks a running provider, which needs no token or config. Inside the Pod, that is
the one on this host. Elsewhere it finds the cluster as kubectl does, and forwards
a port to the Pod that leads.

With --nodes or --values it reads Hetzner's API instead, with the same environment
as serve and a read-only token. It does the same if no provider answers. That shows
servers, cost, drift and, with a kubeconfig, Nodes, but no orders or replacements.`,
		Example: `  hetzner-autoscaler status
  hetzner-autoscaler status --context=production

  # With nothing but kubectl, for a sidecar
  kubectl -n kube-system exec deployment/hetzner-autoscaler -c provider -- /hetzner-autoscaler status

  # In CI, from Hetzner's API
  hetzner-autoscaler status --exit-code --nodes=0:10:cx23:fsn1:workers`,
		Args: cobra.NoArgs,
	}
	opts, output := addServeFlags(cmd), addOutputFlag(cmd)
	cluster := addClusterFlags(cmd, opts, getenv)
	getenv = addValuesFlags(cmd, opts, getenv)
	provider := cmd.Flags().String("provider", "", "the URL of a running provider's metrics port")
	exitCode := cmd.Flags().Bool("exit-code", false, "exit with 1 if "+errNeedsAttention.Error())
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		ctx, source := cmd.Context(), config.Source{Getenv: getenv, Nodes: opts.Provider.NodeGroupSpecs}
		var st *status.Status
		switch {
		case cmd.Flags().Changed("provider"):
			st, err = status.Fetch(ctx, *provider)
		case len(source.Nodes) > 0, cmd.Flags().Changed("values"):
			st, err = readStatus(ctx, cluster, source)
		case cluster.target().IsGiven():
			st, err = leaderStatus(ctx, cluster)
		default:
			st, err = nearestStatus(ctx, cluster, source)
		}
		if err != nil {
			return err
		}
		if err := output.write(cmd.OutOrStdout(), st); err != nil || !*exitCode || !st.Fails() {
			return err
		}
		return errNeedsAttention
	}
	return cmd
}

func readStatus(ctx context.Context, cluster *clusterFlags, source config.Source) (*status.Status, error) {
	seen, err := cluster.look(ctx)
	if err != nil {
		return nil, err
	}
	return status.Read(ctx, source, nil, seen)
}

func leaderStatus(ctx context.Context, flags *clusterFlags) (*status.Status, error) {
	cluster, err := flags.connect()
	if err != nil {
		return nil, err
	}
	return cluster.Status(ctx)
}

// nearestStatus asks the provider on this host, then that of the current context, and then the API about the config
// file's pools.
func nearestStatus(ctx context.Context, cluster *clusterFlags, source config.Source) (*status.Status, error) {
	host, port, err := net.SplitHostPort(cluster.serve.MetricsAddress)
	if err != nil {
		return nil, fmt.Errorf("--metrics-address: %w", err)
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	st, unanswered := status.Fetch(ctx, net.JoinHostPort(host, port))
	if unanswered == nil {
		return st, nil
	}
	if st, err = leaderStatus(ctx, cluster); err == nil {
		return st, nil
	} else if !errors.Is(err, remote.ErrNoKubeconfig) {
		unanswered = err
	}
	st, err = readStatus(ctx, cluster, source)
	if err != nil {
		return nil, errors.Join(unanswered, errors.New("no provider answered. "+findTheProvider), err)
	}
	st.Problems.Addf(config.Notice, "--provider", "read the API, since this failed: %v", unanswered)
	if len(st.Pools) == 0 { // Nothing was checked, so --exit-code must not pass.
		st.Problems = st.Problems.Without("--nodes")
		st.Attention = append(st.Attention, status.Finding{
			Kind: status.UnknownPools, Fails: true,
			Message: "No provider answered, and no pools were given. " + findTheProvider + ".",
		})
	}
	return st, nil
}
