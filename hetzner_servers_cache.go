package hetzner

import (
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/pricing"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/providerid"
)

// phase is where an instance stands. Those up to failed count toward TargetSize.
type phase int

const (
	queued   phase = iota // ordered, with nothing sent
	creating              // on its way to running
	running               // finished, whatever its power state is now
	// failed holds an order's place until the autoscaler has seen and deleted it.
	// It never has a server: a server that failed is a second instance, discarding.
	failed
	discarding // to be deleted, though the API has not agreed yet
	deleting   // gone, or going; the next list forgets it
	phases
)

// server is what the provider keeps of an hcloud.Server, which is far larger.
type server struct {
	id      int64
	name    string
	status  hcloud.ServerStatus
	created time.Time
	offer   config.Offer
	pool    string
	owner   config.Owner

	attached       bool
	publicIPv4     bool
	placementGroup int64
	monthlyPrice   float64 // without the address
}

func summarize(s *hcloud.Server, clusterName string) server {
	summary := server{
		id:         s.ID,
		name:       s.Name,
		status:     s.Status,
		created:    s.Created,
		offer:      config.Offer{ServerType: s.ServerType.Name, Location: s.Location.Name},
		pool:       s.Labels[config.PoolLabel],
		owner:      config.OwnerOf(s.Labels, clusterName),
		attached:   len(s.PrivateNet) > 0,
		publicIPv4: !s.PublicNet.IPv4.IsUnspecified(),
	}
	if s.PlacementGroup != nil {
		summary.placementGroup = s.PlacementGroup.ID
	}
	if price, err := pricing.OfType(s.ServerType, s.Location.Name); err == nil {
		summary.monthlyPrice = price.Monthly
	}
	return summary
}

func (s server) exists() bool { return s.id != 0 }

func (s server) gone() bool { return s.status == hcloud.ServerStatusDeleting }

// inMotion reports whether Hetzner is still creating or starting the server.
func (s server) inMotion() bool {
	return s.status == hcloud.ServerStatusInitializing || s.status == hcloud.ServerStatusStarting
}

// booted reports whether the server runs, or has run, an operating system.
func (s server) booted() bool {
	return !s.inMotion() && !s.gone() && s.status != hcloud.ServerStatusOff
}

// instance is one row of the table: an order, the server that it became, or its failure.
type instance struct {
	// name is chosen before the first create and kept, so that a create happens once.
	name    string
	group   *NodeGroup
	phase   phase
	server  server
	failure *InstanceErrorInfo

	// order is set from IncreaseSize until the server runs or fails.
	order *order
	// task is the goroutine that works on the instance, if any.
	task *task
	// unfinished asks the next Refresh to start a task.
	unfinished bool
	// joined is set once a real Node refers to the server. From then on it may hold pods.
	joined bool
	// faulty is set once it has been reported that the server could not be finished, and is kept.
	faulty bool

	// written is when, on the table's clock, the provider last changed the server.
	written tick
	// deleted is when the API accepted its deletion, and discarded is set if it never ran.
	deleted   time.Time
	discarded bool
	// missed counts the lists in a row that lacked the server.
	missed int
}

func (in *instance) providerID() string {
	if in.phase == failed {
		return providerid.ForFailure(in.name)
	}
	return providerid.ForServer(in.server.id)
}

// tick orders the provider's writes against its reads. An answer to a request
// sent before a write cannot be trusted about the server that was written.
type tick uint64

// members are one group's rows.
type members struct {
	rows  map[*instance]struct{}
	count [phases]int
	queue []*instance
}

// size is the group's target size.
func (ms *members) size() int {
	return ms.count[queued] + ms.count[creating] + ms.count[running] + ms.count[failed]
}

// table is the truth about every instance. It is indexed by server id here,
// and by group in each group's members.
type table struct {
	clock    tick
	byServer map[int64]*instance
	// byName holds the instances that have no server.
	byName map[string]*instance
	// unclaimed are servers of our pools that lack the cluster label. They are
	// no instances until a Node of this cluster refers to them.
	unclaimed map[int64]server
}

func newTable() table {
	return table{byServer: map[int64]*instance{}, byName: map[string]*instance{}}
}

func (t *table) find(providerID string) *instance {
	if id, ok := providerid.Server(providerID); ok {
		return t.byServer[id]
	}
	if name, ok := providerid.Failure(providerID); ok {
		if in := t.byName[nameKey(name)]; in != nil && in.phase == failed {
			return in
		}
	}
	return nil
}

func (t *table) add(in *instance) {
	if in.server.exists() {
		t.byServer[in.server.id] = in
	} else {
		t.byName[nameKey(in.name)] = in
	}
	in.group.members.rows[in] = struct{}{}
	in.group.members.count[in.phase]++
}

// holds is false once an instance has been removed.
func (t *table) holds(in *instance) bool {
	_, ok := in.group.members.rows[in]
	return ok
}

func (t *table) remove(in *instance) {
	if !t.holds(in) {
		return
	}
	if in.server.exists() {
		delete(t.byServer, in.server.id)
	} else {
		delete(t.byName, nameKey(in.name))
	}
	delete(in.group.members.rows, in)
	in.group.members.count[in.phase]--
}

// update changes what an instance is indexed or counted by.
func (t *table) update(in *instance, change func()) {
	if t.holds(in) {
		t.remove(in)
		change()
		t.add(in)
	}
}

func (t *table) setPhase(in *instance, p phase) {
	t.update(in, func() { in.phase = p })
}

// wrote records that the provider has just changed the instance's server.
func (t *table) wrote(in *instance) {
	t.clock++
	in.written = t.clock
}
