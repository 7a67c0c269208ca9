package kubeview

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
)

// systemPodGrace is the default of --blocking-system-pod-distruption-timeout.
const systemPodGrace = time.Hour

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
	forbidsAny := isOneOf(spec.MaxUnavailable, "0", "0%") || isOneOf(spec.MinAvailable, "100%")
	return Budget{
		namespace:   budget.Namespace,
		name:        budget.Name,
		selector:    selectorOf(spec.Selector),
		neverAllows: status.DisruptionsAllowed < 1 && (needsEveryPod || forbidsAny),
	}
}

func isOneOf(value *intstr.IntOrString, texts ...string) bool {
	return value != nil && slices.Contains(texts, value.String())
}

// Blocker is a pod, or the budget of one, that keeps a Node from being drained.
type Blocker struct {
	Why      string
	IsBudget bool
}

// DrainBlocker names the pod for which cluster-autoscaler will certainly not
// drain the Node as it is now, and says why. It is zero if there is none.
func (n *Node) DrainBlocker(drains contract.Drains) Blocker {
	for _, pod := range n.movablePods() {
		budgets := lo.Filter(n.budgets, func(b Budget, _ int) bool {
			return b.namespace == pod.Namespace && b.selector.Matches(pod.labels)
		})
		if why := pod.whyNotEvicted(drains, len(budgets) > 0); why != "" {
			return Blocker{Why: fmt.Sprintf("pod %s %s", pod, why)}
		}
		if why := budgetBlocker(pod, budgets); why != "" {
			return Blocker{Why: why, IsBudget: true}
		}
	}
	return Blocker{}
}

// whyNotEvicted follows the order of cluster-autoscaler's drainability rules. The first that applies decides.
func (p *Pod) whyNotEvicted(drains contract.Drains, hasBudget bool) string {
	controller := kindOf(p.Workload())
	system := !drains.SystemPods && p.Namespace == metav1.NamespaceSystem && !hasBudget
	switch safeToEvict := p.safeToEvict.Value(); {
	case safeToEvict == "true":
		return ""
	case safeToEvict == "on-completion":
		return "has the annotation " + safeToEvictAnnotation + "=on-completion"
	case controller == "":
		return "has no controller"
	case !drains.CustomControllerPods && !slices.Contains(builtInControllers, controller):
		return fmt.Sprintf("belongs to a %s, and --skip-nodes-with-custom-controller-pods is on", controller)
	case system && time.Since(time.Unix(p.created, 0)) > systemPodGrace:
		return "" // Neither its annotation nor its local storage is looked at.
	case system:
		return "has no disruption budget and is less than an hour old, and --skip-nodes-with-system-pods is on"
	case safeToEvict == "false":
		return "has the annotation " + safeToEvictAnnotation + "=false"
	case !drains.LocalStorage && p.localStorage:
		return "has local storage, and --skip-nodes-with-local-storage is on"
	}
	return ""
}

// budgetBlocker holds also for a pod that is safe to evict: the API server enforces budgets.
func budgetBlocker(pod *Pod, budgets []Budget) string {
	for _, budget := range budgets {
		if budget.neverAllows {
			return fmt.Sprintf(
				"the disruption budget %s/%s allows no eviction of pod %s, even when all its pods are healthy",
				budget.namespace, budget.name, pod)
		}
	}
	if len(budgets) > 1 {
		return fmt.Sprintf("pod %s has two disruption budgets, %s and %s, and Kubernetes evicts no such pod",
			pod, budgets[0].name, budgets[1].name)
	}
	return ""
}
