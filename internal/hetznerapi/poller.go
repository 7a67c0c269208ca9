package hetznerapi

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/samber/lo"
)

const (
	// idsPerPoll is the most the API answers; it drops further ids silently.
	idsPerPoll = 25
	// Eager polls are a quarter of the youngest action's age apart, within these
	// bounds: a quick boot is seen quickly, and a slow one costs little more.
	minPollGap = 4 * time.Second
	maxPollGap = 15 * time.Second
	// overdueAfter is the longest that slow actions can hide an eager one behind them.
	overdueAfter = time.Minute
	// pollsBeforeLost is how many polls in a row may leave an action unanswered.
	pollsBeforeLost = 3
)

// ErrLost means that an action can no longer be followed. It says nothing about the server.
var ErrLost = errors.New("the action cannot be polled")

// Poller follows the actions of all servers with shared requests, where
// hcloud-go's WaitFor would spend two requests a second on each.
type Poller struct {
	client *Client
	wake   chan struct{}

	mu      sync.Mutex
	watches []*watch // least recently asked first
	byKey   map[uint64]*watch
}

// NewPoller returns a Poller, which polls while Run runs.
func NewPoller(client *Client) *Poller {
	return &Poller{client: client, wake: make(chan struct{}, 1), byKey: map[uint64]*watch{}}
}

// Follow watches a server's actions, which run one after the other. done gets
// nil once the last has succeeded, the cause of their failure, or ErrLost.
// Following the same actions again changes only the pace.
func (p *Poller) Follow(key uint64, ids []int64, pace Pace, done func(error)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	entry := p.byKey[key]
	if entry == nil || entry.actions[0].ID != ids[0] {
		p.forget(key)
		entry = &watch{key: key, started: time.Now(), asked: time.Now(), done: done}
		for _, id := range ids {
			entry.actions = append(entry.actions, &hcloud.Action{ID: id, Status: hcloud.ActionStatusRunning})
		}
		p.watches, p.byKey[key] = append(p.watches, entry), entry
	}
	entry.pace = pace
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// Forget stops watching a server's actions.
func (p *Poller) Forget(key uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.forget(key)
}

func (p *Poller) forget(key uint64) {
	if entry := p.byKey[key]; entry != nil {
		delete(p.byKey, key)
		p.watches = slices.DeleteFunc(p.watches, func(e *watch) bool { return e == entry })
	}
}

// Run polls until ctx ends. It sends nothing while no poll is due.
func (p *Poller) Run(ctx context.Context) {
	for last := time.Now(); ctx.Err() == nil; {
		var timer <-chan time.Time
		due, wanted := p.nextRound(last)
		if wanted {
			timer = time.After(time.Until(due))
		}
		select {
		case <-timer:
			p.round(ctx)
			last = time.Now()
		case <-p.wake:
		case <-ctx.Done():
		}
	}
}

// nextRound counts from the newest eager action, so that the servers of one order
// are polled as one, but a steady stream of them cannot put a round off for long.
func (p *Poller) nextRound(last time.Time) (due time.Time, wanted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var times, eager []time.Time
	for _, entry := range p.watches {
		if entry.isEager() {
			eager = append(eager, entry.started)
		} else if at, ok := entry.nextCheck(); ok {
			times = append(times, at)
		}
	}
	if len(eager) > 0 {
		since := lo.Latest(last, lo.Earliest(eager...))
		newest := lo.Latest(eager...)
		gap := min(max(since.Sub(newest)/4, minPollGap), maxPollGap)
		times = append(times, since.Add(gap+min(max(newest.Sub(since), 0), gap)))
	}
	return lo.Latest(lo.Earliest(times...), last.Add(minPollGap)), len(times) > 0
}

// round asks about one batch after another for as long as that brings news.
// Servers ordered together end together, so a quiet batch speaks for the rest.
func (p *Poller) round(ctx context.Context) {
	start := time.Now()
	for askedBefore := start; ctx.Err() == nil; {
		batch, ids := p.batch(start, askedBefore)
		if len(batch) == 0 {
			return
		}
		// The error is dropped: watches left unanswered end in ErrLost, and lists take over.
		actions, _ := send(ctx, p.client, poll, func(ctx context.Context) ([]*hcloud.Action, *hcloud.Response, error) {
			return p.client.hcloud.Action.List(ctx, hcloud.ActionListOpts{ID: ids})
		})
		ended := p.settle(batch, actions)
		for entry, err := range ended {
			entry.done(err)
		}
		if len(ended) == 0 {
			askedBefore = start.Add(-overdueAfter)
		}
	}
}

// batch picks the watches that are due, and the ids to ask about. Room that is
// left goes to the other watches, and then to the earlier actions of each.
func (p *Poller) batch(start, askedBefore time.Time) (batch []*watch, ids []int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var due, others []*watch
	for _, entry := range p.watches {
		check, pending := entry.nextCheck()
		switch {
		case entry.isEager() && entry.asked.Before(askedBefore),
			entry.asked.Before(start) && (entry.needsCause() || !entry.isEager() && pending && !check.After(start)):
			due = append(due, entry)
		default:
			others = append(others, entry)
		}
	}
	if len(due) == 0 {
		return nil, nil
	}
	var earlier []int64
	for _, entry := range append(due, others...) {
		needed, optional := entry.ids()
		if len(ids)+len(needed) > idsPerPoll {
			break
		}
		batch, ids, earlier = append(batch, entry), append(ids, needed...), append(earlier, optional...)
	}
	ids = append(ids, earlier...)
	return batch, ids[:min(len(ids), idsPerPoll)]
}

// settle applies a poll's answer, and returns the outcome of each watch that ended with it.
func (p *Poller) settle(batch []*watch, answer []*hcloud.Action) map[*watch]error {
	p.mu.Lock()
	defer p.mu.Unlock()
	ended := map[*watch]error{}
	for _, entry := range batch {
		if p.byKey[entry.key] != entry {
			continue // It was forgotten during the poll.
		}
		p.forget(entry.key)
		if over, err := entry.learn(answer); over {
			ended[entry] = err
		} else {
			p.watches, p.byKey[entry.key] = append(p.watches, entry), entry
		}
	}
	return ended
}
