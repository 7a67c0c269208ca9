// Package compact picks the nodes of a pool that should empty next. A shrinking
// ReplicaSet takes one pod from each crowded node, so all nodes stay half full.
// With a lower deletion cost on a few nodes' pods, it empties those instead.
//
// The rule keeps no state. It reads the last list from the costs that the pods carry.
package compact

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
)

// headroom is the share of a pool that is listed beyond its free capacity, so
// that the next node is marked before the ReplicaSets reach it.
const headroom = 0.1

// A band is a range of deletion costs. A node keeps its cost for as long as it
// is listed, so the pods behind it need no write when the first node goes.
type band struct{ first, last int32 }

var (
	unwantedBand = band{-200_000, -100_001}
	ordinaryBand = band{-100_000, -1}
)

func (b band) has(cost int32) bool { return b.first <= cost && cost <= b.last }

// Node is a working node of the pool.
type Node struct {
	Name, Group string
	// Cores are its server's. Small servers go first, as the cores of large ones cost less.
	Cores int
	// Capacity is what DaemonSets leave, and Requested what the other pods ask for.
	Capacity, Requested kubeview.Resources
	// Cost is what its pods were marked with, or 0.
	Cost int32
	// Unwanted is set if the pool wants it replaced.
	Unwanted bool
	// Kept is set if the autoscaler would not remove it, even with all its marked pods gone.
	Kept bool
}

func (n Node) band() band {
	if n.Unwanted {
		return unwantedBand
	}
	return ordinaryBand
}

// place sorts the nodes of one band and size: listed ones keep their order, and the others follow.
func (n Node) place() int32 {
	if n.band().has(n.Cost) {
		return n.Cost
	}
	return n.band().last
}

// Entry is a listed node, and the deletion cost for its pods.
type Entry struct {
	Node string
	Cost int32
}

// List returns the nodes that should go next, first to last.
// aboveMin says how many nodes each group can lose before the pool's min keeps the rest.
func List(nodes []Node, aboveMin map[string]int) []Entry {
	scarce := scarcest(nodes)
	capacity, requested := total(nodes, scarce)
	margin := int64(headroom * float64(capacity))
	toCover := capacity - requested + margin

	candidates := slices.DeleteFunc(slices.Clone(nodes), func(n Node) bool { return n.Kept })
	slices.SortFunc(candidates, func(a, b Node) int {
		return cmp.Or(
			cmp.Compare(a.band().first, b.band().first),
			cmp.Compare(a.Cores, b.Cores),
			cmp.Compare(a.place(), b.place()),
			cmp.Compare(a.Requested[scarce], b.Requested[scarce]),
			cmp.Compare(a.Name, b.Name),
		)
	})
	var listed []Node
	taken := map[string]int{}
	for _, n := range candidates {
		// A listed node stays a little longer, or its pods would be written at each swing of the load.
		isNeeded := toCover > 0 || n.Cost != 0 && toCover+margin/2 > 0
		if !isNeeded && len(listed) > 0 {
			break
		}
		// The min does not keep an unwanted node, as another takes its place.
		if !n.Unwanted && taken[n.Group] >= aboveMin[n.Group] {
			continue
		}
		taken[n.Group]++
		toCover -= n.Capacity[scarce]
		listed = append(listed, n)
	}
	return withCosts(listed)
}

func total(nodes []Node, resource corev1.ResourceName) (capacity, requested int64) {
	for _, n := range nodes {
		capacity += n.Capacity[resource]
		requested += n.Requested[resource]
	}
	return capacity, requested
}

// scarcest picks the resource of which the pool has least to spare. That one decides how many nodes it needs.
func scarcest(nodes []Node) corev1.ResourceName {
	allCPU, cpu := total(nodes, corev1.ResourceCPU)
	allMemory, memory := total(nodes, corev1.ResourceMemory)
	if float64(memory)*float64(allCPU) > float64(cpu)*float64(allMemory) {
		return corev1.ResourceMemory
	}
	return corev1.ResourceCPU
}

// withCosts gives each node a higher cost than the one before it. It changes as few as it can.
func withCosts(listed []Node) []Entry {
	entries := make([]Entry, len(listed))
	for i, n := range listed {
		cost := n.band().first
		// Near the band's end, a node starts it anew. The others then follow, one write for each pod.
		if n.band().has(n.Cost) && n.Cost < n.band().last-int32(len(listed)) {
			cost = n.Cost
		}
		if i > 0 {
			cost = max(cost, entries[i-1].Cost+1)
		}
		entries[i] = Entry{n.Name, cost}
	}
	return entries
}
