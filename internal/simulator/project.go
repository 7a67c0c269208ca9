package simulator

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"k8s.io/apimachinery/pkg/labels"
)

// The ids of what AddSampleProject adds.
const (
	FirewallCluster      = 101
	FirewallEdge         = 102
	FirewallDB           = 103
	NetworkK8s           = 201
	SSHKeyOps            = 301
	PlacementGroupSpread = 401
	SnapshotX86          = 9001
	SnapshotArm          = 9002
)

// AddSampleProject adds the resources that the examples and the tests name.
func (c *Cloud) AddSampleProject() {
	c.AddFirewall(FirewallCluster, "cluster")
	c.AddFirewall(FirewallEdge, "edge")
	c.AddFirewall(FirewallDB, "db")
	c.AddNetwork(NetworkK8s, "k8s", euCentral, netip.MustParsePrefix("10.0.0.0/24"), netip.MustParsePrefix("10.0.1.0/24"))
	c.AddSSHKey(SSHKeyOps, "ops")
	c.AddPlacementGroup(PlacementGroupSpread, "spread")
	c.AddSnapshot(SnapshotX86, x86, map[string]string{"os": "talos"})
	c.AddSnapshot(SnapshotArm, arm, map[string]string{"os": "talos"})
}

// AddFirewall adds a firewall. Here and below, id 0 picks a free one.
func (c *Cloud) AddFirewall(id int64, name string) {
	defer c.enter()()
	c.firewalls = append(c.firewalls, schema.Firewall{ID: cmp.Or(id, c.nextID()), Name: name})
}

// ApplyFirewall applies a firewall to every server that has the given labels, now or later.
func (c *Cloud) ApplyFirewall(id int64, selector labels.Set) {
	defer c.enter()()
	c.firewallSelectors[id] = selector.AsSelector()
}

// firewallsOf returns the firewalls that a server was created with, and those that select it.
func (c *Cloud) firewallsOf(s *Server) []int64 {
	ids := slices.Clone(s.Firewalls)
	for id, selector := range c.firewallSelectors {
		if selector.Matches(labels.Set(s.Labels)) && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// AddSSHKey adds an SSH key.
func (c *Cloud) AddSSHKey(id int64, name string) {
	defer c.enter()()
	c.sshKeys = append(c.sshKeys, schema.SSHKey{ID: cmp.Or(id, c.nextID()), Name: name})
}

// AddPlacementGroup adds a spread group.
func (c *Cloud) AddPlacementGroup(id int64, name string) {
	defer c.enter()()
	c.placementGroups = append(c.placementGroups, schema.PlacementGroup{ID: cmp.Or(id, c.nextID()), Name: name, Type: "spread"})
}

// AddNetwork adds a network whose subnets are all in one network zone.
func (c *Cloud) AddNetwork(id int64, name, zone string, subnets ...netip.Prefix) {
	defer c.enter()()
	network := schema.Network{ID: cmp.Or(id, c.nextID()), Name: name, IPRange: "10.0.0.0/8"}
	for _, subnet := range subnets {
		network.Subnets = append(network.Subnets, schema.NetworkSubnet{Type: "cloud", IPRange: subnet.String(), NetworkZone: zone})
	}
	c.networks = append(c.networks, network)
}

// AddSnapshot adds a snapshot, created now, for "x86" or "arm".
func (c *Cloud) AddSnapshot(id int64, architecture string, imageLabels map[string]string) {
	defer c.enter()()
	c.images = append(c.images, schema.Image{
		ID: cmp.Or(id, c.nextID()), Type: "snapshot", Status: "available", Architecture: architecture,
		DiskSize: 40, Created: new(time.Now()), Labels: imageLabels,
	})
}

// UpdateImage changes an image, to deprecate it or make it unavailable.
func (c *Cloud) UpdateImage(id int64, change func(*schema.Image)) {
	defer c.enter()()
	change(c.image(id))
}

func (c *Cloud) image(id int64) *schema.Image {
	return find(c.images, func(i schema.Image) bool { return i.ID == id })
}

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
	Network        int64
	PrivateIP      netip.Addr
	Protected      bool
	// Ran is set once the server has been running, and AttachedAtBoot if it then had a network.
	Ran, AttachedAtBoot bool

	locks   int   // actions under way
	joining int64 // the network that an action is attaching it to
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
	c.remove(id)
}

func (c *Cloud) remove(id int64) {
	c.servers = slices.DeleteFunc(c.servers, func(s *Server) bool { return s.ID == id })
}

// Servers returns the project's servers in the order of their creation.
func (c *Cloud) Servers() []Server {
	defer c.enter()()
	servers := make([]Server, len(c.servers))
	for i, s := range c.servers {
		servers[i] = *s
	}
	return servers
}

// Deleted returns the servers deleted through the API, as they were at that moment.
func (c *Cloud) Deleted() []Server {
	defer c.enter()()
	return slices.Clone(c.deleted)
}

func (c *Cloud) server(id int64) *Server {
	if i, ok := slices.BinarySearchFunc(c.servers, id, func(s *Server, id int64) int { return cmp.Compare(s.ID, id) }); ok {
		return c.servers[i]
	}
	return nil
}

func (c *Cloud) serverIDs(match func(*Server) bool) []int64 {
	ids := []int64{}
	for _, s := range c.servers {
		if match(s) {
			ids = append(ids, s.ID)
		}
	}
	return ids
}
