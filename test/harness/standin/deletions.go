package standin

import (
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
)

const (
	// drainTaint is on a Node from the start of its deletion. Its value is that time.
	drainTaint = "ToBeDeletedByClusterAutoscaler"
	// maxDeletions is --max-scale-down-parallelism.
	maxDeletions = 10
	// delayAfterTaint is --node-delete-delay-after-taint. The millisecond keeps a drain out of the instant of a scan.
	delayAfterTaint = 5*time.Second + time.Millisecond
	// evictionTime is --max-pod-eviction-time, and stopTime --max-graceful-termination-sec with its headroom.
	evictionTime, stopTime = 2 * time.Minute, 10*time.Minute + 30*time.Second
	// goneTime is how long a tainted Node is left alone, for its server to go.
	goneTime = 5 * time.Minute
)

// tracker counts deletions as cluster-autoscaler's does, with its flaw.
type tracker struct {
	mu       sync.Mutex
	perGroup map[string]int
	// isDrain has an entry for each Node that counts as being deleted.
	isDrain map[string]bool
}

// begin reports false if as many deletions are under way as the flags allow.
func (t *tracker) begin(group, node string, drain bool, maxDrains int) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	drains := 0
	for _, isDrain := range t.isDrain {
		if isDrain {
			drains++
		}
	}
	if len(t.isDrain) >= maxDeletions || drain && drains >= maxDrains {
		return false
	}
	t.perGroup[group]++
	t.isDrain[node] = drain
	return true
}

// end frees nothing if no deletion has begun under that group.
func (t *tracker) end(group, node string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.perGroup[group] > 0 {
		t.perGroup[group]--
		delete(t.isDrain, node)
	}
}

func (t *tracker) count(group string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.perGroup[group]
}

func (t *tracker) has(node string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, ok := t.isDrain[node]
	return ok
}

func (t *tracker) isDraining(node string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.isDrain[node]
}

// Deletions is how many Nodes count as being deleted.
func (a *Autoscaler) Deletions() int {
	a.deletions.mu.Lock()
	defer a.deletions.mu.Unlock()
	return len(a.deletions.isDrain)
}

// Remove begins to delete a Node as if it had long been unneeded. It reports false if the Node
// is in no group or on its way out, or if no further deletion may begin.
func (a *Autoscaler) Remove(n *kube.Node) bool {
	g := a.connection.groupOf(n.Node)
	return g != nil && !a.deletions.has(n.Name) && !wasJustTainted(n) &&
		a.beginDeletion(n, g.ID(), len(podsToMove(n)) > 0)
}

func (a *Autoscaler) beginDeletion(n *kube.Node, group string, drain bool) bool {
	if !a.deletions.begin(group, n.Name, drain, a.MaxDrainParallelism) {
		return false
	}
	a.Observer.Deleting(n.Spec.ProviderID)
	a.Cluster.UpdateNode(n.Name, markDraining)
	a.drains.Go(func() {
		ended, deleted := a.delete(n.Name, drain)
		switch {
		case a.lifetime.Err() != nil:
			return
		case !deleted:
			a.Cluster.UpdateNode(n.Name, unmarkDraining)
			ended = group
		case ended != group:
			a.Miscounted(n.Name, group, ended)
		}
		a.deletions.end(ended, n.Name)
	})
	return true
}

// delete asks for the Node's group anew when the pods have gone, and returns that group.
func (a *Autoscaler) delete(name string, drain bool) (group string, deleted bool) {
	if !a.sleep(delayAfterTaint) {
		return "", false
	}
	n, cluster := a.node(name), a.Cluster.Snapshot()
	if n == nil || slices.ContainsFunc(podsToMove(n), func(p *kube.Pod) bool {
		return !drain || blocks(p, cluster.DisruptionsAllowed)
	}) {
		return "", false
	}
	if drain && (!a.evict(n.Pods) || !a.awaitStop(n)) {
		return "", false
	}
	g := a.connection.groupOf(n.Node)
	if g == nil {
		return "", false
	}
	return g.ID(), a.connection.deleteNodes(g, n.Node) == nil
}

// evict tries each pod every ten seconds, while its budget refuses.
func (a *Autoscaler) evict(pods []*kube.Pod) bool {
	for deadline := time.Now().Add(evictionTime); ; {
		var refused []*kube.Pod
		for _, p := range pods {
			if apierrors.IsTooManyRequests(a.Cluster.Evict(p.Name)) {
				refused = append(refused, p)
			}
		}
		pods = refused
		if len(pods) == 0 {
			return true
		}
		if !a.sleep(10*time.Second) || !time.Now().Before(deadline) {
			return false
		}
	}
}

func (a *Autoscaler) awaitStop(drained *kube.Node) bool {
	for deadline := time.Now().Add(stopTime); ; {
		if n := a.node(drained.Name); n == nil || len(n.Pods) == 0 {
			return true
		}
		if !time.Now().Before(deadline) || !a.sleep(5*time.Second) {
			return false
		}
	}
}

// sleep reports false if the process has ended.
func (a *Autoscaler) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-a.lifetime.Done():
		return false
	}
}

func (a *Autoscaler) node(name string) *kube.Node {
	for _, n := range a.Cluster.Snapshot().Nodes {
		if n.Name == name {
			return n
		}
	}
	return nil
}

func wasJustTainted(n *kube.Node) bool {
	return slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool {
		seconds, _ := strconv.ParseInt(t.Value, 10, 64) // Another taint's value is no time.
		return t.Key == drainTaint && time.Since(time.Unix(seconds, 0)) < goneTime
	})
}

func markDraining(node *corev1.Node) {
	removeTaint(node, drainTaint)
	addTaint(node, drainTaint, corev1.TaintEffectNoSchedule)
	node.Spec.Unschedulable = true
}

func unmarkDraining(node *corev1.Node) {
	removeTaint(node, drainTaint)
	node.Spec.Unschedulable = false
}

func addTaint(node *corev1.Node, key string, effect corev1.TaintEffect) {
	node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{
		Key: key, Value: strconv.FormatInt(time.Now().Unix(), 10), Effect: effect,
	})
}

func removeTaint(node *corev1.Node, key string) {
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}
