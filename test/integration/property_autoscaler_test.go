package integration_test

import (
	"context"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract/providerid"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// The moves of the autoscaler and its replicas. The stand-in also acts by itself, in each loop.

func (w *world) drawGroup(t *rapid.T) string { return rapid.SampledFrom(w.groupIDs()).Draw(t, "group") }

func (w *world) increase(t *rapid.T) {
	id := w.drawGroup(t)
	if w.options.Expander && rapid.Bool().Draw(t, "the pods fit nothing else") {
		w.choose(map[string]int{id: 1})
		w.mayFallBack = true
	}
	w.scaleUp(id, rapid.SampledFrom([]int{1, 2, 3, 5, 12}).Draw(t, "delta"))
}

// fillPools orders all that the pools seem to have room for.
func (w *world) fillPools() {
	for _, pool := range []string{"db", "web"} {
		if room := limits[pool].max - w.poolSize(pool); room > 0 && w.NodeGroup(pool) != nil {
			w.scaleUp(pool, room)
		}
	}
}

func (w *world) scaleUp(id string, delta int) {
	g, before, owed := w.group(id), w.size(id), w.owed
	switch {
	case w.autoscaler().IsBackedOff(id):
		// This goes past the stand-in, whose backoff would leave the sequence without servers.
	case before+delta > g.MaxSize():
		if g.IncreaseSize(delta) == nil {
			w.Resized(id, w.size(id)-before)
		}
	case w.autoscaler().Increase(g, delta) == nil:
		require.Equal(w.t, delta, w.owed-owed, "the target size shows an order at once")
	}
}

func (w *world) decrease(t *rapid.T) {
	_ = w.autoscaler().Decrease(w.group(w.drawGroup(t)), 1) // There may be no order to cancel.
}

// delete asks for any server, also a foreign one, as if it had no Node.
func (w *world) delete(t *rapid.T) {
	id := w.drawGroup(t)
	servers := w.cloud.Servers()
	s := servers[rapid.IntRange(0, len(servers)-1).Draw(t, "server")]
	nodes := madeUpNodes(s.ID)[:1]
	if _, foreign := w.foreign[s.ID]; !foreign {
		w.noteAsked(s)
		if group := w.NodeGroupForNode(nodes[0]); group != nil {
			id = group.ID()
		}
	}
	group := w.group(id)
	ctx, cancel := context.WithTimeout(w.alive,
		rapid.SampledFrom([]time.Duration{grpcDeadline, time.Hour}).Draw(t, "deadline"))
	w.scaleDowns.Go(func() {
		defer cancel()
		_ = group.DeleteNodes(ctx, nodes) // It may be refused, or meet a fault.
	})
	time.Sleep(time.Nanosecond) // The call has begun.
}

// drain has the autoscaler find a Node unneeded.
func (w *world) drain(t *rapid.T) {
	nodes := w.kube().Snapshot().Nodes
	n := nodes[rapid.IntRange(0, len(nodes)-1).Draw(t, "node")]
	w.awaitScan(t) // A drain begins only in a loop.
	if n = w.node(n.Server); n != nil && !w.IsHeld(n.Node) {
		w.autoscaler().Remove(n)
	}
}

// Resized makes the world a standin.Observer, with the next two.
func (w *world) Resized(id string, delta int) {
	w.owed += delta
	if delta <= 0 {
		return
	}
	delete(w.ranOut, id)
	if poolOf(id) == "web" {
		// A repair has a place of its own.
		// An order then waits for that place, and checkLimits holds the servers to the surge.
		require.LessOrEqual(w.t, w.poolSize("web"), limits["web"].max+w.surge+min(w.surge, 1))
		require.True(w.t, id == "web" || w.mayFallBack, "%s was open although the first choice never failed", id)
	}
}

func (w *world) RemovedFailures(id string, failed []hetzner.Instance, err error) {
	require.NoError(w.t, err)
	w.owed -= len(failed)
	for _, instance := range failed {
		require.NotEmpty(w.t, instance.ErrorInfo.ErrorMessage)
		if code := instance.ErrorInfo.ErrorCode; code == "out_of_stock" || code == "quota_exceeded" {
			w.ranOut[id] = w.autoscaler().IsBackedOff(id)
		}
	}
}

func (w *world) Deleting(providerID string) {
	servers := w.cloud.Servers()
	i := slices.IndexFunc(servers, func(s simulator.Server) bool {
		// A Node that never worked may be shown under the id of a failure.
		return nodeOf(s.ID).Spec.ProviderID == providerID || providerid.ForFailure(s.Name) == providerID
	})
	if i < 0 { // An order that is still queued, or a server that has gone.
		w.exact = false
		return
	}
	w.noteAsked(servers[i])
}

func (w *world) noteAsked(s simulator.Server) {
	w.asked[s.ID] = true
	w.exact = w.exact && s.Ran // An unfinished server may fail, and be reported, as it is deleted.
}

func (w *world) loop() {
	w.checkHeldAddresses()
	if time.Since(w.lastScan) > scanInterval+time.Second {
		w.steadySince = time.Now()
	}
	w.lastScan = time.Now()
	w.mayFallBack = w.mayFallBack || w.options.Expander && w.hasPods // The expander chooses among the groups on offer.
	if w.rig.loop() != nil {
		return
	}
	w.audit.lowerCeiling(w.replica, w.file.ceiling)
	w.checkRetirements()
	w.checkStaleView()
}

func (w *world) untilScan() time.Duration { return max(0, time.Until(w.lastScan.Add(scanInterval))) }

// run lets time pass, with a loop at every scan interval.
func (w *world) run(d time.Duration) {
	end := time.Now().Add(d)
	for w.untilScan() <= time.Until(end) {
		time.Sleep(w.untilScan())
		w.loop()
		w.checkAlways()
	}
	time.Sleep(time.Until(end))
}

func (w *world) awaitScan(*rapid.T) { w.run(w.untilScan()) }

func (w *world) wait(t *rapid.T) {
	w.run(rapid.SampledFrom([]time.Duration{
		latency, time.Second, 4 * time.Second, 15 * time.Second, 70 * time.Second, 4 * time.Minute,
	}).Draw(t, "time"))
}

// waitLong lets a new image be proven, or a dead Node be repaired.
func (w *world) waitLong(*rapid.T) { w.run(12 * time.Minute) }

// lead has the autoscaler begin to call a provider, which knows nothing of the backoffs so far.
func (w *world) lead() {
	w.alive, w.exit = context.WithCancel(w.ctx)
	w.began, w.lastScan, w.ranOut = time.Now(), time.Time{}, map[string]bool{}
	w.audit.promote(w.replica)
	w.autoscaler().Connect(w.CloudProvider)
	w.loop()
}

// hangUp ends the calls that are under way.
func (w *world) hangUp() {
	if w.standIn != nil {
		w.standIn.Connect(nil)
	}
	w.exit()
	w.scaleDowns.Wait()
}

// kill restarts the leader. Its queue and unreported failures are lost. The autoscaler may outlive a sidecar.
func (w *world) kill(t *rapid.T) {
	w.restoreView()
	if w.compiledIn || rapid.Bool().Draw(t, "the autoscaler too") {
		w.stopAutoscaler()
	}
	w.hangUp()
	w.stopProvider()
	time.Sleep(rapid.SampledFrom([]time.Duration{0, time.Minute}).Draw(t, "downtime"))
	w.rebuild(w.replica)
	w.exact = false
	w.lead()
}

// changeLeader has the other replica's autoscaler take over. The old provider lives on, with its queue.
func (w *world) changeLeader(t *rapid.T) {
	if w.other.CloudProvider == nil {
		w.rebuild(w.other)
	}
	w.restoreView()
	w.stopAutoscaler()
	w.hangUp()
	// A replica goes by the scan interval that it has observed, so only a steady one binds it.
	mayWriteFor := lastWrite
	if w.lastScan.Sub(w.steadySince) < time.Minute || time.Since(w.lastScan) > scanInterval {
		mayWriteFor = time.Hour
	}
	w.audit.demote(w.replica, mayWriteFor)
	time.Sleep(rapid.SampledFrom([]time.Duration{
		leaseDuration, 40 * time.Second, 10 * time.Minute,
	}).Draw(t, "without a leader"))
	w.replica, w.other, w.exact = w.other, w.replica, false
	if rapid.Bool().Draw(t, "the first list fails") {
		w.cloud.Inject(simulator.Fault{Route: routeList, Times: 4, Status: 503})
	}
	w.lead()
	if rapid.Bool().Draw(t, "pods are pending") {
		w.fillPools()
	}
}

// replaceStandby is the first half of a rolling update.
func (w *world) replaceStandby(*rapid.T) { w.rebuild(w.other) }
