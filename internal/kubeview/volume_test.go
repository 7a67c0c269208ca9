package kubeview_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
)

func TestANodeHoldsTheClaimsOfVolumesThatOnlyItCanReach(t *testing.T) {
	type (
		source = corev1.PersistentVolumeSource
		term   = corev1.NodeSelectorTerm
	)
	const topolvm, location = "topology.topolvm.io/node", "csi.hetzner.cloud/location"
	in := func(key string, values ...string) corev1.NodeSelectorRequirement {
		return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}
	}
	where := func(all ...corev1.NodeSelectorRequirement) []term { return []term{{MatchExpressions: all}} }
	csi := func(driver string) source { return source{CSI: &corev1.CSIPersistentVolumeSource{Driver: driver}} }
	local, hostPath := source{Local: &corev1.LocalVolumeSource{}}, source{HostPath: &corev1.HostPathVolumeSource{}}
	onA, byName := where(in(hostname, "a")), []corev1.NodeSelectorRequirement{in("metadata.name", "a")}
	volume := func(claim string, source source, terms []term, phase corev1.PersistentVolumePhase) kubeview.Volume {
		return kubeview.NewVolume(&corev1.PersistentVolume{
			Spec: corev1.PersistentVolumeSpec{
				PersistentVolumeSource: source,
				ClaimRef:               &corev1.ObjectReference{Namespace: "shop", Name: claim},
				NodeAffinity: &corev1.VolumeNodeAffinity{
					Required: &corev1.NodeSelector{NodeSelectorTerms: terms},
				},
			},
			Status: corev1.PersistentVolumeStatus{Phase: phase},
		})
	}
	claimsOfA := func(volumes ...kubeview.Volume) []string {
		a := newNode("a", 2, labelled(topolvm, "id-a"), labelled(region, "hel1"), labelled(location, "hel1"),
			labelled("instance.hetzner.cloud/provided-by", "cloud"))
		web := newPod("web", "1", mounting(corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}}))
		nodes := []kubeview.Node{trim(a), trim(newNode("b", 2))}
		snapshot := kubeview.NewSnapshot(nodes, []*kubeview.Pod{kubeview.NewPod(web)}, nil, volumes...)
		assert.Empty(t, snapshot.Nodes()[1].LocalClaims)
		return snapshot.Nodes()[0].LocalClaims
	}

	for name, c := range map[string]struct {
		source source
		terms  []term
		held   bool
	}{
		"local":                    {local, onA, true},
		"local-path":               {hostPath, onA, true},
		"by the Node's name":       {hostPath, []term{{MatchFields: byName}}, true},
		"a driver's own label":     {csi("topolvm.io"), where(in(topolvm, "id-a")), true},
		"a wide label beside it":   {local, where(in(corev1.LabelArchStable, "amd64"), in(hostname, "a")), true},
		"a disk, by its location":  {local, where(in(region, "hel1")), true},
		"the last of two replicas": {csi("linstor"), append(where(in(hostname, "gone")), onA...), true},
		"two replicas":             {csi("linstor"), append(where(in(hostname, "b")), onA...), false},
		"two hosts in one term":    {csi("linstor"), where(in(hostname, "a", "b")), false},
		"on a Node that is gone":   {local, where(in(hostname, "gone"), in(region, "hel1")), false},
		"a location of one Node":   {csi("nfs"), where(in(region, "hel1")), false},
		"anywhere":                 {csi("longhorn"), nil, false},
		"Hetzner's": {
			csi("csi.hetzner.cloud"),
			where(in(location, "hel1"), in("instance.hetzner.cloud/provided-by", "cloud")),
			false,
		},
	} {
		assert.Equal(t, c.held, len(claimsOfA(volume("db", c.source, c.terms, corev1.VolumeBound))) == 1, name)
	}
	assert.Equal(t, []string{"shop/cache", "shop/db"}, claimsOfA(
		volume("db", local, onA, corev1.VolumeBound),
		volume("deleted", local, onA, corev1.VolumeReleased),
		volume("web-data", local, onA, corev1.VolumeBound), // the pod's ephemeral volume
		volume("cache", local, onA, corev1.VolumeBound),
	))

	withoutNodes := kubeview.NewSnapshot(nil, nil, nil,
		volume("db", local, onA, corev1.VolumeBound),
		volume("cache", csi("topolvm.io"), where(in(topolvm, "a.cluster.internal")), corev1.VolumeBound),
		volume("other", local, where(in(hostname, "b")), corev1.VolumeBound),
	)
	assert.Equal(t, []string{"shop/cache", "shop/db"}, withoutNodes.ClaimsOn(1, "A", "a"), "the data outlives its Node")
	assert.Empty(t, withoutNodes.ClaimsOn(1, "c", ""))
}
