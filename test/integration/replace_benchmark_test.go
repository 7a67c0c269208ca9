package integration_test

import (
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	goruntime "runtime"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/hetznerautoscaler/hetzner-autoscaler/clientset"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// While one server proves a new image, all the others wait. That must cost a loop little, and no more for each node.
func BenchmarkLoopWhileAnImageIsProved(b *testing.B) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(math.MaxInt64))
	const small, large = 500, 5000
	var idle, loop, status [2]time.Duration
	for b.Loop() {
		for i, nodes := range []int{small, large} {
			idle[i], _ = measureLoop(b, nodes, false)
			loop[i], status[i] = measureLoop(b, nodes, true)
		}
	}
	for i, nodes := range []int{small, large} {
		b.ReportMetric(idle[i].Seconds()*1000, fmt.Sprint("ms/idle-loop-", nodes))
		b.ReportMetric(loop[i].Seconds()*1000, fmt.Sprint("ms/loop-", nodes))
		b.ReportMetric(status[i].Seconds()*1000, fmt.Sprint("ms/status-", nodes))
		require.Less(b, loop[i], 3*idle[i], "%d nodes", nodes)
	}
	const linear = 2 * large / small // Twice, as the large one outgrows the processor's caches.
	require.Less(b, loop[1], linear*loop[0])
	require.Less(b, status[1], linear*status[0])
}

// measureLoop returns the time of the provider's part in one loop, and of one status, for Nodes of 30 pods.
func measureLoop(b *testing.B, size int, proving bool) (loop, status time.Duration) {
	r := newRig(b, simulator.Options{RateLimit: math.MaxInt32, BootTime: time.Hour})
	defer r.stop()
	r.logAt(0)
	var nodes []*corev1.Node
	var objects []runtime.Object
	for _, id := range r.addMembers("web", size) {
		r.cloud.UpdateServer(id, func(s *simulator.Server) { s.Image = simulator.SnapshotX86 })
		nodes = append(nodes, readyNodeOf(id))
		objects = append(objects, nodeWithPods(nodes[len(nodes)-1], 30)...)
	}
	if proving {
		r.cloud.AddSnapshot(0, "x86", map[string]string{"os": "talos"})
	}
	r.options.KubeClient = clientset.Wrap(fake.NewSimpleClientset(objects...), nil)
	r.configure(`"web": {"replace": {"when": ["image"], "maxSurge": 5}}`)
	r.start("0:6000:cx23:fsn1:web")

	oneLoop := func() {
		require.NoError(b, r.Refresh())
		for _, g := range r.NodeGroups() {
			g.Nodes()
		}
		for _, node := range nodes {
			r.NodeGroupForNode(node)
			r.IsHeld(node)
		}
	}
	oneStatus := func() string {
		answer := httptest.NewRecorder()
		r.StatusHandler().ServeHTTP(answer, httptest.NewRequestWithContext(b.Context(), http.MethodGet, "/status", nil))
		return answer.Body.String()
	}
	require.Eventually(b, func() bool {
		oneLoop()
		waiting := strings.Count(oneStatus(), "goes alone")
		return r.metric("cluster_view_stale") == 0 && (!proving || waiting >= size-1)
	}, time.Minute, 100*time.Millisecond)
	return fastestOf(oneLoop), fastestOf(func() { oneStatus() })
}

func fastestOf(f func()) (fastest time.Duration) {
	fastest = math.MaxInt64
	for range 10 {
		goruntime.GC() // Most of the heap is the fake cluster's.
		began := time.Now()
		f()
		fastest = min(fastest, time.Since(began))
	}
	return fastest
}

func readyNodeOf(server int64) *corev1.Node {
	node := nodeOf(server)
	node.Status.Allocatable = corev1.ResourceList{
		"cpu": resource.MustParse("2"), "memory": resource.MustParse("3600Mi"), "pods": resource.MustParse("110"),
	}
	node.Status.Conditions = []corev1.NodeCondition{{
		Type: corev1.NodeReady, Status: corev1.ConditionTrue,
		LastTransitionTime: metav1.NewTime(time.Now().Add(-time.Hour)),
	}}
	return node
}

func nodeWithPods(node *corev1.Node, pods int) []runtime.Object {
	objects := []runtime.Object{node}
	requests := corev1.ResourceList{"cpu": resource.MustParse("50m"), "memory": resource.MustParse("64Mi")}
	for i := range pods {
		owner := metav1.OwnerReference{Kind: "ReplicaSet", Name: fmt.Sprint("service", i), Controller: new(true)}
		objects = append(objects, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: "default", Name: owner.Name + node.Name, OwnerReferences: []metav1.OwnerReference{owner},
			},
			Spec: corev1.PodSpec{
				NodeName:   node.Name,
				Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}},
			},
			Status: corev1.PodStatus{Phase: corev1.PodRunning},
		})
	}
	return objects
}
