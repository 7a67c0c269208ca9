package integration_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSizeAddsNothingToTheFallbackMetrics(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		c := newCluster(r)
		c.add(2, "cx43")
		c.add(1, "cx33")
		r.configure(`"web": {"sizes": ["cx43"], "fallbacks": [{"serverType": "cx33"}]}`)
		r.start("0:20:cx23:fsn1:web")
		require.NoError(t, r.loop())
		require.InDelta(t, 1, r.metric("fallback_servers"), 0)
		require.InDelta(t, 8.49-5.49, r.metric("fallback_extra_monthly_cost"), 1e-6)
		require.Zero(t, r.metric("drifted_servers", "serverType"))
	})
}

func TestPoolThatIsFullOfLargerSizesShowsAsFull(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		c := newCluster(r)
		c.add(2, "cx43")
		c.add(1, "cx23")
		r.configure(`"web": {"sizes": ["cx43"]}`)
		r.start("0:9:cx23:fsn1:web")
		require.NoError(t, r.loop())
		require.InDelta(t, 9, r.metric("pool_running_size"), 0)
	})
}
