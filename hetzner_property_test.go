package hetzner_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// TestInvariantsHold interleaves the autoscaler's calls, faults and restarts at
// random. A failure prints the seed that repeats its draws. The seed does not
// fix the order of goroutines, so the log of the last failed run is kept too.
func TestInvariantsHold(t *testing.T) {
	var failedLog string
	defer func() { t.Log(failedLog) }()
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			w := newWorld(t)
			defer w.stop()
			t.Cleanup(func() {
				if t.Failed() {
					failedLog = w.logs.String()
				}
			})
			t.Repeat(map[string]func(*rapid.T){
				"":          w.checkAlways,
				"increase":  w.increase,
				"increase2": w.increase, // Twice as likely: all else needs servers.
				"decrease":  w.decrease,
				"delete":    w.delete,
				"loop":      w.loop,
				"wait":      w.wait,
				"fault":     w.fault,
				"shortage":  w.shortage,
				"mend":      func(*rapid.T) { w.mend() },
				"meddle":    w.meddle,
				"restart":   w.kill,
			})
			w.checkAtRest(t)
		})
	})
}

const creationTimeout = 15 * time.Minute

var (
	limits       = map[string]struct{ min, max int }{"web": {2, 14}, "db": {0, 3}}
	monthlyPrice = map[string]float64{"cx23": 5.99, "cax11": 6.49, "cx33": 8.99}
)

// world is the rig, and what an observer of the autoscaler's calls can know.
type world struct {
	*rig
	ceiling float64
	backoff time.Duration
	// foreign are the servers that must stay as they are. One may become ours by being claimed.
	foreign   map[int64]simulator.Server
	claimable int64
	claimed   int
	// owed is how many servers were ordered and neither cancelled nor reported as failed.
	// Restarts and other people's meddling blur the account, and clear exact.
	owed  int
	exact bool
	// asked are the servers that the autoscaler asked to delete.
	asked map[int64]bool
	// backedOff is until when the autoscaler shuns a group that has run out, and
	// ranOut is whether the first choice was ever made to.
	backedOff map[string]time.Time
	ranOut    bool
}

func newWorld(t *rapid.T) *world {
	boot := rapid.SampledFrom([]time.Duration{time.Second, bootTime, 140 * time.Second}).Draw(t, "boot")
	w := &world{
		rig:     newRig(t, simulator.Options{BootTime: boot, Latency: latency}),
		ceiling: rapid.SampledFrom([]float64{1000, 45}).Draw(t, "ceiling"),
		backoff: rapid.SampledFrom([]time.Duration{time.Minute, 30 * time.Minute}).Draw(t, "backoff"),
		exact:   true, asked: map[int64]bool{}, backedOff: map[string]time.Time{}, foreign: map[int64]simulator.Server{},
	}
	addForeign := func(name string, labels map[string]string) {
		w.cloud.AddServer(simulator.Server{Name: name, Labels: labels, Status: simulator.Off, Created: time.Now(), IPv4: true})
	}
	addForeign("control-plane", nil)
	addForeign("other-pool", map[string]string{poolLabel: "batch"})
	if rapid.Bool().Draw(t, "cluster name") {
		w.env["HCLOUD_CLUSTER_NAME"] = "ours"
		addForeign("other-cluster", map[string]string{poolLabel: "web", clusterLabel: "theirs"})
		addForeign("never-claimed", map[string]string{poolLabel: "web"})
		w.claimable = w.cloud.AddServer(simulator.Server{Name: "claimable", Labels: map[string]string{poolLabel: "db"}, Network: simulator.NetworkK8s, IPv4: true})
	}
	for _, s := range w.cloud.Servers() {
		w.foreign[s.ID] = s
	}

	w.env["HCLOUD_NETWORK"] = "k8s"
	w.configure(`"web": {"fallbacks": [{"serverType": "cax11"}, {"location": "nbg1"}]}, "db": {"placementGroup": "spread"}`,
		fmt.Sprintf(`"maxMonthlyCost": %g, "defaultSubnetIPRange": %q`, w.ceiling, rapid.SampledFrom([]string{"", "10.0.1.0/24"}).Draw(t, "subnet")))
	w.start("2:14:cx23:fsn1:web", "0:3:cx33:fsn1:db")
	return w
}

func (w *world) drawGroup(t *rapid.T) string { return rapid.SampledFrom(w.groupIDs()).Draw(t, "group") }

// ours returns the servers that the provider has made and not yet deleted.
func (w *world) ours() []simulator.Server {
	return slices.DeleteFunc(w.cloud.Servers(), func(s simulator.Server) bool {
		_, foreign := w.foreign[s.ID]
		return foreign || s.Status == simulator.Deleting || s.ID == w.claimable
	})
}

func (w *world) increase(t *rapid.T) {
	id, delta := w.drawGroup(t), rapid.SampledFrom([]int{1, 2, 3, 5, 12}).Draw(t, "delta")
	if time.Now().Before(w.backedOff[id]) || w.group(id).IncreaseSize(w.ctx, delta) != nil {
		return
	}
	w.owed += delta
	if id != "db" {
		require.LessOrEqual(t, w.size(first)+w.size(second)+w.size(third), limits["web"].max)
	}
	require.True(t, id == "web" || id == "db" || w.ranOut, "%s was open although the first choice never ran out", id)
}

func (w *world) decrease(t *rapid.T) {
	id := w.drawGroup(t)
	if w.group(id).DecreaseTargetSize(w.ctx, -1) == nil {
		w.owed--
	}
}

func (w *world) delete(t *rapid.T) {
	id := w.drawGroup(t)
	servers := w.cloud.Servers()
	s := servers[rapid.IntRange(0, len(servers)-1).Draw(t, "server")]
	if _, foreign := w.foreign[s.ID]; !foreign {
		w.asked[s.ID] = true
		if group := w.NodeGroupForNode(w.ctx, madeUpNodes(s.ID)[0]); group != nil {
			id = group.ID()
		}
		w.exact = w.exact && s.Ran // An unfinished server may fail, and be reported, as it is deleted.
	}
	_ = w.group(id).DeleteNodes(w.ctx, madeUpNodes(s.ID)[:1])
}

// loop is one pass of the autoscaler: it sees the Nodes, and backs off from failures and removes them.
func (w *world) loop(t *rapid.T) {
	if w.Refresh(w.ctx) != nil {
		return
	}
	for _, s := range w.ours() {
		if s.Status == simulator.Running {
			w.NodeGroupForNode(w.ctx, nodeOf(s.ID))
		}
	}
	for _, id := range w.groupIDs() {
		failed := w.failed(id)
		for _, instance := range failed {
			require.NotEmpty(t, instance.ErrorInfo.ErrorMessage)
			if code := instance.ErrorInfo.ErrorCode; code == "out_of_stock" || code == "quota_exceeded" {
				w.backedOff[id] = time.Now().Add(w.backoff)
			}
		}
		require.NoError(t, w.remove(id, failed...))
		w.owed -= len(failed)
	}
}

func (w *world) wait(t *rapid.T) {
	d := rapid.SampledFrom([]time.Duration{latency, time.Second, 4 * time.Second, 15 * time.Second, 70 * time.Second, 4 * time.Minute}).Draw(t, "time")
	w.run(t, d)
}

func (w *world) run(t *rapid.T, d time.Duration) {
	for ; d > scanInterval; d -= scanInterval {
		time.Sleep(scanInterval)
		w.loop(t)
		w.checkAlways(t)
	}
	time.Sleep(d)
}

func (w *world) fault(t *rapid.T) {
	times := rapid.SampledFrom([]int{1, 2, 5, 0}).Draw(t, "times")
	if rapid.IntRange(0, 3).Draw(t, "kind") == 0 {
		w.cloud.InjectAction(simulator.ActionFault{
			Command: rapid.SampledFrom([]string{"create_server", "attach_to_network", "start_server"}).Draw(t, "command"),
			Times:   times, Vanish: rapid.Bool().Draw(t, "vanish"), Dangle: rapid.Bool().Draw(t, "dangle"),
		})
		return
	}
	fault := rapid.SampledFrom([]simulator.Fault{
		{Status: 500, Code: "server_error"}, {Status: 502}, {Status: 502, Applied: true}, {Drop: true, Applied: true}, {Hang: true}, {Hang: true, Applied: true},
		{Status: 429, Code: "rate_limit_exceeded"}, {Status: 423, Code: "locked"}, {Status: 401, Code: "unauthorized"},
	}).Draw(t, "fault")
	fault.Route = rapid.SampledFrom([]string{"", routeCreate, routeList, routeGet, routeDelete, routeAttach, routePowerOn, routePoll}).Draw(t, "route")
	fault.Times = times
	w.cloud.Inject(fault)
}

func (w *world) shortage(t *rapid.T) {
	left := rapid.IntRange(0, 2).Draw(t, "left")
	switch rapid.SampledFrom([]string{"cx23", "cx23", "cax11", "quota", "requests"}).Draw(t, "of") {
	case "cx23":
		w.cloud.SetStock("cx23", "fsn1", left)
		w.cloud.SetLateStockOut(rapid.Bool().Draw(t, "late"))
		w.ranOut = true
	case "cax11":
		w.cloud.SetStock("cax11", "fsn1", left)
	case "quota":
		w.cloud.SetQuota(len(w.cloud.Servers()) + left)
		w.ranOut = true
	case "requests":
		w.cloud.SetRemaining(left)
	}
}

func (w *world) mend() {
	w.cloud.ClearFaults()
	w.cloud.SetQuota(simulator.Unlimited)
	w.cloud.SetStock("cx23", "fsn1", simulator.Unlimited)
	w.cloud.SetStock("cax11", "fsn1", simulator.Unlimited)
	for _, s := range w.ours() {
		w.cloud.UpdateServer(s.ID, func(s *simulator.Server) { s.Protected = false })
	}
}

// meddle is someone else at work in the project or the cluster.
func (w *world) meddle(t *rapid.T) {
	ours := w.ours()
	switch what := rapid.SampledFrom([]string{"claim", "remove", "protect"}).Draw(t, "what"); {
	case what == "claim" && w.claimable != 0:
		delete(w.foreign, w.claimable)
		w.claimed, w.exact = 1, false
		w.NodeGroupForNode(w.ctx, nodeOf(w.claimable))
	case what == "remove" && len(ours) > 0:
		w.cloud.RemoveServer(rapid.SampledFrom(ours).Draw(t, "server").ID)
		w.exact = false
	case what == "protect" && len(ours) > 0:
		w.cloud.UpdateServer(rapid.SampledFrom(ours).Draw(t, "server").ID, func(s *simulator.Server) { s.Protected = true })
	}
}

// kill restarts the provider, and with it the autoscaler. The queue and unreported failures are lost.
func (w *world) kill(t *rapid.T) {
	w.stop()
	time.Sleep(rapid.SampledFrom([]time.Duration{0, time.Minute}).Draw(t, "downtime"))
	if w.build(w.nodes...) != nil {
		w.mend()
		require.NoError(t, w.build(w.nodes...))
	}
	w.exact = false
	clear(w.backedOff)
	w.loop(t)
}

func (w *world) checkAlways(t *rapid.T) {
	perPool, cost := map[string]int{}, 0.0
	for _, s := range w.ours() {
		perPool[s.Labels[poolLabel]]++
		cost += monthlyPrice[s.Type]
	}
	for pool, n := range perPool {
		require.LessOrEqual(t, n, limits[pool].max, "pool %s is above its max", pool)
	}
	require.LessOrEqual(t, cost, w.ceiling)

	now := map[int64]simulator.Server{}
	for _, s := range w.cloud.Servers() {
		now[s.ID] = s
	}
	for id, s := range w.foreign {
		require.Equal(t, s, now[id], "a foreign server was touched")
		require.Nil(t, w.NodeGroupForNode(w.ctx, madeUpNodes(id)[0]), "%s is counted", s.Name)
	}
	for _, s := range w.cloud.Deleted() {
		require.True(t, !s.Ran || w.asked[s.ID], "%s was healthy", s.Name)
	}

	choices := []string{first, second, third}
	for i, id := range choices[:2] {
		if time.Now().After(w.backedOff[id]) {
			break
		}
		require.InDelta(t, 1, w.metric("fallback_open", choices[i+1]), 0, "every choice before %s is backed off", choices[i+1])
	}
}

// checkAtRest ends the faults and requires that all comes right by itself.
func (w *world) checkAtRest(t *rapid.T) {
	w.mend()
	// The provider leaves alone a server that is older than the creation timeout when it gets to it.
	givenUp := time.Now().Add(-creationTimeout + 5*time.Minute)
	for range creationTimeout/time.Minute + 5 {
		w.run(t, scanInterval+time.Second)
		time.Sleep(time.Minute - scanInterval - time.Second)
	}
	require.NoError(t, w.Refresh(w.ctx))

	listed, size, mins := map[string]hetzner.InstanceState{}, 0, 0
	for _, g := range w.NodeGroups(w.ctx) {
		size, mins = size+g.TargetSize(w.ctx), mins+g.MinSize(w.ctx)
		for _, instance := range g.Nodes(w.ctx) {
			listed[instance.ID] = instance.State
		}
	}
	want := map[string]hetzner.InstanceState{}
	for _, s := range w.ours() {
		want[nodeOf(s.ID).Spec.ProviderID] = hetzner.InstanceRunning
		if s.Created.After(givenUp) {
			require.Equal(t, simulator.Running, s.Status, "%s was left off", s.Name)
			require.NotZero(t, s.Network, "%s was left unattached", s.Name)
		}
	}
	if id := nodeOf(w.claimable).Spec.ProviderID; w.claimed > 0 && listed[id] != 0 {
		want[id] = hetzner.InstanceRunning
	}
	require.ElementsMatch(t, slices.Collect(maps.Keys(want)), slices.Collect(maps.Keys(listed)), "a server leaked, or an instance has none")
	require.Equal(t, want, listed)
	require.Len(t, want, size, "TargetSize differs from the project")
	require.Equal(t, limits["web"].min+limits["db"].min, mins)

	delivered := len(w.ours())
	for _, s := range w.cloud.Deleted() {
		if s.Ran && s.ID != w.claimable {
			delivered++
		}
	}
	if w.exact {
		require.Equal(t, w.owed, delivered, "each order is delivered once, or reported")
	}
}
