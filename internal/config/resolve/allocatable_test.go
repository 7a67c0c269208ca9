package resolve

import (
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

func TestPodsGetTheCapacityLessWhatIsHeldBack(t *testing.T) {
	// cpu, memory, disk and pods.
	type size [4]string
	sizeOf := func(l corev1.ResourceList) size {
		return size{l.Cpu().String(), l.Memory().String(), l.StorageEphemeral().String(), l.Pods().String()}
	}
	reserve := func(cpu, memory, disk string) corev1.ResourceList {
		return corev1.ResourceList{
			"cpu": resource.MustParse(cpu), "memory": resource.MustParse(memory),
			"ephemeral-storage": resource.MustParse(disk),
		}
	}
	small, whole, none := &hcloud.ServerType{Cores: 2, Memory: 4, Disk: 40},
		size{"2", "3808Mi", "40G", "110"}, size{"0", "0", "0", "0"}
	for name, tc := range map[string]struct {
		serverType            *hcloud.ServerType
		reserved              corev1.ResourceList
		capacity, allocatable size
	}{
		"only the eviction thresholds": {small, nil, whole, size{"2", "3708Mi", "36G", "110"}},
		"reservations": {
			small, reserve("250m", "1Gi", "6G"), whole, size{"1750m", "2684Mi", "30G", "110"},
		},
		"more than there is": {small, reserve("3", "4Gi", "37G"), whole, size{"0", "0", "0", "110"}},
		"an unknown type":    {nil, reserve("1", "1Gi", "1G"), none, none},
	} {
		g := &Group{Type: tc.serverType, Pool: &config.Pool{MaxPods: 110, Reserved: tc.reserved}}
		require.Equal(t, tc.allocatable, sizeOf(g.Allocatable()), name)
		require.Equal(t, tc.capacity, sizeOf(g.Capacity()), name)
	}
}
