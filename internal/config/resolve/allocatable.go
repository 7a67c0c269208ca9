package resolve

import (
	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	mebibyte = 1 << 20
	gigabyte = 1e9

	// Firmware and kernel keep part of the advertised memory from the kubelet.
	// These two fit all published measurements from below, within 1%.
	memoryOverheadShare = 0.041
	memoryOverheadMiB   = 120

	// The kubelet's default hard eviction thresholds.
	memoryEviction      = 100 * mebibyte
	diskEvictionPercent = 10

	amd64 = "amd64"
	arm64 = "arm64"
)

var reservable = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage}

// Arch returns the group's architecture as Kubernetes spells it.
func (g *Group) Arch() string {
	if g.Type == nil {
		return ""
	}
	return kubernetesArch(g.Type.Architecture)
}

func kubernetesArch(arch hcloud.Architecture) string {
	if arch == hcloud.ArchitectureARM {
		return arm64
	}
	return amd64
}

// Capacity returns what the kubelet of a new server will find. It is all zero
// for an unknown type, so that no pod fits.
func (g *Group) Capacity() corev1.ResourceList {
	var cores, memoryMiB, disk, pods int64
	if g.Type != nil {
		cores, disk, pods = int64(g.Type.Cores), int64(g.Type.Disk)*gigabyte, g.Pool.MaxPods
		memoryMiB = int64(float64(g.Type.Memory)*1024*(1-memoryOverheadShare)) - memoryOverheadMiB
	}
	return corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewQuantity(cores, resource.DecimalSI),
		corev1.ResourceMemory:           *resource.NewQuantity(memoryMiB*mebibyte, resource.BinarySI),
		corev1.ResourceEphemeralStorage: *resource.NewQuantity(disk, resource.DecimalSI),
		corev1.ResourcePods:             *resource.NewQuantity(pods, resource.DecimalSI),
	}
}

// Allocatable returns what pods can have of Capacity.
func (g *Group) Allocatable() corev1.ResourceList {
	list := g.Capacity()
	eviction := map[corev1.ResourceName]int64{
		corev1.ResourceMemory:           memoryEviction,
		corev1.ResourceEphemeralStorage: list.StorageEphemeral().Value() * diskEvictionPercent / 100,
	}
	for _, name := range reservable {
		left := list[name]
		left.Sub(g.Pool.Reserved[name])
		left.Sub(*resource.NewQuantity(eviction[name], left.Format))
		if left.Sign() < 0 {
			left = resource.Quantity{}
		}
		list[name] = left
	}
	return list
}
