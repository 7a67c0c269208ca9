package kubeview

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
)

// NodesNeeded returns how many new Nodes of a template the movable pods need,
// which is 0 for an empty Node. If a pod fits none, misfit names it and says why.
func (n *Node) NodesNeeded(template *corev1.Node) (count int, misfit string) {
	return n.copiesNeeded(newHost(template, n))
}

// NodesLike is NodesNeeded for a Node that exists, as it would be without its movable pods.
func (n *Node) NodesLike(other *Node) (count int, misfit string) {
	emptied := *other
	emptied.Pods = slices.DeleteFunc(slices.Clone(other.Pods), (*Pod).Movable)
	return n.copiesNeeded(hostOf(&emptied))
}

func (n *Node) copiesNeeded(empty *host) (count int, misfit string) {
	var hosts []*host
	for _, pod := range n.largestFirst() {
		if placeOnFirst(hosts, pod) {
			continue
		}
		if why := empty.refusal(pod); why != "" {
			return 0, fmt.Sprintf("pod %s %s", pod, why)
		}
		another := empty.clone()
		another.add(pod.Pod)
		hosts = append(hosts, another)
	}
	return len(hosts), ""
}

// FitsOn reports whether the movable pods fit in the room that other Nodes have
// free. It passes over nil, the Node itself, and Nodes that take no pods.
func (n *Node) FitsOn(others ...*Node) bool {
	var hosts []*host
	for _, other := range others {
		if other != nil && other.Name != n.Name && other.Ready && !other.Cordoned && !other.Draining {
			hosts = append(hosts, hostOf(other))
		}
	}
	for _, pod := range n.largestFirst() {
		if !placeOnFirst(hosts, pod) {
			return false
		}
	}
	return true
}

// PendingThatFits returns a pending pod that would fit a new Node of a template,
// or nil. A Node of the same pool, if not nil, shows what DaemonSets would take.
func (s *Snapshot) PendingThatFits(template *corev1.Node, sibling *Node) *Pod {
	if len(s.Pending()) == 0 {
		return nil
	}
	empty := newHost(template, cmp.Or(sibling, &Node{}))
	for _, pod := range s.Pending() {
		if empty.lacks(pod) == "" && empty.refusal(newCandidate(pod)) == "" {
			return pod
		}
	}
	return nil
}

// candidate is a pod that looks for a host, with its constraints decoded.
type candidate struct {
	*Pod
	spec   *corev1.PodSpec
	avoids []avoided
}

func newCandidate(pod *Pod) candidate {
	return candidate{pod, pod.constraints.decode(), avoidedBy(pod)}
}

// largestFirst orders the movable pods by their largest share of any of the Node's resources.
func (n *Node) largestFirst() []candidate {
	share := func(pod candidate) (largest float64) {
		for _, request := range pod.requests {
			largest = max(largest, float64(request.amount)/float64(max(1, n.Allocatable[request.name.Value()])))
		}
		return largest
	}
	pods := lo.Map(n.movablePods(), func(pod *Pod, _ int) candidate { return newCandidate(pod) })
	slices.SortStableFunc(pods, func(a, b candidate) int { return cmp.Compare(share(b), share(a)) })
	return pods
}

func placeOnFirst(hosts []*host, pod candidate) bool {
	for _, h := range hosts {
		if h.refusal(pod) == "" {
			h.add(pod.Pod)
			return true
		}
	}
	return false
}

// host is a real or an imagined Node that is being filled.
type host struct {
	name   string
	labels map[string]string
	taints []corev1.Taint
	free   Resources
	pods   []*Pod
}

func hostOf(node *Node) *host {
	h := &host{name: node.Name, labels: node.Labels, taints: node.Taints, free: Resources{}}
	maps.Copy(h.free, node.Allocatable)
	for _, pod := range node.Pods {
		h.add(pod)
	}
	return h
}

// newHost imagines a new Node of a template. A template knows only what is
// configured, so a real Node of the pool supplies the rest: its DaemonSets, the
// labels and resources that agents add, and the true size of its own type.
func newHost(template *corev1.Node, sibling *Node) *host {
	imagined := &Node{
		Name:        template.Name,
		Labels:      lo.Assign(sibling.Labels, template.Labels),
		Taints:      slices.DeleteFunc(slices.Clone(template.Spec.Taints), sibling.isTransient),
		Allocatable: sibling.Allocatable,
		Pods:        lo.Filter(sibling.Pods, func(pod *Pod, _ int) bool { return pod.role == perNode }),
	}
	serverType := sibling.Labels[corev1.LabelInstanceTypeStable]
	if serverType == "" || serverType != template.Labels[corev1.LabelInstanceTypeStable] {
		imagined.Allocatable = lo.Assign(sibling.Allocatable, resourcesOf(template.Status.Allocatable))
	}
	return hostOf(imagined)
}

func (h *host) clone() *host {
	clone := *h
	clone.free = maps.Clone(h.free)
	clone.pods = slices.Clone(h.pods)
	return &clone
}

func (h *host) add(pod *Pod) {
	h.pods = append(h.pods, pod)
	for _, request := range pod.requests {
		h.free[request.name.Value()] -= request.amount
	}
}

// lacks returns a resource of which the pod requests more than is free, or "".
func (h *host) lacks(pod *Pod) corev1.ResourceName {
	for _, request := range pod.requests {
		if request.amount > h.free[request.name.Value()] {
			return request.name.Value()
		}
	}
	return ""
}

// refusal says why the pod cannot run on the host, or returns "".
func (h *host) refusal(pod candidate) string {
	if resource := h.lacks(pod.Pod); resource != "" {
		return "requests more " + string(resource) + " than the Node has free"
	}
	if taint, found := untoleratedTaint(pod.spec, h.taints); found {
		return "does not tolerate the taint " + taint.ToString()
	}
	if !selects(pod.spec, h.name, h.labels) {
		return "has a node selector or affinity that the Node does not match"
	}
	for _, resident := range h.pods {
		if pod.clashesWith(resident) {
			return "cannot share a Node with pod " + resident.String()
		}
	}
	return ""
}

// clashesWith reports a host port that both pods need, or an anti-affinity of either.
func (c candidate) clashesWith(other *Pod) bool {
	taken := func(port hostPort) bool { return slices.Contains(other.hostPorts, port) }
	return slices.ContainsFunc(c.hostPorts, taken) ||
		slices.ContainsFunc(c.avoids, func(term avoided) bool { return term.matches(other) }) ||
		slices.ContainsFunc(avoidedBy(other), func(term avoided) bool { return term.matches(c.Pod) })
}
