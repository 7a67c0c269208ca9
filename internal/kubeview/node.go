package kubeview

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract/providerid"
)

// ReplaceAnnotation asks for a Node's replacement, if it is "true".
const ReplaceAnnotation = "hcloud/replace"

// Node is what the provider needs to know of a Kubernetes Node.
type Node struct {
	Name string
	UID  types.UID
	// ServerID is 0 unless the provider id names a cloud server.
	ServerID int64
	Created  time.Time

	// Ready is cluster-autoscaler's judgement, for a Node that the cloud
	// controller manager has initialised.
	Ready bool
	// Since is when Ready took its present value.
	Since time.Time
	// Draining says that cluster-autoscaler has begun to remove the Node.
	Draining bool
	// DrainingSince is the second in which it began, or zero if its taint does not say.
	DrainingSince time.Time
	Cordoned      bool

	Labels      map[string]string
	Taints      []corev1.Taint
	Allocatable Resources
	// Pods leaves out those that cluster-autoscaler would neither move nor
	// make room for: the finished, the terminating and the expendable.
	Pods []*Pod

	// evicted are the pods that Kubernetes has given up on a Node that is not Ready. They show what it was needed for.
	evicted []*Pod
	budgets []Budget
}

// NewNode trims a Node. It shares the labels and taints, and changes nothing.
func NewNode(node *corev1.Node) Node {
	serverID, _ := providerid.Server(node.Spec.ProviderID)
	ready, since := readiness(node)
	return Node{
		Name:          node.Name,
		UID:           node.UID,
		ServerID:      serverID,
		Created:       node.CreationTimestamp.Time,
		Ready:         ready,
		Since:         since,
		Draining:      slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == contract.DrainTaint }),
		DrainingSince: contract.DrainStart(node.Spec.Taints),
		Cordoned:      node.Spec.Unschedulable,
		Labels:        node.Labels,
		Taints:        node.Spec.Taints,
		Allocatable:   resourcesOf(node.Status.Allocatable),
	}
}

// After returns n with Since corrected by the version that was seen before it.
// Conditions alone cannot tell: a taint carries no time, and a Node that goes
// from NotReady to Unknown has not been Ready in between.
func (n Node) After(previous Node, now time.Time) Node {
	switch {
	case n.UID != previous.UID:
	case n.Ready != previous.Ready:
		n.Since = now
	case !n.Ready || n.Since.Before(previous.Since):
		n.Since = previous.Since
	}
	return n
}

// Empty reports whether the Node can go without a pod having to move.
func (n *Node) Empty() bool { return !slices.ContainsFunc(n.Pods, (*Pod).Movable) }

// Requested returns the sum of the requests of the Node's movable pods.
func (n *Node) Requested() Resources {
	sum := Resources{}
	for _, pod := range n.movablePods() {
		for _, request := range pod.requests {
			sum[request.name.Value()] += request.amount
		}
	}
	return sum
}

func (n *Node) movablePods() []*Pod {
	return slices.DeleteFunc(slices.Clone(n.Pods), func(pod *Pod) bool { return !pod.Movable() })
}

func readiness(node *corev1.Node) (ready bool, since time.Time) {
	var failingSince []time.Time
	reported := false
	lastChange := node.CreationTimestamp.Time
	for _, condition := range node.Status.Conditions {
		failing := condition.Status == corev1.ConditionTrue
		switch condition.Type {
		case corev1.NodeReady:
			reported = true
			failing = !failing
		case corev1.NodeDiskPressure, corev1.NodeNetworkUnavailable:
		default:
			continue
		}
		changed := later(condition.LastTransitionTime.Time, node.CreationTimestamp.Time)
		lastChange = later(lastChange, changed)
		if failing {
			failingSince = append(failingSince, changed)
		}
	}
	if len(failingSince) > 0 {
		return false, slices.MinFunc(failingSince, time.Time.Compare)
	}
	return reported && !slices.ContainsFunc(node.Spec.Taints, meansNotReady), lastChange
}

func meansNotReady(taint corev1.Taint) bool {
	switch taint.Key {
	case corev1.TaintNodeNotReady, corev1.TaintNodeDiskPressure, corev1.TaintNodeNetworkUnavailable:
		return true
	}
	return contract.IsStartupTaint(taint.Key)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// Resources holds millicores of CPU, and whole units of everything else.
type Resources map[corev1.ResourceName]int64

func resourcesOf(list corev1.ResourceList) Resources {
	resources := make(Resources, len(list))
	for name, quantity := range list {
		resources[name] = quantity.Value()
		if name == corev1.ResourceCPU {
			resources[name] = quantity.MilliValue()
		}
	}
	return resources
}
