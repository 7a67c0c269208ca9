package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/chart"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/sidecar/serve"
)

// addValuesFlags lets a command take the chart's values. If they are given, opts and the
// returned variables are those of the chart's provider by the time that the command runs.
func addValuesFlags(cmd *cobra.Command, opts *serve.Options, getenv func(string) string) func(string) string {
	var files chart.Files
	cmd.Flags().StringSliceVarP(&files.Values, "values", "f", nil,
		"the chart's values, in place of --nodes and all variables but the token and the endpoint; repeatable")
	cmd.Flags().StringArrayVar(&files.SetFile, "set-file", nil,
		"with --values, a value from a file, as in pools.workers.cloudInit=FILE; repeatable")
	cmd.MarkFlagsMutuallyExclusive("values", "nodes")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if len(files.Values) == 0 {
			if len(files.SetFile) > 0 {
				return errors.New("--set-file adds to the chart's values; give those with --values")
			}
			return nil
		}
		files.Stdin = cmd.InOrStdin()
		provider, err := chart.Read(files, getenv)
		if err != nil {
			return fmt.Errorf("--values: %w", err)
		}
		getenv, opts.Provider.NodeGroupSpecs = provider.Getenv, provider.Nodes
		opts.Cluster.Watch = !provider.WithoutView
		if provider.Expander {
			opts.Expander = serve.Expander{Address: "127.0.0.1:8088", CertDir: "/etc/expander"}
		}
		if err := contract.ParseFlags(unsetAutoscalerFlags(cmd.Flags()), provider.AutoscalerArgs); err != nil {
			return fmt.Errorf("--values: autoscaler.extraArgs: %w", err)
		}
		return nil
	}
	return func(name string) string { return getenv(name) }
}
