package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/preview"
)

var errChanges = errors.New("the configuration would change, or does not match, the servers that run now")

func newPlanCommand(getenv func(string) string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show what a configuration would do to the servers that run now",
		Long: `Show, for each pool, which servers would be replaced and why, which would drift
and stay, and which firewalls would change. Show servers that would be left without
a pool or above a limit, and the monthly cost before and after.

It finds the cluster as kubectl does. It then knows which servers are its Nodes,
and what keeps each from being drained or replaced.

It reads the same environment and flags as serve, changes nothing, and works with
a read-only token. It exits with 0 for no change, 2 for a change, and 1 if validate
would fail or the servers could not be read.`,
		Example: `  HCLOUD_CLUSTER_CONFIG_FILE=changed.yaml hetzner-autoscaler plan

  # In CI
  hetzner-autoscaler plan --strict --output=json`,
		Args: cobra.NoArgs,
	}
	check := addCheckFlags(cmd, getenv)
	cluster := addClusterFlags(cmd, check.Options, getenv)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		seen, err := cluster.look(cmd.Context())
		if err != nil {
			return err
		}
		check.Cluster.Kubeconfig = "" // It has been checked, and with --context it needs no current one.
		changes := preview.Read(cmd.Context(), check.source(), nil, check.Expander.Enabled(), seen)
		err = check.conclude(cmd.OutOrStdout(), changes, &changes.Verdict)
		if err == nil && changes.Changed {
			return errChanges
		}
		return err
	}
	return cmd
}
