package integration_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

func TestPoolsOptionsEchoWhatItDoesNotSet(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.configure(`"web": {"scaleDown": {"unneededTime": ` +
			`"1m", "utilizationThreshold": 0.7}, "maxNodeProvisionTime": "30m"}, "db": {}`)
		r.start("0:3:cx23:fsn1:web", "0:3:cx23:fsn1:db")
		want := stockOptions
		want.ScaleDownUnneededTime, want.ScaleDownUtilizationThreshold, want.MaxNodeProvisionTime = time.Minute,
			0.7, 30*time.Minute
		require.Equal(t, &want, r.group("web").GetOptions(stockOptions, true))
		require.Nil(t, r.group("db").GetOptions(stockOptions, false))
	})
}

func TestYoungNodeKeepsItsStartUpTimeAndCautiousPoolsAreHeldMeanwhile(t *testing.T) {
	for unneeded, cautious := range map[string]bool{"1m": false, "1h": true} {
		simulateCase(t, unneeded, func(t *testing.T, r *rig) {
			old := nodeOf(r.addMembers("web", 1)[0])
			r.configure(`"web": {"scaleDown": {"unneededTime": "` + unneeded + `"}}`)
			r.start("0:3:cx23:fsn1:web")
			g := r.NodeGroupForNode(old)
			require.NotNil(t, g.GetOptions(stockOptions, true), "a Node that is only new to the provider is not young")

			r.grow("web", 1)
			r.NodeGroupForNode(nodeOf(r.members("web")[1].ID))
			require.NotNil(t, g.GetOptions(stockOptions, false))
			require.False(t, r.IsHeld(old))
			require.Nil(t, g.GetOptions(stockOptions, true))
			require.Equal(t, cautious, r.IsHeld(old))

			r.scan(15 * time.Minute)
			require.NotNil(t, g.GetOptions(stockOptions, true))
			require.False(t, r.IsHeld(old))
		})
	}
}

func TestIdleNodeIsHeldUntilShortlyBeforeItsPaidHourEnds(t *testing.T) {
	const overGRPC = ""
	for name, tc := range map[string]struct {
		age   time.Duration
		ready corev1.ConditionStatus
		held  bool
	}{
		"early in its hour":                     {time.Hour + 5*time.Minute, overGRPC, true},
		"just before the last five minutes":     {54 * time.Minute, overGRPC, true},
		"in the last five minutes":              {55 * time.Minute, overGRPC, false},
		"in its third hour, as it may be dead":  {2*time.Hour + 5*time.Minute, overGRPC, false},
		"in its fourth hour":                    {3*time.Hour + 5*time.Minute, overGRPC, true},
		"in its third hour, known to be ready":  {2*time.Hour + 5*time.Minute, corev1.ConditionTrue, true},
		"early in its hour, known to have died": {time.Hour + 5*time.Minute, corev1.ConditionUnknown, false},
	} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			n := nodeOf(r.cloud.AddServer(simulator.Server{
				Name: "web-1", Created: time.Now().Add(-tc.age), Labels: memberOf("web"),
			}))
			if tc.ready != overGRPC {
				n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: tc.ready}}
			}
			r.configure(`"web": {"scaleDown": {"keepPaidHour": true}}`)
			r.start("0:3:cx23:fsn1:web")
			g := r.NodeGroupForNode(n)
			require.Equal(t, 2*time.Minute, g.GetOptions(stockOptions, false).ScaleDownUnneededTime)
			require.Equal(t, tc.held, r.IsHeld(n))
			require.Equal(t, tc.held, r.metric("held_nodes", "paid_hour") == 1)
			require.Zero(t, g.MinSize())
		})
	}
}

func TestCautiousPoolThatKeepsGrowingStillLetsADeadNodeGo(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.configure(`"web": {"scaleDown": {"unneededTime": "1h"}}`)
		for i, age := range []time.Duration{time.Minute, 70 * time.Minute, 130 * time.Minute} {
			r.cloud.AddServer(simulator.Server{
				Name: fmt.Sprint("web-", i), Created: time.Now().Add(-age), Labels: memberOf("web"),
			})
		}
		r.start("0:3:cx23:fsn1:web")
		var held []bool
		for _, s := range r.members("web") {
			require.Nil(t, r.NodeGroupForNode(nodeOf(s.ID)).GetOptions(stockOptions, true))
			held = append(held, r.IsHeld(nodeOf(s.ID)))
		}
		require.Equal(t, []bool{true, true, false}, held)
	})
}
