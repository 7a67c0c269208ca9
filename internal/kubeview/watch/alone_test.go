package watch_test

import (
	"net/http/httptest"
	goruntime "runtime"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	clienttesting "k8s.io/client-go/testing"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview/clustertest"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview/watch"
)

func TestNoEnvironmentOrArgumentIsCopied(t *testing.T) {
	bare := clustertest.Pod(0, 1)
	bare.Annotations = nil
	for i := range bare.Spec.Containers {
		container := &bare.Spec.Containers[i]
		container.Env, container.Command, container.Args = nil, nil, nil
	}
	require.Equal(t, kubeview.NewPod(bare), kubeview.NewPod(clustertest.Pod(0, 1)))
}

func TestNoEnvironmentOrArgumentStaysInMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var environments []weak.Pointer[corev1.EnvVar]
		var arguments []weak.Pointer[string]
		tracked := func(i int) *corev1.Pod {
			pod := clustertest.Pod(i, 1)
			environments = append(environments, weak.Make(&pod.Spec.Containers[0].Env[0]))
			arguments = append(arguments, weak.Make(&pod.Spec.Containers[0].Args[0]))
			return pod
		}
		r, pods := newRig(t), apiwatch.NewFake()
		r.client.PrependWatchReactor("pods", clienttesting.DefaultWatchReactor(pods, nil))
		r.client.PrependReactor("list", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
			return true, &corev1.PodList{Items: []corev1.Pod{*tracked(0)}}, nil
		})
		r.start()
		synctest.Wait()
		pods.Add(tracked(1))
		pods.Add(clustertest.Pod(2, 1)) // The watch may still hold its last event.
		synctest.Wait()
		require.Len(t, r.Snapshot().Node(1).Pods, 3)

		goruntime.GC()
		for i := range 2 {
			require.Nil(t, environments[i].Value())
			require.Nil(t, arguments[i].Value())
		}
	})
}

func TestAListOfSeveralPagesArrivesWhole(t *testing.T) {
	api := clustertest.NewAPIServer(3, 210)
	server := httptest.NewServer(api)
	t.Cleanup(server.Close)
	w := watch.Start(t.Context(), kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL, QPS: -1}), nil)
	t.Cleanup(w.Wait)
	require.Eventually(t, api.Settled, time.Minute, 50*time.Millisecond)

	snapshot := w.Snapshot()
	require.True(t, snapshot.Current())
	require.Len(t, snapshot.Nodes(), 3)
	for _, node := range snapshot.Nodes() {
		require.Len(t, node.Pods, 70)
	}
}
