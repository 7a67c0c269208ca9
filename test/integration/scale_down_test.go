package integration_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

func TestScaleDownGoesAtOnceWhileAnyBudgetIsLeft(t *testing.T) {
	for _, left := range []int{300, 2*10 + 2} {
		for _, queued := range []int{0, 200} {
			simulateCase(t, fmt.Sprint(left, " requests left, ", queued, " servers queued"),
				func(t *testing.T, r *rig) {
					drained := r.addMembers("web", 10)
					r.cloud.SetRemaining(300)
					r.start("0:500:cx23:fsn1:web")
					if queued > 0 {
						r.order("web", queued)
					}
					r.scan(time.Minute)
					r.cloud.SetRemaining(left)

					require.Empty(t, r.scaleDown(drained...))
					require.Len(t, r.cloud.Deleted(), 10)
				})
		}
	}
}

func TestUnclearDeletionIsSettledWithinTwoScans(t *testing.T) {
	for name, landed := range map[string]bool{"it landed": true, "it did not land": false} {
		for outage, fault := range outages {
			simulateCase(t, name+", "+outage, func(t *testing.T, r *rig) {
				id := r.addMembers("web", 5)[0]
				r.start("0:5:cx23:fsn1:web")
				r.scan(scanInterval)
				fault := fault
				fault.Route, fault.Applied = routeDelete, landed
				r.cloud.Inject(fault)

				errs := r.scaleDown(id)
				r.cloud.ClearFaults()
				// In a large project, the next list is minutes away.
				r.cloud.Inject(simulator.Fault{Route: routeList, Hang: true})
				r.scan(2 * scanInterval)
				if landed {
					require.Equal(t, 4, r.size("web"))
					return
				}
				require.Len(t, errs, 1)
				r.cloud.ClearFaults()
				r.scan(10 * time.Minute)
				require.Equal(t, 5, r.size("web"))
				require.Empty(t, r.cloud.Deleted(), "pods are back on the node")
			})
		}
	}
}

func TestFailedMassDeletionGivesAShortErrorWithItsCause(t *testing.T) {
	for says, fault := range map[string]simulator.Fault{
		"503":       {Status: 503},
		"locked":    {Status: 423, Code: "locked"},
		"protected": {Status: 423, Code: "protected"},
	} {
		simulateCase(t, says, func(t *testing.T, r *rig) {
			var nodes []*corev1.Node
			for _, id := range r.addMembers("web", 200) {
				nodes = append(nodes, nodeOf(id))
			}
			r.start("0:200:cx23:fsn1:web")
			fault.Route = routeDelete
			r.cloud.Inject(fault)

			ctx, cancel := context.WithTimeout(r.ctx, grpcDeadline)
			defer cancel()
			err := r.group("web").DeleteNodes(ctx, nodes)
			require.ErrorContains(t, err, says)
			require.Less(t, len(err.Error()), 1024, "it must fit an Event's note")
			require.NotContains(t, err.Error(), "budget", "there was plenty")
		})
	}
}
