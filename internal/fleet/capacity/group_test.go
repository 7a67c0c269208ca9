package capacity_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/capacity"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

func TestEachInstanceCountsInItsPlace(t *testing.T) {
	type (
		in    = instance.Instance
		state = capacity.GroupState
	)
	server, replacing := instance.Server{ID: 2}, instance.Order{Replaces: 1}
	for name, tc := range map[string]struct {
		in   in
		want state
	}{
		"an order":             {in{Phase: instance.Queued}, state{Queued: 1}},
		"an unclear create":    {in{Phase: instance.Unconfirmed}, state{Starting: 1}},
		"a member":             {in{Phase: instance.Running, Server: server}, state{Running: 1}},
		"one that is going":    {in{Phase: instance.Deleting, Server: server}, state{}},
		"a queued replacement": {in{Phase: instance.Queued, Order: replacing}, state{}},
		"its create":           {in{Phase: instance.Sending, Order: replacing}, state{SurgeOrders: 1}},
		"its server": {
			in{Phase: instance.Booting, Server: server, Role: instance.Surge}, state{Surge: 1, Awaited: 1},
		},
		"a further one": {
			in{Phase: instance.Running, Server: server, Role: instance.Additional}, state{Additional: 1, Awaited: 1},
		},
		"one that did not boot": {
			in{Phase: instance.Discarding, Server: server, Role: instance.Surge}, state{Discarding: 1},
		},
		"a retiring server": {
			in{Phase: instance.Running, Server: server, Role: instance.Retiring}, state{Surge: 1},
		},
		"the one that takes over": {
			in{Phase: instance.Running, Server: server, Role: instance.Successor}, state{Running: 1},
		},
	} {
		var got state
		got.Count(tc.in, +1)
		require.Equal(t, tc.want, got, name)
		got.Count(tc.in, -1)
		require.Zero(t, got, name)
	}
}
