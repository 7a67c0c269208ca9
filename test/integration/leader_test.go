package integration_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// slowQueues are the ways in which an order of 100 takes minutes to send.
var slowQueues = map[string]func(*rig){
	"low budget": func(r *rig) { r.cloud.SetRemaining(100) },
	"slow API":   func(r *rig) { r.delayCreates(8 * time.Second) },
}

// caps are the ways to hold the pool web to n servers. Each returns its --nodes flag.
var caps = map[string]func(r *rig, n int) string{
	"max": func(_ *rig, n int) string { return fmt.Sprintf("0:%d:cx23:fsn1:web", n) },
	"ceiling": func(r *rig, n int) string {
		r.configure(`"web": {}`, fmt.Sprintf(`"maxMonthlyCost": %.2f`, 5.99*float64(n)+1))
		return "0:1000:cx23:fsn1:web"
	},
}

// withSlowQueueAndCap runs a test on a leader that has just been called for the
// last time, with most of an order for all the 100 servers it may have unsent.
func withSlowQueueAndCap(t *testing.T, test func(t *testing.T, old, next *rig, oldWrites *writeLog)) {
	t.Helper()
	for slowness, slowDown := range slowQueues {
		for limit, capAt := range caps {
			simulateCase(t, slowness+", "+limit, func(t *testing.T, r *rig) {
				if limit == "ceiling" {
					isSlow(t)
				}
				writes := r.logWrites()
				slowDown(r)
				r.start(capAt(r, 100))
				next := r.standby()
				r.scan(time.Minute)
				r.order("web", 100)
				r.scan(3 * scanInterval)
				require.NotEmpty(t, r.members("web"))
				require.Less(t, len(r.members("web")), 30)
				test(t, r, next, writes)
			})
		}
	}
}

// takeOver is a new leader's first loop: it orders what it finds lacking.
func (r *rig) takeOver(wanted int) {
	_ = r.Refresh() // A list may be failing.
	if lacking := wanted - r.size("web"); lacking > 0 {
		_ = r.group("web").IncreaseSize(lacking) // A refusal keeps the limit too.
	}
}

// scanUntilQuiet scans until nothing has been on its way for two lists, or for 20 minutes if an order waits for room.
func (r *rig) scanUntilQuiet() {
	const twoLists = 2*time.Minute + scanInterval
	lastBusy := time.Now()
	for end := lastBusy.Add(20 * time.Minute); time.Since(lastBusy) < twoLists && time.Now().Before(end); {
		r.scan(scanInterval)
		if len(r.running("web")) < r.size("web")-len(r.failed("web")) {
			lastBusy = time.Now()
		}
	}
}

func TestFormerLeaderStopsBuyingWithinTwoScans(t *testing.T) {
	withSlowQueueAndCap(t, func(t *testing.T, _, _ *rig, oldWrites *writeLog) {
		lastCall := time.Now()
		time.Sleep(time.Hour)
		require.Zero(t, oldWrites.since(lastCall.Add(lastWrite+time.Nanosecond)), "creates long after the last call")
	})
}

func TestChangeOfLeaderInMidOrderPassesALimitOnlyByTheLastCreates(t *testing.T) {
	withSlowQueueAndCap(t, func(t *testing.T, _, next *rig, oldWrites *writeLog) {
		time.Sleep(leaseDuration)
		// Creates that were under way at the new leader's first call, or sent in the moments after,
		// are in no list of its.
		underWay, stopped := time.Now().Add(-8*time.Second), time.Now().Add(lastWrite-leaseDuration+time.Nanosecond)
		next.takeOver(100)
		next.scanUntilQuiet()

		unseen := oldWrites.since(underWay) - oldWrites.since(stopped)
		require.GreaterOrEqual(t, len(next.members("web")), 100)
		require.LessOrEqual(t, len(next.members("web")), 100+unseen)
	})
}

func TestChangeOfLeaderAfterAGapPassesNoLimit(t *testing.T) {
	withSlowQueueAndCap(t, func(t *testing.T, _, next *rig, _ *writeLog) {
		time.Sleep(40 * time.Second)
		next.takeOver(100)
		next.scanUntilQuiet()
		require.Equal(t, 100, next.cloud.Requests(routeCreate))
		require.Len(t, next.running("web"), 100)
	})
}

func TestLeaderThatReturnsChecksItsQueueAgainstAFreshList(t *testing.T) {
	withSlowQueueAndCap(t, func(t *testing.T, old, _ *rig, _ *writeLog) {
		time.Sleep(40 * time.Second)
		old.addMembers("web", 95-len(old.members("web"))) // Another leader's work.
		old.scanUntilQuiet()
		require.Len(t, old.members("web"), 100)
	})
}

func TestLeaderThatReturnsFinishesItsOrder(t *testing.T) {
	withSlowQueueAndCap(t, func(_ *testing.T, old, _ *rig, _ *writeLog) {
		time.Sleep(9 * time.Minute)
		old.scanUntilQuiet()
		old.requireHealthy(100)
	})
}

func TestOrdersExpireOnAStandby(t *testing.T) {
	withSlowQueueAndCap(t, func(t *testing.T, old, _ *rig, _ *writeLog) {
		time.Sleep(30 * time.Minute)
		bought := len(old.members("web"))
		require.Equal(t, bought, old.size("web"))
		old.scanUntilQuiet()
		old.requireHealthy(bought)
	})
}

func TestAnyCallShowsThatAReplicaStillLeads(t *testing.T) {
	for name, call := range map[string]func(*rig){
		"TargetSize":       func(r *rig) { r.size("web") },
		"NodeGroupForNode": func(r *rig) { r.NodeGroupForNode(nodeOf(1)) },
	} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			r.delayCreates(8 * time.Second)
			r.start("0:100:cx23:fsn1:web")
			r.scan(time.Minute)
			r.order("web", 100)
			for range 18 { // One long loop, without a Refresh.
				time.Sleep(scanInterval)
				call(r)
			}
			require.Len(t, r.members("web"), 100)
		})
	}
}

func TestFormerLeaderStopsEveryKindOfWrite(t *testing.T) {
	for name, leaveWork := range map[string]func(*rig){
		"clean-up": func(r *rig) { r.leaveBrokenServer() },
		"attach": func(r *rig) {
			r.cloud.Inject(simulator.Fault{Route: routeAttach, Status: 503})
			r.grow("web", 1)
		},
		"power-on": func(r *rig) {
			r.cloud.Inject(simulator.Fault{Route: routePowerOn, Status: 503})
			r.grow("web", 1)
		},
		"repeated create": func(r *rig) {
			r.cloud.Inject(simulator.Fault{Route: routeCreate, Status: 429, Code: "rate_limit_exceeded"})
			r.grow("web", 1)
		},
	} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			writes := r.logWrites()
			r.configure(`"web": {"network": "k8s", "subnetIPRange": "10.0.1.0/24"}`)
			r.start("0:3:cx23:fsn1:web")
			r.scan(time.Minute)
			leaveWork(r)

			time.Sleep(lastWrite + time.Nanosecond)
			stopped := time.Now()
			r.cloud.ClearFaults()
			time.Sleep(5 * time.Minute)
			require.Zero(t, writes.since(stopped), "writes long after the last call")

			r.scan(5 * time.Minute)
			require.Empty(t, r.failed("web"))
			r.requireHealthy(r.size("web"))
		})
	}
}
