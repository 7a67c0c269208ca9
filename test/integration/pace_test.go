package integration_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// These hold the provider to an autoscaler that is quicker or more patient than usual.

func TestHalfMadeServerIsStartedAtOnceHoweverSoonTheFirstCallComes(t *testing.T) {
	for _, wait := range []time.Duration{0, time.Second / 2, 2 * time.Second, time.Minute} {
		simulateCase(t, wait.String(), func(t *testing.T, r *rig) {
			r.cloud.AddServer(simulator.Server{
				Name: "web-1", Status: simulator.Off, Created: time.Now(), IPv4: true, Labels: memberOf("web"),
			})
			require.NoError(t, r.build("0:3:cx23:fsn1:web"))
			time.Sleep(wait)
			require.NoError(t, r.Refresh())
			// After a pause, a server that is off waits until one loop has shown the Nodes.
			if wait > time.Second {
				r.scan(2 * scanInterval)
			}
			time.Sleep(time.Second)
			require.Equal(t, 1, r.cloud.Requests(routePowerOn))
		})
	}
}

func TestBurstOfQuickLoopsDoesNotHoldUpAnOrderUntilTheNextScan(t *testing.T) {
	const servers, slowScan = 30, time.Minute
	for _, gap := range []time.Duration{100 * time.Millisecond, 2 * time.Second} {
		simulateCase(t, fmt.Sprint("loops of ", gap), func(t *testing.T, r *rig) {
			r.configure(`"web": {"network": "k8s", "subnetIPRange": "10.0.1.0/24"}`)
			r.start("0:30:cx23:fsn1:web")
			loops := func(n int, gap time.Duration) {
				for range n {
					time.Sleep(gap)
					require.NoError(t, r.Refresh())
				}
			}
			loops(10, slowScan)
			loops(10, gap)
			r.order("web", servers)
			time.Sleep(slowScan - time.Second)
			r.requireHealthy(servers)
		})
	}
}

func TestServersCountAsOnTheirWayForAsLongAsTheAutoscalerWaitsForThem(t *testing.T) {
	const fallback = `"fallbacks": [{"serverType": "cx33"}]`
	for name, tc := range map[string]struct {
		flag  time.Duration
		entry string
		// size is the first choice's after the failure.
		// Only beside servers on their way is it kept from the autoscaler.
		size int
	}{
		"15m by default":  {15 * time.Minute, fallback, 3},
		"30m by the flag": {30 * time.Minute, fallback, 2},
		"30m by the pool": {15 * time.Minute, fallback + `, "maxNodeProvisionTime": "30m"`, 2},
	} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			r.configure(`"web": {` + tc.entry + `}`)
			r.start("0:9:cx23:fsn1:web")
			flags := stockOptions
			flags.MaxNodeProvisionTime = tc.flag
			r.group("web").GetOptions(flags, true)
			r.order("web", 2)
			r.scan(20 * time.Minute)

			r.cloud.SellOut("cx23", "fsn1")
			r.order("web", 1)
			r.scan(2 * scanInterval)
			require.Equal(t, tc.size, r.size("web"))
			require.Len(t, r.failed("web"), tc.size-2)
		})
	}
}

func TestSalvoPastThePoolsRoomBuysWhatFitsAndBacksNoFallbackOff(t *testing.T) {
	const fallback = "web@cpx22-fsn1"
	simulate(t, func(t *testing.T, r *rig) {
		r.options.Expander, r.flags.SalvoScaleUp = true, true
		c := newCluster(r)
		r.configure(`"web": {"fallbacks": [{"serverType": "cpx22"}]}`)
		r.start("0:5:cx23:fsn1:web")
		r.kube().Scale("service", 8)
		c.run(2 * time.Minute)
		require.Equal(t, map[string]int{"cx23": 5}, r.typesBought())
		require.False(t, r.autoscaler().IsBackedOff(fallback))
	})
}
