package kubeview

import (
	"fmt"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// DrainFlags are cluster-autoscaler's flags that keep it from draining a Node.
// The zero value is for flags that are not known, and blames none.
//
// --skip-nodes-with-system-pods is absent: it yields once a pod is an hour old.
type DrainFlags struct {
	SkipNodesWithLocalStorage         bool
	SkipNodesWithCustomControllerPods bool
}

// builtInControllers are those that cluster-autoscaler does not take for custom.
var builtInControllers = []string{"ReplicaSet", "StatefulSet", "Job", "ReplicationController"}

// Budget is a PodDisruptionBudget.
type Budget struct {
	namespace, name string
	selector        labels.Selector
	// neverAllows is false for a budget that is only used up, until its pods are healthy again.
	neverAllows bool
}

// NewBudget trims a PodDisruptionBudget.
func NewBudget(budget *policyv1.PodDisruptionBudget) Budget {
	spec, status := budget.Spec, budget.Status
	needsEveryPod := status.ExpectedPods > 0 && status.DesiredHealthy >= status.ExpectedPods
	return Budget{
		namespace:   budget.Namespace,
		name:        budget.Name,
		selector:    selectorOf(spec.Selector),
		neverAllows: status.DisruptionsAllowed < 1 && (needsEveryPod || isOneOf(spec.MaxUnavailable, "0", "0%") || isOneOf(spec.MinAvailable, "100%")),
	}
}

func isOneOf(value *intstr.IntOrString, texts ...string) bool {
	return value != nil && slices.Contains(texts, value.String())
}

// DrainBlocker names the pod or the budget for which cluster-autoscaler will
// certainly not drain the Node as it is now. It returns "" if there is none.
func (n *Node) DrainBlocker(flags DrainFlags) string {
	for _, pod := range n.movablePods() {
		if why := pod.whyNotEvicted(flags); why != "" {
			return fmt.Sprintf("pod %s %s", pod, why)
		}
		if why := budgetBlocker(pod, n.budgets); why != "" {
			return why
		}
	}
	return ""
}

// whyNotEvicted follows the order of cluster-autoscaler's drainability rules.
func (p *Pod) whyNotEvicted(flags DrainFlags) string {
	controller := p.controller.Value()
	switch safeToEvict := p.safeToEvict.Value(); {
	case safeToEvict == "true":
		return ""
	case safeToEvict == "false", safeToEvict == "on-completion":
		return fmt.Sprintf("has the annotation %s=%s", safeToEvictAnnotation, safeToEvict)
	case controller == "":
		return "has no controller"
	case flags.SkipNodesWithCustomControllerPods && !slices.Contains(builtInControllers, controller):
		return fmt.Sprintf("belongs to a %s, and --skip-nodes-with-custom-controller-pods is on", controller)
	case flags.SkipNodesWithLocalStorage && p.localStorage:
		return "has local storage, and --skip-nodes-with-local-storage is on"
	}
	return ""
}

// budgetBlocker holds also for a pod that is safe to evict: the API server enforces budgets.
func budgetBlocker(pod *Pod, budgets []Budget) string {
	first := ""
	for _, budget := range budgets {
		switch {
		case budget.namespace != pod.Namespace || !budget.selector.Matches(pod.labels):
		case budget.neverAllows:
			return fmt.Sprintf("the disruption budget %s/%s allows no eviction of pod %s, even when all its pods are healthy", budget.namespace, budget.name, pod)
		case first != "":
			return fmt.Sprintf("pod %s has two disruption budgets, %s and %s, and Kubernetes evicts no such pod", pod, first, budget.name)
		default:
			first = budget.name
		}
	}
	return ""
}
