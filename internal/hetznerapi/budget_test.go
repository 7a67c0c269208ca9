package hetznerapi

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"
	"k8s.io/klog/v2"
)

// budgetAfter returns a budget that has just sent a request and had this answer.
func budgetAfter(reported hcloud.Ratelimit, limited bool) *budget {
	b := &budget{lastSent: time.Now()}
	b.observe(klog.NewContext(context.Background(), klog.Logger{}), reported, limited)
	return b
}

func remaining(n int) hcloud.Ratelimit { return hcloud.Ratelimit{Limit: 3600, Remaining: n} }

// serve queues requests in the given order.
// It returns the order in which they were let through, and how long that took.
func serve(t *testing.T, b *budget, requests ...priority) (served []priority, took time.Duration) {
	var mu sync.Mutex
	var all sync.WaitGroup
	start := time.Now()
	for _, p := range requests {
		all.Go(func() {
			if err := b.take(t.Context(), p); err != nil {
				t.Error(err)
			}
			mu.Lock()
			defer mu.Unlock()
			served = append(served, p)
		})
		synctest.Wait()
	}
	all.Wait()
	return served, time.Since(start)
}

func TestBudgetPacesOnlyWhileItIsScarce(t *testing.T) {
	for name, tc := range map[string]struct {
		reported hcloud.Ratelimit
		limited  bool
		p        priority
		// want is the time on the virtual clock for ten requests.
		want time.Duration
	}{
		"plenty":               {remaining(720), false, background, 0},
		"no headers":           {hcloud.Ratelimit{}, false, background, 0},
		"low: half the refill": {remaining(719), false, create, 20 * time.Second},
		"a higher limit refills faster": {
			hcloud.Ratelimit{Limit: 7200, Remaining: 100}, false, create, 10 * time.Second,
		},
		"empty: the neighbours go first":       {remaining(0), false, create, 70 * time.Second},
		"a 429 without headers":                {hcloud.Ratelimit{}, true, create, 20 * time.Second},
		"deletes go at once while any is left": {remaining(10), false, urgent, 0},
		"further deletes follow the refill":    {remaining(4), false, urgent, 6 * time.Second},
		"deletes after a 429":                  {remaining(0), true, urgent, 10 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				_, took := serve(t, budgetAfter(tc.reported, tc.limited), slices.Repeat([]priority{tc.p}, 10)...)
				require.Equal(t, tc.want, took)
			})
		})
	}
}

func TestScarceBudgetGoesByPriority(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		served, _ := serve(t, budgetAfter(remaining(100), false), background, poll, create, finish, urgent)
		require.Equal(t, []priority{urgent, finish, create, poll, background}, served)
	})
}

func TestNoKindOfRequestStarves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const each = 100
		served, _ := serve(t, budgetAfter(remaining(100), false),
			slices.Repeat([]priority{finish, create, poll, background}, each)...)
		for p, turns := range map[priority]int{finish: 5, create: 6, poll: 6, background: 10} {
			for start := range each {
				require.Contains(t, served[start:start+turns], p, "from turn %d", start)
			}
		}
	})
}

func TestRequestThatGivesUpLeavesItsTurnToTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := budgetAfter(remaining(100), false)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, b.take(ctx, finish), context.DeadlineExceeded)
		_, took := serve(t, b, background)
		require.Equal(t, time.Second, took)
	})
}
