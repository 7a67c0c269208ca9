//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

func TestMovingFromUpstreamReplacesNoServer(t *testing.T) {
	through(t, func(t *testing.T, c *cluster) {
		c.installUpstream(clientSide)
		rights, err := c.runGuide("Check the rights")
		require.NoError(t, err)
		assert.Regexp(t, `^(.+: yes\n){4}$`, rights)
		moveFromUpstream(t, c)
	}, overGRPC)
}

func TestMovingFromUpstreamOnTheHostNetworkUsesMutualTLS(t *testing.T) {
	through(t, func(t *testing.T, c *cluster) {
		c.installUpstream(serverSide, "hostNetwork: false", "hostNetwork: true")
		require.NoError(t, c.followGuide("On the host network"))
		a := moveFromUpstream(t, c)
		assert.NotEmpty(t, a.provider.command.flag("--tls-client-ca"))
	}, overGRPC)
}

// moveFromUpstream starts with two busy servers, as upstream leaves them, and ends with upstream's Deployment again.
func moveFromUpstream(t *testing.T, c *cluster) *autoscaler {
	c.addJoinedServer(worker("workers-5c1f0e7a9b3d2468"))
	c.addJoinedServer(worker("workers-7e24b8d0c6a1f359"))
	c.addPods(2)
	c.awaitBound(2)
	upstream, servers, bindings := c.deployedPod(), c.cloud.Servers(), c.bindings()

	require.NoError(t, c.followGuide("Add the sidecar"))
	assert.Equal(t, upstream.Spec.Containers[0].Image, c.deployedPod().Spec.Containers[0].Image)
	a := c.runPod(c.deployedPod(), setup{})
	a.settle()
	assert.Equal(t, 2, a.status("workers").Health.CloudProviderTarget)
	assert.Zero(t, a.status("edge").Health.CloudProviderTarget)
	adopted := c.cloud.Servers()
	assert.Equal(t, times(2, c.identity()), c.owners())
	for i, server := range adopted {
		adopted[i].Labels = map[string]string{poolLabel: server.Labels[poolLabel]}
	}
	assert.Equal(t, servers, adopted, "only their labels have changed")
	assert.Equal(t, bindings, c.bindings())

	// The pool grows with upstream's settings, and upstream's servers can be scaled down.
	c.addPods(1)
	c.awaitBound(3)
	assert.EqualValues(t, simulator.NetworkK8s, c.cloud.Servers()[2].Network)
	assert.Empty(t, c.cloud.Deleted())
	c.deletePods()
	c.awaitServers(0)
	assert.Equal(t, times(3, "workers cx23 fsn1"), c.bought())

	require.NoError(t, c.followGuide("Going back"))
	assert.Equal(t, upstream, c.deployedPod())
	return a
}

func TestSidecarOutlastsTheInstallersNextApplyAndTakesItsChanges(t *testing.T) {
	t.Parallel()
	for name, apply := range map[string][]string{"client-side": clientSide, "server-side": serverSide} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, overGRPC)
			c.installUpstream(apply)
			require.NoError(t, c.followGuide("Add the sidecar"))
			moved := c.deployedPod()
			c.applyUpstream(apply)
			assert.Equal(t, moved, c.deployedPod())

			c.applyUpstream(apply, "0:3:CX23:FSN1:workers", "1:3:CX33:FSN1:workers", noFirewall, withFirewall("db"))
			a := c.runPod(c.deployedPod(), setup{})
			assert.Equal(t, "externalgrpc", a.main.command.flag("--cloud-provider"))
			c.awaitServers(1)
			a.settle()
			assert.Equal(t, times(1, "workers cx33 fsn1"), c.bought(), "the new min, of the new type")
			assert.Contains(t, c.cloud.Servers()[0].Firewalls, int64(simulator.FirewallDB))
		})
	}
}

// hetzner-k3s names a network and a firewall even when it made neither.
func TestCorrectedVariablesOutlastTheInstaller(t *testing.T) {
	through(t, func(t *testing.T, c *cluster) {
		neverMade := []string{"value: k8s", "value: never-made", noFirewall, withFirewall("never-made")}
		c.installUpstream(clientSide, neverMade...)
		require.NoError(t, c.followGuide("Correct a variable"))
		c.applyUpstream(clientSide, append(neverMade, "0:3:CX23", "1:3:CX23")...)
		c.runPod(c.deployedPod(), setup{})

		c.awaitServers(1)
		assert.Contains(t, c.cloud.Servers()[0].Firewalls, int64(simulator.FirewallCluster))
		assert.Zero(t, c.cloud.Servers()[0].Network)
	}, overGRPC)
}

func TestGuideLeavesADeploymentAloneThatIsNotUpstreams(t *testing.T) {
	through(t, func(t *testing.T, c *cluster) {
		c.administer("kubectl", "apply", "-f", overGRPC.manifest)
		before := c.deployedPod()
		require.ErrorContains(t, c.followGuide("Add the sidecar"), "must have one container with --nodes flags")
		require.NoError(t, c.followGuide("Going back"))
		assert.Equal(t, before, c.deployedPod())
	}, overGRPC)
}

// The two ways in which installers apply their manifests.
var (
	clientSide = []string{"apply"}
	serverSide = []string{"apply", "--server-side", "--force-conflicts"}
)

// noFirewall is the text of the manifest that withFirewall replaces.
const noFirewall = `HCLOUD_FIREWALL, value: ""`

func withFirewall(name string) string { return "HCLOUD_FIREWALL, value: " + name }

// installUpstream makes what an installer would. Upstream's provider itself is never run.
func (c *cluster) installUpstream(apply []string, edits ...string) {
	c.addSecret("hcloud", "token", "simulated")
	c.administer("kubectl", "create", "configmap", "cluster-autoscaler-config",
		"--from-file="+repository+"/examples/cluster-config.json")
	c.administer("kubectl", "apply", "-f", repository+"/examples/rbac.yaml")
	c.applyUpstream(apply, edits...)
}

// applyUpstream applies the Deployment as an installer does. Edits are pairs of old and new text.
func (c *cluster) applyUpstream(apply []string, edits ...string) {
	manifest, err := os.ReadFile("testdata/upstream.yaml")
	require.NoError(c.t, err)
	edited := c.writeFile("upstream.yaml", []byte(strings.NewReplacer(edits...).Replace(string(manifest))))
	c.administer("kubectl", slices.Concat(apply, []string{"-f", edited})...)
}

func (c *cluster) followGuide(heading string) error {
	_, err := c.runGuide(heading)
	return err
}

// runGuide runs the commands under a heading of the guide, word for word, in a stand-in for a clone.
func (c *cluster) runGuide(heading string) (string, error) {
	guide, err := os.ReadFile(repository + "/docs/migrating.md")
	require.NoError(c.t, err)
	commands := regexp.MustCompile("(?s)\n## " + heading + "\n.*?```sh\n(.*?)```").FindSubmatch(guide)
	require.NotNil(c.t, commands, "the guide has no commands under %q", heading)

	shell := c.tool("bash", "-ec", string(commands[1]))
	shell.Dir, shell.Env = c.t.TempDir(), append(shell.Env, "KUBECONFIG="+c.adminConfig)
	require.NoError(c.t, os.CopyFS(filepath.Join(shell.Dir, "examples"), os.DirFS(repository+"/examples")))
	output, err := shell.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", heading, err, output)
	}
	return string(output), nil
}
