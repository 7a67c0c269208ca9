package main

import (
	"fmt"
	"io"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/version"
)

type versionInfo struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func currentVersion() versionInfo {
	return versionInfo{version.String(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
}

func (v versionInfo) WriteText(w io.Writer) error {
	_, err := fmt.Fprintln(w, "hetzner-autoscaler", v.Version, v.Go, v.Platform)
	return err
}

func newVersionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  hetzner-autoscaler version --output=json",
		Args:    cobra.NoArgs,
	}
	output := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return output.write(cmd.OutOrStdout(), currentVersion())
	}
	return cmd
}
