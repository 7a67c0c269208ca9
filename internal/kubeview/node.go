package kubeview

import (
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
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
	// ServerID is 0 unless the provider id names a cloud server, or the Node is MatchedByName to one.
	ServerID      int64
	MatchedByName bool
	ProviderID    string
	Created       time.Time

	// Ready is cluster-autoscaler's judgement, for a Node that the cloud
	// controller manager has initialised.
	Ready bool
	// Since is when Ready took its present value.
	Since time.Time
	// Unhealthy says that the Ready condition is False or Unknown, or that the network is unavailable.
	// A full disk or a startup taint makes a Node not Ready, but not unhealthy.
	Unhealthy bool
	// UnhealthySince is zero for a healthy Node.
	UnhealthySince time.Time
	// Draining says that cluster-autoscaler has begun to remove the Node.
	Draining bool
	// DrainingSince is the second in which it began, or zero if its taint does not say.
	DrainingSince time.Time
	// Cordoned is false for the cordon that cluster-autoscaler sets while it drains.
	Cordoned bool
	// ScaleDownDisabled and ReplaceRequested are the Node's annotations.
	ScaleDownDisabled, ReplaceRequested bool

	Labels      map[string]string
	Taints      []corev1.Taint
	Allocatable Resources
	// Pods leaves out those that cluster-autoscaler would neither move nor
	// make room for: the finished, the terminating and the expendable.
	Pods []*Pod
	// LocalClaims are the claims, as namespace/name and sorted, whose volumes would be lost with the Node.
	LocalClaims []string

	// evicted are the pods that Kubernetes has given up on a Node that is not Ready.
	// They show what it was needed for.
	evicted   []*Pod
	budgets   []Budget
	transient contract.TransientTaints
}

// NewNode trims a Node. It shares the labels and taints, and changes nothing.
func NewNode(node *corev1.Node, transient contract.TransientTaints) Node {
	serverID, _ := providerid.Server(node.Spec.ProviderID)
	ready, since := readiness(node, transient)
	unhealthySince, unhealthy := failingSince(node, corev1.NodeReady, corev1.NodeNetworkUnavailable)
	draining := contract.HasTaint(node.Spec.Taints, contract.DrainTaint)
	return Node{
		Name:              node.Name,
		UID:               node.UID,
		ServerID:          serverID,
		ProviderID:        node.Spec.ProviderID,
		Created:           node.CreationTimestamp.Time,
		Ready:             ready,
		Since:             since,
		Unhealthy:         unhealthy,
		UnhealthySince:    unhealthySince,
		Draining:          draining,
		DrainingSince:     contract.DrainStart(node.Spec.Taints),
		Cordoned:          node.Spec.Unschedulable && !draining,
		ScaleDownDisabled: node.Annotations[contract.ScaleDownDisabledAnnotation] == "true",
		ReplaceRequested:  node.Annotations[ReplaceAnnotation] == "true",
		Labels:            node.Labels,
		Taints:            node.Spec.Taints,
		Allocatable:       resourcesOf(node.Status.Allocatable),
		transient:         transient,
	}
}

// After returns n with its times corrected by the version that was seen before it.
// Conditions alone cannot tell: a taint carries no time, and a Node that goes
// from NotReady to Unknown has not been Ready in between.
func (n Node) After(previous Node, now time.Time) Node {
	if n.UID != previous.UID {
		return n
	}
	if n.Unhealthy && previous.Unhealthy {
		n.UnhealthySince = previous.UnhealthySince
	}
	switch {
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
func (n *Node) Requested() Resources { return requestedBy(n.movablePods()) }

func requestedBy(pods []*Pod) Resources {
	sum := Resources{}
	for _, pod := range pods {
		for _, request := range pod.requests {
			sum[request.name.Value()] += request.amount
		}
	}
	return sum
}

// Workloads returns the controllers of the movable pods, sorted. It includes
// those of the pods that Kubernetes has given up on a dead Node.
func (n *Node) Workloads() []string { return workloadsOf(slices.Concat(n.movablePods(), n.evicted)) }

// ReadyWorkloads returns those that have a Ready pod on the Node.
func (n *Node) ReadyWorkloads() []string {
	return workloadsOf(lo.Filter(n.Pods, func(p *Pod, _ int) bool { return p.Movable() && p.Ready }))
}

func workloadsOf(pods []*Pod) []string {
	workloads := lo.FilterMap(pods, func(p *Pod, _ int) (string, bool) { return p.Workload(), p.Workload() != "" })
	slices.Sort(workloads)
	return slices.Compact(workloads)
}

// LacksTaint reports whether the Node lacks a taint of its pool that is meant to stay.
func (n *Node) LacksTaint(want corev1.Taint) bool {
	same := func(t corev1.Taint) bool { return t.MatchTaint(&want) && t.Value == want.Value }
	return !n.isTransient(want) && !slices.ContainsFunc(n.Taints, same)
}

// isTransient also goes by the name: an agent lifts a taint that ends in not-ready once it runs.
func (n *Node) isTransient(taint corev1.Taint) bool {
	return n.transient.Has(taint.Key) || strings.HasSuffix(taint.Key, "not-ready")
}

func (n *Node) movablePods() []*Pod {
	return slices.DeleteFunc(slices.Clone(n.Pods), func(pod *Pod) bool { return !pod.Movable() })
}

// readinessConditions are those that cluster-autoscaler goes by, and readinessTaints follow from them.
var (
	readinessConditions = []corev1.NodeConditionType{
		corev1.NodeReady, corev1.NodeDiskPressure, corev1.NodeNetworkUnavailable,
	}
	readinessTaints = []string{
		corev1.TaintNodeNotReady, corev1.TaintNodeDiskPressure, corev1.TaintNodeNetworkUnavailable,
	}
)

func readiness(node *corev1.Node, transient contract.TransientTaints) (ready bool, since time.Time) {
	if since, failing := failingSince(node, readinessConditions...); failing {
		return false, since
	}
	reported := false
	since = node.CreationTimestamp.Time
	for _, condition := range node.Status.Conditions {
		reported = reported || condition.Type == corev1.NodeReady
		if slices.Contains(readinessConditions, condition.Type) {
			since = lo.Latest(since, condition.LastTransitionTime.Time)
		}
	}
	meansNotReady := func(t corev1.Taint) bool {
		return slices.Contains(readinessTaints, t.Key) || transient.IsStartup(t.Key)
	}
	return reported && !slices.ContainsFunc(node.Spec.Taints, meansNotReady), since
}

// failingSince returns when the first of some conditions that fail now began to.
func failingSince(node *corev1.Node, kinds ...corev1.NodeConditionType) (since time.Time, failing bool) {
	for _, condition := range node.Status.Conditions {
		// Ready is the one condition that is good when it is true.
		good := (condition.Status == corev1.ConditionTrue) == (condition.Type == corev1.NodeReady)
		if good || !slices.Contains(kinds, condition.Type) {
			continue
		}
		changed := lo.Latest(condition.LastTransitionTime.Time, node.CreationTimestamp.Time)
		if !failing || changed.Before(since) {
			since, failing = changed, true
		}
	}
	return since, failing
}

// Resources holds millicores of CPU, and whole units of everything else.
type Resources map[corev1.ResourceName]int64

func resourcesOf(list corev1.ResourceList) Resources {
	if len(list) == 0 {
		return nil
	}
	resources := make(Resources, len(list))
	for name, quantity := range list {
		resources[name] = quantity.Value()
		if name == corev1.ResourceCPU {
			resources[name] = quantity.MilliValue()
		}
	}
	return resources
}
