package podcost

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/availability"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview/kubeapi"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/compact"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/drift"
)

// One pass, from the snapshot to the last patch, without the pause between writes and without a network.
// The pool is nearly empty, so all its Nodes are listed.
func BenchmarkMarkingEveryPod(b *testing.B) {
	const podsPerNode = 30
	for _, size := range []int{125, 500, 2000} {
		b.Run(fmt.Sprintf("%d pods on %d Nodes", size*podsPerNode, size), func(b *testing.B) {
			world, nodes := poolOf(size)
			api := &podAPI{pods: map[string]*corev1.Pod{}}
			var pods []*kubeview.Pod
			for i := range size * podsPerNode {
				pod := replica(fmt.Sprint("pod-", i), nodes[i%size].Name, nil)
				pod.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{
					Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m")},
				}}}
				api.pods[pod.Name], pods = pod, append(pods, kubeview.NewPod(pod))
			}
			c := New(Options{
				Client: &kubeapi.Client{Pods: func(string) kubeapi.Pods { return api }},
				Wish: func() kubeview.Marks {
					world.Cluster = kubeview.NewSnapshot(nodes, pods, nil)
					return compact.Marks(world)
				},
				MayWrite: func() bool { return true },
			})
			c.limiter.SetLimit(rate.Inf)
			b.ReportAllocs()
			for b.Loop() {
				api.patches = 0
				require.NoError(b, c.pass(b.Context()))
				require.Equal(b, len(pods)-podsPerNode, api.patches, "all but the pods of the last Node")
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(pods)), "ns/pod")
		})
	}
}

func poolOf(size int) (policy.World, []kubeview.Node) {
	pool := fleet.Pool{Pool: &config.Pool{Name: "web", ScaleDown: config.ScaleDown{Compact: true}}}
	pool.Groups = []fleet.Group{{Spec: &resolve.Group{ID: "web", Pool: pool.Pool}, Size: size}}
	pool.Groups[0].Choice.Phase = availability.Open
	var nodes []kubeview.Node
	for i := range int64(size) {
		member := instance.Instance{Group: "web", Phase: instance.Running, Server: instance.Server{ID: i + 1}}
		pool.Instances = append(pool.Instances, member)
		nodes = append(nodes, kubeview.Node{
			Name: fmt.Sprint("node-", i), ServerID: member.Server.ID, Ready: true,
			Allocatable: kubeview.Resources{corev1.ResourceCPU: 16_000},
		})
	}
	project := drift.Project{Image: func(*resolve.Group) resolve.KnownImage { return resolve.KnownImage{} }}
	return policy.World{
		State:     fleet.State{Config: &resolve.Config{}, Pools: []fleet.Pool{pool}},
		ProjectOf: func(*config.Pool) drift.Project { return project },
	}, nodes
}

// podAPI counts patches, and forgets them.
type podAPI struct {
	kubeapi.Pods
	pods    map[string]*corev1.Pod
	patches int
}

func (a *podAPI) Get(_ context.Context, name string, _ metav1.GetOptions) (*corev1.Pod, error) {
	return a.pods[name], nil
}

func (a *podAPI) Patch(
	_ context.Context, name string, _ types.PatchType, _ []byte, _ metav1.PatchOptions, _ ...string,
) (*corev1.Pod, error) {
	a.patches++
	return a.pods[name], nil
}
