//go:build deploy

package chart

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/validate"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// samples returns the values files of each sample release, by a name for it.
// A guide's values are complete, and those on the chart's page add to others.
func samples(t *testing.T) map[string][]string {
	t.Helper()
	files, err := filepath.Glob(chart + "ci/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	all := map[string][]string{}
	for _, file := range files {
		all[filepath.Base(file)] = []string{file}
	}
	blocks := captures("(?s)```yaml\n(.*?) *```", read(t, manual))
	require.NotEmpty(t, blocks)
	for i, block := range blocks {
		all[fmt.Sprint("manual-", i+1)] = []string{minimalValues, tempYAML(t, block)}
	}
	for _, guide := range guides(t) {
		all[guide] = []string{guideValues(t, guide)}
	}
	return all
}

func TestEverySampleLints(t *testing.T) {
	for name, files := range samples(t) {
		t.Run(name, func(t *testing.T) {
			args := []string{"lint", "--strict", chart}
			for _, file := range files {
				args = append(args, "--values", file)
			}
			assert.Contains(t, mustRun(t, "helm", args...), "0 chart(s) failed")
		})
	}
}

func TestEverySampleValidates(t *testing.T) {
	binary := build(t, "")
	cloud := simulator.New(simulator.Options{})
	cloud.AddSampleProject()
	endpoint, stop, err := cloud.Listen(t.Context(), "127.0.0.1:0")
	require.NoError(t, err)
	defer stop()

	for name, files := range samples(t) {
		t.Run(name, func(t *testing.T) {
			release := render(t, files...)
			provider := release.start(t, release.pod(t).provider)
			provider.env[config.EnvEndpoint] = endpoint
			require.Equal(t, "serve", provider.args[0])

			// Offline, neither the token file nor any name is looked at.
			for _, command := range [][]string{{"validate", "--offline"}, {"validate"}} {
				cmd := exec.CommandContext(t.Context(), binary,
					slices.Concat(command, provider.args[1:], []string{"--output=json"})...)
				for name, value := range provider.env {
					cmd.Env = append(cmd.Env, name+"="+value)
				}
				stdout, err := run(cmd)
				require.NoError(t, err, command)
				validation := parse[validate.Validation](t, stdout)
				assert.Empty(t, withoutNotices(validation.Problems), command)
				assert.NotEmpty(t, validation.Pools, command)
			}
		})
	}
}
