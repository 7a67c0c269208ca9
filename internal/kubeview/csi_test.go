package kubeview_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
)

func TestAClusterLacksTheCSIDriverOnlyIfAWorkerShowsIt(t *testing.T) {
	now := time.Now()
	worker := func(changes ...nodeChange) kubeview.Node {
		node := newNode("worker", 2)
		node.Spec.ProviderID, node.CreationTimestamp = "hcloud://1", metav1.NewTime(now.Add(-time.Hour))
		for _, change := range changes {
			change(node)
		}
		return trim(node)
	}
	cluster := func(nodes ...kubeview.Node) *kubeview.Snapshot { return kubeview.NewSnapshot(nodes, nil, nil) }
	volume := &corev1.PersistentVolume{}
	volume.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: "csi.hetzner.cloud"}

	assert.True(t, cluster(worker()).LacksCSIDriver(now))
	assert.True(t, cluster(worker(tainted("role", corev1.TaintEffectNoSchedule))).LacksCSIDriver(now))
	for name, view := range map[string]*kubeview.Snapshot{
		"no view":         nil,
		"a stale view":    cluster(worker()).WithStaleness(kubeview.Staleness{Reason: "cut off"}),
		"one Node has it": cluster(worker(), worker(labelled("csi.hetzner.cloud/location", "fsn1"))),
		"a volume":        kubeview.NewSnapshot([]kubeview.Node{worker()}, nil, nil, kubeview.NewVolume(volume)),
		"a control plane": cluster(
			worker(tainted("node-role.kubernetes.io/control-plane", corev1.TaintEffectNoSchedule))),
		"a new worker":     cluster(worker(func(n *corev1.Node) { n.CreationTimestamp.Time = now.Add(-time.Minute) })),
		"a dedicated host": cluster(worker(func(n *corev1.Node) { n.Spec.ProviderID = "hrobot://1" })),
	} {
		assert.False(t, view.LacksCSIDriver(now), name)
	}
}
