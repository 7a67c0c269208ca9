package try_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/command/try"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
)

func TestAnInterruptAtAnyStepLeavesNothing(t *testing.T) {
	t.Parallel()
	// The first falls between the create and its answer.
	for _, after := range []time.Duration{120, 1000, 28_500, 34_000, 45_000, 65_000} {
		simulate(t, func(t *testing.T, w *world) {
			w.configure(`"subnetIPRange": "10.0.1.0/24",`)
			result := w.interruptedAfter(after * time.Millisecond)
			assert.Equal(t, try.Interrupted, result.Outcome)
			assert.Len(t, w.cloud.Deleted(), 1)
			w.requireNothingLeft(result)
		})
	}
}

func TestALostAnswerMakesOneServerAndLeavesNone(t *testing.T) {
	t.Parallel()
	for _, fault := range []simulator.Fault{
		{Route: routeCreate, Applied: true, Drop: true},
		{Route: routeCreate, Applied: true, Hang: true},
		{Route: routeCreate, Status: http.StatusBadGateway},
		{Route: routeDelete, Applied: true, Drop: true},
		{Route: routeDelete, Hang: true},
	} {
		simulate(t, func(t *testing.T, w *world) {
			fault.Times = 1
			w.cloud.Inject(fault)
			w.cloud.InjectAction(simulator.ActionFault{Command: "delete_server", Times: 1})
			result := w.try()
			assert.Equal(t, try.Passed, result.Outcome)
			assert.Len(t, w.cloud.Deleted(), 1)
			w.requireNothingLeft(result)
		})
	}
}

// slowProxy passes a create on 20 seconds late, whether or not anyone still waits for the answer.
type slowProxy struct{ *simulator.Cloud }

func (p slowProxy) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method != http.MethodPost {
		return p.Cloud.RoundTrip(r)
	}
	body, _ := io.ReadAll(r.Body)
	late := r.Clone(context.WithoutCancel(r.Context()))
	late.Body = io.NopCloser(bytes.NewReader(body))
	time.AfterFunc(20*time.Second, func() {
		if resp, err := p.Cloud.RoundTrip(late); err == nil {
			resp.Body.Close()
		}
	})
	<-r.Context().Done()
	return nil, r.Context().Err()
}

func TestACreateThatLandsAfterTheInterruptIsRemovedToo(t *testing.T) {
	t.Parallel()
	simulate(t, func(t *testing.T, w *world) {
		w.opts.Transport = slowProxy{w.cloud}
		result := w.interruptedAfter(5 * time.Second)
		assert.Len(t, w.cloud.Deleted(), 1)
		w.requireNothingLeft(result)
	})
}

// labellingProxy puts each new server into a pool.
type labellingProxy struct{ *simulator.Cloud }

func (p labellingProxy) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method == http.MethodPost {
		body, _ := io.ReadAll(r.Body)
		body = bytes.Replace(body, []byte(`"labels":{`), []byte(`"labels":{"hcloud/node-group":"web",`), 1)
		r = r.Clone(r.Context())
		r.Body = io.NopCloser(bytes.NewReader(body))
	}
	return p.Cloud.RoundTrip(r)
}

func TestAServerThatAProxyPutsIntoAPoolIsRemovedAtOnce(t *testing.T) {
	t.Parallel()
	simulate(t, func(t *testing.T, w *world) {
		w.opts.Transport = labellingProxy{w.cloud}
		result := w.try()
		assert.Contains(t, result.Error, "not with the labels it was ordered with")
		w.requireNothingLeft(result)
	})
}

func TestPendingPodsStayOffTheNode(t *testing.T) {
	t.Parallel()
	simulate(t, func(t *testing.T, w *world) {
		w.cluster.Deploy(kube.Workload{Name: "shop", Replicas: 2, CPU: 100, Memory: 100})
		w.opts.Keep = true
		require.Equal(t, try.Passed, w.try().Outcome)
		time.Sleep(time.Minute)
		assert.Zero(t, w.cluster.Snapshot().Running("shop"))
	})
}

// landPods has a workload's pods get onto the Node while the cluster refuses the cordon at first.
func (w *world) landPods(workload kube.Workload) {
	workload.Name, workload.Replicas, workload.CPU, workload.Memory = "shop", 2, 100, 100
	w.cluster.Deploy(workload)
	until := time.Now().Add(2 * time.Minute)
	w.client.PrependReactor("update", "nodes", func(clienttesting.Action) (bool, runtime.Object, error) {
		return time.Now().Before(until), nil, apierrors.NewServiceUnavailable("etcd is slow")
	})
}

func TestPodsThatGotOntoTheNodeAreEvictedAndAwaited(t *testing.T) {
	t.Parallel()
	simulate(t, func(t *testing.T, w *world) {
		w.landPods(kube.Workload{StopTime: 25 * time.Second})
		result := w.try()
		assert.Equal(t, 2, w.cluster.Stats().Evictions)
		ready, drained := result.Steps[5], result.Steps[6]
		assert.GreaterOrEqual(t, drained.Seconds-ready.Seconds, 25)
		w.requireNothingLeft(result)
	})
}

func TestAServerThatMayHoldPodsIsLeftAndNamed(t *testing.T) {
	t.Parallel()
	for want, spoil := range map[string]func(*world){
		"disruption budget": func(w *world) { w.landPods(kube.Workload{MaxUnavailable: new(0)}) },
		"list Nodes":        func(w *world) { time.AfterFunc(10*time.Second, w.client.Cut) },
		"cordon Node": func(w *world) {
			w.client.PrependReactor("update", "nodes", func(clienttesting.Action) (bool, runtime.Object, error) {
				return true, nil, apierrors.NewForbidden(corev1.Resource("nodes"), "", errors.New("read-only user"))
			})
		},
	} {
		simulate(t, func(t *testing.T, w *world) {
			spoil(w)
			w.opts.Timeout = 5 * time.Minute
			assert.Contains(t, w.try().LeftBehind, want)
			assert.Zero(t, w.cloud.Requests(routeDelete))
			assert.Regexp(t, `Left behind at .* an hour: server web-\w+: (?s:.*) --trials --yes\n$`, w.out.String())
		})
	}
}

func TestAServerThatSomeoneHasTakenOverIsNeitherDrainedNorDeleted(t *testing.T) {
	t.Parallel()
	for _, change := range []func(*simulator.Server){
		func(s *simulator.Server) { s.Protected = true },
		func(s *simulator.Server) { s.Labels[config.PoolLabel] = "web" },
		func(s *simulator.Server) { delete(s.Labels, config.TrialLabel) },
	} {
		simulate(t, func(t *testing.T, w *world) {
			time.AfterFunc(10*time.Second, func() { w.cloud.UpdateServer(w.cloud.Servers()[0].ID, change) })
			result := w.try()
			assert.Contains(t, result.LeftBehind, "it is theirs now")
			assert.NotContains(t, stepsOf(result), try.Drained)
			assert.Zero(t, w.cloud.Requests(routeDelete))
		})
	}
}

func TestAServerThatSomeoneDeletesEndsTheTrial(t *testing.T) {
	t.Parallel()
	simulate(t, func(t *testing.T, w *world) {
		w.setHealth(kube.Silent)
		time.AfterFunc(time.Minute, func() { w.cloud.RemoveServer(w.cloud.Servers()[0].ID) })
		result := w.try()
		assert.Equal(t, "someone has deleted the server", result.Error)
		w.requireNothingLeft(result)
	})
}
