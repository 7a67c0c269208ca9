package integration_test

import (
	"slices"
	"strings"
	"time"

	"pgregory.net/rapid"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// The moves of Hetzner, of the project's other clients, and of people.

func (w *world) fault(t *rapid.T) {
	times := rapid.SampledFrom([]int{1, 2, 5, 0}).Draw(t, "times")
	if rapid.IntRange(0, 3).Draw(t, "kind") == 0 {
		w.cloud.InjectAction(simulator.ActionFault{
			Command: rapid.SampledFrom([]string{
				"create_server", "attach_to_network", "start_server",
			}).Draw(t, "command"),
			Times: times, Vanish: rapid.Bool().Draw(t, "vanish"), Dangle: rapid.Bool().Draw(t, "dangle"),
		})
		return
	}
	fault := rapid.SampledFrom([]simulator.Fault{
		{Status: 500, Code: "server_error"}, {Status: 502}, {Status: 502, Applied: true},
		{Drop: true, Applied: true}, {Hang: true}, {Hang: true, Applied: true},
		{Status: 429, Code: "rate_limit_exceeded"}, {Status: 423, Code: "locked"}, {Status: 401, Code: "unauthorized"},
	}).Draw(t, "fault")
	fault.Route = rapid.SampledFrom([]string{
		"", routeCreate, routeList, routeGet, routeDelete, routeAttach, routePowerOn, routePoll, routePrices,
	}).Draw(t, "route")
	fault.Times = times
	w.cloud.Inject(fault)
}

// breakServers has the next servers fail to start, and their clean-up fail for a while.
func (w *world) breakServers(t *rapid.T) {
	w.cloud.InjectAction(simulator.ActionFault{Command: "start_server", Times: 3})
	w.cloud.Inject(simulator.Fault{
		Route: routeDelete, Status: 503, Times: rapid.SampledFrom([]int{0, 10}).Draw(t, "times"),
	})
}

func (w *world) shortage(t *rapid.T) {
	left := rapid.IntRange(0, 2).Draw(t, "left")
	switch rapid.SampledFrom([]string{"cx23", "cx23", "cax11", "quota", "requests"}).Draw(t, "of") {
	case "cx23":
		w.cloud.SetStock("cx23", "fsn1", left)
		w.cloud.SetLateStockOut(rapid.Bool().Draw(t, "late"))
		w.mayFallBack = true
	case "cax11":
		w.cloud.SetStock("cax11", "fsn1", left)
	case "quota":
		w.cloud.SetQuota(len(w.cloud.Servers()) + left)
		w.mayFallBack = true
	case "requests":
		w.cloud.SetRemaining(left)
	}
}

func (w *world) mend(*rapid.T) { w.endTroubles() }

// endTroubles ends the faults, the shortages and the protection of servers, and revives the dead Nodes and the view.
func (w *world) endTroubles() {
	clear(w.dead)
	w.restoreView()
	w.cloud.ClearFaults()
	w.cloud.SetQuota(simulator.Unlimited)
	w.cloud.SetStock("cx23", "fsn1", simulator.Unlimited)
	w.cloud.SetStock("cax11", "fsn1", simulator.Unlimited)
	for _, s := range w.ours() {
		w.cloud.UpdateServer(s.ID, func(s *simulator.Server) { s.Protected = false })
	}
}

func (w *world) changeBootTime(t *rapid.T) {
	boot := rapid.SampledFrom([]time.Duration{
		creationTimeout + 90*time.Second, creationTimeout + time.Second, bootTime,
	}).Draw(t, "boot")
	w.cloud.SetBootTime(boot)
	w.exact = w.exact && boot < creationTimeout // A late server is both reported and kept.
}

// toggleNeighbour starts or stops a client that has used up most of the budget, and takes 60% of the refill.
func (w *world) toggleNeighbour(*rapid.T) {
	if w.stopNeighbour != nil {
		w.stopNeighbour()
		w.stopNeighbour = nil
		return
	}
	w.cloud.SetRemaining(20)
	w.stopNeighbour = w.shareBudget(sixtyPercentOfTheRefill)
}

// meddle is someone else at work in the project or the cluster.
func (w *world) meddle(t *rapid.T) {
	what := rapid.SampledFrom([]string{"claim", "remove", "protect", "relabel"}).Draw(t, "what")
	if what == "claim" && w.claimable != 0 {
		delete(w.foreign, w.claimable)
		w.claimed, w.exact = true, false
		w.NodeGroupForNode(nodeOf(w.claimable))
	}
	ours := w.ours()
	if what == "claim" || len(ours) == 0 {
		return
	}
	// People are drawn to the servers that do not work.
	broken := slices.DeleteFunc(slices.Clone(ours), func(s simulator.Server) bool { return s.Ran })
	if len(broken) > 0 {
		ours = broken
	}
	switch id := ours[rapid.IntRange(0, len(ours)-1).Draw(t, "server")].ID; what {
	case "remove":
		w.cloud.RemoveServer(id)
		w.exact = false
	case "protect":
		w.cloud.UpdateServer(id, func(s *simulator.Server) { s.Protected = true })
	case "relabel":
		labels := rapid.SampledFrom([]map[string]string{{}, {poolLabel: "debug"}}).Draw(t, "labels")
		w.cloud.UpdateServer(id, func(s *simulator.Server) { s.Labels = labels })
		w.released[id], w.exact = time.Now(), false
	}
}

func (w *world) reload(t *rapid.T) {
	content := w.file
	switch rapid.SampledFrom([]string{"ceiling", "fallbacks", "type", "pool", "half written"}).Draw(t, "change") {
	case "ceiling":
		content.ceiling = lowCeiling + highCeiling - content.ceiling
	case "fallbacks":
		content.fallbacks = rapid.SampledFrom([]string{bothFallbacks, `{"location": "nbg1"}`, ``}).Draw(t, "fallbacks")
		w.choicesChanged = true
	case "type":
		content.serverType = rapid.SampledFrom([]string{"cx33", "cx23"}).Draw(t, "type")
		w.choicesChanged = true
	case "pool":
		content.withoutDB, w.dbWasRemoved = !content.withoutDB, true
	case "half written":
		w.writeFile(`{"nodeConfigs": {`)
		return
	}
	w.writeConfig(content)
}

// outdate gives the pool web a reason to replace its servers, and says whether it may.
func (w *world) outdate(t *rapid.T) {
	content := w.file
	content.surge = rapid.SampledFrom([]int{1, 1, 3, 0}).Draw(t, "surge")
	if !w.watches {
		content.surge = 0 // replace needs a view.
	}
	switch rapid.SampledFrom([]string{"snapshot", "user data", "rollback"}).Draw(t, "change") {
	case "snapshot":
		w.cloud.AddSnapshot(0, "x86", map[string]string{"os": "talos"})
	case "user data":
		content.userData += "#"
	case "rollback":
		content.userData = strings.TrimSuffix(content.userData, "#")
	}
	w.writeConfig(content)
	w.exact = false
	w.run(3 * scanInterval)
}
