package fleet

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/address"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/availability"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/capacity"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/event"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/osimage"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
)

// State is a copy of all that the fleet knows.
type State struct {
	Config  *resolve.Config
	Pools   []Pool
	Stock   replacement.Stock
	Timings contract.Timings
	// Identity is empty until it has been read, and with neither a name nor a view.
	Identity config.Identity
	// Strangers have the label of one of the Pools, and are no members. Unconfigured
	// servers are in no such pool, and may be this cluster's. Both have the oldest first.
	Strangers, Unconfigured []instance.Server
	// Images and AddressHistory are how the servers of each image and each Primary IP have fared.
	Images         osimage.History
	AddressHistory address.History
	// NodesShown is set while a server without a Node really has none.
	NodesShown bool
	Now        time.Time
}

// Pool is a copy of a pool's state.
type Pool struct {
	*config.Pool
	// Bounds are the min and max in effect. A removed pool has none.
	Bounds capacity.Bounds
	// Groups are the first choice, the sizes, the fallbacks, then those that are no choices.
	Groups []Group
	// Instances has the oldest row first.
	Instances []instance.Instance
	// MonthlyCost includes queued servers. It is zero without prices.
	MonthlyCost float64
	Ceilings    capacity.Ceilings
	// Room is how many more members of its own type fit, and SurgeRoom how many more replacements.
	Room, SurgeRoom int
	Unjoined        availability.Unjoined
	Replacements    replacement.Records
	Backoffs        replacement.Backoffs
}

// Group is a copy of a node group's state.
type Group struct {
	Spec   *resolve.Group
	Choice availability.Choice
	capacity.Limits
	// Size is the target size.
	Size     int
	Retiring bool
	// Blocked says why a choice cannot grow as configured, if it cannot.
	Blocked *instance.Failure
	// Obstacles are what stands in the way of one more server. Only State has them.
	Obstacles []availability.Obstacle
	// YoungUntil is when the group's newest Node has had time to start.
	YoungUntil time.Time
}

// Choices returns the first choice, the sizes and the fallbacks. A pool that has been removed has none.
func (p Pool) Choices() []Group {
	if i := slices.IndexFunc(p.Groups, func(g Group) bool { return g.Choice.Phase == availability.Removed }); i >= 0 {
		return p.Groups[:i]
	}
	return p.Groups
}

// Instance returns one of the pool's instances. Its phase is Absent if there is none.
func (p Pool) Instance(key instance.Key) instance.Instance {
	byKey := func(in instance.Instance, key instance.Key) int { return cmp.Compare(in.Key, key) }
	if i, found := slices.BinarySearchFunc(p.Instances, key, byKey); found {
		return p.Instances[i]
	}
	return instance.Instance{}
}

// Specs returns what the servers of each choice are made of.
func (p Pool) Specs() []*resolve.Group {
	return lo.Map(p.Choices(), func(g Group, _ int) *resolve.Group { return g.Spec })
}

// Survey returns what a provider that starts now would make of a project's servers, if it found these members.
// A view, which may be nil, adds those that are its Nodes. It is returned as the provider would have it.
func Survey(
	current *resolve.Config, cluster config.Identity, servers []instance.Server, isMember func(instance.Server) bool,
	view *kubeview.Snapshot,
) (State, *kubeview.Snapshot) {
	f := New(current, Options{Timings: contract.Stock(), Wake: func(instance.Key) {}, Emit: func(event.Event) {}})
	f.identity, f.view = cluster, view
	for _, p := range f.inOrder {
		p.census = censusComplete
	}
	for _, s := range servers {
		if p := f.pools[s.Pool]; p != nil && (isMember(s) || s.BelongsTo(cluster, f.nodeInView(s.ID))) {
			f.enter(p, s, nil)
			f.settle()
		} else if s.Pool != "" {
			f.strangers[s.ID] = &stranger{Server: s}
		}
	}
	if f.view = f.Matched(view); view != nil {
		f.lookUpNodes()
	}
	f.EndList(f.BeginList())
	state := f.State()
	state.NodesShown = view != nil
	return state, f.view
}

// State returns a copy of everything.
func (f *Fleet) State() State {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.state()
}

func (f *Fleet) state() State {
	state := State{
		Config: f.config, Stock: f.stock.Clone(), Timings: f.timings, NodesShown: f.nodesShown(), Now: time.Now(),
	}
	for _, p := range f.inOrder {
		state.Pools = append(state.Pools, f.copyOfPool(p))
	}
	state.Identity, state.Images, state.AddressHistory = f.identity, maps.Clone(f.images), maps.Clone(f.addresses)
	for _, s := range f.strangersByID() {
		if f.pools[s.Pool] != nil && !s.IsNamedForOtherThan(f.identity) {
			state.Strangers = append(state.Strangers, s.Server)
		} else if f.isUnconfigured(s) {
			state.Unconfigured = append(state.Unconfigured, s.Server)
		}
	}
	return state
}

func (f *Fleet) copyOfPool(p *pool) Pool {
	bounds, states := p.bounds(), p.states()
	copied := Pool{
		Pool: p.config, Bounds: bounds, Instances: p.instances(),
		Room: capacity.RoomOf(bounds, states).For(1), SurgeRoom: capacity.SurgeRoom(bounds, states),
		MonthlyCost: f.monthlyCost(p, withQueue), Ceilings: f.ceilings(p, withQueue),
		Unjoined: p.unjoined, Replacements: maps.Clone(p.replacements), Backoffs: p.backoffs.Clone(),
	}
	room := capacity.LastingRoom(bounds, states)
	for i, limits := range capacity.Share(bounds, states) {
		g := p.groups[i]
		price, _ := f.config.PriceOf(g.spec)
		copied.Groups = append(copied.Groups, f.copyOfGroup(g, limits))
		copied.Groups[i].Obstacles = f.obstacles(g, 1, room.For(g.spec.Weight),
			cmp.Or(f.unpriced(g), copied.Ceilings.Reached(price.Monthly)))
	}
	return copied
}

func (f *Fleet) copyOfGroup(g *group, limits capacity.Limits) Group {
	return Group{
		Spec: g.spec, Choice: g.choice, Limits: limits, Size: g.tally.Size(), Retiring: g.isRetiring(),
		Blocked: cmp.Or(g.choice.Blocker, f.unpriced(g)), YoungUntil: g.youngUntil,
	}
}

func (p *pool) instances() []instance.Instance {
	return lo.Map(p.all(), func(r *row, _ int) instance.Instance { return r.Instance })
}

// Get returns an instance, and what its group's servers are made of now.
func (f *Fleet) Get(key instance.Key) (instance.Instance, *resolve.Group) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if r := f.rows[key]; r != nil {
		return r.Instance, f.groups[r.Group].spec
	}
	return instance.Instance{Key: key}, nil
}

// Find returns the instance that a Node, real or made up, stands for. Its phase is Absent if there is none.
func (f *Fleet) Find(node *corev1.Node) instance.Instance {
	f.mu.Lock()
	defer f.mu.Unlock()
	if r := f.find(node); r != nil {
		return r.Instance
	}
	return instance.Instance{}
}

// Group returns a node group. It is zero, with a nil Spec, for one that has gone.
func (f *Fleet) Group(id string) Group {
	f.mu.Lock()
	defer f.mu.Unlock()
	if g := f.groups[id]; g != nil {
		return f.copyOfGroup(g, g.limits())
	}
	return Group{}
}

// Specs returns what each node group is made of, pool by pool.
func (f *Fleet) Specs() (specs []*resolve.Group) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range f.inOrder {
		for i, g := range p.groups {
			if i > 0 || !p.retyped {
				specs = append(specs, g.spec)
			}
		}
	}
	return specs
}

// Instances returns all of a pool's instances, oldest row first.
func (f *Fleet) Instances(pool string) []instance.Instance {
	f.mu.Lock()
	defer f.mu.Unlock()
	if p := f.pools[pool]; p != nil {
		return p.instances()
	}
	return nil
}

// Visit hands over those of a group's instances that the autoscaler is to see, in no order. visit runs under the lock.
func (f *Fleet) Visit(groupID string, visit func(instance.Instance)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if g := f.groups[groupID]; g != nil {
		for _, r := range g.rows {
			if r.Server.Exists() || r.Phase == instance.Failed && g.choice.Phase != availability.HalfFilled {
				visit(r.Instance)
			}
		}
	}
}

// ServerIDs returns the members that were there when last seen.
func (f *Fleet) ServerIDs() (ids []int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for id, r := range f.byServer {
		if r.Phase != instance.Deleting {
			ids = append(ids, id)
		}
	}
	return ids
}

// VisitAll hands over every instance, in no order. visit runs under the lock.
func (f *Fleet) VisitAll(visit func(instance.Instance)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, r := range f.rows {
		visit(r.Instance)
	}
}
