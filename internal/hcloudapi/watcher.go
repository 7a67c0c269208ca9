package hcloudapi

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
)

const (
	// idsPerPoll is the most the API answers; it drops further ids silently.
	idsPerPoll = 25
	// Polls are a quarter of the youngest action's age apart, within these
	// bounds: a quick boot is seen quickly, and a slow one costs little more.
	minPollGap = 4 * time.Second
	maxPollGap = 15 * time.Second
	// overdueAfter is the longest that slow actions can hide one behind them.
	overdueAfter = time.Minute
	// pollsBeforeLost is how many polls in a row may leave an action unanswered.
	pollsBeforeLost = 3
)

// ErrLost means that an action can no longer be followed. It says nothing about the server.
var ErrLost = errors.New("the action cannot be polled")

// Watcher follows the actions of all servers with one poller, where
// hcloud-go's WaitFor would spend two requests a second on each.
type Watcher struct {
	client *Client
	wake   chan struct{}

	mu      sync.Mutex
	watches []*watch // least recently asked first
}

// watch is one server's actions, which run in order.
type watch struct {
	pending    []int64
	err        error
	started    time.Time
	asked      time.Time
	unanswered int
	result     chan error
}

// NewWatcher returns a Watcher, which polls while Run runs.
func NewWatcher(client *Client) *Watcher {
	return &Watcher{client: client, wake: make(chan struct{}, 1)}
}

// Watch follows actions that run one after the other. The channel delivers nil
// once the last has succeeded, the error of the first to fail, or ErrLost.
func (w *Watcher) Watch(actions ...*hcloud.Action) (result <-chan error, stop func()) {
	entry := &watch{started: time.Now(), asked: time.Now(), result: make(chan error, 1)}
	for _, action := range actions {
		entry.pending = append(entry.pending, action.ID)
	}
	for _, action := range actions {
		entry.learn(action)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.requeue(entry)
	select {
	case w.wake <- struct{}{}:
	default:
	}
	return entry.result, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		entry.pending = nil
		w.watches = slices.DeleteFunc(w.watches, func(e *watch) bool { return e == entry })
	}
}

// requeue puts a watch last in line, or delivers its result.
func (w *Watcher) requeue(entry *watch) {
	if len(entry.pending) == 0 {
		entry.result <- entry.err
		return
	}
	w.watches = append(w.watches, entry)
}

// learn takes in an action's state.
func (e *watch) learn(action *hcloud.Action) {
	switch i := slices.Index(e.pending, action.ID); {
	case i < 0:
	case action.Status == hcloud.ActionStatusSuccess:
		e.pending = e.pending[i+1:] // Those before it must have succeeded too.
	case action.Status == hcloud.ActionStatusError:
		e.pending, e.err = e.pending[:i], actionError(action) // One before it may hold the real cause.
	}
}

// Run polls until ctx ends. It sends nothing while nothing is watched.
func (w *Watcher) Run(ctx context.Context) {
	for {
		select {
		case <-w.wake:
		case <-ctx.Done():
			return
		}
		for last := time.Now(); ; {
			due, watching := w.nextRound(last)
			if !watching {
				break
			}
			if time.Now().Before(due) {
				if sleep(ctx, min(time.Until(due), minPollGap)) != nil {
					return
				}
				continue
			}
			w.round(ctx)
			last = time.Now()
		}
	}
}

// nextRound counts from the newest action, so that the servers of one order are
// polled as one, but a steady stream of them cannot put a round off for long.
func (w *Watcher) nextRound(last time.Time) (due time.Time, watching bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.watches) == 0 {
		return time.Time{}, false
	}
	newest := slices.MaxFunc(w.watches, func(a, b *watch) int { return a.started.Compare(b.started) }).started
	gap := min(max(last.Sub(newest)/4, minPollGap), maxPollGap)
	return last.Add(gap + min(max(newest.Sub(last), 0), gap)), true
}

// round asks about one batch after another for as long as that brings news.
// Servers ordered together end together, so a quiet batch speaks for the rest.
func (w *Watcher) round(ctx context.Context) {
	start := time.Now()
	for askedBefore := start; ; {
		batch, ids := w.batch(askedBefore)
		if len(batch) == 0 {
			return
		}
		var actions []*hcloud.Action
		// The error is dropped: watches left unanswered end in ErrLost, and lists take over.
		_ = w.client.send(ctx, poll, func(ctx context.Context) (resp *hcloud.Response, err error) {
			actions, resp, err = w.client.hcloud.Action.List(ctx, hcloud.ActionListOpts{ID: ids})
			return resp, err
		})
		if !w.settle(batch, actions) {
			askedBefore = start.Add(-overdueAfter)
		}
	}
}

// batch picks the next watches and the ids to ask about: the last action of
// each, whose success covers the others, then earlier ones if there is room.
func (w *Watcher) batch(askedBefore time.Time) (batch []*watch, ids []int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.watches) == 0 || !w.watches[0].asked.Before(askedBefore) {
		return nil, nil
	}
	batch = slices.Clone(w.watches[:min(len(w.watches), idsPerPoll)])
	var earlier []int64
	for _, entry := range batch {
		last := len(entry.pending) - 1
		ids, earlier = append(ids, entry.pending[last]), append(earlier, entry.pending[:last]...)
	}
	ids = append(ids, earlier...)
	return batch, ids[:min(len(ids), idsPerPoll)]
}

// settle applies a poll's answer, and reports whether any watch ended with it.
func (w *Watcher) settle(batch []*watch, actions []*hcloud.Action) (news bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.watches = slices.DeleteFunc(w.watches, func(e *watch) bool { return slices.Contains(batch, e) })
	for _, entry := range batch {
		if len(entry.pending) == 0 {
			continue // It was stopped during the poll.
		}
		entry.asked = time.Now()
		entry.unanswered++
		for _, action := range actions {
			if slices.Contains(entry.pending, action.ID) {
				entry.unanswered = 0
			}
			entry.learn(action)
		}
		news = news || len(entry.pending) == 0 || entry.err != nil
		if entry.unanswered >= pollsBeforeLost {
			entry.pending = nil
			if entry.err == nil {
				entry.err = ErrLost
			}
		}
		w.requeue(entry)
	}
	return news
}
