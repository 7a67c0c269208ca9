// Command hetzner-autoscaler serves the Hetzner Cloud provider to a stock
// cluster-autoscaler, and checks, shows and rehearses its configuration.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
)

// gcPercent keeps the peak low while a large config or list is read. Memory is a sidecar's tight limit.
const gcPercent = 10

func main() {
	runtime.MemProfileRate = 0 // Nothing reads the profile, whose table takes over a mebibyte.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	err := newRootCommand(os.Getenv).ExecuteContext(ctx)
	stop()
	klog.Flush()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(exitStatus(err))
	}
}

func exitStatus(err error) int {
	switch {
	case errors.Is(err, errChanges), errors.Is(err, errDiffers):
		return 2
	case errors.Is(err, errNotJoined):
		return 3
	case errors.Is(err, errLeftBehind):
		return 4
	}
	return 1
}

func newRootCommand(getenv func(string) string) *cobra.Command {
	root := &cobra.Command{
		Use:   "hetzner-autoscaler",
		Short: "A cluster-autoscaler cloud provider for Hetzner Cloud",
		Long: `A cluster-autoscaler cloud provider for Hetzner Cloud.

It needs HCLOUD_TOKEN, and HCLOUD_CLUSTER_CONFIG_FILE with the path of a file
that describes the pools. Pools can also be given with --nodes.`,
		Example:       "  hetzner-autoscaler demo",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	// cobra's own flag would need a template, and with text/template the linker keeps every unused method.
	showVersion := root.Flags().Bool("version", false, "print the version")
	root.RunE = func(cmd *cobra.Command, _ []string) error {
		if *showVersion {
			return currentVersion().WriteText(cmd.OutOrStdout())
		}
		return cmd.Help()
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	klogFlags := flag.NewFlagSet("klog", flag.ContinueOnError)
	klog.InitFlags(klogFlags)
	verbosity := klogFlags.Lookup("v")
	verbosity.Usage = "log verbosity; 5 adds each API request"
	root.PersistentFlags().AddGoFlag(verbosity)

	root.AddCommand(
		newServeCommand(getenv), newValidateCommand(getenv), newPlanCommand(getenv), newTryCommand(getenv),
		newStatusCommand(getenv), newCleanupCommand(getenv), newSimulateCommand(getenv), newDemoCommand(),
		newVersionCommand(),
	)
	return root
}
