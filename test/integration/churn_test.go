package integration_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// churn is a cluster that orders 1 to 3 servers at a steady interval, and deletes each after six minutes.
type churn struct {
	*rig
	interval time.Duration
	sizes    *rand.Rand
	elapsed  time.Duration
	ordered  int
}

func (c *churn) run(d time.Duration) {
	const serverLife = 6 * time.Minute
	for range d / scanInterval {
		began := time.Now()
		require.NoError(c.t, c.Refresh())
		require.Empty(c.t, c.failed("web"))
		if c.elapsed%c.interval == 0 {
			n := 1 + c.sizes.IntN(3)
			c.order("web", n)
			c.ordered += n
		}
		var drained []int64
		for _, s := range c.members("web") {
			if s.Status != simulator.Running {
				continue
			}
			c.NodeGroupForNode(nodeOf(s.ID))
			if time.Since(s.Created) >= serverLife {
				drained = append(drained, s.ID)
			}
		}
		require.Empty(c.t, c.scaleDown(drained...))
		time.Sleep(scanInterval - time.Since(began))
		c.elapsed += scanInterval
	}
}

func TestSpendsFewRequestsPerServerUnderChurn(t *testing.T) {
	isSlow(t)
	for name, tc := range map[string]struct {
		interval, span time.Duration
		limit          float64
	}{
		"an order every 10s":    {10 * time.Second, load(30*time.Minute, 2*time.Hour), 3.8},
		"an order every minute": {time.Minute, load(2*time.Hour, 6*time.Hour), 5.0},
	} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			r.logAt(0)
			boots := rand.New(rand.NewPCG(1, 1))
			r.varyBootTimes(func() time.Duration { return time.Duration(15+boots.IntN(76)) * time.Second })
			r.start("0:200:cx23:fsn1:web")
			c := &churn{rig: r, interval: tc.interval, sizes: rand.New(rand.NewPCG(2, 2))}
			c.run(10 * time.Minute) // From here on, as many servers go as come.

			c.ordered = 0
			deletedBefore := len(r.cloud.Deleted())
			requests := r.spent(func() { c.run(tc.span) })
			require.InEpsilon(t, c.ordered, len(r.cloud.Deleted())-deletedBefore, 0.02, "the orders were delivered")
			requireFigure(t, math.Ceil(100*float64(requests)/float64(c.ordered))/100,
				tc.limit, "requests per server's life")
		})
	}
}
