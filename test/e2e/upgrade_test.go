//go:build e2e

package e2e

import (
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const lastRelease = "f33b81d"

func TestUpgradeFromTheLastReleaseAndBackBuysAndDeletesNothing(t *testing.T) {
	through(t, func(t *testing.T, c *cluster) {
		const size = 3
		source, binary := buildRelease(t, lastRelease)
		today := setup{pools: []pool{{
			nodes:   "0:5:cx23:fsn1:workers",
			Replace: replace{When: []string{"image", "cloudInit", "serverType", "unhealthy"}},
		}}}
		released := today
		released.binary = binary

		// The release's rights stay throughout, since an upgrade by the image alone must work.
		todaysPod := c.install(today)
		c.administer("kubectl", "apply", "-f", source+"/examples/rbac.yaml",
			"-f", source+"/examples/deployment-sidecar.yaml")
		releasedPod := c.deployedPod()
		a := c.runPod(releasedPod, released)
		c.addPods(size, safeToEvict)
		c.awaitBound(size)
		a.settle()
		require.Equal(t, times(size, ""), c.owners(), "the release knows no identity")
		servers, bindings := names(c.cloud.Servers()), c.bindings()
		requireUnchanged := func(a *autoscaler) {
			a.awaitScans(3 * scansToSettle)
			require.Equal(t, size, a.status("workers").Health.CloudProviderTarget)
			require.Equal(t, servers, names(c.cloud.Servers()))
			require.Empty(t, c.cloud.Deleted())
			require.Empty(t, a.orders())
			require.Equal(t, bindings, c.bindings())
		}

		a.stop()
		a = c.runPod(todaysPod, today)
		c.await("the servers to be adopted", func() bool { return slices.Equal(times(size, c.identity()), c.owners()) })
		requireUnchanged(a)
		text, exitCode := a.askStatus()
		assert.Zero(t, exitCode, "no server may be due for replacement:\n%s", text)

		a.stop()
		requireUnchanged(c.runPod(releasedPod, released))
	}, overGRPC)
}

// buildRelease takes a commit from the Git history, and builds it with the developer's module and build caches.
func buildRelease(t *testing.T, commit string) (source, binary string) {
	source = t.TempDir()
	archive, binary := filepath.Join(source, "source.tar"), filepath.Join(source, "hetzner-autoscaler")
	for _, line := range [][]string{
		{"git", "-C", repository, "archive", "--output", archive, commit},
		{"tar", "-C", source, "-xf", archive},
		{"go", "build", "-C", source, "-buildvcs=false", "-o", binary, "./cmd/hetzner-autoscaler"},
	} {
		output, err := exec.CommandContext(t.Context(), line[0], line[1:]...).CombinedOutput()
		require.NoError(t, err, "%q: %s", line, output)
	}
	return source, binary
}

// stop ends a Pod in the kubelet's order: the sidecar last.
func (a *autoscaler) stop() {
	a.main.stop(syscall.SIGTERM)
	a.provider.stop(syscall.SIGTERM)
}
