package osimage

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const newer, bad, untried, good = 4, 3, 2, 1

var (
	noon     = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	selected = []int64{bad, untried, good}
)

// afterFailure has good work in the pool web, and bad fail there.
func afterFailure() History {
	h := History{}
	h.Worked(good, "web")
	h.Failed(bad, "web", noon.Add(-15*time.Minute), noon)
	return h
}

func TestAPoolBuysTheNewestImageThatIsNotKnownToFail(t *testing.T) {
	for name, tc := range map[string]struct {
		then   func(History)
		pool   string
		images []int64
		want   int64
	}{
		"the one that worked":             {nil, "web", selected, good},
		"a newer one at once":             {nil, "web", []int64{newer, bad, good}, newer},
		"only what the selector matches":  {nil, "web", []int64{bad, untried}, bad},
		"another pool is warned":          {nil, "api", selected, good},
		"until the image works in a pool": {func(h History) { h.Worked(bad, "db") }, "api", selected, bad},
		"which proves nothing for web":    {func(h History) { h.Worked(bad, "db") }, "web", selected, good},
		"its own proof comes first":       {func(h History) { h.Worked(untried, "db") }, "web", selected, good},
		"it has worked after all":         {func(h History) { h.Worked(bad, "web") }, "web", selected, bad},
		"one that worked is not blamed": {
			func(h History) { h.Failed(good, "web", noon, noon) }, "web", selected, good,
		},
		"a week later": {func(h History) { h.Expire(noon.Add(memory + 1)) }, "web", selected, bad},
	} {
		h := afterFailure()
		if tc.then != nil {
			tc.then(h)
		}
		require.Equal(t, tc.want, tc.images[h.Choose(tc.pool, tc.images)], name)
	}
}

func TestAFailedImageIsTriedOnOneServerAtGrowingIntervals(t *testing.T) {
	h, now := afterFailure(), noon
	book := func(mayTry bool) int64 { return selected[h.Book("web", selected, mayTry, now)] }
	for _, pause := range []time.Duration{30 * time.Minute, time.Hour, 2 * time.Hour} {
		now = now.Add(pause - time.Second)
		require.EqualValues(t, good, book(true))
		now = now.Add(time.Second)
		require.Equal(t, []int64{good, bad, good}, []int64{book(false), book(true), book(true)})

		created := now
		now = now.Add(15 * time.Minute)
		h.Failed(bad, "web", created, now)
		h.Failed(bad, "web", created, now) // The next loop sees it again.
	}
}

func TestALabelIsAllThatARestartNeeds(t *testing.T) {
	before := afterFailure()
	before.Book("web", selected, true, noon)
	for _, carrier := range []string{"web", "api"} {
		after := History{}
		after.Recall(carrier, before.Label(carrier), noon)
		require.EqualValues(t, good, selected[after.Choose("web", selected)])
		require.True(t, before[bad].NextTry().Equal(after[bad].NextTry()))
		require.Equal(t, before.Label(carrier), after.Label(carrier))
	}
	for _, garbled := range []string{"", "yes", "3-1", "3-1-99999999999-1"} {
		h := History{}
		h.Recall("web", garbled, noon)
		require.Empty(t, h, garbled)
	}
}
