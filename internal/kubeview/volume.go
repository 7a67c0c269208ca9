package kubeview

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// hetznerDriver's volumes can move to any server of their location.
const hetznerDriver = "csi.hetzner.cloud"

// Volume is a PersistentVolume. Only one that is Bound, and may be on a Node's own disk, keeps anything.
type Volume struct {
	// isHetzners is set for a volume of hetznerDriver, of which nothing else is kept.
	isHetzners bool
	claim      string // namespace/name
	// terms are the alternatives of its node affinity. Each has the requirements that could name a host.
	terms [][]corev1.NodeSelectorRequirement
}

// NewVolume trims a PersistentVolume.
func NewVolume(volume *corev1.PersistentVolume) Volume {
	spec := &volume.Spec
	if spec.CSI != nil && spec.CSI.Driver == hetznerDriver {
		return Volume{isHetzners: true}
	}
	bound := volume.Status.Phase == corev1.VolumeBound && spec.ClaimRef != nil
	pinned := spec.NodeAffinity != nil && spec.NodeAffinity.Required != nil
	if !bound || !pinned {
		return Volume{}
	}
	onHostDisk := spec.Local != nil || spec.HostPath != nil
	namesNoHost := func(r corev1.NodeSelectorRequirement) bool {
		return r.Operator != corev1.NodeSelectorOpIn || !onHostDisk && slices.Contains(locationLabels, r.Key)
	}
	v := Volume{claim: spec.ClaimRef.Namespace + "/" + spec.ClaimRef.Name}
	for _, term := range spec.NodeAffinity.Required.NodeSelectorTerms {
		requirements := slices.DeleteFunc(slices.Concat(term.MatchExpressions, term.MatchFields), namesNoHost)
		if len(requirements) == 0 {
			return Volume{}
		}
		v.terms = append(v.terms, requirements)
	}
	return v
}

// addLocalClaims gives each Node the claims of the volumes that no other Node can reach.
// A pod's ephemeral volume is no loss: it is made anew wherever the pod goes.
func addLocalClaims(nodes []*Node, volumes []Volume, pods []*Pod) {
	ephemeral := map[string]bool{}
	for _, pod := range pods {
		for _, claim := range pod.ephemeralClaims {
			ephemeral[claim] = true
		}
	}
	index := labelIndex{nodes: nodes, byKey: map[string]map[string][]*Node{}}
	for _, volume := range volumes {
		if node := index.onlyHostOf(volume); node != nil && !ephemeral[volume.claim] {
			node.LocalClaims = append(node.LocalClaims, volume.claim)
		}
	}
	for _, node := range nodes {
		slices.Sort(node.LocalClaims)
	}
}

// labelIndex finds Nodes by a label or by their name. Each driver has a key of its own, so it indexes keys on demand.
type labelIndex struct {
	nodes []*Node
	byKey map[string]map[string][]*Node
}

// onlyHostOf goes by the narrowest requirement of each term. It returns nil unless that leaves exactly one Node.
func (x labelIndex) onlyHostOf(volume Volume) (host *Node) {
	for _, term := range volume.terms {
		narrowest := x.upToTwo(term[0])
		for _, requirement := range term[1:] {
			if nodes := x.upToTwo(requirement); len(nodes) < len(narrowest) {
				narrowest = nodes
			}
		}
		for _, node := range narrowest {
			if host != nil && host != node {
				return nil
			}
			host = node
		}
	}
	return host
}

// upToTwo returns Nodes that meet a requirement. Two are enough to show that it names no single host.
func (x labelIndex) upToTwo(requirement corev1.NodeSelectorRequirement) (nodes []*Node) {
	for _, value := range requirement.Values {
		matching := x.byValue(requirement.Key)[value]
		nodes = append(nodes, matching[:min(len(matching), 2-len(nodes))]...)
	}
	return nodes
}

func (x labelIndex) byValue(key string) map[string][]*Node {
	if x.byKey[key] != nil {
		return x.byKey[key]
	}
	byValue := map[string][]*Node{}
	for _, node := range x.nodes {
		if key == metav1.ObjectNameField {
			byValue[node.Name] = append(byValue[node.Name], node)
		} else if value, ok := node.Labels[key]; ok {
			byValue[value] = append(byValue[value], node)
		}
	}
	x.byKey[key] = byValue
	return byValue
}
