package standin

import (
	"cmp"
	"context"
	"slices"
	"time"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
)

const (
	// instancesPeriod is how often the cache of every group's instances is refilled.
	instancesPeriod = 2 * time.Minute
	// maxNodeStartupTime is how long a new Node that is not Ready counts as upcoming.
	maxNodeStartupTime = 15 * time.Minute
	// modelAge is how long a Node must have been Ready to stand for its group.
	modelAge = time.Minute
)

// groupState is what the autoscaler remembers of a group from loop to loop.
type groupState struct {
	// instances are cached. They are read again in the next loop if they are nil or stale.
	instances []hetzner.Instance
	stale     bool
	// failed holds the ids of the last loop's failed instances.
	failed  map[string]bool
	request *request
	backoff backoff
	// model is the last Node that was fit to stand for the group's new ones.
	model    *kube.Node
	mismatch mismatch
}

// scan is what one loop has found.
type scan struct {
	ctx     context.Context
	now     time.Time
	cluster *kube.Snapshot
	groups  []*scannedGroup
	nodes   []scannedNode
	unready int
}

type scannedGroup struct {
	*group
	*groupState
	target  int
	options hetzner.AutoscalingOptions
	// startupTime is zero once a sidecar has answered with options, as the wire has no field for it.
	startupTime time.Duration

	registered, ready, unready, notStarted int
	unregistered, longUnregistered         []string
}

type scannedNode struct {
	*kube.Node
	// answer is the provider's for this Node, and group the listed group of that id.
	// Both are nil for a Node of no pool.
	answer     *group
	group      *scannedGroup
	notStarted bool
}

func (g *scannedGroup) upcoming() int {
	return g.target - g.ready - g.unready - len(g.longUnregistered)
}

func (s *scan) group(answer *group) *scannedGroup {
	for _, g := range s.groups {
		if answer != nil && g.ID() == answer.ID() {
			return g
		}
	}
	return nil
}

func (a *Autoscaler) observe(cluster *kube.Snapshot) *scan {
	ctx, provider := a.connection.current()
	s := &scan{ctx: ctx, now: time.Now(), cluster: cluster}
	a.listGroups(s)
	for _, n := range cluster.Nodes {
		answer := a.connection.groupOf(n.Node)
		s.nodes = append(s.nodes, scannedNode{Node: n, answer: answer, group: s.group(answer)})
	}
	for _, g := range s.groups {
		a.readOptions(g)
	}
	for i, n := range cluster.Nodes {
		// gRPC has no HasInstance, so there the taint says that a Node is on its way out.
		deleted := n.HasTaint(drainTaint)
		if !a.Sidecar {
			deleted = !provider.HasInstance(n.Node)
		}
		s.count(&s.nodes[i], deleted)
	}
	s.pickModels()
	a.findUnregistered(s)
	for _, g := range s.groups {
		a.followRequest(s, g)
		g.noteMismatch(s.now)
	}
	return s
}

func (a *Autoscaler) listGroups(s *scan) {
	refill := s.now.Sub(a.instancesRead) >= instancesPeriod
	if refill {
		a.instancesRead = s.now
	}
	for _, listed := range a.connection.groups() {
		state := a.stateOf(listed.ID())
		if refill || state.instances == nil || state.stale || state.request != nil {
			state.instances, state.stale = listed.Nodes(), false
		}
		g := &scannedGroup{group: listed, groupState: state, target: listed.TargetSize()}
		s.groups = append(s.groups, g)
	}
	for id, state := range a.groups {
		if !slices.ContainsFunc(s.groups, func(g *scannedGroup) bool { return g.ID() == id }) {
			*state = groupState{backoff: state.backoff}
		}
	}
}

func (a *Autoscaler) readOptions(g *scannedGroup) {
	own := g.GetOptions(a.Defaults, a.Sidecar)
	g.options, g.startupTime = *cmp.Or(own, &a.Defaults), maxNodeStartupTime
	if own != nil && a.Sidecar {
		g.startupTime = 0
	}
}

func (a *Autoscaler) stateOf(id string) *groupState {
	if a.groups[id] == nil {
		a.groups[id] = &groupState{}
	}
	return a.groups[id]
}

func (s *scan) count(n *scannedNode, deleted bool) {
	g := n.group
	if g == nil {
		g = &scannedGroup{startupTime: maxNodeStartupTime}
	}
	g.registered++
	switch {
	case deleted:
	case n.IsReady():
		g.ready++
	case s.now.Sub(n.CreationTimestamp.Time) < g.startupTime:
		g.notStarted++
		n.notStarted = true
	default:
		g.unready++
		s.unready++
	}
}

func (s *scan) pickModels() {
	for _, n := range slices.Backward(s.nodes) {
		readyFor := s.now.Sub(n.Status.Conditions[0].LastTransitionTime.Time)
		if n.group != nil && n.IsReady() && readyFor > modelAge && !n.Spec.Unschedulable {
			n.group.model = n.Node
		}
	}
}

func (a *Autoscaler) findUnregistered(s *scan) {
	registered := make(map[string]bool, len(s.nodes))
	for _, n := range s.nodes {
		registered[n.Spec.ProviderID] = true
	}
	before := a.unregistered
	a.unregistered = map[string]time.Time{}
	for _, listed := range s.groups {
		for _, instance := range listed.instances {
			if registered[instance.ID] || instance.State == hetzner.InstanceDeleting || instance.ErrorInfo != nil {
				continue
			}
			since := cmp.Or(before[instance.ID], s.now)
			a.unregistered[instance.ID] = since
			switch g := s.group(a.connection.groupOf(fakeNode(instance.ID, "unregistered"))); {
			case g == nil:
			case s.now.Sub(since) > g.options.MaxNodeProvisionTime:
				g.longUnregistered = append(g.longUnregistered, instance.ID)
			default:
				g.unregistered = append(g.unregistered, instance.ID)
			}
		}
	}
}

// tooMany is the rule of --ok-total-unready-count and --max-total-unready-percentage.
func tooMany(unready, all int) bool { return unready > 3 && 100*unready > 45*all }

func (s *scan) isHealthy() bool { return !tooMany(s.unready, len(s.nodes)) }

func (g *scannedGroup) isHealthy() bool {
	expected := g.target - len(g.longUnregistered)
	if g.request != nil {
		expected -= g.request.increase
	}
	if g.registered+len(g.unregistered)+len(g.longUnregistered) == 0 {
		return g.target == 0 || expected == 0
	}
	return !tooMany(expected-g.ready, g.ready+g.unready+g.notStarted)
}
