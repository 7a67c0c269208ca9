package kube

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// schedule binds each pending pod that fits somewhere, and marks the others as unschedulable.
func (c *Cluster) schedule() {
	var left []*Pod
	stuck := map[*Workload]bool{}
	for _, p := range c.pending {
		var best *Node
		if !stuck[p.Workload] {
			best = c.bestNode(p)
		}
		if best != nil {
			c.bind(p, best)
			continue
		}
		stuck[p.Workload] = true
		if len(p.Status.Conditions) == 0 {
			p = c.changePod(p, func(p *Pod) {
				p.Status.Conditions = []corev1.PodCondition{{
					Type:               corev1.PodScheduled,
					Status:             corev1.ConditionFalse,
					Reason:             corev1.PodReasonUnschedulable,
					LastTransitionTime: metav1.Now(),
				}}
			})
		}
		left = append(left, p)
	}
	c.pending = left
}

// bestNode spreads, as the real scheduler does: it takes the emptiest Node, and
// the oldest of equals. A PreferNoSchedule taint outweighs any amount of room.
func (c *Cluster) bestNode(p *Pod) (best *Node) {
	var lowest float64
	for _, n := range c.nodes {
		if !n.Fits(p, c.nodes) {
			continue
		}
		load := float64(n.Requested.CPU+p.Workload.CPU)/float64(n.Allocatable.CPU) +
			float64(n.Requested.Memory+p.Workload.Memory)/float64(n.Allocatable.Memory)
		if n.repels(p, corev1.TaintEffectPreferNoSchedule) {
			load += 2
		}
		if best == nil || load < lowest {
			best, lowest = n, load
		}
	}
	return best
}

func (c *Cluster) bind(p *Pod, n *Node) {
	c.stats.countWait(p)
	if w := p.Workload; w.LocalVolume && w.volumeHost.Load() == nil {
		c.provision(w, n)
	}
	n.Add(c.changePod(p, func(p *Pod) {
		p.Spec.NodeName, p.Status = n.Name, runningStatus()
		if p.Workload.ReadyAfter > 0 {
			p.Status.Conditions[1].Status = corev1.ConditionFalse
		}
		if p.Workload.Length > 0 {
			p.end = time.Now().Add(p.Workload.Length)
		}
	}))
}

func runningStatus() corev1.PodStatus {
	now := metav1.Now()
	return corev1.PodStatus{Phase: corev1.PodRunning, StartTime: &now, Conditions: []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: now},
		{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: now},
	}}
}
