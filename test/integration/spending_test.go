package integration_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/scenario"
)

// load keeps a test short, unless make bench runs it. The full load gives the manual's figure.
func load[T any](short, full T) T {
	if scenario.FullLoads {
		return full
	}
	return short
}

// requireFigure holds a count to its limit, and prints it for make bench.
func requireFigure(t *testing.T, figure, limit float64, unit string) {
	t.Helper()
	t.Logf("%g %s (limit %g)", figure, unit, limit)
	require.LessOrEqual(t, figure, limit)
}

func (r *rig) scanUntilRunning(id string, n int, patience time.Duration) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); len(r.running(id)) < n; r.scan(scanInterval) {
		require.Empty(r.t, r.failed(id))
		require.True(r.t, time.Now().Before(deadline), "only %d are running", len(r.running(id)))
	}
}

func TestSpendsAboutOneRequestPerServer(t *testing.T) {
	const servers = 50
	for _, tc := range []struct {
		name, entry string
		boot        time.Duration
		limit       float64
	}{
		{"15s boot", `{}`, 15 * time.Second, 1.2},
		{"140s boot", `{}`, 140 * time.Second, 1.5},
		{"15s boot in a subnet", `{"subnetIPRange": "10.0.1.0/24"}`, 15 * time.Second, 3.3},
	} {
		simulateCase(t, tc.name, func(t *testing.T, r *rig) {
			r.cloud.SetBootTime(tc.boot)
			r.env["HCLOUD_NETWORK"], r.env["HCLOUD_FIREWALL"] = "k8s", "cluster"
			r.configure(`"web": ` + tc.entry)
			r.start("0:50:cx23:fsn1:web")
			r.scan(2 * time.Minute) // The image found at start-up expires, and a list is nearly due.

			creating := r.spent(func() {
				r.order("web", servers)
				r.scanUntilRunning("web", servers, 10*time.Minute)
			})
			requireFigure(t, float64(creating)/servers, tc.limit, "requests per server created")

			deleting := r.spent(func() {
				for _, instance := range r.running("web") {
					require.NoError(t, r.remove("web", instance))
				}
				r.scan(2 * time.Minute)
				require.Empty(t, r.group("web").Nodes())
			})
			requireFigure(t, float64(deleting)/servers, 2.1, "requests per server deleted")
		})
	}
}

func TestSpendsNothingOnOtherPeoplesServers(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.addMembers("web", 500)
		r.addMembers("another-clusters", 1000)
		for i := range 1000 {
			r.cloud.AddServer(simulator.Server{Name: fmt.Sprint("other-", i)})
		}
		requests := r.spent(func() { r.start("0:500:cx23:fsn1:web") }, routeList, routeGet)
		requireFigure(t, float64(requests), 10, "requests to list 500 members among 2,000 others")
		require.Equal(t, 500, r.size("web"))
	})
}

func TestSpendsLittleInAnIdleHour(t *testing.T) {
	isSlow(t)
	simulate(t, func(t *testing.T, r *rig) {
		var entries, nodes []string
		for i := range 10 {
			pool := fmt.Sprint("pool-", i)
			r.cloud.AddSnapshot(0, "x86", map[string]string{"for": pool})
			r.addMembers(pool, 10)
			entries = append(entries, fmt.Sprintf(`%q: {"imagesForArch": {"amd64": "for=%s"}}`, pool, pool))
			nodes = append(nodes, "0:10:cx23:fsn1:"+pool)
		}
		r.configure(strings.Join(entries, ","))
		r.start(nodes...)
		r.scan(30 * time.Minute)
		requireFigure(t, float64(r.spent(func() { r.scan(time.Hour) })), 150, "requests in an idle hour")
	})
}

func TestSpendsAtMostATenthOfAnyHourOnLists(t *testing.T) {
	isSlow(t)
	for _, servers := range load([]int{1000}, []int{1000, 10000}) {
		simulateCase(t, fmt.Sprint(servers, " servers"), func(t *testing.T, r *rig) {
			r.logAt(0)
			r.addMembers("web", servers)
			var mu sync.Mutex
			var pages []time.Time
			r.transport = roundTripper(func(req *http.Request) (*http.Response, error) {
				if req.URL.Path == "/v1/servers" {
					mu.Lock()
					pages = append(pages, time.Now())
					mu.Unlock()
				}
				return r.cloud.RoundTrip(req)
			})
			r.start("0:10000:cx23:fsn1:web")
			r.scan(70 * time.Minute)
			require.NoError(t, r.Refresh())
			r.stop()

			busiest := 0
			for from, to := 0, 0; to < len(pages); to++ {
				for pages[to].Sub(pages[from]) >= time.Hour {
					from++
				}
				busiest = max(busiest, to-from+1)
			}
			require.Greater(t, len(pages), 2*servers/50, "it lists again")
			requireFigure(t, float64(busiest), 360, "list requests in the busiest hour")
		})
	}
}

// startNeighbour makes one request every 5 s, as a cloud controller manager might, and counts the refusals.
func startNeighbour(r *rig) (stop func() (refused int)) {
	client := hcloud.NewClient(hcloud.WithEndpoint(r.env["HCLOUD_ENDPOINT"]), hcloud.WithToken("neighbour"),
		hcloud.WithHTTPClient(&http.Client{Transport: r.cloud}), hcloud.WithRetryOpts(hcloud.RetryOpts{}))
	done, refusals := make(chan struct{}), make(chan int, 1)
	go func() {
		for refused, ticks := 0, time.Tick(5*time.Second); ; {
			select {
			case <-ticks:
				if _, _, err := client.SSHKey.List(context.Background(), hcloud.SSHKeyListOpts{}); err != nil {
					refused++
				}
			case <-done:
				refusals <- refused
				return
			}
		}
	}()
	stop = sync.OnceValue(func() int {
		close(done)
		return <-refusals
	})
	r.t.Cleanup(func() { stop() })
	return stop
}

func TestSpendsHalfTheRefillWhenTheBudgetIsLow(t *testing.T) {
	for name, tc := range map[string]struct {
		entry   string
		servers int
	}{
		"many servers":    {`{}`, load(400, 1000)},
		"100 in a subnet": {`{"network": "k8s", "subnetIPRange": "10.0.1.0/24"}`, 100},
	} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			if tc.servers > 100 {
				isSlow(t)
			}
			r.logAt(0)
			r.env["HCLOUD_SERVER_CREATION_TIMEOUT"] = "5"
			r.configure(`"web": ` + tc.entry)
			r.cloud.SetRemaining(3)
			stopNeighbour := startNeighbour(r)
			r.start("0:1000:cx23:fsn1:web")

			r.order("web", tc.servers)
			var neighbours int
			all := r.spent(func() { neighbours = r.spent(func() { r.scan(10 * time.Minute) }, "GET /ssh_keys") })
			requireFigure(t, float64(all-neighbours), 300, "requests in the first 600 s")

			r.scanUntilRunning("web", tc.servers, time.Hour)
			require.NoError(t, r.Refresh())
			requireFigure(t, float64(stopNeighbour()), 0, "requests of the neighbour refused")
			r.requireHealthy(tc.servers)
			require.Equal(t, tc.servers, r.cloud.Requests(routeCreate))
		})
	}
}

func TestLowBudgetGoesToDeletesThenCreatesThenPolls(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.addMembers("web", 5)
		r.cloud.SetRemaining(100)
		r.start("0:500:cx23:fsn1:web")
		old := r.running("web")
		r.order("web", 400)
		r.scan(time.Minute)

		require.Zero(t, r.spent(func() { require.NoError(t, r.remove("web", old...)) }, routeCreate, routePoll))
		var creates int
		all := r.spent(func() { creates = r.spent(func() { r.scan(5 * time.Minute) }, routeCreate) })
		require.Greater(t, creates, all*3/4)
		require.NotEmpty(t, r.running("web"), "polls are not starved")
	})
}
