package integration_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// raceNextList runs meanwhile after the API has answered the first page of the
// next list, and before the provider sees that answer.
func raceNextList(r *rig, meanwhile func()) {
	armed := make(chan struct{}, 1)
	r.transport = roundTripper(func(req *http.Request) (*http.Response, error) {
		resp, err := r.cloud.RoundTrip(req)
		if query := req.URL.Query(); query.Get("label_selector") == poolLabel+" in (web)" && query.Get("page") == "1" {
			select {
			case <-armed:
				meanwhile()
			default:
			}
		}
		return resp, err
	})
	r.restart()
	armed <- struct{}{}
	r.scan(89 * time.Second)
	require.Empty(r.t, armed, "no list ran")
}

func TestListDoesNotUndoANewerDelete(t *testing.T) {
	withAndWithoutSubnet(t, func(t *testing.T, r *rig) {
		id := r.addMembers("web", 1)[0]
		raceNextList(r, func() { require.NoError(t, r.group("web").DeleteNodes(r.ctx, []*corev1.Node{nodeOf(id)})) })
		require.Zero(t, r.size("web"))
	})
}

func TestListDoesNotUndoANewerCreate(t *testing.T) {
	withAndWithoutSubnet(t, func(t *testing.T, r *rig) {
		raceNextList(r, func() {
			r.order("web", 1)
			time.Sleep(time.Second)
		})
		r.requireHealthy(1)
		require.Zero(t, r.cloud.Requests(routeGet))
	})
}

func TestSlowListDoesNotPutARunningServerBackToBooting(t *testing.T) {
	withAndWithoutSubnet(t, func(t *testing.T, r *rig) {
		time.AfterFunc(57*time.Second, func() { r.order("web", 1) })
		raceNextList(r, func() {
			require.Equal(t, simulator.Initializing, r.members("web")[0].Status)
			time.Sleep(25 * time.Second)
		})
		r.requireHealthy(1)
	})
}

func TestShiftedPageHidesNoServer(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		ids := r.addMembers("web", 60)
		r.start("0:99:cx23:fsn1:web")
		raceNextList(r, func() { r.cloud.RemoveServer(ids[0]) })
		require.NotNil(t, r.NodeGroupForNode(nodeOf(ids[50])), "it moved to the page that had been read")
		require.Equal(t, 1, r.cloud.Requests(routeGet))
	})
}

func TestListThatOvertakesACreateCountsTheServerOnce(t *testing.T) {
	withAndWithoutSubnet(t, func(t *testing.T, r *rig) {
		r.scan(50 * time.Second)
		r.cloud.Inject(simulator.Fault{Route: routeCreate, Times: 1, Applied: true, Hang: true})
		r.order("web", 1)
		time.Sleep(time.Second)
		// The API may fold case.
		r.cloud.UpdateServer(r.members("web")[0].ID, func(s *simulator.Server) { s.Name = strings.ToUpper(s.Name) })
		r.scan(25 * time.Second)
		require.Len(t, r.group("web").Nodes(), 1)
		require.Equal(t, 1, r.size("web"))
		r.scan(time.Minute)
		r.requireHealthy(1)
	})
}

func TestServerIsForgottenOnlyOnEvidence(t *testing.T) {
	for name, tc := range map[string]struct{ status, want int }{
		"the API cannot say": {http.StatusInternalServerError, 1},
		"a proxy refuses, and a search by name finds none": {http.StatusForbidden, 0},
	} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			id := r.addMembers("web", 1)[0]
			r.start("0:3:cx23:fsn1:web")
			r.cloud.RemoveServer(id)
			r.cloud.Inject(simulator.Fault{Route: routeGet, Status: tc.status})
			r.scan(12 * time.Minute)
			require.Equal(t, tc.want, r.size("web"))
		})
	}
}
