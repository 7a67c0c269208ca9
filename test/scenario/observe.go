package scenario

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
)

// drainTaint is on a Node from when the autoscaler begins to drain it.
const drainTaint = "ToBeDeletedByClusterAutoscaler"

// pool is the entry of a pool of cx33 in fsn1, with further keys.
func pool(name, keys string) string {
	return name + ": {serverType: cx33, location: fsn1, " + keys + "}"
}

func web(keys string) string { return pool("web", keys) }

// service has pods of which three fill a cx33. Such a node is too busy for the autoscaler to remove by itself.
func service(replicas int) kube.Workload {
	return kube.Workload{Name: "service", Replicas: replicas, CPU: 1100, Memory: 1500}
}

// fill deploys a workload, and waits until it runs and the autoscaler may scale down again. The counts start there.
func (w *World) fill(workload kube.Workload) {
	w.Helper()
	w.Deploy(workload)
	w.untilRunning(workload.Name, workload.Replicas, 10*time.Minute)
	w.Run(w.Flags.ScaleDownDelayAfterAdd)
	w.ResetStats()
}

func (w *World) untilRunning(workload string, pods int, limit time.Duration) {
	w.Helper()
	w.Until(fmt.Sprintf("%d pods of %s run", pods, workload), limit, func() bool {
		return w.Snapshot().Running(workload) == pods
	})
}

// untilServers waits until the project has so many servers, and they all match.
func (w *World) untilServers(n int, match func(simulator.Server) bool, limit time.Duration) time.Duration {
	w.Helper()
	return w.Until(fmt.Sprintf("there are %d servers, all as wanted", n), limit, func() bool {
		return w.count(anyServer) == n && w.count(match) == n
	})
}

func (w *World) count(match func(simulator.Server) bool) (servers int) {
	for _, s := range w.Cloud.Servers() {
		if match(s) {
			servers++
		}
	}
	return servers
}

func anyServer(simulator.Server) bool { return true }

func ofType(name string) func(simulator.Server) bool {
	return func(s simulator.Server) bool { return s.Type == name }
}

func ofImage(id int64) func(simulator.Server) bool {
	return func(s simulator.Server) bool { return s.Image == id }
}

func ofUserData(text string) func(simulator.Server) bool {
	return func(s simulator.Server) bool { return s.UserData == text }
}

func inNuremberg(s simulator.Server) bool { return s.Location == "nbg1" }

func sameAs(other simulator.Server) func(simulator.Server) bool {
	return func(s simulator.Server) bool { return s.ID == other.ID }
}

func newerThan(other simulator.Server) func(simulator.Server) bool {
	return func(s simulator.Server) bool { return s.ID > other.ID }
}

func isRunning(s simulator.Server) bool { return s.Status == simulator.Running }

func (w *World) newestServer() simulator.Server {
	servers := w.Cloud.Servers()
	return servers[len(servers)-1]
}

// bought counts all servers that the project has ever had.
func (w *World) bought() int {
	ids := map[int64]bool{}
	for _, s := range slices.Concat(w.Cloud.Servers(), w.Cloud.Deleted()) {
		ids[s.ID] = true
	}
	return len(ids)
}

// workers are the Nodes without the control plane, oldest first.
func (w *World) workers() []*kube.Node { return w.Snapshot().Nodes[1:] }

// untilDraining returns the first Node that the autoscaler begins to drain.
func (w *World) untilDraining(limit time.Duration) *kube.Node {
	w.Helper()
	isDraining := func(n *kube.Node) bool { return n.HasTaint(drainTaint) && len(n.Pods) > 0 }
	w.Until("a drain begins", limit, func() bool { return slices.ContainsFunc(w.workers(), isDraining) })
	return w.workers()[slices.IndexFunc(w.workers(), isDraining)]
}

func (w *World) nodeOf(server int64) *kube.Node {
	return w.workers()[slices.IndexFunc(w.workers(), func(n *kube.Node) bool { return n.Server == server })]
}

func (w *World) untilReady(nodes int, limit time.Duration) {
	w.Helper()
	w.Until(fmt.Sprint(nodes, " Nodes are Ready"), limit, func() bool {
		return len(slices.DeleteFunc(slices.Clone(w.workers()), func(n *kube.Node) bool {
			return !n.IsReady()
		})) >= nodes
	})
}

// untilReplacing waits for the next server to be bought, and returns the Node that it is to replace.
func (w *World) untilReplacing(limit time.Duration) *kube.Node {
	w.Helper()
	isNew := newerThan(w.newestServer())
	w.Until("a server is bought", limit, func() bool { return w.count(isNew) > 0 })
	old, err := strconv.ParseInt(w.newestServer().Labels["hcloud/replaces"], 10, 64)
	require.NoError(w, err)
	return w.nodeOf(old)
}

// requireCapacityKept checks that so many Nodes were Ready at all times, and that no pod had to wait for one.
func (w *World) requireCapacityKept(nodes int) {
	w.Helper()
	require.GreaterOrEqual(w, w.Stats().FewestReady, nodes)
	require.LessOrEqual(w, w.Stats().LongestPending, step)
}

// requireAttention checks that a text is among what the status says needs attention.
func (w *World) requireAttention(text string) {
	w.Helper()
	require.Contains(w, fmt.Sprint(w.Status().Attention), text)
}

func (w *World) statusText() string {
	var text strings.Builder
	require.NoError(w, w.Status().WriteText(&text))
	return text.String()
}

// eventsOf has a line for each Event on a Node.
func (w *World) eventsOf(node string) string {
	var text strings.Builder
	for _, e := range w.Events() {
		if e.Kind == "Node" && e.Name == node {
			fmt.Fprintf(&text, "%s: %s\n", e.Reason, e.Message)
		}
	}
	return text.String()
}

// describe is for the message of a failure.
func (w *World) describe() string {
	var text strings.Builder
	fmt.Fprintf(&text, "at %s, with %d pods pending:\n",
		time.Now().UTC().Format("Jan 2 15:04:05"), len(w.Snapshot().Pending))
	for _, s := range w.Cloud.Servers() {
		fmt.Fprintf(&text, "%s: %s in %s, image %d, %s", s.Name, s.Type, s.Location, s.Image, s.Status)
		for _, n := range w.workers() {
			if n.Server == s.ID {
				fmt.Fprintf(&text, ", Ready %t, %d pods, draining %t", n.IsReady(), len(n.Pods), n.HasTaint(drainTaint))
			}
		}
		text.WriteString("\n")
	}
	return text.String() + w.statusText()
}
