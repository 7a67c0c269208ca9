package main

import (
	"github.com/spf13/cobra"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/command/demo"
)

func newDemoCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "demo",
		Short:   "Watch two pools grow, fall back, return and shrink in a simulated cloud",
		Example: "  hetzner-autoscaler demo",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return demo.Run(cmd.Context(), cmd.OutOrStdout()) },
	}
}
