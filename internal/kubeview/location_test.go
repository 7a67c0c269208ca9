package kubeview_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestOnlyWhatAPodRequiresTiesItToALocation(t *testing.T) {
	claim := mounting(corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data-0"},
	})
	spread := func(topology string, otherwise corev1.UnsatisfiableConstraintAction) podChange {
		return func(p *corev1.Pod) {
			p.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
				TopologyKey: topology, WhenUnsatisfiable: otherwise,
			}}
		}
	}
	beside := func(p *corev1.Pod) {
		terms := []corev1.PodAffinityTerm{{TopologyKey: zone, LabelSelector: ofApp("db")}}
		p.Spec.Affinity.PodAffinity = &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}
	}
	nbg1 := newNode("new", 8, labelled(region, "nbg1"), labelled(zone, "nbg1-dc3"))
	for name, c := range map[string]struct {
		change podChange
		tie    string
	}{
		"a volume":                   {claim, "pod shop/web is tied to its location by the volume claim data-0"},
		"an ephemeral volume":        {mounting(corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}}), ""},
		"a DaemonSet's volume":       {func(p *corev1.Pod) { claim(p); daemon(p) }, ""},
		"a selector":                 {selecting(zone, "fsn1-dc14"), "its node selector"},
		"the CSI driver's label":     {selecting("csi.hetzner.cloud/location", "fsn1"), "its node selector"},
		"a selector of another kind": {selecting("disk", "nvme"), ""},
		"an affinity":                {requiring(region, "fsn1", "hel1"), "its node affinity"},
		"an affinity for both":       {requiring(region, "fsn1", "nbg1"), ""},
		"beside another pod":         {beside, "its pod affinity"},
		"one to a zone":              {avoiding("web", zone), "its pod anti-affinity"},
		"one to a host":              {avoiding("web", hostname), ""},
		"a spread over zones":        {spread(zone, corev1.DoNotSchedule), "its topology spread"},
		"a preferred spread":         {spread(zone, corev1.ScheduleAnyway), ""},
		"a spread over hosts":        {spread(hostname, corev1.DoNotSchedule), ""},
	} {
		assertSays(t, c.tie, oldNode(pods{newPod("api", "1"), newPod("web", "1", c.change)}).LocationTie(nbg1), name)
	}
}
