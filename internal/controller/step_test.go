package controller

import (
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
)

func TestNextStep(t *testing.T) {
	type in = instance.Instance
	var (
		now      = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
		soon     = now.Add(time.Minute)
		backoff  = instance.Retry{At: soon}
		underWay = []instance.Action{{ID: 1}}

		initializing = instance.Server{Status: hcloud.ServerStatusInitializing}
		starting     = instance.Server{Status: hcloud.ServerStatusStarting}
		off          = instance.Server{Status: hcloud.ServerStatusOff, Created: now}
		attached     = instance.Server{Status: hcloud.ServerStatusOff, Attached: true}
		running      = instance.Server{Status: hcloud.ServerStatusRunning, Created: now}
		unlabelled   = map[string]string{config.ClusterLabel: "prod"}

		idle = Step{Kind: Wait}
	)
	// networked is the step in a pool with a network, and plain that in one without, where it differs.
	for name, tc := range map[string]struct {
		in        in
		networked Step
		plain     *Step
	}{
		"absent":           {in{}, idle, nil},
		"queued":           {in{Phase: instance.Queued}, idle, nil},
		"queued for later": {in{Phase: instance.Queued, Retry: backoff}, Step{Wait, soon}, nil},
		"sending":          {in{Phase: instance.Sending, Retry: backoff}, Step{Kind: Create}, nil},
		"unconfirmed": {
			in{Phase: instance.Unconfirmed, Retry: instance.Retry{At: now}}, Step{Kind: LookUp}, nil,
		},
		"unconfirmed, backing off": {in{Phase: instance.Unconfirmed, Retry: backoff}, Step{Wait, soon}, nil},
		"failed":                   {in{Phase: instance.Failed}, idle, nil},
		"deleting":                 {in{Phase: instance.Deleting, Server: running, Stale: true}, idle, nil},
		"booting": {
			in{Phase: instance.Booting, Server: initializing, Deadline: soon}, Step{Wait, soon}, nil,
		},
		"booting, overdue": {
			in{Phase: instance.Booting, Server: initializing, Deadline: now}, Step{Kind: Read}, nil,
		},
		"booting, off, in an action": {
			in{Phase: instance.Booting, Server: off, Actions: underWay, Deadline: soon}, Step{Wait, soon}, nil,
		},
		"booting, off": {
			in{Phase: instance.Booting, Server: off}, Step{Kind: Attach}, &Step{Kind: PowerOn},
		},
		"booting, attached":    {in{Phase: instance.Booting, Server: attached}, Step{Kind: PowerOn}, nil},
		"booting, in doubt":    {in{Phase: instance.Booting, Server: off, Stale: true}, Step{Kind: Read}, nil},
		"booting, backing off": {in{Phase: instance.Booting, Server: off, Retry: backoff}, Step{Wait, soon}, nil},

		"running": {in{Phase: instance.Running, Server: running, Timeout: time.Hour}, idle, nil},
		"running, in doubt": {
			in{Phase: instance.Running, Server: running, Stale: true}, Step{Kind: Read}, nil,
		},
		"running, unlabelled": {
			in{Phase: instance.Running, PendingLabels: unlabelled}, Step{Kind: Label}, nil,
		},
		"running, switched off": {
			in{Phase: instance.Running, Server: off, NeedsNetwork: true, Timeout: time.Hour}, idle, nil,
		},
		"running, unattached": {in{
			Phase: instance.Running, Server: running, StatusSince: now, NeedsNetwork: true, Timeout: time.Hour,
		}, Step{Kind: Attach}, &idle},
		"running, long unattached": {in{Phase: instance.Running, Server: running, NeedsNetwork: true}, idle, nil},
		"running, being attached": {
			in{Phase: instance.Running, Server: running, Actions: underWay, Deadline: soon}, Step{Wait, soon}, nil,
		},
		"running, attach never ending": {
			in{Phase: instance.Running, Server: running, Actions: underWay, Deadline: now}, Step{Kind: Read}, nil,
		},

		"discarding": {
			in{Phase: instance.Discarding, Server: off, StatusSince: now}, Step{Kind: Discard}, nil,
		},
		"discarding, backing off": {
			in{Phase: instance.Discarding, Server: off, Retry: backoff}, Step{Wait, soon}, nil,
		},
		"discarding, about to run": {
			in{Phase: instance.Discarding, Server: starting, StatusSince: now}, Step{Wait, now.Add(startingGrace)}, nil,
		},
		"discarding, stuck starting": {in{
			Phase: instance.Discarding, Server: starting, StatusSince: now.Add(-startingGrace),
		}, Step{Kind: Discard}, nil},
		"discarding, as was asked": {in{
			Phase: instance.Discarding, Server: starting, StatusSince: now, ForceDeleteUntil: soon,
		}, Step{Kind: Discard}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, tc.networked,
				nextStep(tc.in, &resolve.Group{Resources: resolve.Resources{Network: &hcloud.Network{}}}, now))
			if tc.plain == nil {
				tc.plain = &tc.networked
			}
			require.Equal(t, *tc.plain, nextStep(tc.in, &resolve.Group{}, now))
		})
	}
}

func TestActionsArePolledCloselyOnlyWhereSomethingWaits(t *testing.T) {
	type in = instance.Instance
	create := []instance.Action{{}}
	start := []instance.Action{create[0], {Starts: true}}
	off := instance.Server{Status: hcloud.ServerStatusOff}
	for name, tc := range map[string]struct {
		in   in
		want hetznerapi.Pace
	}{
		"it starts by itself":    {in{Actions: start}, hetznerapi.Lazy},
		"it has been powered on": {in{Actions: start[1:], Server: off, Steps: 2}, hetznerapi.Lazy},
		"a step follows":         {in{Actions: create}, hetznerapi.Eager},
		"it has stalled":         {in{Actions: start, Server: off}, hetznerapi.Eager},
		"it is a probe":          {in{Actions: start, Order: instance.Order{Probe: true}}, hetznerapi.Eager},
		"its order is large":     {in{Actions: start, Order: instance.Order{Size: 100}}, hetznerapi.Eager},
		"it is gone": {
			in{Actions: start, Server: instance.Server{Status: hcloud.ServerStatusDeleting}}, hetznerapi.Final,
		},
	} {
		require.Equal(t, tc.want, paceOf(tc.in), name)
	}
}
