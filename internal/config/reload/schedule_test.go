package reload

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi/pricing"
)

func TestLookupsOfAnHourFollowWhatTheConfigLacks(t *testing.T) {
	type counts = map[lookup]int
	for name, tc := range map[string]struct {
		unpriced, mayRecover bool
		ceiling              float64
		// refusals is how many of the first ticks come with a refused id.
		refusals int
		want     counts
	}{
		"nothing":                     {want: counts{catalogue: 1}},
		"a type that may return":      {mayRecover: true, want: counts{catalogue: 12}},
		"prices":                      {unpriced: true, want: counts{catalogue: 12}},
		"prices, under a ceiling":     {unpriced: true, ceiling: 100, want: counts{catalogue: 60}},
		"one id":                      {refusals: 1, want: counts{catalogueAndNames: 1}},
		"another id, right after one": {refusals: 2, want: counts{catalogueAndNames: 2}},
		"an id, at every tick":        {refusals: 360, want: counts{catalogueAndNames: 180}},
	} {
		t.Run(name, func(t *testing.T) {
			p := &resolve.Config{
				Config: &config.Config{}, Groups: map[string][]*resolve.Group{"web": {{MayRecover: tc.mayRecover}}},
			}
			p.Pools, p.MaxMonthlyCost = []*config.Pool{{Name: "web"}}, tc.ceiling
			if !tc.unpriced {
				p.Prices = &pricing.List{}
			}
			s, got := schedule{catalogue: now}, counts{}
			for tick := range int(time.Hour / filePeriod) {
				s.namesWanted = s.namesWanted || tick < tc.refusals
				var due lookup
				due, s = s.next(p, now.Add(time.Duration(tick+1)*filePeriod))
				got[due]++
			}
			delete(got, nothing)
			require.Equal(t, tc.want, got)
		})
	}
}
