package watch_test

import (
	goruntime "runtime"
	"strconv"
	"testing"
	"testing/synctest"
	"weak"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	clienttesting "k8s.io/client-go/testing"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
)

func TestNoEnvironmentOrArgumentIsCopied(t *testing.T) {
	bare := newPod(0)
	bare.Annotations = nil
	for i := range bare.Spec.Containers {
		container := &bare.Spec.Containers[i]
		container.Env, container.Command, container.Args = nil, nil, nil
	}
	require.Equal(t, kubeview.NewPod(bare), kubeview.NewPod(newPod(0)))
}

func TestNoEnvironmentOrArgumentStaysInMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var environments []weak.Pointer[corev1.EnvVar]
		var arguments []weak.Pointer[string]
		tracked := func(i int) *corev1.Pod {
			pod := newPod(i)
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
		pods.Add(newPod(2)) // The watch may still hold its last event.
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
	synctest.Test(t, func(t *testing.T) {
		const all = 210
		r, pages := newRig(t), 0
		r.client.PrependReactor("list", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
			opts, page := action.(clienttesting.ListActionImpl).ListOptions, &corev1.PodList{}
			next, _ := strconv.Atoi(opts.Continue)
			for ; next < all && len(page.Items) < int(opts.Limit); next++ {
				page.Items = append(page.Items, *newPod(next))
			}
			if next < all {
				page.Continue = strconv.Itoa(next)
			}
			pages++
			return true, page, nil
		})
		r.start()
		require.True(t, r.Snapshot().Current())
		require.Len(t, r.Snapshot().Node(1).Pods, all)
		require.Equal(t, 3, pages)
	})
}
