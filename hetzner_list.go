package hetzner

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hcloudapi"
)

const (
	// idleListPeriod is how soon changes made by others are seen. The provider's own are known at once.
	idleListPeriod = time.Minute
	// Lists take at most one part in listBudgetShare of the hourly limit.
	listBudgetShare = 10
	// stalePeriods is how many periods old the last good list may be before Refresh fails.
	stalePeriods = 5
	// missesBeforeForgetting serves a proxy that refuses to confirm that a server is gone.
	missesBeforeForgetting = 3
	// maxSelectorLength keeps a list's URL within what servers and proxies accept.
	maxSelectorLength = 2000
)

// listState is how the periodic list stands.
type listState struct {
	running bool
	// ended is the end of the last list, and loaded that of the last good one.
	ended, loaded time.Time
	// minGap is the pause that keeps lists within their share of the budget.
	minGap time.Duration
	err    error
}

func (l *listState) period() time.Duration { return max(l.minGap, idleListPeriod) }

func (l *listState) maxAge() time.Duration { return stalePeriods * l.period() }

func (l *listState) staleErr() error {
	if age := time.Since(l.loaded); l.err != nil && age > l.maxAge() {
		return fmt.Errorf("the last good list of servers is %s old: %w", age.Round(time.Second), l.err)
	}
	return nil
}

// listGap spaces lists of a given cost so that no hour holds more than their share.
func listGap(requests, hourlyLimit int) time.Duration {
	share := max(hourlyLimit/listBudgetShare-1, 1) // One request is the hourly survey's.
	if listsPerHour := share / max(requests, 1); listsPerHour > 0 {
		return time.Hour / time.Duration(listsPerHour)
	}
	return time.Hour * time.Duration(requests) / time.Duration(share)
}

func (m *manager) listIfDue(afterPause bool) {
	l := &m.list
	since := time.Since(l.ended)
	wanted := since >= l.period() || afterPause || m.tasksNeedList()
	if !wanted || l.running || since < l.minGap {
		return
	}
	l.running = true
	if afterPause {
		m.catchUp.list = true
	}
	m.spawn(func(ctx context.Context) {
		if err := m.listServers(ctx); err != nil && ctx.Err() == nil {
			m.log.Error(err, "Could not list servers; keeping the last good list")
		}
		m.locked(func() {
			l.running = false
			if l.staleErr() == nil {
				m.catchUp.list = false
			}
			m.proceed()
		})
	})
}

func (m *manager) tasksNeedList() bool {
	for _, in := range m.table.byServer {
		if in.task != nil && in.task.blind {
			return true
		}
	}
	return false
}

// poolSet returns the pools' names as a selector's set. It is empty if that
// would be too long, or would hold no name that a label can have.
func (m *manager) poolSet() string {
	var names []string
	for _, p := range m.pools {
		if config.ValidLabelValue(p.name) {
			names = append(names, p.name)
		}
	}
	if set := strings.Join(names, ","); set != "" && len(set) <= maxSelectorLength {
		return "(" + set + ")"
	}
	return ""
}

// listServers brings the table up to date, a page at a time.
func (m *manager) listServers(ctx context.Context) error {
	selector := config.PoolLabel
	if set := m.poolSet(); set != "" {
		selector += " in " + set
	}
	var started, pageSent tick
	m.locked(func() { started, pageSent = m.table.clock, m.table.clock })
	listed, unclaimed := map[int64]bool{}, map[int64]server{}

	requests, err := m.api.ListServers(ctx, selector, func(page []*hcloud.Server) bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		for _, each := range page {
			s := summarize(each, m.clusterName)
			listed[s.id] = true
			if s.owner == config.Unclaimed && !s.gone() {
				unclaimed[s.id] = s
			}
			m.observe(s, pageSent)
		}
		pageSent = m.table.clock
		return true
	})
	if err != nil {
		err = fmt.Errorf("list servers: %w", err)
	} else {
		m.confirmMissing(ctx, listed, started)
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	l := &m.list
	l.ended, l.err = time.Now(), err
	if gap := listGap(requests, m.api.HourlyLimit()); err == nil {
		l.loaded, l.minGap, m.table.unclaimed = l.ended, gap, unclaimed
	} else {
		l.minGap = max(l.minGap, gap)
	}
	return err
}

// confirmMissing forgets the servers that a list lacked, once they are known to
// be gone. A deletion during the list shifts its pages and hides a bystander.
func (m *manager) confirmMissing(ctx context.Context, listed map[int64]bool, started tick) {
	var missing []*instance
	m.locked(func() {
		for id, in := range m.table.byServer {
			switch {
			case listed[id] || in.written > started:
			case in.phase == deleting:
				m.table.remove(in)
			case !in.server.gone():
				in.missed++
				missing = append(missing, in)
			}
		}
	})
	for _, in := range missing {
		_, err := m.readServer(ctx, in)
		if hcloudapi.ClassOf(err).Transient() {
			return // The next list tries again.
		}
		m.locked(func() {
			if err != nil && in.missed >= missesBeforeForgetting {
				m.observeGone(in)
			}
		})
	}
}

// readServer sends one request for an instance's server and takes in the answer, which is nil if it is gone.
func (m *manager) readServer(ctx context.Context, in *instance) (*hcloud.Server, error) {
	var id int64
	var sent tick
	m.locked(func() { id, sent = in.server.id, m.table.clock })
	found, err := m.api.Server(ctx, id)
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case !m.table.holds(in):
	case found == nil:
		m.observeGone(in)
	default:
		m.observe(summarize(found, m.clusterName), sent)
		m.table.wrote(in) // A page that is still on its way is older than this.
	}
	return found, nil
}
