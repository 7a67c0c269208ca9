package podcost

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/hetznerautoscaler/hetzner-autoscaler/clientset"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
)

const cost, mark = corev1.PodDeletionCost, kubeview.MarkAnnotation

type text = map[string]string

func replica(name, node string, annotations text) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: name, Annotations: annotations, ResourceVersion: "7",
			OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", Controller: new(true)}},
		},
		Spec: corev1.PodSpec{NodeName: node},
	}
}

// rig is a running Controller of the pool web, which lists the Nodes "first" and "second", and not "other".
type rig struct {
	*Controller
	client *fake.Clientset
	paused atomic.Bool
}

func start(t *testing.T, pods ...runtime.Object) *rig {
	r := newRig(pods...)
	go r.Run(t.Context())
	return r
}

// newRig leaves it to the test to run the Controller, as the fake client takes no reactor once it is in use.
func newRig(pods ...runtime.Object) *rig {
	r := &rig{client: fake.NewSimpleClientset(pods...)}
	r.Controller = New(Options{
		Client: clientset.Wrap(r.client, nil), Wish: r.wish, MayWrite: func() bool { return !r.paused.Load() },
	})
	return r
}

func (r *rig) wish() kubeview.Marks {
	list, _ := r.client.CoreV1().Pods("").List(context.Background(), metav1.ListOptions{})
	var pods []*kubeview.Pod
	for _, pod := range list.Items {
		pods = append(pods, kubeview.NewPod(&pod))
	}
	return kubeview.Marks{
		View:   kubeview.NewSnapshot([]kubeview.Node{{Name: "first"}, {Name: "second"}, {Name: "other"}}, pods, nil),
		ByNode: map[string]kubeview.Mark{"first": {Cost: -9, Pool: "web"}, "second": {Cost: -8, Pool: "web"}},
		Pools:  map[string]bool{"web": true},
	}
}

// patches returns all that were sent so far.
func (r *rig) patches() (sent []clienttesting.PatchAction) {
	synctest.Wait()
	for _, action := range r.client.Actions() {
		if patch, ok := action.(clienttesting.PatchAction); ok {
			sent = append(sent, patch)
		}
	}
	return sent
}

func (r *rig) annotationsOf(t *testing.T, name string) text {
	pod, err := r.client.CoreV1().Pods("shop").Get(t.Context(), name, metav1.GetOptions{})
	require.NoError(t, err)
	if len(pod.Annotations) == 0 {
		return nil
	}
	return pod.Annotations
}

func replicas(n int) (pods []runtime.Object) {
	for i := range n {
		pods = append(pods, replica(fmt.Sprintf("pod-%03d", i), "first", nil))
	}
	return pods
}

func TestOnlyOurOwnCostsAreChanged(t *testing.T) {
	ours := text{cost: "-9", mark: "-9,web"}
	for name, c := range map[string]struct {
		node          string
		before, after text
		patches       int
	}{
		"a pod on a listed node is marked":     {"first", nil, ours, 1},
		"a mark that is right costs no write":  {"first", ours, ours, 0},
		"a mark follows its node's cost":       {"first", text{cost: "-3", mark: "-3,web"}, ours, 1},
		"a cost that was removed is set again": {"first", text{mark: "-9,web"}, ours, 1},
		"a mark goes from a node off the list": {
			"other", text{cost: "-9", mark: "-9,web", "a": "b"}, text{"a": "b"}, 1,
		},
		"someone's cost stays":                  {"first", text{cost: "5"}, text{cost: "5"}, 0},
		"so does one that looks like ours":      {"other", text{cost: "-9"}, text{cost: "-9"}, 0},
		"so does an empty one":                  {"first", text{cost: ""}, text{cost: ""}, 0},
		"a cost that someone changed is theirs": {"first", text{cost: "5", mark: "-9,web"}, text{cost: "5"}, 1},
		"also once its node is off the list":    {"other", text{cost: "5", mark: "-9,web"}, text{cost: "5"}, 1},
		"another autoscaler's mark stays": {
			"other", text{cost: "-9", mark: "-9,db"}, text{cost: "-9", mark: "-9,db"}, 0,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := start(t, replica("pod", c.node, c.before))
				time.Sleep(3 * period)
				require.Len(t, r.patches(), c.patches)
				require.Equal(t, c.after, r.annotationsOf(t, "pod"))
			})
		})
	}
}

func TestCostThatTheViewHasNotSeenYetStays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(replica("pod", "first", nil))
		r.client.PrependReactor("get", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
			return true, replica("pod", "first", text{cost: "5"}), nil
		})
		go r.Run(t.Context())
		time.Sleep(2 * period)
		require.Empty(t, r.patches())
	})
}

func TestPatchNamesTheVersionThatWasRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(replica("pod", "first", nil))
		r.client.PrependReactor("patch", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
			return true, nil, apierrors.NewConflict(corev1.Resource("pods"), "pod", errors.New("modified"))
		})
		go r.Run(t.Context())
		time.Sleep(period)
		want := fmt.Sprintf(`{"metadata": {"resourceVersion": "7", "annotations": {%q: "-9", %q: "-9,web"}}}`,
			cost, mark)
		require.JSONEq(t, want, string(r.patches()[0].GetPatch()))
		require.NoError(t, r.Err(), "a lost race is no failure")
	})
}

func TestOldMarksGoFirstAndThenTheFirstNodeIsMarked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, replica("a", "second", nil), replica("b", "first", nil),
			replica("c", "other", text{mark: "-1,web"}))
		time.Sleep(2 * period)
		var order []string
		for _, patch := range r.patches() {
			order = append(order, patch.GetName())
		}
		require.Equal(t, []string{"c", "b", "a"}, order)
	})
}

func TestWritesArePacedAndStopWithTheLead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, replicas(400)...)
		time.Sleep(period + 10*time.Second)
		sent := len(r.patches())
		require.InDelta(t, 10*podsPerSecond, sent, 1)

		r.paused.Store(true)
		time.Sleep(5 * period)
		require.Len(t, r.patches(), sent)

		r.paused.Store(false)
		time.Sleep(3 * period)
		require.Len(t, r.patches(), 400)
	})
}

func TestRefusedPodsHoldUpNoOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(append(replicas(25), replica("willing", "second", nil))...)
		var allowed atomic.Bool
		r.client.PrependReactor("patch", "pods", func(a clienttesting.Action) (bool, runtime.Object, error) {
			name := a.(clienttesting.PatchAction).GetName()
			refusal := apierrors.NewForbidden(corev1.Resource("pods"), name, errors.New("a webhook says no"))
			return name != "willing" && !allowed.Load(), nil, refusal
		})
		go r.Run(t.Context())
		time.Sleep(period + period/2)
		require.Len(t, r.patches(), failuresPerPass)
		require.ErrorContains(t, r.Err(), "pod shop/pod-000: ")

		time.Sleep(2 * period)
		require.Contains(t, r.annotationsOf(t, "willing"), cost)

		allowed.Store(true)
		time.Sleep(period)
		require.NoError(t, r.Err())
	})
}

func TestFailureIsForgottenWithTheLead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(replica("pod", "first", nil))
		r.client.PrependReactor("patch", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
			return true, nil, apierrors.NewForbidden(corev1.Resource("pods"), "pod", errors.New("no right"))
		})
		go r.Run(t.Context())
		time.Sleep(period + period/2)
		require.Error(t, r.Err())

		r.paused.Store(true)
		time.Sleep(period)
		require.NoError(t, r.Err(), "a standby cannot tell whether it still holds")
	})
}

func TestWritesLeaveTheAutoscalersRateLimitAlone(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w,
			`{"kind": "Pod", "apiVersion": "v1", "metadata": {"name": "pod", "annotations": {"`+mark+`": "-1,web"}}}`)
	}))
	defer server.Close()
	usedUp := flowcontrol.NewFakeNeverRateLimiter()
	client := kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL, RateLimiter: usedUp})
	c := New(Options{Client: clientset.Wrap(client, nil), MayWrite: func() bool { return true }})

	require.NoError(t, c.send(t.Context(), write{pod: kubeview.NewPod(replica("pod", "other", nil))}))
	require.EqualValues(t, 2, requests.Load())
}
