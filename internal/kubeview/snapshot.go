// Package kubeview is a read-only view of Nodes, pods, disruption budgets and volumes:
// plain values, and the rules that can be decided from them. Its sub-package
// watch keeps the view current.
//
// The rules are no scheduler. Where they cannot know, they assume that a pod
// can move: a wrong guess costs one try, and cluster-autoscaler has the last word.
package kubeview

import (
	"cmp"
	"slices"
	"time"
)

// Snapshot is the cluster at one moment. Nothing in it may be changed.
// A nil Snapshot means that there is no view. It has no Nodes and is not stale.
type Snapshot struct {
	nodes    []*Node
	byServer map[int64]*Node
	pending  []*Pod
	// unready has the newest movable pod of each workload that is not Ready.
	unready map[string]*Pod
	// stranded has the claims of the local volumes whose Node is gone, by the short name of their host.
	stranded map[string][]string
	stale    Staleness

	hasHetznerVolume bool
}

// Staleness says since when, and why, a view may differ from the cluster.
type Staleness struct {
	Since  time.Time
	Reason string
}

// NewSnapshot gives each Node its pods, the budgets that may cover them, and its local claims.
func NewSnapshot(nodes []Node, pods []*Pod, budgets []Budget, volumes ...Volume) *Snapshot {
	s := &Snapshot{byServer: make(map[int64]*Node, len(nodes)), unready: newestUnready(pods)}
	budgets = slices.SortedFunc(slices.Values(budgets), func(a, b Budget) int { return cmp.Compare(a.name, b.name) })
	podsOn, stoppingOn := make(map[string][]*Pod, len(nodes)), map[string][]*Pod{}
	for _, pod := range pods {
		switch nodeName := pod.nodeName.Value(); {
		case pod.role == ignored:
		case pod.role == stopping:
			stoppingOn[nodeName] = append(stoppingOn[nodeName], pod)
		case nodeName != "":
			podsOn[nodeName] = append(podsOn[nodeName], pod)
		case pod.unschedulable && pod.role == movable:
			s.pending = append(s.pending, pod)
		}
	}
	slices.SortFunc(s.pending, comparePods)

	for _, node := range nodes {
		node.Pods = podsOn[node.Name]
		node.budgets = budgets
		slices.SortFunc(node.Pods, comparePods)
		if !node.Ready {
			node.evicted = slices.SortedFunc(slices.Values(stoppingOn[node.Name]), comparePods)
		}
		s.nodes = append(s.nodes, &node)
	}
	slices.SortFunc(s.nodes, func(a, b *Node) int { return cmp.Compare(a.Name, b.Name) })
	for _, node := range s.nodes {
		// A server that joins again under another name leaves its first Node behind.
		other := s.byServer[node.ServerID]
		if node.ServerID != 0 && (other == nil || other.Created.Before(node.Created)) {
			s.byServer[node.ServerID] = node
		}
	}
	s.stranded = addLocalClaims(s.nodes, volumes, pods)
	s.hasHetznerVolume = slices.ContainsFunc(volumes, func(v Volume) bool { return v.isHetzners })
	return s
}

func newestUnready(pods []*Pod) map[string]*Pod {
	newest := map[string]*Pod{}
	for _, pod := range pods {
		if pod.Ready || !pod.Movable() {
			continue
		}
		other := newest[pod.Workload()]
		if other == nil || cmp.Or(cmp.Compare(pod.created, other.created), comparePods(other, pod)) > 0 {
			newest[pod.Workload()] = pod
		}
	}
	return newest
}

// WithStaleness returns a snapshot of the same objects. The zero Staleness makes it current.
func (s *Snapshot) WithStaleness(stale Staleness) *Snapshot {
	if s.stale == stale {
		return s
	}
	marked := *s
	marked.stale = stale
	return &marked
}

// Current reports whether there is a view, and it can be trusted.
func (s *Snapshot) Current() bool { return s != nil && s.stale.Reason == "" }

// Stale reports whether there is a view that cannot be trusted.
func (s *Snapshot) Stale() (Staleness, bool) {
	if s == nil {
		return Staleness{}, false
	}
	return s.stale, !s.Current()
}

// Node returns the Node of a cloud server, or nil.
func (s *Snapshot) Node(serverID int64) *Node {
	if s == nil {
		return nil
	}
	return s.byServer[serverID]
}

// Nodes returns every Node by name, also those of no pool.
func (s *Snapshot) Nodes() []*Node {
	if s == nil {
		return nil
	}
	return s.nodes
}

// Pending returns the pods for which the scheduler has found no Node, and for
// which cluster-autoscaler would buy one.
func (s *Snapshot) Pending() []*Pod {
	if s == nil {
		return nil
	}
	return s.pending
}

// UnreadyPodOf returns a pod of one of the workloads that was created in the second of since or
// later, and is pending or not Ready. It returns nil if there is none.
func (s *Snapshot) UnreadyPodOf(workloads []string, since time.Time) *Pod {
	if s == nil {
		return nil
	}
	for _, workload := range workloads {
		if pod := s.unready[workload]; pod != nil && pod.created >= since.Unix() {
			return pod
		}
	}
	return nil
}
