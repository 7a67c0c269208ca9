package simulator

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"github.com/samber/lo"
)

// ReleaseTime is how long a Primary IP stays assigned after its server has gone.
const ReleaseTime = 10 * time.Second

// PrimaryIP is an address that belongs to the project. Those that servers get by default are not modelled.
type PrimaryIP struct {
	ID                  int64
	Name, IP, Location  string
	Labels              map[string]string
	IPv6                bool
	Blocked, AutoDelete bool
	// Assignee is the id of what holds it, or 0. AssigneeType is "server" unless it is set.
	Assignee     int64
	AssigneeType string

	freeAt time.Time // zero unless its server has gone
}

// AddPrimaryIP adds an address and returns its id. By default it is a free IPv4 address in fsn1.
func (c *Cloud) AddPrimaryIP(ip PrimaryIP) int64 {
	defer c.enter()()
	return c.addPrimaryIP(ip).ID
}

func (c *Cloud) addPrimaryIP(ip PrimaryIP) *PrimaryIP {
	ip.ID = c.nextID()
	n := c.addressesAdded + 1
	c.addressesAdded = n
	// The ranges are those kept for benchmarks and for documentation.
	address := netip.AddrFrom4([4]byte{198, 18, byte(n >> 8 & 0xff), byte(n & 0xff)}).String()
	if ip.IPv6 {
		address = fmt.Sprintf("2001:db8:%x::/64", n)
	}
	ip.IP = cmp.Or(ip.IP, address)
	ip.Name = cmp.Or(ip.Name, fmt.Sprint("primary-ip-", n))
	ip.Location = cmp.Or(ip.Location, "fsn1")
	c.primaryIPs = append(c.primaryIPs, &ip)
	return &ip
}

// SetPrimaryIPQuota sets how many Primary IPs the project may hold. Each public address that a server gets is one.
func (c *Cloud) SetPrimaryIPQuota(addresses int) {
	defer c.enter()()
	c.addressQuota = addresses
}

func (c *Cloud) addressesHeld() int {
	held := len(c.primaryIPs)
	for _, s := range c.servers {
		held += s.ownAddresses()
	}
	return held
}

// ownAddresses counts those that come and go with the server.
func (s *Server) ownAddresses() (n int) {
	if s.IPv4 && s.PrimaryIP == 0 {
		n++
	}
	if s.IPv6 {
		n++
	}
	return n
}

// UpdatePrimaryIP changes an address as its owner might. It ignores one that is gone.
func (c *Cloud) UpdatePrimaryIP(id int64, change func(*PrimaryIP)) {
	defer c.enter()()
	if ip := c.primaryIP(id); ip != nil {
		change(ip)
	}
}

// RemovePrimaryIP deletes an address.
func (c *Cloud) RemovePrimaryIP(id int64) {
	defer c.enter()()
	c.removePrimaryIP(id)
}

func (c *Cloud) removePrimaryIP(id int64) {
	c.primaryIPs = slices.DeleteFunc(c.primaryIPs, func(ip *PrimaryIP) bool { return ip.ID == id })
}

// PrimaryIPs returns the project's addresses.
func (c *Cloud) PrimaryIPs() []PrimaryIP {
	defer c.enter()()
	return lo.FromSlicePtr(c.primaryIPs)
}

func (c *Cloud) primaryIP(id int64) *PrimaryIP {
	byID := func(ip *PrimaryIP, id int64) int { return cmp.Compare(ip.ID, id) }
	if i, ok := slices.BinarySearchFunc(c.primaryIPs, id, byID); ok {
		return c.primaryIPs[i]
	}
	return nil
}

// checkPrimaryIP lets a blocked address through: the server then runs, and cannot be reached.
func (c *Cloud) checkPrimaryIP(s *Server, _ createRequest) *apiError {
	if s.PrimaryIP == 0 {
		return nil
	}
	switch ip := c.primaryIP(s.PrimaryIP); {
	case !s.IPv4:
		return invalid("public_net", "ipv4 is given, but not enabled")
	case ip == nil:
		return notFound("primary IP")
	case ip.IPv6:
		return refuse(http.StatusPreconditionFailed, "primary_ip_version_mismatch",
			"the Primary IP has the wrong IP version")
	case ip.Location != s.Location:
		return refuse(http.StatusUnprocessableEntity,
			"primary_ip_datacenter_mismatch", "the Primary IP is in another location")
	case ip.Assignee != 0:
		return refuse(http.StatusUnprocessableEntity, "primary_ip_assigned", "the Primary IP is already assigned")
	}
	return nil
}

func (c *Cloud) assignPrimaryIP(s *Server) {
	if ip := c.primaryIP(s.PrimaryIP); ip != nil {
		ip.Assignee, ip.freeAt, s.IPv4 = s.ID, time.Time{}, true
	}
}

// releasePrimaryIP is called for a server that went at the given time.
func (c *Cloud) releasePrimaryIP(s *Server, at time.Time) {
	switch ip := c.primaryIP(s.PrimaryIP); {
	case ip == nil:
	case ip.AutoDelete:
		c.removePrimaryIP(ip.ID)
	default:
		ip.freeAt = at.Add(ReleaseTime)
	}
}

func (c *Cloud) finishReleases() {
	for _, ip := range c.primaryIPs {
		if !ip.freeAt.IsZero() && !ip.freeAt.After(time.Now()) {
			ip.Assignee, ip.freeAt = 0, time.Time{}
		}
	}
}

func (c *Cloud) listPrimaryIPs(r *http.Request) (object, *apiError) {
	describe := func(ip *PrimaryIP) listed { return listed{id: ip.ID, name: ip.Name, labels: ip.Labels} }
	return list(r, "primary_ips", c.primaryIPs, describe, c.wirePrimaryIP)
}

func (c *Cloud) wirePrimaryIP(ip *PrimaryIP) schema.PrimaryIP {
	wire := schema.PrimaryIP{
		ID: ip.ID, Name: ip.Name, IP: ip.IP, Type: "ipv4", Labels: ip.Labels,
		Location: *findLocation(c.locations, ip.Location),
		Blocked:  ip.Blocked, AutoDelete: ip.AutoDelete, AssigneeType: "unassigned",
	}
	if ip.IPv6 {
		wire.Type = "ipv6"
	}
	if ip.Assignee != 0 {
		wire.AssigneeID, wire.AssigneeType = new(ip.Assignee), cmp.Or(ip.AssigneeType, targetServer)
	}
	return wire
}
