package kube

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

const defaultStopTime = 20 * time.Second

// controller keeps the pods of a workload.
type controller struct {
	*Workload
	template *corev1.Pod
	// wanted is the number of replicas, or of a job's pods that have yet to finish.
	wanted, created int
	// pods are oldest first, without those that are stopping.
	pods   []*Pod
	budget *policyv1.PodDisruptionBudget
}

// Deploy adds a workload, whose name must be new.
func (c *Cluster) Deploy(workload Workload) {
	c.mu.Lock()
	defer c.mu.Unlock()
	workload.StopTime = cmp.Or(workload.StopTime, defaultStopTime)
	w := &controller{Workload: &workload, template: workload.template(), wanted: workload.Replicas}
	c.workloads = append(c.workloads, w)
	resource, _, owner := w.owner(w.wanted)
	c.create(resource, owner)
	if w.MaxUnavailable != nil {
		w.budget = w.disruptionBudget()
		c.create(budgets, w.budget)
	}
	if w.VolumeIn != "" {
		claim, volume := w.volume()
		c.create(claims, claim)
		c.create(volumes, volume)
	}
	if w.LocalVolume {
		w.volumeHost = &atomic.Pointer[string]{}
		c.create(claims, w.unboundClaim())
	}
	c.settle()
}

// Scale sets the replicas of a workload.
func (c *Cluster) Scale(name string, replicas int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if w := c.controller(name); w.wanted != replicas {
		w.wanted = replicas
		resource, _, owner := w.owner(replicas)
		c.update(resource, owner)
		c.settle()
	}
}

// RemoveBudget deletes the disruption budget of a workload.
func (c *Cluster) RemoveBudget(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := c.controller(name)
	c.delete(budgets, w.budget)
	w.budget = nil
}

// controller returns nil for a job that is done.
func (c *Cluster) controller(name string) *controller {
	if i := slices.IndexFunc(c.workloads, func(w *controller) bool { return w.Name == name }); i >= 0 {
		return c.workloads[i]
	}
	return nil
}

func (c *Cluster) keepReplicas(w *controller) {
	for len(w.pods) < w.wanted {
		w.created++
		pod := w.template.DeepCopy()
		pod.Name = fmt.Sprintf("%s-%d", w.Name, w.created)
		pod.UID, pod.CreationTimestamp = types.UID(pod.Name), metav1.Now()
		p := &Pod{Pod: pod, Workload: w.Workload, affinity: nodeaffinity.GetRequiredNodeAffinity(pod)}
		w.pods, c.pending = append(w.pods, p), append(c.pending, p)
		c.create(pods, pod)
	}
	for len(w.pods) > w.wanted {
		c.stop(w.leastWanted())
	}
}

// leastWanted ranks as the ReplicaSet controller: pending pods, then those with the
// lowest deletion cost, then those that share a Node with most others, then the youngest.
func (w *controller) leastWanted() *Pod {
	perNode := map[string]int{}
	for _, p := range w.pods {
		perNode[p.Spec.NodeName]++
	}
	scheduled := func(p *Pod) int { return min(len(p.Spec.NodeName), 1) }
	youngestFirst := slices.Clone(w.pods)
	slices.Reverse(youngestFirst)
	return slices.MinFunc(youngestFirst, func(a, b *Pod) int {
		return cmp.Or(
			cmp.Compare(scheduled(a), scheduled(b)),
			cmp.Compare(a.DeletionCost(), b.DeletionCost()),
			cmp.Compare(perNode[b.Spec.NodeName], perNode[a.Spec.NodeName]),
		)
	})
}

func (c *Cluster) updateBudget(w *controller) {
	if w.budget == nil {
		return
	}
	var healthy int32
	for _, n := range c.nodes {
		if n.IsReady() {
			healthy += int32(n.count(w.Name))
		}
	}
	desired := int32(max(0, w.wanted-*w.MaxUnavailable))
	if old := w.budget.Status; old.CurrentHealthy != healthy || old.ExpectedPods != int32(w.wanted) {
		w.budget.Status = policyv1.PodDisruptionBudgetStatus{
			ExpectedPods:       int32(w.wanted),
			DesiredHealthy:     desired,
			CurrentHealthy:     healthy,
			DisruptionsAllowed: max(0, healthy-desired),
		}
		c.update(budgets, w.budget)
	}
}

// Evict is the eviction API, for a pod of a workload. It refuses with 429 what the pod's budget does not allow.
func (c *Cluster) Evict(pod string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, n := range c.nodes {
		if i := slices.IndexFunc(n.Pods, func(p *Pod) bool { return p.Name == pod }); i >= 0 {
			return c.evict(n.Pods[i], n)
		}
	}
	return apierrors.NewNotFound(pods.GroupResource(), pod)
}

func (c *Cluster) evict(p *Pod, n *Node) error {
	if p.IsStopping() {
		return nil
	}
	w := c.controller(p.Workload.Name)
	if w.budget != nil {
		// A pod that is not Ready costs the budget nothing, but may go only while the budget is met.
		status := w.budget.Status
		if status.DisruptionsAllowed == 0 && (n.IsReady() || status.CurrentHealthy < status.DesiredHealthy) {
			return apierrors.NewTooManyRequests("the eviction would violate the disruption budget "+w.Name, 0)
		}
	}
	c.stats.Evictions++
	c.stop(p)
	c.updateBudget(w) // The pod's successor counts from the next step.
	return nil
}

// stop begins the deletion of a pod.
func (c *Cluster) stop(p *Pod) {
	switch {
	case p.IsStopping():
	case p.Spec.NodeName == "":
		c.stats.countWait(p)
		c.removePod(p)
	default:
		n := c.node(p.Spec.NodeName)
		c.disown(p)
		n.Pods[slices.Index(n.Pods, p)] = c.changePod(p, func(p *Pod) {
			grace := p.Spec.TerminationGracePeriodSeconds
			p.DeletionTimestamp = new(metav1.NewTime(time.Now().Add(time.Duration(*grace) * time.Second)))
			p.DeletionGracePeriodSeconds, p.end = grace, time.Now().Add(p.Workload.StopTime)
		})
	}
}

// endPods removes the pods that have finished or stopped. On a Node whose kubelet is silent, they linger.
func (c *Cluster) endPods() {
	if c.nextPodEnd.IsZero() || time.Now().Before(c.nextPodEnd) {
		return
	}
	c.nextPodEnd = time.Time{}
	for _, n := range c.nodes {
		for _, p := range slices.Clone(n.Pods) {
			switch {
			case p.end.IsZero():
			case time.Now().Before(p.end) || !c.machines[n.Server].silentSince.IsZero():
				c.expectEnd(p)
			case p.IsStopping():
				c.removePod(p)
			default:
				c.finish(p)
			}
		}
	}
}

func (c *Cluster) expectEnd(p *Pod) {
	if !p.end.IsZero() && (c.nextPodEnd.IsZero() || p.end.Before(c.nextPodEnd)) {
		c.nextPodEnd = p.end
	}
}

func (c *Cluster) finish(p *Pod) {
	w := c.controller(p.Workload.Name)
	c.removePod(p)
	c.stats.FinishedJobs++
	w.wanted--
	if w.wanted == 0 {
		resource, _, owner := w.owner(0)
		c.delete(resource, owner)
		c.workloads = slices.DeleteFunc(c.workloads, func(other *controller) bool { return other == w })
	}
}

// changePod returns the pod's next version, which the caller puts on its Node or among the pending.
func (c *Cluster) changePod(old *Pod, change func(*Pod)) *Pod {
	p := *old
	p.Pod = old.DeepCopy()
	change(&p)
	p.ResourceVersion = strconv.Itoa(c.version)
	if w := c.controller(p.Workload.Name); !p.IsStopping() {
		w.pods[slices.Index(w.pods, old)] = &p
	}
	c.expectEnd(&p)
	c.update(pods, p.Pod)
	return &p
}

func (c *Cluster) removePod(p *Pod) {
	c.disown(p)
	if n := c.node(p.Spec.NodeName); n != nil {
		n.Remove(p)
	}
	c.pending = slices.DeleteFunc(c.pending, func(other *Pod) bool { return other == p })
	c.delete(pods, p.Pod)
}

func (c *Cluster) disown(p *Pod) {
	if w := c.controller(p.Workload.Name); w != nil {
		w.pods = slices.DeleteFunc(w.pods, func(other *Pod) bool { return other == p })
	}
}
