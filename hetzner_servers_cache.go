package hetzner

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"golang.org/x/time/rate"
	"k8s.io/klog/v2"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/controller"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/leader"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
)

const (
	// idleListPeriod is how soon changes made by others are seen. The provider's own are known at once.
	idleListPeriod = time.Minute
	// Lists take at most one part in listBudgetShare of the hourly limit.
	listBudgetShare = 10
	// stalePeriods is how many periods old the last good list may be before it counts as stale.
	stalePeriods = 5
	// surveyPeriod is how often servers of unknown pools are looked for.
	surveyPeriod = time.Hour
	// maxSelectorLength keeps a list's URL within what servers and proxies accept.
	maxSelectorLength = 2000
)

// serversCache keeps the fleet current with lists of the pools' servers. It lists only when woken.
type serversCache struct {
	api       *hetznerapi.Client
	fleet     *fleet.Fleet
	lifecycle *controller.Controller
	log       klog.Logger
	woken     chan struct{}
	last      atomic.Pointer[lastList]

	survey rate.Sometimes
}

// lastList is how the lists stand. It is never modified.
type lastList struct {
	// loaded is the end of the last good list, and ended that of the last one.
	loaded, ended time.Time
	// running is when the list under way began, if there is one.
	running time.Time
	// gap is the pause that keeps lists like the last within their share of the
	// budget, and fullGap that for a whole one.
	gap, fullGap time.Duration
	term         leader.Term
	err          error
}

func (l *lastList) period() time.Duration { return max(l.gap, l.fullGap, idleListPeriod) }

func (l *lastList) tooLong(since time.Time) bool { return time.Since(since) > stalePeriods*l.period() }

func newServersCache(api *hetznerapi.Client, f *fleet.Fleet, l *controller.Controller, log klog.Logger) *serversCache {
	c := &serversCache{api: api, fleet: f, lifecycle: l, log: log, woken: make(chan struct{}, 1)}
	c.survey.Interval = surveyPeriod
	c.last.Store(&lastList{})
	return c
}

// staleErr is set once lists have failed for several periods.
func (c *serversCache) staleErr() error {
	if l := c.last.Load(); l.err != nil && l.tooLong(l.loaded) {
		return fmt.Errorf("the last good list of servers is %s old: %w", time.Since(l.loaded).Round(time.Second), l.err)
	}
	return nil
}

// isStale is also true while one list has been running for several periods.
func (c *serversCache) isStale() bool {
	l := c.last.Load()
	return c.staleErr() != nil || !l.running.IsZero() && l.tooLong(l.running)
}

// listGap spaces lists of a given cost so that no hour holds more than their share.
func listGap(requests, hourlyLimit int) time.Duration {
	share := max(hourlyLimit/listBudgetShare-1, 1) // One request is the hourly survey's.
	if listsPerHour := share / max(requests, 1); listsPerHour > 0 {
		return time.Hour / time.Duration(listsPerHour)
	}
	return time.Hour * time.Duration(requests) / time.Duration(share)
}

func (c *serversCache) wake() {
	select {
	case c.woken <- struct{}{}:
	default:
	}
}

func (c *serversCache) run(ctx context.Context) {
	for started := time.Now(); ; {
		select {
		case <-c.woken:
		case <-ctx.Done():
			return
		}
		if c.isDue() {
			if err := c.list(ctx); err != nil && ctx.Err() == nil {
				c.log.Error(err, "Could not list servers; keeping the last good list")
			}
		} else if time.Since(started) >= idleListPeriod/2 {
			c.survey.Do(func() { c.surveyOtherPools(ctx) })
		}
	}
}

func (c *serversCache) isDue() bool {
	l := c.last.Load()
	switch since := time.Since(l.ended); c.fleet.NeedsList() {
	case fleet.ListNow: // Whatever it costs, unless it has just been tried.
		return l.err == nil || l.term != c.fleet.Term() || since >= l.gap
	case fleet.ListSoon:
		return since >= max(l.gap, l.fullGap)
	default:
		return since >= l.period()
	}
}

// poolSet returns the pools' names as a selector's set. It is empty if that
// would be too long, or would hold no name that a label can have.
func poolSet(pools []string) string {
	names := slices.DeleteFunc(slices.Clone(pools), func(name string) bool { return !config.ValidLabelValue(name) })
	if set := strings.Join(names, ","); set != "" && len(set) <= maxSelectorLength {
		return "(" + set + ")"
	}
	return ""
}

// list brings the fleet up to date, a page at a time.
func (c *serversCache) list(ctx context.Context) error {
	state := *c.last.Load()
	state.running, state.term = time.Now(), c.fleet.Term()
	c.last.Store(new(state))

	list, selector := c.fleet.BeginList(), config.PoolLabel
	if set := poolSet(list.Pools); set != "" {
		selector += " in " + set
	}
	requests, err := c.readPages(ctx, list, selector)
	state.gap, state.err = listGap(requests, c.api.HourlyLimit()), nil
	if err == nil {
		c.lifecycle.ConfirmMissing(ctx, c.fleet.SawAllPages(list))
		c.fleet.EndList(list)
		state.loaded, state.fullGap = time.Now(), state.gap
	} else {
		state.err = fmt.Errorf("list servers: %w", err)
	}
	state.ended, state.running = time.Now(), time.Time{}
	c.last.Store(&state)
	return state.err
}

// surveyOtherPools looks for what a pool has left behind that was removed before this process started.
func (c *serversCache) surveyOtherPools(ctx context.Context) {
	list, selector := c.fleet.BeginList(), config.PoolLabel
	if set := poolSet(list.Pools); set != "" {
		selector += "," + config.PoolLabel + " notin " + set
	}
	if _, err := c.readPages(ctx, list, selector); err == nil { // The list of members tells of any trouble.
		c.fleet.EndSurvey(list)
	}
}

func (c *serversCache) readPages(ctx context.Context, list *fleet.List, selector string) (requests int, err error) {
	return c.api.ListServers(ctx, selector, func(page []*hcloud.Server) bool {
		c.fleet.SawPage(list, page)
		return true
	})
}
