package integration_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

func TestAServerRelabelledSinceTheLastListIsNotDeleted(t *testing.T) {
	for name, labels := range map[string]map[string]string{
		"no pool":         {clusterLabel: clusterName},
		"another pool":    memberOf("parked"),
		"another cluster": {poolLabel: "web", clusterLabel: "staging"},
	} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			id := r.addMembers("web", 1)[0]
			r.start("0:3:cx23:fsn1:web")
			r.cloud.UpdateServer(id, func(s *simulator.Server) { s.Labels = labels })

			errs := r.scaleDown(id)
			require.Len(t, errs, 1)
			require.ErrorContains(t, errs[0], "its labels no longer make it a member")
			require.Zero(t, r.cloud.Requests(routeDelete))
			require.Zero(t, r.size("web"))
		})
	}
}

func TestAServerThatCannotBeReadIsNotDeleted(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		id := r.addMembers("web", 1)[0]
		r.start("0:3:cx23:fsn1:web")
		r.cloud.Inject(simulator.Fault{Route: routeGet, Status: 503})
		require.Len(t, r.scaleDown(id), 1)
		require.Zero(t, r.cloud.Requests(routeDelete))
	})
}

func TestANewLeaderAsksForNoMinThatTheLastOneHasFilled(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.start("3:9:cx23:fsn1:web")
		next := r.standby()
		r.grow("web", 3)
		r.stop()
		time.Sleep(time.Hour)

		require.NoError(t, next.Refresh())
		require.LessOrEqual(t, next.group("web").MinSize(), next.size("web"))
		next.scan(scanInterval)
		require.Equal(t, []int{3, 3}, []int{next.group("web").MinSize(), next.size("web")})
	})
}

func TestANodeOfAMembersNameDoesNotDisplaceItsOwnNode(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		id := r.addMembers("web", 1)[0]
		r.start("0:3:cx23:fsn1:web")
		r.NodeGroupForNode(nodeOf(id))
		for _, providerID := range []string{"k3s://web-old0", "hrobot://1", ""} {
			require.Nil(t, r.NodeGroupForNode(node("web-old0", providerID)), providerID)
		}
		require.Equal(t, nodeOf(id).Spec.ProviderID, r.running("web")[0].ID)
	})
}
