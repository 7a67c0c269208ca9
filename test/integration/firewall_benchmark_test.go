package integration_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// A scrape asks of each server whether a selector gave it its firewall.
func BenchmarkScrapeWithAFirewallSelector(b *testing.B) {
	for _, servers := range []int{5000, 20000} {
		b.Run(fmt.Sprint(servers, " servers"), func(b *testing.B) {
			r := newRig(b, simulator.Options{RateLimit: math.MaxInt32})
			r.logAt(0)
			web := r.setFirewalls(r.addMembers("web", servers), edgeFirewall)
			r.setFirewalls(web[:1], edgeFirewall, dbFirewall)
			r.cloud.ApplyFirewall(clusterFirewall, labels.Set{poolLabel: "web"})
			r.configure(addEdge)
			r.start("0:20000:cx23:fsn1:web")
			// The extra one shows once the firewalls have been read.
			for r.metric("drifted_servers", "firewalls") == 0 {
				r.scan(time.Second)
			}
			for b.Loop() {
				require.InDelta(b, 1, r.metric("drifted_servers", "firewalls"), 0)
			}
		})
	}
}
