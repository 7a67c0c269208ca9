package instance

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/diagram"
)

const stepTimeout = 15 * time.Minute

var (
	epoch   = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	broken  = &Failure{Cause: CauseAPI, Err: errors.New("broken")}
	booting = []Action{{ID: 1}, {ID: 2, Starts: true}}
	attach  = &Action{ID: 1, Attaches: true}

	initializing = serverThatIs(hcloud.ServerStatusInitializing)
	off          = serverThatIs(hcloud.ServerStatusOff)
	running      = serverThatIs(hcloud.ServerStatusRunning)
	gone         = serverThatIs(hcloud.ServerStatusDeleting)
	longOff      = Server{ID: 7, Status: hcloud.ServerStatusOff, Created: epoch.Add(-time.Hour)}
)

func serverThatIs(status hcloud.ServerStatus) Server {
	return Server{ID: 7, Status: status, Created: epoch}
}

// history is an instance and its clock.
type history struct {
	Instance
	now time.Time
}

// passes is time without an event.
type passes time.Duration

func (passes) event() {}

func (h history) then(events ...Event) history {
	for _, e := range events {
		if d, ok := e.(passes); ok {
			h.now = h.now.Add(time.Duration(d))
		} else {
			h.Instance = Next(h.Instance, e, h.now)
		}
	}
	return h
}

// typical returns the usual instance of a phase.
func typical(p Phase) history {
	switch p {
	case Queued:
		return typical(Absent).then(Ordered{})
	case Sending:
		return typical(Queued).then(Dispatched{})
	case Unconfirmed:
		return typical(Sending).then(Unanswered{})
	case Booting:
		return typical(Sending).then(Created{Server: initializing, Actions: booting})
	case Running:
		return typical(Booting).then(ActionsEnded{First: 1})
	case Failed:
		return typical(Sending).then(Refused{broken})
	case Discarding:
		return typical(Booting).then(ActionsEnded{First: 1, Failure: broken}, Observed{off})
	case Deleting:
		return typical(Running).then(Released{}, Deleted{})
	default:
		return history{Instance{Timeout: stepTimeout}, epoch}
	}
}

type moves = map[Phase]Phase

// everyEvent says where each event takes the typical instance of each phase. It leaves the other phases as they are.
var everyEvent = []struct {
	event Event
	moves moves
}{
	{Ordered{}, moves{Absent: Queued}},
	{Dispatched{}, moves{Queued: Sending}},
	{Requeued{}, moves{Sending: Queued}},
	{Unanswered{}, moves{Sending: Unconfirmed}},
	{Unanswered{Failure: broken}, moves{Sending: Unconfirmed}},
	{NotCreated{}, moves{Unconfirmed: Queued}},
	{Refused{broken}, moves{Absent: Failed, Queued: Failed, Sending: Failed}},
	{Created{Server: initializing, Actions: booting}, moves{Queued: Booting, Sending: Booting, Unconfirmed: Booting}},
	{Created{Server: off}, moves{Queued: Booting, Sending: Booting, Unconfirmed: Booting}},
	{Created{Server: running}, moves{Queued: Running, Sending: Running, Unconfirmed: Running}},
	{Discovered{Server: initializing}, moves{Absent: Booting}},
	{Discovered{Server: off}, moves{Absent: Booting}},
	{Discovered{Server: longOff}, moves{Absent: Running}},
	{Discovered{Server: running}, moves{Absent: Running}},
	{Discovered{Server: gone}, moves{Absent: Deleting}},
	{Observed{initializing}, nil},
	{Observed{off}, nil},
	{Observed{running}, moves{Booting: Running, Discarding: Running}},
	{Observed{gone}, moves{Running: Deleting, Discarding: Deleting}}, // A booting server's actions may yet tell why.
	{Joined{}, moves{Booting: Running, Discarding: Running}},
	{Started{attach}, nil},
	{Started{}, nil},
	{ActionsEnded{First: 1}, moves{Booting: Running}},
	{ActionsEnded{First: 9}, nil},
	{ActionsEnded{First: 1, Failure: broken}, nil}, // The server is read first.
	{ActionsEnded{First: 1, Lost: true}, nil},
	{StepFailed{}, nil},
	{StepFailed{Failure: broken}, nil},
	{Labelled{}, nil},
	{Booked{Address: 1}, nil},
	{Placed{PlacementGroup: 1}, nil},
	{Label{Key: "a", Value: "b"}, nil},
	{Released{}, nil},
	{DrainChecked{Drained: true}, nil},
	{DiscardOrdered{Until: epoch.Add(time.Minute)}, moves{Booting: Discarding}},
	{Deleted{}, moves{Booting: Deleting, Running: Deleting, Discarding: Deleting}},
	{DeleteUnanswered{}, nil},
	{Dropped{}, moves{
		Queued: Absent, Sending: Absent, Unconfirmed: Absent, Booting: Absent,
		Running: Absent, Failed: Absent, Discarding: Absent, Deleting: Absent,
	}},
}

func TestEveryEventInEveryPhase(t *testing.T) {
	covered := map[string]bool{}
	for _, from := range Phases {
		require.Equal(t, from, typical(from).Phase)
		for _, row := range everyEvent {
			want, moved := row.moves[from]
			if !moved {
				want = from
			}
			require.Equal(t, want.String(), typical(from).then(row.event).Phase.String(), "%s after %T%+v",
				from, row.event, row.event)
			covered[reflect.TypeOf(row.event).Name()] = true
		}
	}

	source, err := os.ReadFile("event.go")
	require.NoError(t, err)
	declared := map[string]bool{}
	for _, match := range regexp.MustCompile(`func \((\w+)\) event\(\)`).FindAllStringSubmatch(string(source), -1) {
		declared[match[1]] = true
	}
	require.Equal(t, declared, covered, "each event needs a row")
}

func TestPhaseFollowsFromAllThatHappened(t *testing.T) {
	late, failed := passes(stepTimeout), ActionsEnded{First: 1, Failure: broken}
	forced := DiscardOrdered{Until: epoch.Add(time.Minute)}
	for name, tc := range map[string]struct {
		from   Phase
		events []Event
		want   Phase
	}{
		"a last create that did not land fails": {
			Sending, []Event{Unanswered{Failure: broken}, NotCreated{}}, Failed,
		},
		"a last create that did land is no failure": {
			Sending, []Event{Unanswered{Failure: broken}, Created{Server: off}, Observed{off}}, Booting,
		},
		"a failed action spares a server that runs": {Booting, []Event{failed, Observed{running}}, Running},
		"a lost action is no failure": {
			Booting, []Event{ActionsEnded{First: 1, Lost: true}, Observed{off}}, Booting,
		},
		"a vanished server ends with its actions": {Booting, []Event{Observed{gone}, failed}, Deleting},
		"a vanished server ends at its deadline": {
			Booting, []Event{Observed{gone}, late, Observed{gone}}, Deleting,
		},
		"one that vanished and is back is cleaned up": {
			Booting, []Event{Observed{gone}, failed, Observed{off}}, Discarding,
		},
		"a vanished server that had a Node has run":   {Booting, []Event{Observed{gone}, Joined{}}, Deleting},
		"a boot beyond the timeout is given up":       {Booting, []Event{late, Observed{initializing}}, Discarding},
		"one that an outage left off is finished":     {Booting, []Event{late, Observed{off}}, Booting},
		"a forced deletion goes on although it boots": {Booting, []Event{forced, Observed{running}}, Discarding},
		"but only for a while": {
			Booting, []Event{forced, passes(time.Minute), Observed{running}}, Running,
		},
		"and never once it has joined": {Booting, []Event{forced, Joined{}}, Running},
		"one that ran and was switched off is kept": {
			Discarding, []Event{Observed{running}, late, Observed{off}}, Running,
		},
		"a deletion that has no effect is undone": {
			Deleting, []Event{passes(deletionGrace + 1), Observed{running}}, Running,
		},
		"a clean-up that has no effect is tried again": {
			Discarding, []Event{Deleted{}, passes(deletionGrace + 1), Observed{off}}, Discarding,
		},
	} {
		require.Equal(t, tc.want.String(), typical(tc.from).then(tc.events...).Phase.String(), name)
	}
}

func TestAFailedDeletionIsSentAgainOnlyWhileTheNodeIsDrained(t *testing.T) {
	h := typical(Deleting).then(DrainChecked{Drained: true}, Observed{running})
	require.True(t, h.Settled(h.now), "Hetzner may still be at it")
	h = h.then(passes(deletionGrace+1), Observed{running})
	require.True(t, h.AwaitsDeletion())
	require.False(t, h.then(Deleted{}).AwaitsDeletion())
	require.Equal(t, Running, h.then(DrainChecked{}).Phase)
}

func TestStepsThatHaveNoEffectEnd(t *testing.T) {
	h := typical(Sending).then(Created{Server: off})
	for range maxSteps + 1 {
		require.Equal(t, Booting, h.Phase)
		h = h.then(Started{attach}, ActionsEnded{First: attach.ID}, Observed{off})
	}
	require.Equal(t, Discarding, h.Phase)
}

func TestRunningServerSettlesAlthoughItsAttachNeverEnds(t *testing.T) {
	h := typical(Running).then(Started{attach}, Observed{running})
	require.False(t, h.Settled(h.now))
	h = h.then(passes(stepTimeout), Observed{running})
	require.True(t, h.Settled(h.now))
}

// canOccur leaves out what the fleet never reports: it drops no order whose create is under way.
func canOccur(from Phase, e Event) bool {
	_, drop := e.(Dropped)
	return !drop || from != Sending
}

// outline is all that Next decides by, so two histories with the same one have the same future.
func (h history) outline() string {
	return fmt.Sprint(h.Phase, h.Server.Status, h.Stale, len(h.Actions),
		h.Steps >= maxSteps, h.Failure != nil, h.HasJoined(), h.Discarded,
		h.now.Before(h.ForceDeleteUntil), h.now.Before(h.Deadline), h.Deleted.IsZero(),
		h.now.Sub(h.Deleted) > deletionGrace, h.now.Equal(epoch),
		h.Drained, h.FailedDeletions.Count > 0)
}

// explore calls visit for each event in each state that an instance can reach.
func explore(visit func(before, after history)) {
	events := []Event{passes(stepTimeout)}
	for _, row := range everyEvent {
		events = append(events, row.event)
	}
	seen := map[string]bool{}
	for queue := []history{typical(Absent)}; len(queue) > 0; queue = queue[1:] {
		for _, e := range events {
			before := queue[0]
			if !canOccur(before.Phase, e) {
				continue
			}
			after := before.then(e)
			visit(before, after)
			// A dropped row is never used again.
			if outline := after.outline(); !seen[outline] && after.Phase != Absent {
				seen[outline], queue = true, append(queue, after)
			}
		}
	}
}

func TestNoHistoryDiscardsAServerThatRanOrFailsAnOrderThatHasOne(t *testing.T) {
	t.Parallel()
	explore(func(before, after history) {
		if before.Phase == Running || after.HasJoined() {
			require.NotContains(t, []Phase{Booting, Discarding}, after.Phase, "%+v", before)
		}
		if after.Phase == Failed {
			require.False(t, after.Server.Exists(), "%+v", before)
			require.NotNil(t, after.Failure, "%+v", before)
		}
	})
}

func TestDiagramHasExactlyTheTransitions(t *testing.T) {
	t.Parallel()
	made := diagram.Edges{}
	explore(func(before, after history) { made.Add(before.Phase, after.Phase) })
	require.Equal(t, made, diagram.Read(t, "The life of an instance"))
}
