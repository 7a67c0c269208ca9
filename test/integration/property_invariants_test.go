package integration_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// checkAlways runs after every move and every loop.
func (w *world) checkAlways() {
	w.checkLimits()
	w.checkOthersServers()
	w.checkHolder()
	w.checkFallbacks()
	w.checkAddresses()
	w.checkMarks()
	for _, n := range w.kube().Snapshot().Nodes {
		w.hadNode[n.Server] = true
	}
	for _, s := range w.cloud.Deleted() {
		leftNoTrace := s.Status == simulator.Off && !w.hadNode[s.ID] // As when it ran while no replica led.
		require.True(w.t, !s.Ran || leftNoTrace || w.asked[s.ID], "%s ran, and was deleted unasked", s.Name)
	}
	require.Empty(w.t, w.audit.strays(), "a replica wrote although the autoscaler was not calling it")
}

// checkLimits holds max and the ceilings, but for the last creates of a former leader.
// A replacement may pass max by the surge, and only one of a pair counts toward the cost.
func (w *world) checkLimits() {
	perPool, cost, dbCost := map[string]int{}, 0.0, 0.0
	prices, replacedOnce := map[string]float64{}, map[string]bool{}
	// The oldest comes first, so the sums are of servers that were there when s was bought.
	for _, s := range w.withoutLingering() {
		create, pool, old, price := w.audit.createOf(s.Name),
			s.Labels[poolLabel], s.Labels[replacesLabel], monthlyPrice[s.Type]
		require.False(w.t, old != "" && replacedOnce[old], "server %s has two replacements", old)
		if replacedOnce[old] = true; create.late {
			continue
		}
		perPool[pool]++
		if s.Type == "cx43" { // A size of the pool db, with twice its cores.
			perPool[pool]++
		}
		if pool != "db" || !w.dbWasRemoved {
			prices[strconv.FormatInt(s.ID, 10)], cost = price, cost+price-prices[old]
		}
		most := limits[pool].max + w.surge
		if pool == "db" {
			most, dbCost = limits[pool].max, dbCost+price
		}
		// Above a ceiling that was lowered, a replacement may still be bought if it costs no more.
		raises := old == "" || prices[old] > 0 && price > prices[old]
		if perPool[pool] > most || raises && cost > max(create.ceiling, w.keptUnder[s.ID])+1e-6 ||
			dbCost > dbCeiling(w.file.poolCeiling) {
			require.FailNow(w.t, fmt.Sprintf("with %s, its pool has %d of %d servers, db costs %.2f, "+
				"and all %.2f of %g", s.Name, perPool[pool], most, dbCost, cost, create.ceiling))
		}
	}
}

// withoutLingering leaves out each dead server that has stayed until its replacement became a member.
func (w *world) withoutLingering() []simulator.Server {
	ours := w.ours()
	for _, s := range ours {
		if old := s.Labels[replacesLabel]; old != "" {
			w.boughtFor[s.ID] = old
		} else if old, isNew := w.boughtFor[s.ID]; isNew {
			id, _ := strconv.ParseInt(old, 10, 64)
			if _, judged := w.lingering[id]; !judged {
				w.lingering[id] = w.node(id) == nil || !w.node(id).IsReady()
				for _, each := range ours {
					w.keptUnder[each.ID] = w.audit.ceilingOf(w.replica)
				}
			}
		}
	}
	return slices.DeleteFunc(ours, func(s simulator.Server) bool { return w.lingering[s.ID] })
}

func (w *world) checkOthersServers() {
	// readToDelete is the longest that the provider may take from reading a server to deleting it, on a scarce budget.
	const readToDelete = time.Minute
	foreign := 0
	for _, s := range w.cloud.Servers() {
		if before, ok := w.foreign[s.ID]; ok {
			foreign++
			require.Equal(w.t, before, s, "a foreign server was touched")
			require.Nil(w.t, w.NodeGroupForNode(madeUpNodes(s.ID)[0]), "%s is counted", s.Name)
		}
	}
	require.Len(w.t, w.foreign, foreign, "a foreign server was deleted")
	for id, released := range w.released {
		if w.audit.lastDeleteOf(id).After(released.Add(readToDelete)) {
			require.FailNow(w.t,
				fmt.Sprintf("a deletion of server %d was sent long after a person took it out of its pool", id))
		}
	}
}

func (w *world) checkFallbacks() {
	// closeTime is how long a choice that filled half an order is closed, whatever the others do.
	const closeTime = 5*time.Minute + scanInterval
	for _, match := range halfFilled.FindAllStringSubmatch(w.logs.unread(), -1) {
		w.closedUntil[match[1]] = time.Now().Add(closeTime)
	}
	choices := []string{first, second, third}
	for i, id := range choices[:2] {
		if w.choicesChanged || !w.ranOut[id] || !w.autoscaler().IsBackedOff(id) {
			return
		}
		next := w.group(choices[i+1])
		if time.Now().Before(w.closedUntil[next.ID()]) {
			continue
		}
		if next.MaxSize() <= next.TargetSize() { // A full pool looks the same, and only the metric tells them apart.
			require.InDelta(w.t, 1, w.metric("fallback_open", next.ID()), 0,
				"every choice before %s is backed off", next.ID())
		}
	}
}

var (
	halfFilled = regexp.MustCompile(`group="(\S+)" shortfall=`)
	shortfalls = regexp.MustCompile(`shortfall=(\d+)`)
	outdated   = regexp.MustCompile(`count=(\d+) reason="they were ordered as another type`)
)

// dropped is how many orders the provider has said that it left for the autoscaler to place again.
func (w *world) dropped(saying *regexp.Regexp) (orders int) {
	for _, match := range saying.FindAllStringSubmatch(w.logs.String(), -1) {
		n, _ := strconv.Atoi(match[1])
		orders += n
	}
	return orders
}

// await runs the autoscaler until problem finds none.
func (w *world) await(patience time.Duration, problem func() string) {
	for deadline := time.Now().Add(patience); problem() != ""; w.run(scanInterval) {
		if time.Now().After(deadline) {
			require.FailNow(w.t, fmt.Sprintf("after %s without trouble: %s", patience, problem()))
		}
	}
}

// checkAtRest ends the troubles and requires that all comes right by itself.
func (w *world) checkAtRest() {
	mended := time.Now()
	w.endTroubles()
	w.kube().Scale(service.Name, 0)
	w.deleteClaim()
	for _, n := range w.kube().Snapshot().Nodes {
		w.kube().UpdateNode(n.Name, func(n *corev1.Node) { delete(n.Annotations, replaceAnnotation) })
	}
	w.cloud.SetBootTime(bootTime)
	w.writeConfig(fileContent{
		ceiling: highCeiling, fallbacks: bothFallbacks, userData: "at rest",
		subnet: w.file.subnet, poolCeiling: w.file.poolCeiling, sizes: w.file.sizes, primaryIPs: w.file.primaryIPs,
	})
	w.run(time.Minute)
	w.await(40*time.Minute, func() string { return w.unsettled(mended) })
	w.checkAddressesAtRest()

	delivered := len(w.ours())
	for _, s := range w.cloud.Deleted() {
		if s.Ran && s.ID != w.claimable {
			delivered++
		}
	}
	if w.exact {
		require.Equal(w.t, w.owed-w.dropped(shortfalls)-w.dropped(outdated), delivered,
			"each order is delivered once, or reported")
	}
}

// unsettled says how the provider and the project differ from a state of rest, if they do.
func (w *world) unsettled(mended time.Time) string {
	want := map[string]hetzner.InstanceState{}
	for _, s := range w.ours() {
		want[nodeOf(s.ID).Spec.ProviderID] = hetzner.InstanceRunning
		switch {
		case s.Status == simulator.Off && !s.Created.After(w.began.Add(lastWrite)):
			// To a later leader, a server that is off beyond the creation timeout was switched off by someone.
		case w.switchedOff[s.ID]:
		case s.Status != simulator.Running:
			return fmt.Sprintf("%s is %s", s.Name, s.Status)
		case s.Network == 0 && s.Created.After(mended.Add(-time.Minute)):
			return s.Name + " is unattached"
		}
	}
	listed, mins := map[string]hetzner.InstanceState{}, 0
	for _, g := range w.NodeGroups() {
		mins += g.MinSize()
		for _, instance := range g.Nodes() {
			listed[instance.ID] = instance.State
		}
	}
	if id := nodeOf(w.claimable).Spec.ProviderID; w.claimed && listed[id] != 0 {
		want[id] = hetzner.InstanceRunning
	}
	switch size := w.poolSize("web") + w.poolSize("db"); {
	case !maps.Equal(want, listed):
		return fmt.Sprintf("the instances are %v, and the project has %v", listed, want)
	case size != len(want):
		return fmt.Sprintf("the target sizes add up to %d for %d servers", size, len(want))
	case w.metric("reload_failing") > 0 || w.metric("monthly_cost_limit") < highCeiling ||
		slices.ContainsFunc([]string{first, second, third, "db"}, func(id string) bool {
			return w.NodeGroup(id) == nil
		}):
		return "the config file is not in effect"
	case w.metric("group_blocked") > 0:
		return "a group is blocked"
	case w.autoscaler().Deletions() > 0:
		return "the autoscaler still counts a deletion, which blocks its drains"
	}
	return differs("the sum of the mins", limits["web"].min+limits["db"].min, mins)
}

// checkEveryGroupGrows has each group deliver a server, and each choice then sell out for the next.
func (w *world) checkEveryGroupGrows() {
	w.cloud.SetLateStockOut(false)
	w.mayFallBack, w.serversJoin, w.flags.ScaleDownEnabled = true, true, false
	w.run(time.Minute)
	w.await(3*time.Minute, func() string { return differs("stale view", 0, int(w.metric("cluster_view_stale"))) })
	w.autoscaler().ForgetBackoffs()
	w.makeRoom("db", 3) // One larger size may fill its own ceiling.
	w.makeRoom("web", 3)
	w.requireGrowth("db")
	w.requireGrowth(first)
	for _, step := range []struct{ soldOut, serverType, next string }{
		{first, "cx23", second}, {second, "cax11", third},
	} {
		w.cloud.SetStock(step.serverType, "fsn1", 0)
		size := w.size(step.soldOut)
		require.NoError(w.t, w.autoscaler().Increase(w.group(step.soldOut), 1))
		w.await(3*time.Minute, func() string {
			return differs(step.soldOut+"'s size", size, max(size, w.size(step.soldOut)))
		})
		w.requireGrowth(step.next)
	}
}

func (w *world) makeRoom(pool string, room int) {
	for _, s := range w.ours() {
		if s.Labels[poolLabel] == pool && w.poolSize(pool)+room > limits[pool].max {
			w.asked[s.ID] = true
			w.cloud.SetRemaining(100) // Without any budget, a deletion may fail.
			nodes := madeUpNodes(s.ID)[:1]
			require.NoError(w.t, w.NodeGroupForNode(nodes[0]).DeleteNodes(w.ctx, nodes))
		}
	}
}

func (w *world) requireGrowth(id string) {
	w.await(6*time.Minute, func() string { return differs(id+"'s room", 1, min(w.group(id).MaxSize()-w.size(id), 1)) })
	before := w.group(id).Nodes()
	isNew := func(in hetzner.Instance) bool {
		return !slices.ContainsFunc(before, func(old hetzner.Instance) bool { return old.ID == in.ID })
	}
	require.NoError(w.t, w.autoscaler().Increase(w.group(id), 1))
	w.await(5*time.Minute, func() string {
		if slices.ContainsFunc(w.running(id), isNew) {
			return ""
		}
		return id + " has no new running server"
	})
}

func differs(what string, want, got int) string {
	if want == got {
		return ""
	}
	return fmt.Sprintf("%s: want %d, got %d", what, want, got)
}
