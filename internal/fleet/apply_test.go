package fleet

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/event"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

// firstOrder is the key of the order that slow start sends first.
const firstOrder instance.Key = 1

// bench is a leading fleet with the one pool web, for which three servers have been ordered.
type bench struct {
	*Fleet
	told []string
}

func newBench(t *testing.T) *bench {
	t.Helper()
	pool := &config.Pool{Name: "web", Max: 10, ServerLabels: map[string]string{config.PoolLabel: "web"}}
	spec := &resolve.Group{ID: "web", Pool: pool}
	spec.Offer = config.Offer{ServerType: "cx23", Location: "fsn1"}
	b := &bench{}
	b.Fleet = New(&resolve.Config{
		Config: &config.Config{Pools: []*config.Pool{pool}, CreationTimeout: time.Hour},
		Groups: map[string][]*resolve.Group{"web": {spec}},
	}, Options{
		Timings: contract.Stock(),
		Wake:    func(instance.Key) {},
		Emit:    func(e event.Event) { b.told = append(b.told, fmt.Sprintf("%T", e)) },
	})
	b.EndList(b.BeginList())
	b.Called()
	require.NoError(t, b.Order("web", 3))
	b.told = nil
	return b
}

func (b *bench) server(pool string) *hcloud.Server {
	order, _ := b.Get(firstOrder)
	return &hcloud.Server{
		ID: 7, Name: order.Name, Status: hcloud.ServerStatusInitializing, Created: time.Now(),
		ServerType: &hcloud.ServerType{Name: "cx23"}, Location: &hcloud.Location{Name: "fsn1"},
		Labels: map[string]string{config.PoolLabel: pool},
	}
}

func (b *bench) create(pool string) {
	b.Report(firstOrder, instance.Created{
		Server: instance.Summarize(b.server(pool)), Actions: []instance.Action{{ID: 1, Starts: true}},
	})
}

// failBoot has the first server accepted while the gate is shut, so that the other orders stay queued.
func (b *bench) failBoot(failure *instance.Failure) {
	time.Sleep(time.Minute)
	b.create("web")
	b.Report(firstOrder, instance.ActionsEnded{First: 1, Failure: failure})
	b.SawServer(firstOrder, b.server("web"), b.Tick())
}

func (b *bench) resume() {
	b.Called()
	b.EndList(b.BeginList())
	_, done := b.ReadingFiles()
	done()
}

func (b *bench) phases() string {
	var phases []instance.Phase
	for _, in := range b.Instances("web") {
		phases = append(phases, in.Phase)
	}
	return fmt.Sprintf("%v", phases)
}

func failure(cause instance.Cause, symptom instance.Symptom) *instance.Failure {
	return &instance.Failure{Cause: cause, Symptom: symptom, Err: errors.New("no")}
}

func TestEachChangeHasItsConsequencesBeforeTheCallReturns(t *testing.T) {
	for name, tc := range map[string]struct {
		happens      func(*bench)
		phases, told string
	}{
		"one create goes first": {func(*bench) {}, "[Sending Queued Queued]", "[]"},
		"an accepted create lets two more go": {
			func(b *bench) { b.create("web") },
			"[Booting Sending Sending]", "[event.ServerChanged]",
		},
		"an unanswered create holds the queue up": {
			func(b *bench) { b.Report(firstOrder, instance.Unanswered{}) },
			"[Unconfirmed Queued Queued]", "[]",
		},
		"a refusal fails the queue, and is told once": {
			func(b *bench) { b.Report(firstOrder, instance.Refused{Failure: failure(instance.CauseStock, 0)}) },
			"[Failed Failed Failed]", "[event.NotDelivered]",
		},
		"a failed order stands in for a server that did not boot": {
			func(b *bench) { b.failBoot(failure(instance.CauseAPI, 0)) },
			"[Discarding Queued Queued Failed]", "[event.ServerChanged event.NotDelivered]",
		},
		"a shortage on an action fails the queue too": {
			func(b *bench) { b.failBoot(failure(instance.CauseStock, 0)) },
			"[Discarding Failed Failed Failed]", "[event.ServerChanged event.NotDelivered]",
		},
		"so does a canceled start": {
			func(b *bench) { b.failBoot(failure(instance.CauseAPI, instance.StartCanceled)) },
			"[Discarding Failed Failed Failed]", "[event.ServerChanged event.NotDelivered]",
		},
		"a server with other labels is given up, and so is the queue": {
			func(b *bench) { b.create("other") },
			"[Discarding Failed Failed Failed]", "[event.ServerChanged event.NotDelivered]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := newBench(t)
				tc.happens(b)
				require.Equal(t, tc.phases, b.phases())
				require.Equal(t, tc.told, fmt.Sprint(b.told))
				require.Empty(t, b.changes)
			})
		})
	}
}

func TestApplyChangesOneRowAndLeavesTheRestToSettle(t *testing.T) {
	b := newBench(t)
	b.apply(b.rows[firstOrder], instance.Refused{Failure: failure(instance.CauseStock, 0)})
	require.Equal(t, "[Failed Queued Queued]", b.phases())
	b.settle()
	require.Equal(t, "[Failed Failed Failed]", b.phases())
}

func TestOrdersExpireOnAStandby(t *testing.T) {
	requeue := func(b *bench) { b.Report(firstOrder, instance.Requeued{}) }
	for name, tc := range map[string]struct {
		pause  time.Duration
		then   func(*bench)
		phases string
	}{
		"a short pause keeps them": {
			5 * time.Minute, func(b *bench) { requeue(b); b.resume() }, "[Sending Queued Queued]",
		},
		"a standby stops counting them":          {11 * time.Minute, (*bench).Dispatch, "[Sending]"},
		"the first call finds them gone":         {time.Hour, func(b *bench) { b.Called() }, "[Sending]"},
		"one that is queued again is not bought": {time.Hour, func(b *bench) { b.resume(); requeue(b) }, "[]"},
		"a new order is served": {
			time.Hour, func(b *bench) { b.resume(); requeue(b); _ = b.Order("web", 2) }, "[Sending Queued]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := newBench(t)
				time.Sleep(tc.pause)
				tc.then(b)
				require.Equal(t, tc.phases, b.phases())
			})
		})
	}
}
