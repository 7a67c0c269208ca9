package simulator

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"github.com/samber/lo"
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

// SnapshotDescription is the description of both sample snapshots. Snapshots have no name.
const SnapshotDescription = "talos-linux"

// AddSampleProject adds the resources that the examples and the tests name.
func (c *Cloud) AddSampleProject() {
	c.AddFirewall(FirewallCluster, "cluster")
	c.AddFirewall(FirewallEdge, "edge")
	c.AddFirewall(FirewallDB, "db")
	c.AddNetwork(NetworkK8s, "k8s", euCentral,
		netip.MustParsePrefix("10.0.0.0/24"), netip.MustParsePrefix("10.0.1.0/24"))
	c.AddSSHKey(SSHKeyOps, "ops")
	c.AddPlacementGroup(PlacementGroupSpread, "spread")
	c.AddSnapshot(SnapshotX86, x86, map[string]string{"os": "talos"})
	c.AddSnapshot(SnapshotArm, arm, map[string]string{"os": "talos"})
	for _, id := range []int64{SnapshotX86, SnapshotArm} {
		c.UpdateImage(id, func(i *schema.Image) { i.Description = SnapshotDescription })
	}
}

// AddFirewall adds a firewall. Here and below, id 0 picks a free one.
func (c *Cloud) AddFirewall(id int64, name string) {
	defer c.enter()()
	c.firewalls = append(c.firewalls, schema.Firewall{ID: cmp.Or(id, c.nextID()), Name: name})
}

// AddSSHKey adds an SSH key.
func (c *Cloud) AddSSHKey(id int64, name string) {
	defer c.enter()()
	c.sshKeys = append(c.sshKeys, schema.SSHKey{ID: cmp.Or(id, c.nextID()), Name: name})
}

// AddPlacementGroup adds a spread group.
func (c *Cloud) AddPlacementGroup(id int64, name string) {
	defer c.enter()()
	c.placementGroups = append(c.placementGroups, schema.PlacementGroup{
		ID: cmp.Or(id, c.nextID()), Name: name, Type: "spread",
	})
}

// AddNetwork adds a network whose subnets are all in one network zone.
func (c *Cloud) AddNetwork(id int64, name, zone string, subnets ...netip.Prefix) {
	defer c.enter()()
	network := schema.Network{ID: cmp.Or(id, c.nextID()), Name: name, IPRange: "10.0.0.0/8"}
	for _, subnet := range subnets {
		network.Subnets = append(network.Subnets, schema.NetworkSubnet{
			Type: "cloud", IPRange: subnet.String(), NetworkZone: zone,
		})
	}
	c.networks = append(c.networks, network)
}

const vSwitch = "vswitch"

// AddVSwitchSubnet gives a network a subnet for dedicated servers, which holds no cloud server.
func (c *Cloud) AddVSwitchSubnet(networkID int64, subnet netip.Prefix) {
	defer c.enter()()
	network := c.network(networkID)
	network.Subnets = append(network.Subnets, schema.NetworkSubnet{
		Type: vSwitch, IPRange: subnet.String(), NetworkZone: euCentral, VSwitchID: c.nextID(),
	})
}

const snapshot = "snapshot"

// AddSnapshot adds a snapshot, created now, for "x86" or "arm", and returns its id.
func (c *Cloud) AddSnapshot(id int64, architecture string, imageLabels map[string]string) int64 {
	defer c.enter()()
	id = cmp.Or(id, c.nextID())
	c.removeImage(id)
	c.images = append(c.images, schema.Image{
		ID: id, Type: snapshot, Status: "available", Architecture: architecture,
		DiskSize: 40, Created: new(time.Now()), Labels: imageLabels,
	})
	return id
}

// UpdateImage changes an image, to describe it, deprecate it or make it unavailable.
func (c *Cloud) UpdateImage(id int64, change func(*schema.Image)) {
	defer c.enter()()
	change(c.image(id))
}

func (c *Cloud) image(id int64) *schema.Image {
	return find(c.images, func(i schema.Image) bool { return i.ID == id })
}

// RemoveFirewall deletes a firewall. Here and below, the servers that had it lose it.
func (c *Cloud) RemoveFirewall(id int64) {
	defer c.enter()()
	c.firewalls = slices.DeleteFunc(c.firewalls, func(f schema.Firewall) bool { return f.ID == id })
	delete(c.firewallSelectors, id)
	for _, s := range c.servers {
		s.Firewalls = lo.Without(s.Firewalls, id)
	}
}

// RemoveNetwork deletes a network.
func (c *Cloud) RemoveNetwork(id int64) {
	defer c.enter()()
	c.networks = slices.DeleteFunc(c.networks, func(n schema.Network) bool { return n.ID == id })
	for _, s := range c.servers {
		if s.Network == id {
			s.Network, s.PrivateIP = 0, netip.Addr{}
		}
		s.moreNetworks = slices.DeleteFunc(s.moreNetworks,
			func(n schema.ServerPrivateNet) bool { return n.Network == id })
	}
}

// RemovePlacementGroup deletes a placement group.
func (c *Cloud) RemovePlacementGroup(id int64) {
	defer c.enter()()
	c.placementGroups = slices.DeleteFunc(c.placementGroups, func(g schema.PlacementGroup) bool { return g.ID == id })
	for _, s := range c.servers {
		if s.PlacementGroup == id {
			s.PlacementGroup = 0
		}
	}
}

// RemoveImage deletes an image. The API then shows its servers' image as null.
func (c *Cloud) RemoveImage(id int64) {
	defer c.enter()()
	c.removeImage(id)
}

func (c *Cloud) removeImage(id int64) {
	c.images = slices.DeleteFunc(c.images, func(i schema.Image) bool { return i.ID == id })
}

// RemoveSSHKey deletes an SSH key, which stays on the servers that were given it.
func (c *Cloud) RemoveSSHKey(id int64) {
	defer c.enter()()
	c.sshKeys = slices.DeleteFunc(c.sshKeys, func(k schema.SSHKey) bool { return k.ID == id })
}
