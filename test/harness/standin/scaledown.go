package standin

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
)

const (
	scaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	safeToEvict       = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	// candidateTaint keeps new pods off an unneeded Node. A loop changes it on up to ten.
	candidateTaint, candidateTaintsPerLoop = "DeletionCandidateOfClusterAutoscaler", 10
	// recheckTime is --unremovable-node-recheck-timeout.
	recheckTime = 5 * time.Minute
)

// planner finds the Nodes whose pods have room elsewhere.
type planner struct {
	// unneeded is since when each Node has been so, in every loop.
	unneeded         map[string]time.Time
	unremovableUntil map[string]time.Time
	// hints are the Nodes on which the last loop found room for pods.
	hints map[string]string
	// lastFit is where the search for room goes on. The real one goes round too.
	lastFit int
}

// candidate is a Node that might go. Its index is that in the scan and in the simulation.
type candidate struct {
	scannedNode
	index     int
	needDrain bool
}

func (a *Autoscaler) scaleDown(s *scan, sim *simulation) (began bool) {
	unneeded := a.findUnneeded(s, sim)
	defer a.markCandidates(s)
	if s.now.Before(a.lastScaleUp.Add(a.ScaleDownDelayAfterAdd)) {
		return false
	}
	sizes := map[string]int{}
	for _, g := range s.groups {
		sizes[g.ID()] = g.TargetSize() - a.deletions.count(g.ID())
	}
	for _, c := range unneeded {
		wait := c.group.options.ScaleDownUnneededTime
		if !c.IsReady() {
			wait = c.group.options.ScaleDownUnreadyTime
		}
		minSize, _ := a.connection.limits(c.answer)
		if wait > 0 && s.now.Sub(a.planner.unneeded[c.Name]) <= wait || sizes[c.group.ID()] <= minSize {
			continue
		}
		sizes[c.group.ID()]--
		began = a.beginDeletion(c.Node, c.group.ID(), c.needDrain) || began
	}
	return began
}

// findUnneeded returns the empty Nodes first.
func (a *Autoscaler) findUnneeded(s *scan, sim *simulation) (unneeded []candidate) {
	p := &a.planner
	candidates := a.candidates(s, sim)
	slices.SortStableFunc(candidates, func(c, d candidate) int {
		return cmp.Or(falseFirst(c.needDrain, d.needDrain),
			falseFirst(p.unneeded[c.Name].IsZero(), p.unneeded[d.Name].IsZero()))
	})
	// Pods move only to Nodes that exist and stay.
	closed := map[int]bool{}
	for i := range sim.nodes {
		if len(candidates) > 0 && (i >= len(s.nodes) || a.deletions.has(s.nodes[i].Name)) {
			closed[i] = true
		}
	}
	allowed, since, hints := maps.Clone(s.cluster.DisruptionsAllowed), map[string]time.Time{}, map[string]string{}
	for _, c := range candidates {
		pods := podsToMove(sim.nodes[c.index])
		closed[c.index] = true
		if slices.ContainsFunc(pods, func(pod *kube.Pod) bool {
			return blocks(pod, allowed)
		}) || !p.move(sim, c.index, closed, hints) {
			closed[c.index] = false
			p.unremovableUntil[c.Name] = s.now.Add(recheckTime)
			continue
		}
		for _, pod := range pods {
			if _, budgeted := allowed[pod.Workload.Name]; budgeted {
				allowed[pod.Workload.Name]--
			}
		}
		c.needDrain, since[c.Name] = len(pods) > 0, cmp.Or(p.unneeded[c.Name], s.now)
		unneeded = append(unneeded, c)
	}
	p.unneeded, p.hints = since, hints
	slices.SortStableFunc(unneeded, func(c, d candidate) int { return falseFirst(c.needDrain, d.needDrain) })
	return unneeded
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

func (a *Autoscaler) candidates(s *scan, sim *simulation) (candidates []candidate) {
	for i, n := range s.nodes {
		switch {
		case n.group == nil, n.notStarted && a.awaits(n.group), n.Annotations[scaleDownDisabled] == "true":
		case utilization(sim.nodes[i]) > n.group.options.ScaleDownUtilizationThreshold:
		case a.deletions.has(n.Name), wasJustTainted(n.Node), s.now.Before(a.planner.unremovableUntil[n.Name]):
		default:
			if minSize, _ := a.connection.limits(n.answer); n.group.TargetSize() > minSize {
				candidates = append(candidates, candidate{n, i, len(podsToMove(sim.nodes[i])) > 0})
			}
		}
	}
	return candidates
}

func utilization(n *kube.Node) float64 {
	requested := n.Requested
	for _, p := range n.Pods {
		if isStuck(p) {
			requested.CPU -= p.Workload.CPU
			requested.Memory -= p.Workload.Memory
		}
	}
	return max(float64(requested.CPU)/float64(n.Allocatable.CPU),
		float64(requested.Memory)/float64(n.Allocatable.Memory))
}

// isStuck reports whether a pod should have stopped long ago, as on a dead Node. It then counts for nothing.
func isStuck(p *kube.Pod) bool {
	const slack = 30 * time.Second
	return p.IsStopping() &&
		time.Since(p.DeletionTimestamp.Time) > time.Duration(*p.Spec.TerminationGracePeriodSeconds)*time.Second+slack
}

func podsToMove(n *kube.Node) []*kube.Pod { return slices.DeleteFunc(slices.Clone(n.Pods), isStuck) }

// blocks reports whether a pod keeps its Node from being drained.
func blocks(p *kube.Pod, disruptionsAllowed map[string]int) bool {
	if allowed, budgeted := disruptionsAllowed[p.Workload.Name]; budgeted && allowed < 1 {
		return true
	}
	if said, ok := p.Annotations[safeToEvict]; ok {
		return said == "false"
	}
	if _, budgeted := disruptionsAllowed[p.Workload.Name]; p.Namespace == metav1.NamespaceSystem && !budgeted {
		return time.Since(p.CreationTimestamp.Time) <= time.Hour
	}
	return metav1.GetControllerOf(p) == nil || slices.ContainsFunc(p.Spec.Volumes, func(v corev1.Volume) bool {
		return v.HostPath != nil || v.EmptyDir != nil && v.EmptyDir.Medium != corev1.StorageMediumMemory
	})
}

// move puts all pods of a Node on others in the simulation, or none.
func (p *planner) move(sim *simulation, from int, closed map[int]bool, hints map[string]string) bool {
	pods := podsToMove(sim.nodes[from])
	if len(pods) == 0 {
		return true
	}
	trial := &simulation{nodes: slices.Clone(sim.nodes)}
	trial.nodes[from] = kube.NewNode(sim.nodes[from].Node)
	for _, pod := range pods {
		to := p.findRoom(trial.nodes, pod, closed)
		if to < 0 {
			return false
		}
		trial.add(to, pod)
		hints[pod.Name] = trial.nodes[to].Name
	}
	sim.nodes = trial.nodes
	return true
}

func (p *planner) findRoom(nodes []*kube.Node, pod *kube.Pod, closed map[int]bool) int {
	fits := func(i int) bool { return i >= 0 && !closed[i] && nodes[i].Fits(pod, nodes) }
	if hinted := slices.IndexFunc(nodes, func(n *kube.Node) bool { return n.Name == p.hints[pod.Name] }); fits(hinted) {
		return hinted
	}
	for step := range nodes {
		if i := (p.lastFit + 1 + step) % len(nodes); fits(i) {
			p.lastFit = i
			return i
		}
	}
	return -1
}

func (a *Autoscaler) markCandidates(s *scan) {
	changed := 0
	for _, n := range s.nodes {
		_, unneeded := a.planner.unneeded[n.Name]
		if n.group == nil || unneeded == n.HasTaint(candidateTaint) ||
			a.deletions.has(n.Name) || changed == candidateTaintsPerLoop {
			continue
		}
		changed++
		a.Cluster.UpdateNode(n.Name, func(node *corev1.Node) {
			removeTaint(node, candidateTaint)
			if unneeded {
				addTaint(node, candidateTaint, corev1.TaintEffectPreferNoSchedule)
			}
		})
	}
}
