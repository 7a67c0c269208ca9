package watch_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/klog/v2"

	"github.com/hetznerautoscaler/hetzner-autoscaler/clientset"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview/watch"
)

func newNode(server int) *corev1.Node {
	name := fmt.Sprint("workers-", server)
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, UID: types.UID(name), ResourceVersion: "1",
			Labels: map[string]string{corev1.LabelHostname: name},
		},
		Spec: corev1.NodeSpec{ProviderID: fmt.Sprint("hcloud://", server)},
		Status: corev1.NodeStatus{
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
}

// newPod runs on the Node of server 1. It has a secret in its command, arguments, environment and annotations.
func newPod(i int) *corev1.Pod {
	const secret = "hunter2"
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: fmt.Sprint("web-", i), ResourceVersion: "1",
			Annotations:     map[string]string{corev1.LastAppliedConfigAnnotation: secret},
			OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", Name: "web", Controller: new(true)}},
		},
		Spec: corev1.PodSpec{NodeName: newNode(1).Name, Containers: []corev1.Container{{
			Command: []string{secret}, Args: []string{secret}, Env: []corev1.EnvVar{{Name: "PASSWORD", Value: secret}},
		}}},
		Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{}}},
	}
}

// rig is a cluster with one Node, of server 1, and one pod on it.
type rig struct {
	*watch.Watcher
	t       *testing.T
	client  *fake.Clientset
	factory informers.SharedInformerFactory // nil when the watcher is alone
}

func newRig(t *testing.T) *rig {
	return &rig{t: t, client: fake.NewSimpleClientset(newNode(1), newPod(0))}
}

// inBothModes runs a test with a watcher that is alone, and with one that shares a factory.
func inBothModes(t *testing.T, test func(*testing.T, *rig)) {
	for _, mode := range []string{"alone", "shared"} {
		t.Run(mode, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t)
				if mode == "shared" {
					r.factory = informers.NewSharedInformerFactory(r.client, 0)
				}
				test(t, r)
			})
		})
	}
}

func (r *rig) start() {
	ctx := klog.NewContext(r.t.Context(), logr.Discard())
	r.Watcher = watch.Start(ctx, clientset.Wrap(r.client, r.factory),
		contract.TransientTaints{Startup: []string{"warming"}})
	r.t.Cleanup(r.Wait)
	if r.factory != nil {
		r.factory.StartWithContext(ctx)
		r.t.Cleanup(r.factory.Shutdown)
	}
	time.Sleep(time.Second)
}

func (r *rig) update(resource string, obj runtime.Object) {
	namespace := obj.(metav1.Object).GetNamespace()
	require.NoError(r.t, r.client.Tracker().Update(corev1.SchemeGroupVersion.WithResource(resource), obj, namespace))
	synctest.Wait()
}

func (r *rig) requireStale(reason string) kubeview.Staleness {
	r.t.Helper()
	staleness, stale := r.Snapshot().Stale()
	require.True(r.t, stale)
	require.Contains(r.t, staleness.Reason, reason)
	return staleness
}

func TestTheViewFollowsTheCluster(t *testing.T) {
	inBothModes(t, func(t *testing.T, r *rig) {
		r.start()
		first := r.Snapshot()
		require.True(t, first.Current())
		require.Len(t, first.Node(1).Pods, 1)
		require.Empty(t, first.Node(1).DrainBlocker(contract.Drains{}).Why)

		pod := newPod(0)
		require.NoError(t, r.client.Tracker().Add(&policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: "strict"},
			Spec: policyv1.PodDisruptionBudgetSpec{
				Selector: &metav1.LabelSelector{}, MaxUnavailable: new(intstr.FromInt32(0)),
			},
		}))
		require.NoError(t, r.client.Tracker().Add(newNode(2)))
		onNode := corev1.NodeSelectorRequirement{
			Key: corev1.LabelHostname, Operator: "In", Values: []string{"workers-2"},
		}
		require.NoError(t, r.client.Tracker().Add(&corev1.PersistentVolume{
			ObjectMeta: metav1.ObjectMeta{Name: "disk"},
			Spec: corev1.PersistentVolumeSpec{
				ClaimRef: &corev1.ObjectReference{Namespace: "shop", Name: "db"},
				NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
					NodeSelectorTerms: []corev1.NodeSelectorTerm{
						{MatchExpressions: []corev1.NodeSelectorRequirement{onNode}},
					},
				}},
			},
			Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeBound},
		}))
		synctest.Wait()
		require.Contains(t, r.Snapshot().Node(1).DrainBlocker(contract.Drains{}).Why, "strict")
		require.Equal(t, []string{"shop/db"}, r.Snapshot().Node(2).LocalClaims)

		require.NoError(t, r.client.CoreV1().Pods(pod.Namespace).Delete(t.Context(), pod.Name, metav1.DeleteOptions{}))
		require.NoError(t, r.client.CoreV1().Nodes().Delete(t.Context(), newNode(2).Name, metav1.DeleteOptions{}))
		synctest.Wait()
		require.True(t, r.Snapshot().Node(1).Empty())
		require.Nil(t, r.Snapshot().Node(2))
		require.False(t, first.Node(1).Empty(), "an earlier snapshot stays as it was")
	})
}

func TestASnapshotIsReusedUntilSomethingThatItHoldsChanges(t *testing.T) {
	inBothModes(t, func(t *testing.T, r *rig) {
		r.start()
		first := r.Snapshot()
		node, pod := newNode(1), newPod(0)
		node.Status.Conditions[0].LastHeartbeatTime = metav1.Now()
		pod.Status.ContainerStatuses[0].RestartCount++
		r.update("nodes", node)
		r.update("pods", pod)
		time.Sleep(time.Hour)
		require.Same(t, first, r.Snapshot())

		node.Spec.Taints = []corev1.Taint{{Key: "warming"}}
		r.update("nodes", node)
		require.False(t, r.Snapshot().Node(1).Ready)
		require.Equal(t, time.Now(), r.Snapshot().Node(1).Since, "a taint carries no time")
	})
}

func TestASharedFactoryIsNeitherStartedNorChanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		factory := informers.NewSharedInformerFactory(r.client, 0)
		r.Watcher = watch.Start(t.Context(), clientset.Wrap(r.client, factory), contract.TransientTaints{})
		started := time.Now()
		time.Sleep(5 * time.Minute)
		require.Equal(t, started, r.requireStale("not been listed yet").Since)

		factory.Start(t.Context().Done())
		time.Sleep(time.Second)
		require.True(t, r.Snapshot().Current())
		want := newPod(0)
		got, err := factory.Core().V1().Pods().Lister().Pods(want.Namespace).Get(want.Name)
		require.NoError(t, err)
		require.Equal(t, want, got)
	})
}

func TestAMissingRightMakesTheViewStaleUntilItIsGranted(t *testing.T) {
	for _, resource := range []string{"nodes", "pods", "poddisruptionbudgets", "persistentvolumes"} {
		for _, verb := range []string{"list", "watch"} {
			t.Run(verb+" "+resource, func(t *testing.T) {
				inBothModes(t, func(t *testing.T, r *rig) {
					var granted atomic.Bool
					forbidden := apierrors.NewForbidden(corev1.Resource(resource), "", errors.New("no role allows it"))
					r.refuse(verb, resource, forbidden, func() bool { return !granted.Load() })
					started := time.Now()
					r.start()
					for range 60 {
						require.Equal(t, started, r.requireStale(resource+" is forbidden").Since)
						time.Sleep(10 * time.Second)
					}
					granted.Store(true)
					time.Sleep(90 * time.Second)
					require.True(t, r.Snapshot().Current())
				})
			})
		}
	}
}

func (r *rig) refuse(verb, resource string, err error, when func() bool) {
	if verb == "watch" {
		r.client.PrependWatchReactor(resource,
			func(clienttesting.Action) (bool, apiwatch.Interface, error) { return when(), nil, err })
		return
	}
	r.client.PrependReactor(verb, resource,
		func(clienttesting.Action) (bool, runtime.Object, error) { return when(), nil, err })
}

func TestAnAPIServerThatIsAwayMakesTheViewStaleButKeepsIt(t *testing.T) {
	inBothModes(t, func(t *testing.T, r *rig) {
		var away atomic.Bool
		r.refuse("list", "*", syscall.ECONNREFUSED, away.Load)
		r.start()
		away.Store(true)
		time.Sleep(30 * time.Second)
		since := r.requireStale("connection refused").Since
		time.Sleep(time.Hour)
		require.Equal(t, since, r.requireStale("connection refused").Since)
		require.NotNil(t, r.Snapshot().Node(1))

		away.Store(false)
		time.Sleep(90 * time.Second)
		require.True(t, r.Snapshot().Current())
	})
}

func TestAWatchThatDiesInSilenceMakesTheViewStale(t *testing.T) {
	inBothModes(t, func(t *testing.T, r *rig) {
		silent := apiwatch.NewRaceFreeFake()
		r.client.PrependWatchReactor("nodes", func(clienttesting.Action) (bool, apiwatch.Interface, error) {
			return !silent.IsStopped(), silent, nil
		})
		r.start()
		time.Sleep(time.Hour)
		require.True(t, r.Snapshot().Current(), "silence alone is no fault")

		node := newNode(1)
		node.ResourceVersion = "2"
		node.Spec.Unschedulable = true
		r.update("nodes", node)
		time.Sleep(time.Minute)
		r.requireStale("the watch has reported nothing")

		time.Sleep(time.Hour)
		r.requireStale("the watch has reported nothing")

		silent.Stop() // as the watch's own timeout does, or an unanswered ping
		time.Sleep(90 * time.Second)
		require.True(t, r.Snapshot().Current())
		require.True(t, r.Snapshot().Node(1).Cordoned)
	})
}

func TestAWatchThatExpiresIsNoFault(t *testing.T) {
	inBothModes(t, func(t *testing.T, r *rig) {
		var watches atomic.Int32
		r.refuse("watch", "pods", apierrors.NewResourceExpired("too old"), func() bool { return watches.Add(1) == 1 })
		r.start()
		time.Sleep(5 * time.Second)
		require.EqualValues(t, 2, watches.Load())
		require.True(t, r.Snapshot().Current())
	})
}

func TestEventsNameTheNodeAndAreAllThatIsWritten(t *testing.T) {
	inBothModes(t, func(t *testing.T, r *rig) {
		r.start()
		node := r.Snapshot().Node(1)
		r.Normal(node, "Replacing", "100% new")
		for range 3 {
			time.Sleep(time.Second)
			r.Warning(node, "ReplacementWaits", "pod a/b has no controller")
		}
		r.Normal(r.Snapshot().Node(7), "Replacing", "of a server without a Node")
		synctest.Wait()

		events, err := r.client.CoreV1().Events(metav1.NamespaceDefault).List(t.Context(), metav1.ListOptions{})
		require.NoError(t, err)
		var got []string
		for _, e := range events.Items {
			require.Equal(t, corev1.ObjectReference{
				APIVersion: "v1", Kind: "Node", Name: newNode(1).Name, UID: newNode(1).UID,
			}, e.InvolvedObject)
			got = append(got, fmt.Sprintf("%s %s x%d: %s", e.Type, e.Reason, e.Count, e.Message))
		}
		require.ElementsMatch(t, []string{
			"Normal Replacing x1: 100% new", "Warning ReplacementWaits x3: pod a/b has no controller",
		}, got)
		for _, action := range r.client.Actions() {
			if action.GetResource().Resource != "events" {
				require.Contains(t, []string{"list", "watch"}, action.GetVerb())
			}
		}
	})
}

func TestEventsThatCannotBeSentHoldNobodyUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.refuse("create", "events", context.DeadlineExceeded, func() bool { return true })
		r.start()
		before := time.Now()
		for i := range 5000 {
			r.Warning(r.Snapshot().Node(1), "ReplacementWaits", fmt.Sprint(i))
		}
		require.Equal(t, before, time.Now())
	})
}

func TestNoClientIsNoView(t *testing.T) {
	w := watch.Start(t.Context(), clientset.Wrap(nil, nil), contract.TransientTaints{})
	w.Normal(&kubeview.Node{}, "Replacing", "")
	w.Wait()
	require.Nil(t, w.Snapshot())
}
