// Package fleet is the provider's state: every order and server, the node groups
// that they are in, and whether this replica may act on them.
//
// One private mutex guards it all, and only copies leave. The package sends no
// request and starts no goroutine. Exported methods lock; the others expect the lock.
package fleet

import (
	"strings"
	"sync"
	"time"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/address"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/event"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/leader"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/osimage"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
)

// Options are what a Fleet works with.
type Options struct {
	Timings contract.Timings
	// Sidecar says that the autoscaler may have run beside an earlier provider.
	Sidecar bool
	// AwaitsIdentity says that the cluster has no name, and that Identify will follow. Nothing is bought until then.
	AwaitsIdentity bool
	// KnownImage returns the freshest look-up of a group's image. It runs under the lock.
	KnownImage func(*resolve.Group) resolve.KnownImage
	// Wake asks for a worker to look at an instance. It runs under the lock, so it must neither block nor call back.
	Wake func(instance.Key)
	// Emit is told what has happened, outside the lock.
	Emit func(event.Event)
}

// Fleet is safe for concurrent use.
type Fleet struct {
	opts Options

	mu sync.Mutex
	// changes wait for settle to draw their consequences, oldest first.
	changes []*transition
	// events wait for the lock to be released.
	events  []event.Event
	timings contract.Timings
	gate    leader.Gate
	moves   contract.Moves
	stock   replacement.Stock
	config  *resolve.Config
	// staged waits for Refresh, the only time at which groups may change.
	staged   *resolve.Config
	stagedIn leader.Term
	// abandoned is set if the last Refresh failed, which ends the autoscaler's loop.
	abandoned bool

	// images and addresses are how the servers of each have fared.
	images    osimage.History
	addresses address.History
	// blind is the last time for which the view was stale.
	blind struct{ from, until time.Time }

	pools map[string]*pool
	// inOrder are the config's pools, then removed ones that still have servers.
	inOrder []*pool
	groups  map[string]*group
	// waiting are the groups with queued orders, in the order of their turns.
	waiting []*group
	sending int

	clock    Tick
	lastKey  instance.Key
	rows     map[instance.Key]*row
	byServer map[int64]*row
	// byName is in lower case, as host names ignore case.
	byName    map[string]*row
	strangers map[int64]*stranger

	identity config.Identity
	// view is the cluster as it was when the loop began.
	view *kubeview.Snapshot
}

// Tick orders what the fleet learns. An answer to a request that was sent
// before an instance last changed cannot be trusted about that instance.
type Tick uint64

type row struct {
	instance.Instance
	changed Tick
	// missed counts the complete lists in a row that lacked it.
	missed int
}

// New returns a fleet without instances.
func New(initial *resolve.Config, opts Options) *Fleet {
	f := &Fleet{
		opts: opts, timings: opts.Timings, stock: replacement.NewStock(), moves: contract.Moves{},
		pools: map[string]*pool{}, groups: map[string]*group{}, images: osimage.History{}, addresses: address.History{},
		rows: map[instance.Key]*row{}, byServer: map[int64]*row{}, byName: map[string]*row{},
		strangers: map[int64]*stranger{}, identity: config.Identity(initial.ClusterName),
	}
	f.adopt(initial)
	return f
}

// change locks the fleet, and afterwards starts the creates that the change allows. Use: defer f.change()().
func (f *Fleet) change() (done func()) {
	f.mu.Lock()
	return func() {
		defer f.unlock()
		f.dispatch()
	}
}

// unlock settles and emits what has happened under the lock.
func (f *Fleet) unlock() {
	f.settle()
	events := f.events
	f.events = nil
	f.mu.Unlock()
	for _, e := range events {
		f.opts.Emit(e)
	}
}

func (f *Fleet) tell(e event.Event) { f.events = append(f.events, e) }

// note logs a line once the lock is released.
func (f *Fleet) note(message string, keysAndValues ...any) {
	f.tell(event.Note{Message: message, KeysAndValues: keysAndValues})
}

func (f *Fleet) named(name string) *row { return f.byName[strings.ToLower(name)] }

// Report takes in the outcome of a worker's step.
func (f *Fleet) Report(key instance.Key, e instance.Event) {
	defer f.change()()
	r := f.rows[key]
	if r == nil {
		return // If it has a server, lists will find that.
	}
	if _, retried := e.(instance.StepFailed); !retried {
		f.markChanged(r)
	}
	if created, ok := e.(instance.Created); ok {
		f.created(r, created)
	} else {
		f.apply(r, e)
	}
}

// markChanged records that the row has changed, so that replies to earlier requests are ignored.
func (f *Fleet) markChanged(r *row) {
	f.clock++
	r.changed = f.clock
}

func (f *Fleet) freshName(p *pool) string {
	for {
		if name := instance.RandomName(p.namePrefix); f.named(name) == nil {
			return name
		}
	}
}

func (f *Fleet) newRow(g *group, name string) *row {
	f.lastKey++
	return &row{Instance: instance.Instance{
		Key: f.lastKey, Name: name, Pool: g.pool.name, Group: g.id, Timeout: f.config.CreationTimeout,
	}}
}

// transition is one step of one instance.
type transition struct{ before, after instance.Instance }

// apply is the one way in which a row changes its phase. The row changes at once. What
// follows for other rows waits for settle, so nothing else moves under the caller.
func (f *Fleet) apply(r *row, e instance.Event) {
	now, before := time.Now(), r.Instance
	f.store(r, instance.Next(before, e, now))
	if r.Stale && !before.Stale {
		f.markChanged(r)
	}
	if !before.Settled(now) || !r.Settled(now) {
		f.opts.Wake(r.Key)
	}
	f.events = append(f.events, event.OfChange(before, r.Instance)...)
	f.changes = append(f.changes, &transition{before, r.Instance})
}

// settle draws the consequences of each change in turn. They may be further changes, which join the queue.
func (f *Fleet) settle() {
	for i := 0; i < len(f.changes); i++ {
		f.react(f.changes[i].before, f.changes[i].after)
	}
	f.changes = nil
}

// store keeps the indexes and counts true.
func (f *Fleet) store(r *row, in instance.Instance) {
	if r.Phase != instance.Absent {
		f.count(r, -1)
		delete(f.rows, r.Key)
		delete(f.byServer, r.Server.ID)
		if f.named(r.Name) == r {
			delete(f.byName, strings.ToLower(r.Name))
		}
	}
	r.Instance = in
	if r.Phase == instance.Absent {
		return
	}
	f.count(r, +1)
	f.rows[r.Key] = r
	// A failed order is found by its name alone, also if its create lands late.
	if other := f.named(r.Name); other == nil || other.Phase != instance.Failed {
		f.byName[strings.ToLower(r.Name)] = r
	}
	if r.Server.Exists() {
		f.byServer[r.Server.ID] = r
	}
}
