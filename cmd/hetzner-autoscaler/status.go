package main

import (
	"github.com/spf13/cobra"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report"
)

func newStatusCommand(getenv func(string) string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the pools' servers, their cost, and what has drifted",
		Long: `Show the pools and their servers, the cost, the remaining request budget, servers
of unknown pools, and running servers whose firewalls or image differ from today's
configuration.

It reads the same environment and flags as serve, changes nothing, and works with
a read-only token.`,
		Example: "  hetzner-autoscaler status --nodes=0:10:cx23:fsn1:workers",
		Args:    cobra.NoArgs,
	}
	opts, output := addServeFlags(cmd), addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		status, err := report.ReadStatus(cmd.Context(), config.Source{Getenv: getenv, Nodes: opts.Provider.NodeGroupSpecs}, nil)
		if err != nil {
			return err
		}
		return output.write(cmd.OutOrStdout(), status)
	}
	return cmd
}
