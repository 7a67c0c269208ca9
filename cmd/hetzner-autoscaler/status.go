package main

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/spf13/cobra"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/status"
)

const findTheProvider = "If the provider runs elsewhere, name its metrics port with --provider=URL. " +
	"If it is compiled into the autoscaler, it has no such port: give its --nodes flags, and status reads Hetzner's API"

var errNeedsAttention = errors.New("a server has drifted or is unhealthy, a pool is stuck, or the provider's view is too old to tell")

func newStatusCommand(getenv func(string) string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show what needs attention, and each pool's servers, cost and drift",
		Long: `Show what needs attention, then each pool: its servers, whether it can grow, its
last failures, what is being replaced or held, its cost, and what has drifted.

It asks a running provider, which needs no token or config: the one at --provider,
or else the one on this host's --metrics-address, as inside the Pod.

With --nodes or --values it reads the API instead, with the same environment as
serve and a read-only token. It does the same if no provider answers here. The API
shows servers, cost and drift, but no orders, Nodes or replacements.`,
		Example: `  kubectl -n kube-system exec deployment/hetzner-autoscaler -c provider -- /hetzner-autoscaler status

  # Through kubectl port-forward
  hetzner-autoscaler status --provider=http://127.0.0.1:8087

  # In CI, or for a provider that is compiled in
  hetzner-autoscaler status --exit-code --nodes=0:10:cx23:fsn1:workers`,
		Args: cobra.NoArgs,
	}
	opts, output := addServeFlags(cmd), addOutputFlag(cmd)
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
			st, err = status.Read(ctx, source, nil)
		default:
			st, err = localStatus(ctx, opts.MetricsAddress, source)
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

// localStatus asks the provider on this host, or else the API about the config file's pools.
func localStatus(ctx context.Context, metricsAddress string, source config.Source) (*status.Status, error) {
	host, port, err := net.SplitHostPort(metricsAddress)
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
	st, err = status.Read(ctx, source, nil)
	if err != nil {
		return nil, errors.Join(unanswered, errors.New("no provider answered. "+findTheProvider), err)
	}
	st.Problems.Addf(config.Notice, "--provider", "read the API, since this failed: %v", unanswered)
	if len(st.Pools) == 0 { // Nothing was checked, so --exit-code must not pass.
		st.Problems = st.Problems.Without("--nodes")
		st.Attention = append(st.Attention, status.Finding{
			Kind: status.UnknownPools, Fails: true, Message: "No provider answered, and no pools were given. " + findTheProvider + ".",
		})
	}
	return st, nil
}
