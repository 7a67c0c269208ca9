package kubeview

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestCostSuitsOnlyReplicasThatAskForNoSpread(t *testing.T) {
	apart := func(a corev1.PodAntiAffinity) corev1.PodSpec {
		return corev1.PodSpec{Affinity: &corev1.Affinity{PodAntiAffinity: &a}}
	}
	for name, c := range map[string]struct {
		owner string
		spec  corev1.PodSpec
		suits bool
	}{
		"a replica": {owner: "ReplicaSet", suits: true},
		"with a node affinity": {owner: "ReplicaSet", suits: true, spec: corev1.PodSpec{
			Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{}},
		}},
		"a StatefulSet's pod": {owner: "StatefulSet"},
		"a Job's pod":         {owner: "Job"},
		"with a topology spread": {owner: "ReplicaSet", spec: corev1.PodSpec{
			TopologySpreadConstraints: make([]corev1.TopologySpreadConstraint, 1),
		}},
		"with a required anti-affinity": {owner: "ReplicaSet", spec: apart(corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: make([]corev1.PodAffinityTerm, 1),
		})},
		"with a preferred anti-affinity": {owner: "ReplicaSet", spec: apart(corev1.PodAntiAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: make([]corev1.WeightedPodAffinityTerm, 1),
		})},
	} {
		owners := []metav1.OwnerReference{{Kind: c.owner, Controller: new(true)}}
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{OwnerReferences: owners}, Spec: c.spec}
		require.Equal(t, c.suits, MarkingOf(pod).Suits, name)
	}
}
