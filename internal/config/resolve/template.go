package resolve

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

// zones is the cloud controller manager's fixed map. Any other location is its own zone.
var zones = map[string]string{
	"fsn1": "fsn1-dc14", "nbg1": "nbg1-dc3", "hel1": "hel1-dc2",
	"ash": "ash-dc1", "hil": "hil-dc1", "sin": "sin-dc1",
}

// Template returns the Node that a new server will be. It is the caller's to modify.
func (g *Group) Template() *corev1.Node {
	name := instance.NamePrefix(g.Pool.Name) + "template"
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: g.templateLabels(name)},
		Spec:       corev1.NodeSpec{Taints: slices.Clone(g.Pool.Taints)},
		Status: corev1.NodeStatus{
			Capacity:    g.Capacity(),
			Allocatable: g.Allocatable(),
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
}

// templateLabels returns the labels that the kubelet, the cloud controller
// manager and the CSI driver give a Node, and over them the pool's own.
func (g *Group) templateLabels(hostname string) map[string]string {
	const os = "linux"
	zone := cmp.Or(zones[g.Location], g.Location)
	labels := map[string]string{
		corev1.LabelHostname:                hostname,
		corev1.LabelOSStable:                os,
		config.BetaOSLabel:                  os,
		corev1.LabelArchStable:              g.Arch(),
		config.BetaArchLabel:                g.Arch(),
		corev1.LabelInstanceTypeStable:      g.ServerType,
		corev1.LabelInstanceType:            g.ServerType,
		corev1.LabelTopologyRegion:          g.Location,
		corev1.LabelFailureDomainBetaRegion: g.Location,
		corev1.LabelTopologyZone:            zone,
		corev1.LabelFailureDomainBetaZone:   zone,
		config.CSILocationLabel:             g.Location,
		config.ProvidedByLabel:              "cloud",
		config.PoolLabel:                    g.Pool.Name,
	}
	for _, key := range g.Pool.OmitLabels {
		delete(labels, key)
	}
	maps.Copy(labels, g.Pool.Labels)
	return labels
}
