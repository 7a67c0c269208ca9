package kube

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// Snapshot is the cluster at one moment. It is shared, so only a Clone of a Node may be changed.
type Snapshot struct {
	// Nodes are oldest first, and begin with the control plane.
	Nodes   []*Node
	Pending []*Pod
	// DisruptionsAllowed has the status of each budget, by the name of its workload.
	DisruptionsAllowed map[string]int
}

// Snapshot returns the same pointer until something changes.
func (c *Cluster) Snapshot() *Snapshot {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.snapshot != nil {
		return c.snapshot
	}
	c.snapshot = &Snapshot{Pending: slices.Clone(c.pending), DisruptionsAllowed: map[string]int{}}
	for _, n := range c.nodes {
		c.snapshot.Nodes = append(c.snapshot.Nodes, n.Clone())
	}
	for _, w := range c.workloads {
		if w.budget != nil {
			c.snapshot.DisruptionsAllowed[w.Name] = int(w.budget.Status.DisruptionsAllowed)
		}
	}
	return c.snapshot
}

// Running counts the pods of a workload that run on a Ready Node and are not stopping.
func (s *Snapshot) Running(workload string) (pods int) {
	for _, n := range s.Nodes {
		if n.IsReady() {
			pods += n.count(workload)
		}
	}
	return pods
}

// Resources are thousandths of a core, and MiB.
type Resources struct{ CPU, Memory int64 }

// Pod is a pod of a workload. It is never modified.
type Pod struct {
	*corev1.Pod
	Workload *Workload

	affinity nodeaffinity.RequiredNodeAffinity
	// end is when its job is done, or when it has stopped. It is zero for neither.
	end time.Time
}

// IsStopping reports whether the pod has been evicted or deleted, and still holds its room.
func (p *Pod) IsStopping() bool { return p.DeletionTimestamp != nil }

// Node is a Node with its pods.
type Node struct {
	*corev1.Node
	// Server is the id of its server, or 0.
	Server int64
	// Pods leaves out the DaemonSet's pod, which Requested includes.
	Pods                   []*Pod
	Allocatable, Requested Resources
}

// NewNode returns a Node that runs only the DaemonSet's pod.
func NewNode(node *corev1.Node) *Node {
	allocatable := node.Status.Allocatable
	return &Node{
		Node:        node,
		Requested:   DaemonSetRequests,
		Allocatable: Resources{allocatable.Cpu().MilliValue(), allocatable.Memory().Value() >> 20},
	}
}

// Clone returns a Node whose pods can be changed. It shares the API object.
func (n *Node) Clone() *Node {
	clone := *n
	clone.Pods = slices.Clone(n.Pods)
	return &clone
}

// Add puts a pod on the Node, whether it fits or not.
func (n *Node) Add(p *Pod) {
	n.Pods = append(n.Pods, p)
	n.Requested.CPU += p.Workload.CPU
	n.Requested.Memory += p.Workload.Memory
}

// Remove takes one of its pods off the Node.
func (n *Node) Remove(p *Pod) {
	n.Pods = slices.DeleteFunc(n.Pods, func(other *Pod) bool { return other == p })
	n.Requested.CPU -= p.Workload.CPU
	n.Requested.Memory -= p.Workload.Memory
}

// IsReady reports the Node's Ready condition.
func (n *Node) IsReady() bool { return n.Status.Conditions[0].Status == corev1.ConditionTrue }

// HasTaint reports whether the Node has a taint with a key.
func (n *Node) HasTaint(key string) bool {
	return slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

// Fits reports whether the scheduler could put a pod on the Node. Only a spread looks at all the Nodes.
func (n *Node) Fits(p *Pod, all []*Node) bool {
	w := p.Workload
	switch {
	case n.Requested.CPU+w.CPU > n.Allocatable.CPU, n.Requested.Memory+w.Memory > n.Allocatable.Memory:
		return false
	case n.Spec.Unschedulable, n.repels(p, corev1.TaintEffectNoSchedule), n.repels(p, corev1.TaintEffectNoExecute):
		return false
	case w.VolumeIn != "" && n.Labels[volumeLocationLabel] != w.VolumeIn:
		return false
	case w.LocalVolume && !w.volumeAllows(n):
		return false
	case w.OnePerNode && slices.ContainsFunc(n.Pods, func(other *Pod) bool { return other.Workload.Name == w.Name }):
		return false
	}
	return n.matches(p) && (!w.SpreadOverLocations || n.keepsSpread(p, all))
}

func (n *Node) matches(p *Pod) bool {
	matches, err := p.affinity.Match(n.Node)
	must(err)
	return matches
}

func (n *Node) repels(p *Pod, effect corev1.TaintEffect) bool {
	return slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool {
		return t.Effect == effect &&
			!corev1helpers.TolerationsTolerateTaint(klog.Background(), p.Spec.Tolerations, &t, false)
	})
}

// keepsSpread reports whether no location has fewer pods of the workload than the Node's.
func (n *Node) keepsSpread(p *Pod, all []*Node) bool {
	pods := map[string]int{}
	for _, other := range all {
		if location, ok := other.Labels[corev1.LabelTopologyRegion]; ok && other.matches(p) {
			pods[location] += other.count(p.Workload.Name)
		}
	}
	for _, elsewhere := range pods {
		if elsewhere < pods[n.Labels[corev1.LabelTopologyRegion]] {
			return false
		}
	}
	return true
}

func (n *Node) count(workload string) (pods int) {
	for _, p := range n.Pods {
		if p.Workload.Name == workload && !p.IsStopping() {
			pods++
		}
	}
	return pods
}
