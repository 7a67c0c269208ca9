package integration_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// These run on the real clock.

func BenchmarkIncreaseSizeBy20(b *testing.B) {
	r := newRig(b, simulator.Options{BootTime: bootTime})
	r.logAt(0)
	r.addMembers("web", 500)
	r.configure(`"web": {}`, `"maxMonthlyCost": 1e9`) // The slower path: it adds up every server's price.
	r.start("0:1000:cx23:fsn1:web")
	r.cloud.Inject(simulator.Fault{Hang: true}) // The first create stays out, so the rest can be cancelled.
	r.order("web", 1)
	group := r.group("web")
	for b.Loop() {
		require.NoError(b, group.IncreaseSize(20))
		b.StopTimer()
		require.NoError(b, group.DecreaseTargetSize(-20))
		b.StartTimer()
	}
}

func BenchmarkThreePoolsOfTen(b *testing.B) {
	const boot = 8 * time.Second
	pools := []string{"a", "b", "c"}
	var inProject, inNodes time.Duration
	for b.Loop() {
		r := newRig(b, simulator.Options{BootTime: boot, Latency: latency})
		r.configure(`"a": {}, "b": {}, "c": {}`)
		r.start("0:10:cx23:fsn1:a", "0:10:cx23:fsn1:b", "0:10:cx23:fsn1:c")
		start := time.Now()
		waitFor := func(running func() int) time.Duration {
			for running() < 10*len(pools) {
				time.Sleep(5 * time.Millisecond)
			}
			return time.Since(start)
		}
		for _, pool := range pools {
			r.order(pool, 10)
		}
		inProject = waitFor(func() int {
			return len(slices.DeleteFunc(r.cloud.Servers(), func(s simulator.Server) bool { return !s.Ran }))
		})
		inNodes = waitFor(func() int { return len(r.running("a")) + len(r.running("b")) + len(r.running("c")) })
	}
	b.ReportMetric(inProject.Seconds()/boot.Seconds(), "boots-until-running")
	b.ReportMetric(inNodes.Seconds()/boot.Seconds(), "boots-until-Nodes-says-so")
}

func BenchmarkNodeGroupForNode(b *testing.B) {
	for _, servers := range []int{500, 10000} {
		b.Run(fmt.Sprint(servers, " servers"), func(b *testing.B) {
			r := newRig(b, simulator.Options{RateLimit: math.MaxInt32})
			var nodes []*corev1.Node
			for _, id := range r.addMembers("web", servers) {
				nodes = append(nodes, nodeOf(id))
			}
			require.NoError(b, r.build("0:10000:cx23:fsn1:web"))
			for i := 0; b.Loop(); i++ {
				if r.NodeGroupForNode(nodes[i%servers]) == nil {
					b.Fatal("a member has no group")
				}
			}
		})
	}
}
