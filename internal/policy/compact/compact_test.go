package compact

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
)

const first, firstUnwanted = -100_000, -200_000

// node has room for 10 cores and 10 bytes.
func node(name string, cores int64, edits ...func(*Node)) Node {
	n := Node{
		Name: name, Group: "web",
		Capacity: kubeview.Resources{"cpu": 10_000, "memory": 10}, Requested: kubeview.Resources{"cpu": cores * 1000},
	}
	for _, edit := range edits {
		edit(&n)
	}
	return n
}

func marked(cost int32) func(*Node)  { return func(n *Node) { n.Cost = cost } }
func memory(bytes int64) func(*Node) { return func(n *Node) { n.Requested["memory"] = bytes } }
func inGroup(id string) func(*Node)  { return func(n *Node) { n.Group = id } }
func large(n *Node)                  { n.Cores = 16 }
func unwanted(n *Node)               { n.Unwanted = true }
func kept(n *Node)                   { n.Kept = true }

func TestListHasTheNodesThatShouldGoNext(t *testing.T) {
	for name, c := range map[string]struct {
		nodes    []Node
		aboveMin map[string]int
		want     []Entry
	}{
		"an empty pool lists nothing": {want: []Entry{}},
		"a full pool lists one node": {
			nodes: []Node{node("a", 10), node("b", 10)},
			want:  []Entry{{"a", first}},
		},
		"the least requested cover the free capacity and a tenth": {
			nodes: []Node{node("a", 9), node("b", 7), node("c", 8), node("d", 9)},
			want:  []Entry{{"b", first}, {"c", first + 1}},
		},
		"no more are listed than cover it": {
			nodes: []Node{node("a", 9), node("b", 7), node("c", 9), node("d", 9)},
			want:  []Entry{{"b", first}},
		},
		"memory counts where it is scarcer than CPU": {
			nodes: []Node{node("a", 1, memory(10)), node("b", 2, memory(8))},
			want:  []Entry{{"b", first}},
		},
		"listed nodes keep their order and their costs": {
			nodes: []Node{node("a", 1), node("b", 5, marked(-70)), node("c", 9, marked(-90)), node("d", 2)},
			want:  []Entry{{"c", -90}, {"b", -70}, {"a", -69}},
		},
		"the last leave the list when the pool fills": {
			nodes: []Node{node("a", 9, marked(-70)), node("b", 10, marked(-90))},
			want:  []Entry{{"b", -90}},
		},
		"but not as soon as the others would cover it": {
			nodes: []Node{node("a", 5, marked(-70)), node("b", 7, marked(-90))},
			want:  []Entry{{"b", -90}, {"a", -70}},
		},
		"small servers go before a large one, even one that is listed and emptier": {
			nodes: []Node{node("a", 5, large, marked(-90)), node("b", 9), node("c", 8)},
			want:  []Entry{{"c", first}, {"b", first + 1}},
		},
		"but not before one that is unwanted": {
			nodes: []Node{node("a", 9, large, unwanted), node("b", 9)},
			want:  []Entry{{"a", firstUnwanted}},
		},
		"two nodes never share a cost": {
			nodes: []Node{node("a", 2, marked(-90)), node("b", 1, marked(-90))},
			want:  []Entry{{"b", -90}, {"a", -89}},
		},
		"costs start anew before they reach zero": {
			nodes: []Node{node("a", 1, marked(-2)), node("b", 1, marked(-1)), node("c", 2)},
			want:  []Entry{{"a", first}, {"b", first + 1}, {"c", first + 2}},
		},
		"a node that is kept leaves the list, and its room still counts": {
			nodes: []Node{node("a", 1, kept, marked(first)), node("b", 9), node("c", 8)},
			want:  []Entry{{"c", first}, {"b", first + 1}},
		},
		"an unwanted node comes first, and the others keep their costs": {
			nodes: []Node{node("a", 1, marked(-90)), node("b", 9, unwanted), node("c", 9)},
			want:  []Entry{{"b", firstUnwanted}, {"a", -90}},
		},
		"a node that is wanted again loses its place": {
			nodes: []Node{node("a", 9, marked(firstUnwanted)), node("b", 8)},
			want:  []Entry{{"b", first}},
		},
		"each group keeps its share of the min": {
			nodes:    []Node{node("a", 1), node("b", 2), node("c", 3, inGroup("big")), node("d", 4, inGroup("big"))},
			aboveMin: map[string]int{"web": 0, "big": 1},
			want:     []Entry{{"c", first}},
		},
		"the min does not keep an unwanted node": {
			nodes:    []Node{node("a", 1), node("b", 2, unwanted)},
			aboveMin: map[string]int{},
			want:     []Entry{{"b", firstUnwanted}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if c.aboveMin == nil {
				c.aboveMin = map[string]int{"web": len(c.nodes)}
			}
			require.Equal(t, c.want, List(c.nodes, c.aboveMin))
		})
	}
}

func TestListIsTheSameOnceItsCostsAreWritten(t *testing.T) {
	var nodes []Node
	for i := range int64(40) {
		n := node(fmt.Sprint(i), i*7%11)
		n.Unwanted, n.Kept = i%9 == 0, i%13 == 0
		nodes = append(nodes, n)
	}
	aboveMin := map[string]int{"web": len(nodes)}
	before := List(nodes, aboveMin)
	for _, entry := range before {
		for i := range nodes {
			if nodes[i].Name == entry.Node {
				nodes[i].Cost = entry.Cost
			}
		}
	}
	require.Greater(t, len(before), 10)
	require.Equal(t, before, List(nodes, aboveMin))
}
