package standin

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
)

// newPodTime is how long the autoscaler waits for more pods, when all pending ones are new.
const newPodTime = 2 * time.Second

// simulation is the cluster as it will be, once the upcoming nodes have joined and pending pods have been placed.
type simulation struct {
	// nodes begin with those of the scan, in their order. Each is cloned before it is changed.
	nodes []*kube.Node
	// homeless are the pods that fit nowhere.
	homeless []*kube.Pod
}

func (a *Autoscaler) simulate(s *scan) *simulation {
	sim := &simulation{nodes: slices.Clone(s.cluster.Nodes)}
	waiting := slices.Clone(s.cluster.Pending)
	for _, n := range s.nodes {
		if a.deletions.isDraining(n.Name) {
			waiting = append(waiting, slices.DeleteFunc(slices.Clone(n.Pods), (*kube.Pod).IsStopping)...)
		}
	}
	if len(waiting) == 0 {
		return sim
	}
	for _, g := range s.groups {
		if a.awaits(g) {
			template := g.template()
			for range g.upcoming() {
				sim.nodes = append(sim.nodes, template.Clone())
			}
		}
	}
	stuck := map[*kube.Workload]bool{}
	for _, p := range waiting {
		if stuck[p.Workload] || !sim.place(p) {
			stuck[p.Workload] = true
			sim.homeless = append(sim.homeless, p)
		}
	}
	return sim
}

// awaits reports whether the group's missing nodes count as upcoming. Without a request, or in a backoff, they do not.
func (a *Autoscaler) awaits(g *scannedGroup) bool { return g.request != nil && !a.IsBackedOff(g.ID()) }

func (sim *simulation) place(p *kube.Pod) bool {
	i := slices.IndexFunc(sim.nodes, func(n *kube.Node) bool { return n.Fits(p, sim.nodes) })
	if i >= 0 {
		sim.add(i, p)
	}
	return i >= 0
}

func (sim *simulation) add(i int, p *kube.Pod) {
	sim.nodes[i] = sim.nodes[i].Clone()
	sim.nodes[i].Add(p)
}

// template is an empty copy of a real Node of the group, or else what the provider says of a new one.
func (g *scannedGroup) template() *kube.Node {
	if g.model == nil {
		return kube.NewNode(g.TemplateNodeInfo().Node)
	}
	node := g.model.DeepCopy()
	node.Name = "template-node-for-" + g.ID()
	node.Labels[corev1.LabelHostname] = node.Name
	removeTaint(node, candidateTaint)
	return kube.NewNode(node)
}

// option is a group's offer for the homeless pods.
type option struct {
	group *scannedGroup
	nodes []*kube.Node
	pods  []*kube.Pod
}

func (a *Autoscaler) scaleUp(s *scan, sim *simulation) (grew bool) {
	pods := slices.DeleteFunc(slices.Clone(sim.homeless), func(p *kube.Pod) bool {
		return !p.CreationTimestamp.Time.Before(s.now)
	})
	if !slices.ContainsFunc(pods, func(p *kube.Pod) bool { return s.now.Sub(p.CreationTimestamp.Time) >= newPodTime }) {
		return false
	}
	for len(pods) > 0 {
		best := a.choose(a.options(s, sim, pods))
		if best == nil || a.Increase(best.group.NodeGroup, len(best.nodes)) != nil {
			break
		}
		grew, best.group.target = true, best.group.TargetSize()
		if !a.SalvoScaleUp {
			break
		}
		sim.nodes = append(sim.nodes, best.nodes...)
		pods = slices.DeleteFunc(pods, func(p *kube.Pod) bool { return slices.Contains(best.pods, p) })
	}
	return grew
}

func (a *Autoscaler) mayGrow(g *scannedGroup) bool { return g.isHealthy() && !a.IsBackedOff(g.ID()) }

func (a *Autoscaler) options(s *scan, sim *simulation, pods []*kube.Pod) (options []*option) {
	for _, g := range s.groups {
		_, maxSize := a.connection.limits(g.group)
		room := maxSize - g.TargetSize()
		if room <= 0 || !a.mayGrow(g) {
			continue
		}
		if o := pack(pods, g.template(), room, sim.nodes); len(o.nodes) > 0 {
			o.group = g
			options = append(options, o)
		}
	}
	return options
}

// pack puts the largest pods first, each on the first new node that it fits.
func pack(pods []*kube.Pod, template *kube.Node, room int, others []*kube.Node) *option {
	size := func(p *kube.Pod) float64 {
		return float64(p.Workload.CPU)/float64(template.Allocatable.CPU) +
			float64(p.Workload.Memory)/float64(template.Allocatable.Memory)
	}
	o, all := &option{}, slices.Clone(others)
	for _, p := range slices.SortedStableFunc(slices.Values(pods), func(p, q *kube.Pod) int {
		return cmp.Compare(size(q), size(p))
	}) {
		i := slices.IndexFunc(o.nodes, func(n *kube.Node) bool { return n.Fits(p, all) })
		if i < 0 {
			if len(o.nodes) == room || !template.Fits(p, append(all, template)) {
				continue
			}
			i = len(o.nodes)
			o.nodes = append(o.nodes, template.Clone())
			all = append(all, o.nodes[i])
		}
		o.nodes[i].Add(p)
		o.pods = append(o.pods, p)
	}
	return o
}

// choose takes the first of equals, where the real autoscaler draws lots.
func (a *Autoscaler) choose(options []*option) *option {
	if a.Expander && len(options) > 0 {
		var offered []hetzner.ExpansionOption
		for _, o := range options {
			offered = append(offered, hetzner.ExpansionOption{
				NodeGroupID: o.group.ID(), NodeCount: len(o.nodes), Pods: len(o.pods),
			})
		}
		_, provider := a.connection.current()
		kept := provider.BestOptions(offered)
		options = slices.DeleteFunc(options, func(o *option) bool {
			return !slices.ContainsFunc(kept, func(k hetzner.ExpansionOption) bool {
				return k.NodeGroupID == o.group.ID()
			})
		})
	}
	if len(options) == 0 {
		return nil
	}
	return slices.MinFunc(options, func(o, p *option) int { return cmp.Compare(o.waste(), p.waste()) })
}

// waste is the least-waste expander's score: the unused shares of the new nodes' cores and memory.
func (o *option) waste() float64 {
	var cpu, memory int64
	for _, p := range o.pods {
		cpu += p.Workload.CPU
		memory += p.Workload.Memory << 20
	}
	capacity, nodes := o.nodes[0].Status.Capacity, int64(len(o.nodes))
	return 2 - float64(cpu)/float64(nodes*capacity.Cpu().MilliValue()) - float64(
		memory)/float64(nodes*capacity.Memory().Value())
}

// growToMin is --enforce-node-group-min-size, which asks no expander.
func (a *Autoscaler) growToMin(s *scan) (grew bool) {
	for _, g := range s.groups {
		minSize, _ := a.connection.limits(g.group)
		lacking := minSize - g.TargetSize()
		if lacking > 0 && a.mayGrow(g) {
			grew = a.Increase(g.NodeGroup, lacking) == nil || grew
		}
	}
	return grew
}
