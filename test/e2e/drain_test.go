//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
)

// lostDrain is what the autoscaler logs when a drain ends under another group than it began under.
const lostDrain = "This should never happen"

// A pool's servers change groups when its type does.
var (
	beforeTheChange = []pool{inFile("workers", "cx23")}
	afterTheChange  = []pool{inFile("workers", "cx33")}
)

func reloadInADrain(a *autoscaler) { a.reconfigure(setup{pools: afterTheChange}) }

// The new sidecar cannot know which group the old one had shown.
func restartInADrain(a *autoscaler) {
	a.provider.stop(syscall.SIGKILL)
	a.mountConfig(setup{pools: afterTheChange})
	a.start(a.provider)
	a.cluster.await("the autoscaler to see the new groups", func() bool {
		return len(a.groups()) > len(beforeTheChange)
	})
}

func TestDrainsGoOnAfterAServerHasChangedGroupsInOne(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		change func(*autoscaler)
		noView bool
		ways   []way
	}{
		"by a reload":                  {change: reloadInADrain, ways: []way{overGRPC, inTree}},
		"by a reload, without a view":  {change: reloadInADrain, noView: true, ways: []way{overGRPC}},
		"by a restart":                 {change: restartInADrain, ways: []way{overGRPC}},
		"by a restart, without a view": {change: restartInADrain, noView: true, ways: []way{overGRPC}},
	} {
		t.Run(name, func(t *testing.T) {
			through(t, func(t *testing.T, c *cluster) {
				const nodes = 3
				addNearlyEmptyNodes(c, nodes)
				a := c.deploy(setup{
					pools:  beforeTheChange,
					noView: test.noView,
					flags:  []string{"--scale-down-delay-after-failure=1s"},
				})

				first := c.awaitEviction()
				test.change(a)
				c.deletePod(first)
				for range nodes - 2 {
					c.deletePod(c.awaitEviction())
				}
				c.awaitServers(1)
				assert.NotContains(t, a.main.log(), lostDrain)
			}, test.ways...)
		})
	}
}

// addNearlyEmptyNodes gives each Node a small pod whose eviction lasts until the test deletes it.
func addNearlyEmptyNodes(c *cluster, n int) {
	for i := range n {
		node := fmt.Sprint("worker-", i)
		c.addJoinedServer(worker(node))
		c.createPod(safeToEvict, sharingNodes, func(pod *corev1.Pod) {
			pod.Spec.NodeName = node
			pod.Spec.TerminationGracePeriodSeconds = new(int64(600))
		})
	}
}

func (c *cluster) awaitEviction() (pod string) {
	c.t.Helper()
	c.await("a drain", func() bool {
		pods := c.pods()
		i := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
		if i >= 0 {
			pod = pods[i].Name
		}
		return i >= 0
	})
	return pod
}
