package simulator

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"github.com/samber/lo"
)

// Server is all that the simulator knows of a server, what the API hides included.
type Server struct {
	ID             int64
	Name           string
	Status         string
	Created        time.Time
	Type, Location string
	Image          int64
	Labels         map[string]string
	UserData       string
	Firewalls      []int64
	SSHKeys        []int64
	PlacementGroup int64
	IPv4, IPv6     bool
	PrimaryIP      int64 // one of the project's, or 0 for an address of its own
	Network        int64
	PrivateIP      netip.Addr
	Protected      bool
	// Ran is set once the server has been running, and AttachedAtBoot if it then had a network.
	Ran, AttachedAtBoot bool

	actions          []*action // all that it has had
	locks            int       // actions under way
	joining          int64     // the network that an action is attaching it to
	pendingFirewalls []int64   // those of Firewalls that an action is still applying
	free             bool      // its create is bound to fail and leave nothing

	// Only a copied server has these.
	moreNetworks  []schema.ServerPrivateNet
	unlistedType  *schema.ServerType
	unlistedImage *schema.Image
}

func (s *Server) addressIn(network int64) (address netip.Addr, attached bool) {
	if more := find(s.moreNetworks, func(n schema.ServerPrivateNet) bool { return n.Network == network }); more != nil {
		address, _ = netip.ParseAddr(more.IP) // A malformed address takes no other's place.
		return address, true
	}
	if s.Network != network {
		return netip.Addr{}, false
	}
	return s.PrivateIP, true
}

// The server statuses that the simulator moves through.
const (
	Initializing = "initializing"
	Off          = "off"
	Starting     = "starting"
	Running      = "running"
	Deleting     = "deleting"
)

// AddServer adds a server as if someone else had made it, and returns its id.
// By default it is a cx23 in fsn1 that has been running for a day.
func (c *Cloud) AddServer(s Server) int64 {
	defer c.enter()()
	s.ID = c.nextID()
	s.Status, s.Type, s.Location = cmp.Or(s.Status, Running), cmp.Or(s.Type, "cx23"), cmp.Or(s.Location, "fsn1")
	s.Ran = s.Status == Running
	if s.Created.IsZero() {
		s.Created = time.Now().Add(-24 * time.Hour)
	}
	c.servers = append(c.servers, &s)
	c.assignPrimaryIP(&s)
	return s.ID
}

// UpdateServer changes a server behind the API's back. It ignores one that is gone.
func (c *Cloud) UpdateServer(id int64, change func(*Server)) {
	defer c.enter()()
	if s := c.server(id); s != nil {
		s.Labels = maps.Clone(s.Labels)
		change(s)
	}
}

// RemoveServer makes a server vanish as if someone else had deleted it.
func (c *Cloud) RemoveServer(id int64) {
	defer c.enter()()
	c.remove(id, time.Now())
}

// remove is told the time because an action's effect is played out only at the next call.
func (c *Cloud) remove(id int64, at time.Time) {
	if s := c.server(id); s != nil {
		c.billed += c.charge(s, at)
		c.releasePrimaryIP(s, at)
	}
	c.servers = slices.DeleteFunc(c.servers, func(s *Server) bool { return s.ID == id })
}

// Servers returns the project's servers in the order of their creation.
func (c *Cloud) Servers() []Server {
	defer c.enter()()
	return lo.FromSlicePtr(c.servers)
}

// Deleted returns the servers deleted through the API, as they were at that moment.
func (c *Cloud) Deleted() []Server {
	defer c.enter()()
	return slices.Clone(c.deleted)
}

func (c *Cloud) server(id int64) *Server {
	i, ok := slices.BinarySearchFunc(c.servers, id, func(s *Server, id int64) int { return cmp.Compare(s.ID, id) })
	if ok {
		return c.servers[i]
	}
	return nil
}

func (c *Cloud) typeOf(s *Server) *schema.ServerType {
	return cmp.Or(c.serverType(schema.IDOrName{Name: s.Type}), s.unlistedType)
}

func (c *Cloud) serverIDs(match func(*Server) bool) (ids []int64) {
	for _, s := range c.servers {
		if match(s) {
			ids = append(ids, s.ID)
		}
	}
	return ids
}
