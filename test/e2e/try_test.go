//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// try starts the command with the provider's own settings and rights.
func (a *autoscaler) try(args ...string) *process {
	provider := a.provider.command
	args = append([]string{"try", "--yes", "--kubeconfig=" + provider.flag("--kubeconfig")}, args...)
	p := a.cluster.start("try", command{binary: providerBinary, args: args, env: provider.env})
	p.stopped = true // It ends by itself.
	return p
}

func (c *cluster) awaitOutput(p *process, text string) {
	c.await(p.name+" to say "+text, func() bool { return strings.Contains(p.log(), text) })
}

// awaitCleanExit returns the exit code, once the project and the cluster are as they were.
func (c *cluster) awaitCleanExit(p *process) int {
	c.await("try to end", func() bool {
		select {
		case <-p.exited:
			return true
		default:
			return false
		}
	})
	c.t.Log("\n" + p.log())
	require.Equal(c.t, []string{"member"}, names(c.cloud.Servers()))
	c.await("the Node to go", func() bool {
		nodes, err := c.kube.CoreV1().Nodes().List(c.t.Context(), metav1.ListOptions{})
		require.NoError(c.t, err)
		deleted := names(c.cloud.Deleted())
		return !slices.ContainsFunc(nodes.Items, func(n corev1.Node) bool { return slices.Contains(deleted, n.Name) })
	})
	return p.cmd.ProcessState.ExitCode()
}

func TestTryBesideARunningAutoscaler(t *testing.T) {
	bothWays(t, func(t *testing.T, c *cluster) {
		entry := func(name string) pool { return pool{name: name, ServerType: "cx23", Location: "fsn1", Max: 1} }
		mislabelled, broken := entry("mislabelled"), entry("broken")
		mislabelled.Labels, mislabelled.CloudInit = map[string]string{"role": "web"}, cloudInit("role=wbe")
		broken.CloudInit, broken.MaxNodeProvisionTime = "#!/bin/sh\nexit 1\n", "5s"
		c.addJoinedServer(worker("member"))
		c.addPods(1, selecting(poolLabel, "workers"))
		a := c.deploy(setup{pools: []pool{entry("workers"), mislabelled, broken}})

		// The pool is at its max, and a pod waits for one more of its Nodes.
		c.addPods(1, selecting(poolLabel, "workers"))
		c.kubelets.slow.Store(true)
		good := a.try("workers")
		c.awaitOutput(good, "provider id set")
		a.settle()
		assert.Equal(t, 1, a.status("workers").Health.CloudProviderTarget)
		c.kubelets.slow.Store(false)
		require.NoError(t, c.kubelets.report(t.Context(), c.cloud.Servers()[1].Name, "True"))
		assert.Zero(t, c.awaitCleanExit(good))
		assert.Len(t, c.bindings(), 1, "the waiting pod stayed off the Node")

		// An idle member would be removed within these 15 seconds, and one without a Node too.
		wrong := a.try("mislabelled", "--timeout=15s")
		assert.Equal(t, 2, c.awaitCleanExit(wrong))
		assert.Regexp(t, `(?s)wrong +label role +web +wbe\n.*labels:\n  role: wbe\n`, wrong.log())

		never := a.try("broken", "--timeout=15s")
		assert.Equal(t, 3, c.awaitCleanExit(never))
		assert.Regexp(t, `(?s)as far as: running\..*1\. The join token`, never.log())

		interrupted := a.try("mislabelled")
		c.awaitOutput(interrupted, "Ready")
		c.createPod(func(pod *corev1.Pod) { pod.Spec.NodeName = c.cloud.Servers()[1].Name })
		interrupted.stop(syscall.SIGINT)
		assert.Equal(t, 1, c.awaitCleanExit(interrupted))
		assert.Len(t, c.bindings(), 1, "the pod that got past the cordon is evicted")
		assert.Regexp(t, `(?s)Draining.*pod default/app-.*drained`, interrupted.log())

		assert.Len(t, c.cloud.Deleted(), 4)
		assert.Empty(t, a.orders())
	})
}
