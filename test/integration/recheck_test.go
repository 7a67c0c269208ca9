package integration_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

const routePrices, routeImages = "GET /pricing", "GET /images"

func TestOneFailedReadOfPricesAtStartUpFailsNoOrder(t *testing.T) {
	simulate(t, func(_ *testing.T, r *rig) {
		r.configure(`"web": {}`, `"maxMonthlyCost": 100`)
		r.cloud.Inject(simulator.Fault{Route: routePrices, Times: 1, Status: 502})
		r.start("0:9:cx23:fsn1:web")
		r.grow("web", 2)
		r.requireHealthy(2)
	})
}

func TestCeilingWithoutPricesShowsAsBlockedUntilTheyCanBeRead(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.configure(`"web": {}`, `"maxMonthlyCost": 100`)
		r.cloud.Inject(simulator.Fault{Route: routePrices, Status: 502})
		r.start("0:9:cx23:fsn1:web")
		r.scan(time.Minute)
		require.InDelta(t, 1, r.metric("group_blocked"), 0)

		r.cloud.ClearFaults()
		r.scan(2 * time.Minute)
		require.Zero(t, r.metric("group_blocked"))
		r.grow("web", 2)
		r.requireHealthy(2)
	})
}

func TestReloadThatAddsACeilingWaitsForPrices(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		file := mountConfig(t, r, `"web": {}`)
		r.cloud.Inject(simulator.Fault{Route: routePrices, Status: 502})
		r.start("0:9:cx23:fsn1:web")
		file.swap(clusterConfig(`"web": {}`, `"maxMonthlyCost": 20`)) // Three servers.
		r.scan(20 * time.Minute)
		require.InDelta(t, 1, r.metric("reload_failing", "config"), 0)
		r.grow("web", 2)
		r.requireHealthy(2)

		r.cloud.ClearFaults()
		r.scan(6 * time.Minute)
		require.Zero(t, r.metric("reload_failing"))
		r.grow("web", 2)
		r.takeFailures("web", 1, "cost_limit")
		r.requireHealthy(3)
	})
}

// startPools starts n pools, pool-0 and onwards, each with the snapshot that selector names.
func (r *rig) startPools(n int, selector func(pool string) string) {
	var entries, nodes []string
	for i := range n {
		pool := fmt.Sprint("pool-", i)
		entries = append(entries, fmt.Sprintf(`%q: {"imagesForArch": {"amd64": %q}}`, pool, selector(pool)))
		nodes = append(nodes, "0:10:cx23:fsn1:"+pool)
	}
	r.logAt(0)
	r.configure(strings.Join(entries, ","))
	r.start(nodes...)
}

func TestSpendsLittleOnOneMissingImageAmongManyPools(t *testing.T) {
	isSlow(t)
	const pools = 300
	simulate(t, func(t *testing.T, r *rig) {
		for i := 1; i < pools; i++ {
			r.cloud.AddSnapshot(0, "x86", map[string]string{"for": fmt.Sprint("pool-", i)})
		}
		r.startPools(pools, func(pool string) string { return "for=" + pool })
		r.scan(30 * time.Minute)
		// That allows each image once, and the missing one every minute.
		requireFigure(t, float64(r.spent(func() { r.scan(time.Hour) }, routeImages)),
			pools+60, "image look-ups in an hour")

		r.cloud.AddSnapshot(0, "x86", map[string]string{"for": "pool-0"})
		r.scan(6 * time.Minute)
		r.grow("pool-0", 1)
		require.Len(t, r.running("pool-0"), 1)
	})
}

// Allocation stands in for work, as it does not depend on the machine.
// It is the whole process's, so this test runs alone.
func TestRecheckGrowsInStepWithTheNumberOfGroups(t *testing.T) {
	isSlow(t)
	bytesPerRecheck := func(pools int) (allocated float64) {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, simulator.Options{})
			r.startPools(pools, func(string) string { return "os=talos" })
			for range 58 {
				time.Sleep(time.Minute)
				require.NoError(t, r.Refresh())
			}
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			require.Positive(t, r.spent(func() { r.scan(4 * time.Minute) }, "GET /server_types"),
				"the hourly recheck is in this span")
			runtime.ReadMemStats(&after)
			allocated = float64(after.TotalAlloc - before.TotalAlloc)
		})
		return allocated
	}
	require.Less(t, bytesPerRecheck(1000)/bytesPerRecheck(250), 5.0, "for four times the groups")
}
