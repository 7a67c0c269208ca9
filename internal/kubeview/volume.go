package kubeview

import (
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

// Volume is a PersistentVolume. Only one that is Bound, and may be on a Node's own disk, keeps anything.
type Volume struct {
	// isHetzners is set for a volume of config.CSIDriver, of which nothing else is kept.
	isHetzners bool
	claim      string // namespace/name
	// terms are the alternatives of its node affinity. Each has the requirements that could name a host.
	terms [][]corev1.NodeSelectorRequirement
}

// NewVolume trims a PersistentVolume.
func NewVolume(volume *corev1.PersistentVolume) Volume {
	spec := &volume.Spec
	if spec.CSI != nil && spec.CSI.Driver == config.CSIDriver {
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

// addLocalClaims gives each Node the claims of the volumes that no other Node can reach. It returns the claims that
// no Node can reach, by each host that they name. A pod's ephemeral volume is no loss: it is made anew.
func addLocalClaims(nodes []*Node, volumes []Volume, pods []*Pod) (stranded map[string][]string) {
	ephemeral := map[string]bool{}
	for _, pod := range pods {
		for _, claim := range pod.ephemeralClaims {
			ephemeral[claim] = true
		}
	}
	index := labelIndex{nodes: nodes, byKey: map[string]map[string][]*Node{}}
	stranded = map[string][]string{}
	for _, volume := range volumes {
		switch hosts := index.hostsOf(volume); {
		case ephemeral[volume.claim]:
		case len(hosts) == 1:
			hosts[0].LocalClaims = append(hosts[0].LocalClaims, volume.claim)
		case len(hosts) == 0:
			for _, requirement := range slices.Concat(volume.terms...) {
				for _, name := range requirement.Values {
					stranded[shortName(name)] = append(stranded[shortName(name)], volume.claim)
				}
			}
		}
	}
	for _, node := range nodes {
		slices.Sort(node.LocalClaims)
	}
	return stranded
}

// ClaimsOn returns the sorted claims whose volumes would be lost with a server. Deleting its Node deletes no data,
// so without one they are those of the volumes that name the host by one of its names.
func (s *Snapshot) ClaimsOn(server int64, names ...string) (claims []string) {
	if node := s.Node(server); node != nil {
		return node.LocalClaims
	}
	for _, name := range names {
		if s != nil && name != "" {
			claims = append(claims, s.stranded[shortName(name)]...)
		}
	}
	slices.Sort(claims)
	return slices.Compact(claims)
}

// shortName is a host's name as the kubelet spells it, without a domain.
func shortName(host string) string {
	short, _, _ := strings.Cut(strings.ToLower(host), ".")
	return short
}

// labelIndex finds Nodes by a label or by their name. Each driver has a key of its own, so it indexes keys on demand.
type labelIndex struct {
	nodes []*Node
	byKey map[string]map[string][]*Node
}

// hostsOf returns Nodes that can reach a volume, by the narrowest requirement of each term. It may stop at two.
func (x labelIndex) hostsOf(volume Volume) (hosts []*Node) {
	for _, term := range volume.terms {
		candidates := lo.Map(term, func(r corev1.NodeSelectorRequirement, _ int) []*Node { return x.upToTwo(r) })
		hosts = append(hosts, lo.MinBy(candidates, func(a, b []*Node) bool { return len(a) < len(b) })...)
	}
	return lo.Uniq(hosts)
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
