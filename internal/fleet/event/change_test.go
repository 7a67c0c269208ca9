package event

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

func TestEachStepOfAnInstanceIsToldOnce(t *testing.T) {
	type in = instance.Instance
	var (
		now    = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
		server = instance.Server{ID: 7}
		broken = instance.Failf(instance.CauseAPI, "broken")

		booting = in{Phase: instance.Booting, Server: server}
		running = in{Phase: instance.Running, Server: server}
		kept    = in{Phase: instance.Running, Server: server, Failure: broken}
		gone    = in{Phase: instance.Deleting, Server: server}
		deleted = in{Phase: instance.Deleting, Server: server, Deleted: now}
	)
	for name, tc := range map[string]struct {
		before, after in
		want          []Event
	}{
		"found by a list": {in{}, running, nil},
		"no news":         {running, running, nil},
		"created":         {in{Phase: instance.Sending}, booting, []Event{ServerChanged{booting, Created}}},
		"listed before its answer": {
			in{Phase: instance.Sending}, running,
			[]Event{ServerChanged{running, Created}, ServerChanged{running, Delivered}},
		},
		"runs despite a failure": {
			booting, kept, []Event{ServerFailed{kept, broken, Kept}, ServerChanged{kept, Delivered}},
		},
		"runs after all": {
			in{Phase: instance.Discarding, Server: server}, running, []Event{ServerChanged{running, RanAfterAll}},
		},
		"deleted":                 {running, deleted, []Event{ServerChanged{deleted, Deleted}}},
		"survives that":           {deleted, running, []Event{ServerChanged{running, StillThere}}},
		"deleted by someone else": {running, gone, []Event{ServerChanged{gone, Gone}}},
		"vanishes as it boots":    {booting, in{Phase: instance.Deleting, Server: server, Failure: broken}, nil},
	} {
		require.Equal(t, tc.want, OfChange(tc.before, tc.after), name)
	}
}
