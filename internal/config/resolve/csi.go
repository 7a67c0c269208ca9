package resolve

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

const csiMaxVolumes = 16

// CSINodeOf returns the CSINode that goes with a template.
// It has Hetzner's driver if the template has that one's label.
func CSINodeOf(template *corev1.Node) *storagev1.CSINode {
	csiNode := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: template.Name}}
	if template.Labels[config.CSILocationLabel] != "" {
		csiNode.Spec.Drivers = []storagev1.CSINodeDriver{{
			Name:         config.CSIDriver,
			NodeID:       template.Name,
			TopologyKeys: []string{config.CSILocationLabel},
			Allocatable:  &storagev1.VolumeNodeResources{Count: new(int32(csiMaxVolumes))},
		}}
	}
	return csiNode
}
