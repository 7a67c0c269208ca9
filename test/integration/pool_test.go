package integration_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

const (
	first  = "web"
	second = "web@cax11-fsn1"
	third  = "web@cx23-nbg1"
)

func startWithFallbacks(r *rig, sizes string) {
	r.env["HCLOUD_NETWORK"] = "k8s"
	r.configure(`"web": {"fallbacks": [{"serverType": "CAX11"}, {"location": "nbg1"}]}`)
	r.start(sizes + ":cx23:fsn1:web")
}

// withRoom returns the groups that the autoscaler would see as able to grow.
func (r *rig) withRoom() (ids []string) {
	for _, g := range r.NodeGroups() {
		if g.MaxSize() > g.TargetSize() {
			ids = append(ids, g.ID())
		}
	}
	return ids
}

// orderSoldOut has the autoscaler order one server, see it fail, and remove it.
func (r *rig) orderSoldOut(id string) {
	r.order(id, 1)
	r.scan(scanInterval)
	r.takeFailures(id, 1, "out_of_stock")
}

func (r *rig) addRunning(serverType, location string, n int) {
	for i := range n {
		r.cloud.AddServer(simulator.Server{
			Name: fmt.Sprint(serverType, location, i), Type: serverType, Location: location, Labels: memberOf("web"),
		})
	}
}

func TestNoFallbackIsBoughtWhileTheFirstChoiceIsInStock(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		// A hint, and wrong.
		r.cloud.UpdateServerType("cx23", func(t *schema.ServerType) { t.Locations[0].Available = false })
		startWithFallbacks(r, "0:9")
		require.Equal(t, []string{first, second, third}, r.groupIDs())
		r.grow(first, 2)
		require.Equal(t, []string{first}, r.withRoom())
		require.ErrorContains(t, r.group(second).IncreaseSize(1), "closed")

		r.cloud.Inject(simulator.Fault{Route: routeCreate})
		r.order(first, 1)
		r.scan(2 * time.Minute)
		r.takeFailures(first, 1, "api_error")
		require.Equal(t, []string{first}, r.withRoom(), "an outage is no reason to buy something else")
		r.requireHealthy(2)
	})
}

func TestFallbacksOpenOneAfterAnotherWithinAScan(t *testing.T) {
	for _, late := range []bool{false, true} {
		simulateCase(t, fmt.Sprint("late=", late), func(t *testing.T, r *rig) {
			startWithFallbacks(r, "0:1")
			r.cloud.SetLateStockOut(late)
			r.cloud.SellOut("cx23", "fsn1")
			r.orderSoldOut(first)
			require.Equal(t, []string{first, second}, r.withRoom())

			r.cloud.SellOut("cax11", "fsn1")
			r.orderSoldOut(second)
			require.Equal(t, []string{first, second, third}, r.withRoom())

			r.grow(third, 1)
			require.Equal(t, "nbg1", r.members("web")[0].Location)
			require.Empty(t, r.withRoom(), "the pool is at its max")
		})
	}
}

func TestFallbackOfAnotherArchitectureGetsItsOwnImageAndTemplate(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		startWithFallbacks(r, "0:9")
		r.cloud.SetQuota(0)
		r.grow(first, 1)
		r.takeFailures(first, 1, "quota_exceeded")
		r.cloud.SetQuota(simulator.Unlimited)
		r.grow(second, 1)

		s := r.members("web")[0]
		require.EqualValues(t, simulator.SnapshotArm, s.Image)
		require.Regexp(t, "^web-[0-9a-f]+$", s.Name)
		require.Subset(t, r.group(second).TemplateNodeInfo().Node.Labels, map[string]string{
			corev1.LabelArchStable: "arm64", poolLabel: "web",
		})

		r.addRunning("cx43", "hel1", 1)
		r.restart()
		require.Equal(t, []int{0, 1, 0, 1}, []int{
			r.size(first), r.size(second), r.size(third), r.size("web@cx43-hel1"),
		})
	})
}

func TestFallbackOutlastsTheLongestBackoffAndThenCloses(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		startWithFallbacks(r, "0:9")
		r.cloud.SellOut("cx23", "fsn1")
		r.orderSoldOut(first)
		r.scan(34 * time.Minute)
		require.Contains(t, r.withRoom(), second)
		r.scan(time.Minute)
		require.Equal(t, []string{first}, r.withRoom())
	})
}

func TestFallbackClosesWhenARetryDeliversButNotForAHalfFilledOrder(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		startWithFallbacks(r, "0:9")
		r.cloud.SetStock("cx23", "fsn1", 3)
		r.grow(first, 5)
		require.Len(t, r.running(first), 3)
		require.Equal(t, []string{second}, r.withRoom())
		r.scan(5 * time.Minute)
		require.Equal(t, []string{first, second}, r.withRoom(), "the three that came say nothing of today's stock")

		r.cloud.SetStock("cx23", "fsn1", simulator.Unlimited)
		r.order(first, 1)
		time.Sleep(time.Minute)
		require.Contains(t, r.withRoom(), second, "it must not close in mid-loop")
		r.scan(scanInterval)
		require.Equal(t, []string{first}, r.withRoom())
	})
}

func TestBackedOffFallbackIsStillPassedOverWhenItReopens(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		startWithFallbacks(r, "0:9")
		r.cloud.SellOut("cx23", "fsn1")
		r.cloud.SellOut("cax11", "fsn1")
		r.orderSoldOut(first)
		r.orderSoldOut(second)

		r.cloud.SetStock("cx23", "fsn1", 1)
		r.grow(first, 1)
		r.NodeGroupForNode(nodeOf(r.members("web")[0].ID))
		r.scan(time.Minute)
		require.Equal(t, []string{first}, r.withRoom())
		r.orderSoldOut(first)
		require.Contains(t, r.withRoom(), third)
	})
}

func TestFallbackWhoseServersNeverJoinIsPassedOver(t *testing.T) {
	for name, giveUp := range map[string]func(*rig){
		"by decreasing": func(r *rig) { require.Error(r.t, r.group(second).DecreaseTargetSize(-1)) },
		"by deleting":   func(r *rig) { require.NoError(r.t, r.remove(second, r.running(second)...)) },
	} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			startWithFallbacks(r, "0:9")
			r.cloud.SellOut("cx23", "fsn1")
			r.orderSoldOut(first)
			r.grow(second, 1)
			r.scan(15 * time.Minute)
			require.NotContains(t, r.withRoom(), third)
			giveUp(r)
			require.Contains(t, r.withRoom(), third)
		})
	}
}

func TestUnusableChoiceIsPassedOverFromTheStart(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		deprecate(r, "cx23", time.Now().Add(-time.Hour))
		startWithFallbacks(r, "2:9")
		require.Equal(t, []string{first, second}, r.withRoom())
		require.Equal(t, 2, r.group(second).MinSize(), "the min goes to a choice that can meet it")
	})
}

func TestMaxHoldsAcrossGroups(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.addRunning("cx23", "fsn1", 2)
		r.addRunning("cx23", "nbg1", 1)
		startWithFallbacks(r, "0:5")
		r.cloud.SellOut("cx23", "fsn1")
		r.orderSoldOut(first)

		require.Equal(t, []int{4, 2, 1}, []int{
			r.group(first).MaxSize(), r.group(second).MaxSize(), r.group(third).MaxSize(),
		})
		r.order(second, 2)
		r.order(first, 1) // As in a salvo, which goes by the max that this loop was shown.
		require.Equal(t, 2, r.size(first))
		require.NoError(t, r.Refresh())
		require.ErrorContains(t, r.group(first).IncreaseSize(1), "its max is 5")
	})
}

func TestMinHoldsWhenEveryGroupShrinksInOneLoop(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.addRunning("cx23", "fsn1", 2)
		r.addRunning("cax11", "fsn1", 2)
		r.addRunning("cx23", "nbg1", 2)
		startWithFallbacks(r, "3:9")
		mins := func() []int {
			return []int{r.group(first).MinSize(), r.group(second).MinSize(), r.group(third).MinSize()}
		}
		require.Equal(t, []int{2, 1, 0}, mins())
		r.order(first, 3)
		require.Equal(t, []int{2, 1, 0}, mins(), "an order that may yet fail frees no running server")
		r.scan(time.Minute)
		require.Equal(t, []int{3, 0, 0}, mins())
	})
}
