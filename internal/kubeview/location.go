package kubeview

import (
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

// locationLabels are the labels whose values follow from a server's location.
var locationLabels = []string{
	corev1.LabelTopologyRegion,
	corev1.LabelTopologyZone,
	corev1.LabelFailureDomainBetaRegion,
	corev1.LabelFailureDomainBetaZone,
	config.CSILocationLabel,
}

// LocationTie names a pod that cannot follow to a template in another location,
// and what ties it. It returns "" if all can. Preferences tie nothing.
func (n *Node) LocationTie(elsewhere *corev1.Node) string {
	moved := lo.Assign(lo.OmitByKeys(n.Labels, locationLabels), lo.PickByKeys(elsewhere.Labels, locationLabels))
	for _, pod := range slices.Concat(n.movablePods(), n.evicted) {
		if tie := n.tieOf(pod, moved); tie != "" {
			return fmt.Sprintf("pod %s is tied to its location by %s", pod, tie)
		}
	}
	return ""
}

func (n *Node) tieOf(pod *Pod, movedLabels map[string]string) string {
	spec := pod.constraints.decode()
	lostByMoving := func(spec *corev1.PodSpec) bool {
		return selects(spec, n.Name, n.Labels) && !selects(spec, n.Name, movedLabels)
	}
	switch {
	case pod.claim != "":
		return "the volume claim " + pod.claim
	case lostByMoving(&corev1.PodSpec{NodeSelector: spec.NodeSelector}):
		return "its node selector"
	case lostByMoving(&corev1.PodSpec{Affinity: spec.Affinity}):
		return "its node affinity"
	case slices.ContainsFunc(affinity(spec), isByLocation):
		return "its pod affinity"
	case slices.ContainsFunc(antiAffinity(spec), isByLocation):
		return "its pod anti-affinity"
	case slices.ContainsFunc(spec.TopologySpreadConstraints, spreadsByLocation):
		return "its topology spread"
	}
	return ""
}

func isByLocation(term corev1.PodAffinityTerm) bool {
	return slices.Contains(locationLabels, term.TopologyKey)
}

func spreadsByLocation(spread corev1.TopologySpreadConstraint) bool {
	return spread.WhenUnsatisfiable == corev1.DoNotSchedule && slices.Contains(locationLabels, spread.TopologyKey)
}
