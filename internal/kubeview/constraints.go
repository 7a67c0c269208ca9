package kubeview

import (
	"slices"
	"unique"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// constraints are a pod's selector, affinities, tolerations and spreads, as an
// encoded PodSpec. Encoded, they can be interned, and most pods share a few.
type constraints struct{ encoded unique.Handle[string] }

func constraintsOf(pod *corev1.Pod) constraints {
	spec := corev1.PodSpec{
		NodeSelector:              pod.Spec.NodeSelector,
		Affinity:                  pod.Spec.Affinity,
		Tolerations:               pod.Spec.Tolerations,
		TopologySpreadConstraints: pod.Spec.TopologySpreadConstraints,
	}
	encoded, _ := spec.Marshal() // These fields cannot fail to encode.
	return constraints{unique.Make(string(encoded))}
}

func (c constraints) decode() *corev1.PodSpec {
	spec := &corev1.PodSpec{}
	_ = spec.Unmarshal([]byte(c.encoded.Value())) // constraintsOf wrote it.
	return spec
}

// selects reports whether a node selector and a required node affinity allow a Node.
func selects(spec *corev1.PodSpec, name string, nodeLabels map[string]string) bool {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: nodeLabels}}
	matches, _ := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: *spec}).Match(node)
	return matches // The scheduler, too, matches nothing to a term that it cannot parse.
}

func untoleratedTaint(spec *corev1.PodSpec, taints []corev1.Taint) (corev1.Taint, bool) {
	const comparisonOperators = true // An API server that lacks them has no pod with one.
	repels := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	return schedulinghelper.FindMatchingUntoleratedTaint(
		logr.Discard(), taints, spec.Tolerations, repels, comparisonOperators)
}

func affinity(spec *corev1.PodSpec) []corev1.PodAffinityTerm {
	if spec.Affinity == nil || spec.Affinity.PodAffinity == nil {
		return nil
	}
	return spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

func antiAffinity(spec *corev1.PodSpec) []corev1.PodAffinityTerm {
	if spec.Affinity == nil || spec.Affinity.PodAntiAffinity == nil {
		return nil
	}
	return spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

// avoided is one term of a pod's anti-affinity on the host.
type avoided struct {
	namespaces []string
	// namespaceSelector sees only a namespace's name, since the view has no Namespaces.
	namespaceSelector, selector labels.Selector
}

func avoidedBy(pod *Pod) (terms []avoided) {
	if !pod.avoidsPods {
		return nil
	}
	for _, term := range antiAffinity(pod.constraints.decode()) {
		if term.TopologyKey != corev1.LabelHostname {
			continue
		}
		if len(term.Namespaces) == 0 && term.NamespaceSelector == nil {
			term.Namespaces = []string{pod.Namespace}
		}
		terms = append(terms, avoided{
			namespaces:        term.Namespaces,
			namespaceSelector: selectorOf(term.NamespaceSelector),
			selector:          selectorOf(term.LabelSelector),
		})
	}
	return terms
}

func (a avoided) matches(pod *Pod) bool {
	if !a.selector.Matches(pod.labels) {
		return false
	}
	return slices.Contains(a.namespaces, pod.Namespace) ||
		a.namespaceSelector.Matches(labels.Set{corev1.LabelMetadataName: pod.Namespace})
}

// selectorOf matches nothing if the selector is nil or invalid.
func selectorOf(selector *metav1.LabelSelector) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return parsed
}
