//go:build deploy

package chart

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

const guidesDir = repository + "docs/guides/"

func guides(t *testing.T) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(guidesDir)
	require.NoError(t, err)
	require.NotEmpty(t, entries)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// guideValues returns a file with a guide's chart values.
func guideValues(t *testing.T, guide string) string {
	t.Helper()
	blocks := captures("(?s)```yaml\n(.*?) *```", read(t, guidesDir+guide))
	require.Len(t, blocks, 1)
	return tempYAML(t, blocks[0])
}

func TestEveryGuideGivesItsPoolAFirewallAndTheFlagsThatItNeeds(t *testing.T) {
	for _, guide := range guides(t) {
		t.Run(guide, func(t *testing.T) {
			release := render(t, guideValues(t, guide))
			pools := release.providerConfig(t).Pools
			require.Len(t, pools, 1)
			assert.NotEmpty(t, pools[0].Firewalls)
			flags := strings.Join(release.pod(t).autoscaler.Args, " ")
			assert.Contains(t, flags, "--enforce-node-group-min-size=true")
			assert.Equal(t, pools[0].ScaleDown.KeepPaidHour,
				strings.Contains(flags, "--scale-down-delay-after-add=0s"), flags)
		})
	}
}

func TestTheRecipeForCIShowsAChangeAndFailsForAMistake(t *testing.T) {
	binary := build(t, "")
	cloud := simulator.New(simulator.Options{})
	cloud.AddSampleProject()
	cloud.AddServer(simulator.Server{
		Name: "outdated", Type: "cx33", Labels: map[string]string{config.PoolLabel: "workers"},
	})
	endpoint, stop, err := cloud.Listen(t.Context(), "127.0.0.1:0")
	require.NoError(t, err)
	defer stop()

	_, recipe, _ := strings.Cut(read(t, repository+"docs/operating.md"), "\n## Check a change in CI\n")
	recipe, _, _ = strings.Cut(recipe, "\n## ")
	check := func(values string) (string, error) {
		shell := exec.CommandContext(t.Context(), "bash", "-ec",
			strings.Join(captures("(?s)```sh\n(.*?)```", recipe), ""))
		shell.Dir = t.TempDir()
		shell.Env = []string{
			"PATH=" + filepath.Dir(binary) + ":" + os.Getenv("PATH"), "HCLOUD_TOKEN=any", "HCLOUD_ENDPOINT=" + endpoint,
		}
		require.NoError(t, os.CopyFS(filepath.Join(shell.Dir, "charts/hetzner-autoscaler"), os.DirFS(chart)))
		require.NoError(t, os.WriteFile(filepath.Join(shell.Dir, "values.yaml"), []byte(values), 0o600))
		output, err := shell.CombinedOutput()
		return string(output), err
	}

	values := read(t, guideValues(t, "new-image.md"))
	output, err := check(values)
	require.NoError(t, err, output)
	assert.Regexp(t, "replace.*outdated", output)

	output, err = check(strings.Replace(values, "[cluster]", "[clutser]", 1))
	require.Error(t, err, output)
	assert.Contains(t, output, `no firewall "clutser"`)
}
