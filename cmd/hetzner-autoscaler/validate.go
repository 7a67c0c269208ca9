package main

import (
	"github.com/spf13/cobra"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/validate"
)

func newValidateCommand(getenv func(string) string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "validate",
		Short: "Show what a configuration would buy, and all that is wrong with it",
		Long: `Show what a new server of each pool would be and cost, then every problem, and
last what all pools cost at min, at max, and on their most expensive choices.

It reads the same environment and flags as serve, changes nothing, and works with
a read-only token. It exits with 1 if serve would not start, a pool could not grow,
or the API could not be reached.`,
		Example: `  hetzner-autoscaler validate --nodes=0:10:cx23:fsn1:workers

  # In CI, without a token
  hetzner-autoscaler validate --offline --strict --output=json --nodes=0:10:cx23:fsn1:workers`,
		Args: cobra.NoArgs,
	}
	check := addCheckFlags(cmd, getenv)
	offline := cmd.Flags().Bool("offline", false, "check only what needs no API and no token")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var validation *validate.Validation
		if *offline {
			validation = validate.Offline(check.source())
		} else {
			validation = validate.Online(cmd.Context(), check.source(), nil, check.Expander.Enabled())
		}
		return check.conclude(cmd.OutOrStdout(), validation, &validation.Verdict)
	}
	return cmd
}
