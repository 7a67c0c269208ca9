package kubeview

import (
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// MarkAnnotation repeats the deletion cost that the provider has given a pod, as "<cost>,<pool>".
// A cost that it does not repeat is someone else's.
const MarkAnnotation = "hcloud/deletion-cost"

// Mark is a deletion cost that a pool gives to a pod. The zero Mark is none.
type Mark struct {
	Cost int32
	Pool string
}

// Value returns the cost as Kubernetes reads it.
func (m Mark) Value() string { return strconv.Itoa(int(m.Cost)) }

// String returns the value of MarkAnnotation.
func (m Mark) String() string { return m.Value() + "," + m.Pool }

// CostOwner says who has set a pod's deletion cost.
type CostOwner uint8

// The owners.
const (
	Nobody CostOwner = iota
	Provider
	SomeoneElse
)

// Marking is how a pod's deletion cost stands.
type Marking struct {
	// Mark is what MarkAnnotation says. Someone may have changed or removed the cost since.
	Mark  Mark
	Owner CostOwner
	// Suits is false if a cost would do nothing, or would undo a spread that the pod asks for.
	Suits bool
}

// TakesMark reports whether the provider may set the pod's cost.
func (m Marking) TakesMark() bool { return m.Suits && m.Owner != SomeoneElse }

// MarkingOf reads a pod's annotations.
func MarkingOf(pod *corev1.Pod) Marking {
	m := Marking{Suits: kindOf(workloadOf(pod)) == "ReplicaSet" && !asksForSpread(&pod.Spec)}
	value, pool, _ := strings.Cut(pod.Annotations[MarkAnnotation], ",")
	if cost, err := strconv.ParseInt(value, 10, 32); err == nil {
		m.Mark = Mark{int32(cost), pool}
	}
	switch cost, isSet := pod.Annotations[corev1.PodDeletionCost]; {
	case !isSet:
		m.Owner = Nobody
	case m.Mark != Mark{} && cost == value:
		m.Owner = Provider
	default:
		m.Owner = SomeoneElse
	}
	return m
}

// Marking returns how the pod's deletion cost stands.
func (p *Pod) Marking() Marking { return p.marking.Value() }

// asksForSpread counts wishes as well as requirements: the scheduler weighs neither when a pod is removed.
func asksForSpread(spec *corev1.PodSpec) bool {
	if len(spec.TopologySpreadConstraints) > 0 || len(antiAffinity(spec)) > 0 {
		return true
	}
	return spec.Affinity != nil && spec.Affinity.PodAntiAffinity != nil &&
		len(spec.Affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0
}

// Cost returns the lowest deletion cost that a pool has given to a pod of the Node, or 0.
func (n *Node) Cost(pool string) (lowest int32) {
	for _, pod := range n.Pods {
		if m := pod.Marking(); m.Owner == Provider && m.Mark.Pool == pool {
			lowest = min(lowest, m.Mark.Cost)
		}
	}
	return lowest
}

// Marks are those that the pods in a view should have.
type Marks struct {
	View *Snapshot
	// ByNode has the mark for the pods of each of the provider's Nodes. It is none for a Node that is not listed.
	ByNode map[string]Mark
	// Pools are all of the provider's own, whether they list Nodes or not.
	Pools map[string]bool
}
