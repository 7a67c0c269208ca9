//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

func TestChangeOfLeaderInMidOrderKeepsThePoolsMax(t *testing.T) {
	bothWays(t, func(t *testing.T, c *cluster) {
		const poolMax = 50
		s := setup{pools: []pool{{nodes: "0:50:cx23:fsn1:workers"}}, flags: []string{
			// A provider knows that it leads no more only from two default scans of silence. The lease outlasts those.
			"--leader-elect-lease-duration=30s",
			// A server that was rightly replaced would count as one too many.
			"--scale-down-unneeded-time=1h",
		}}
		pod, slow := c.install(s), c.startSlowAPI()
		first, second := s, s
		first.hostname, first.endpoint, second.hostname = "first", slow.endpoint, "second"

		c.addPods(poolMax) // All at once, or a slow machine buys the servers as fast as it makes the pods.
		a := c.runPod(pod, first)
		c.await("the first replica to lead", func() bool { return c.leader() == first.hostname })
		b := c.runPod(pod, second)
		c.await("the order's first server", func() bool { return len(c.cloud.Servers()) > 0 })
		a.settle() // It has ordered for every pod by then.
		require.Equal(t, poolMax, a.status("workers").Health.CloudProviderTarget)
		require.Empty(t, b.orders(), "a standby orders nothing")

		// A sidecar lives on, with most of the order in its queue.
		a.main.stop(syscall.SIGKILL)
		var underWay int
		c.await("the second replica to lead", func() bool {
			underWay = slow.createsUnderWay()
			return c.leader() == second.hostname
		})

		c.awaitBound(poolMax)
		c.await("the first replica to send no more", func() bool {
			before := slow.begun.Load()
			b.settle()
			return slow.begun.Load() == before && slow.createsUnderWay() == 0
		})
		assert.NotEmpty(t, b.orders(), "the lead must change before the order is finished")
		assert.LessOrEqual(t, len(c.bought()), poolMax+underWay,
			"%d creates were under way when the lead changed", underWay)
	})
}

// leader returns the host name of the autoscaler that holds the lease, if any does.
func (c *cluster) leader() string {
	leases, err := c.kube.CoordinationV1().Leases(metav1.NamespaceSystem).
		List(c.t.Context(), metav1.ListOptions{FieldSelector: "metadata.name=cluster-autoscaler"})
	require.NoError(c.t, err)
	if len(leases.Items) == 0 {
		return ""
	}
	return *leases.Items[0].Spec.HolderIdentity
}

// createDelay makes an order of 50 servers far outlast a lease.
const createDelay = 10 * time.Second

// slowAPI is one replica's way to the simulator. It holds each create back, so
// that no list shows its server meanwhile, and delivers it even if the sender has died.
type slowAPI struct {
	cloud        *simulator.Cloud
	endpoint     string
	begun, ended atomic.Int64
}

func (c *cluster) startSlowAPI() *slowAPI {
	api := &slowAPI{cloud: c.cloud}
	server := httptest.NewServer(api)
	c.t.Cleanup(server.Close)
	api.endpoint = server.URL + simulator.BasePath
	return api
}

func (api *slowAPI) createsUnderWay() int {
	ended := api.ended.Load()
	return int(api.begun.Load() - ended)
}

func (api *slowAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPost && r.URL.Path == simulator.BasePath+"/servers" {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // The sender died before it had asked.
		}
		api.begun.Add(1)
		defer api.ended.Add(1)
		time.Sleep(createDelay)
		r = r.WithContext(context.WithoutCancel(r.Context()))
		r.Body = io.NopCloser(bytes.NewReader(body))
	}
	api.cloud.ServeHTTP(w, r)
}
