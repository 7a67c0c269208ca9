package hetznerapi

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
)

// Pace is how closely a server's actions are followed.
type Pace int

// The paces.
const (
	// Lazy actions are checked for an early failure, and otherwise ride along
	// with other polls. A Node or a list will show that the server runs.
	Lazy Pace = iota
	// Eager actions are polled until they end, because something waits for that.
	Eager
	// Final actions belong to a server that is gone. One more poll may tell why.
	Final
)

// lazyChecks are the ages at which lazy actions are polled. They are whole scan
// intervals apart, so that one poll serves the orders of different scans.
var lazyChecks = []time.Duration{minPollGap, minPollGap + 20*time.Second}

// checkSlack lets one poll serve all the servers of an order.
const checkSlack = time.Second

// ErrCanceled marks the failure of a server whose start Hetzner called off.
var ErrCanceled = errors.New("Hetzner canceled the server's start") //nolint:staticcheck // It begins with a name.

// watch is one server's actions as last seen.
type watch struct {
	key            uint64
	actions        []*hcloud.Action
	pace           Pace
	started, asked time.Time
	unanswered     int
	done           func(error)
}

func isRunning(a *hcloud.Action) bool  { return a.Status == hcloud.ActionStatusRunning }
func hasFailed(a *hcloud.Action) bool  { return a.Status == hcloud.ActionStatusError }
func isCanceled(a *hcloud.Action) bool { return hasFailed(a) && a.ErrorCode == "canceled" }
func isCause(a *hcloud.Action) bool    { return hasFailed(a) && !isCanceled(a) }

func (w *watch) last() *hcloud.Action { return w.actions[len(w.actions)-1] }

// needsCause reports whether the server has failed, and any of its actions may say why.
func (w *watch) needsCause() bool { return w.pace == Final || hasFailed(w.last()) }

func (w *watch) isEager() bool {
	return w.pace != Lazy || w.unanswered > 0 || slices.ContainsFunc(w.actions, hasFailed)
}

func (w *watch) nextCheck() (at time.Time, ok bool) {
	for _, age := range lazyChecks {
		if at := w.started.Add(age); w.asked.Before(at.Add(-checkSlack)) {
			return at, true
		}
	}
	return time.Time{}, false
}

// ids returns the actions to ask about. The last one's success covers the others.
func (w *watch) ids() (needed, optional []int64) {
	for _, action := range w.actions[:len(w.actions)-1] {
		if isRunning(action) {
			optional = append(optional, action.ID)
		}
	}
	if w.needsCause() {
		return append(optional, w.last().ID), nil
	}
	return []int64{w.last().ID}, optional
}

// learn takes in a poll's answer, and returns the outcome if there is one now.
func (w *watch) learn(answer []*hcloud.Action) (ended bool, err error) {
	w.asked = time.Now()
	w.unanswered++
	current := true
	for i, known := range w.actions {
		if j := slices.IndexFunc(answer, func(a *hcloud.Action) bool { return a.ID == known.ID }); j >= 0 {
			w.actions[i], w.unanswered = answer[j], 0
		} else if isRunning(known) {
			current = false
		}
	}
	switch {
	case w.last().Status == hcloud.ActionStatusSuccess:
		return true, nil
	case isCause(w.actions[0]), hasFailed(w.last()) && current: // A cause ends before what it cancels.
		return true, w.failure()
	case w.unanswered >= pollsBeforeLost, w.pace == Final && w.unanswered == 0:
		return true, cmp.Or(w.failure(), ErrLost)
	}
	return false, nil
}

// failure returns the error of the first action that failed of itself, if any failed.
func (w *watch) failure() error {
	cause, canceled := slices.IndexFunc(w.actions, isCause), slices.IndexFunc(w.actions, isCanceled)
	switch {
	case canceled >= 0 && cause >= 0:
		return fmt.Errorf("%w: %w", ErrCanceled, actionError(w.actions[cause]))
	case canceled >= 0:
		return fmt.Errorf("%w, and no other action says why: %w", ErrCanceled, actionError(w.actions[canceled]))
	case cause >= 0:
		return actionError(w.actions[cause])
	}
	return nil
}
