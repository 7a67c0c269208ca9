package instance

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/samber/lo"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi/pricing"
)

// Server is what the provider keeps of an hcloud.Server, which is far larger.
type Server struct {
	ID      int64
	Name    string
	Status  hcloud.ServerStatus
	Created time.Time
	Offer   config.Offer
	Pool    string

	// Labels are never modified.
	Labels map[string]string

	Architecture hcloud.Architecture
	// Image is zero if it has been deleted.
	Image     int64
	ImageName string
	Firewalls []int64
	// FirewallsInEffect leaves out those that are still being applied, or may be.
	FirewallsInEffect []int64
	Networks          []Attachment
	// PrimaryIP is the id of its public IPv4 address.
	PrimaryIP int64
	// Address is the public one, IPv4 if it has both.
	Address        netip.Addr
	PlacementGroup int64
	// Price is without the address, and zero if the API gave none.
	Price pricing.Price

	// Attached is also set for an attach that no read has shown yet.
	Attached               bool
	PublicIPv4, PublicIPv6 bool
	Protected              bool
}

// Attachment is a server's place in a network.
type Attachment struct {
	ID int64
	IP netip.Addr
}

// Summarize keeps what the provider needs of a server.
func Summarize(s *hcloud.Server) Server {
	summary := Server{
		ID:           s.ID,
		Name:         s.Name,
		Status:       s.Status,
		Created:      s.Created,
		Offer:        config.Offer{ServerType: s.ServerType.Name, Location: s.Location.Name},
		Pool:         s.Labels[config.PoolLabel],
		Attached:     len(s.PrivateNet) > 0,
		PublicIPv4:   !s.PublicNet.IPv4.IsUnspecified(),
		PublicIPv6:   !s.PublicNet.IPv6.IsUnspecified(),
		PrimaryIP:    s.PublicNet.IPv4.ID,
		Labels:       s.Labels,
		Architecture: s.ServerType.Architecture,
		Protected:    s.Protection.Delete,
	}
	switch {
	case summary.PublicIPv4:
		summary.Address = addressOf(s.PublicNet.IPv4.IP)
	case summary.PublicIPv6:
		// The API names the network, whose first address is the server's.
		summary.Address = addressOf(s.PublicNet.IPv6.IP).Next()
	}
	if s.Image != nil {
		summary.Image, summary.ImageName = s.Image.ID, cmp.Or(s.Image.Name, string(s.Image.Type))
	}
	for _, applied := range s.PublicNet.Firewalls {
		summary.Firewalls = append(summary.Firewalls, applied.Firewall.ID)
		if applied.Status != hcloud.FirewallStatusPending {
			summary.FirewallsInEffect = append(summary.FirewallsInEffect, applied.Firewall.ID)
		}
	}
	for _, attached := range s.PrivateNet {
		summary.Networks = append(summary.Networks, Attachment{attached.Network.ID, addressOf(attached.IP)})
	}
	if s.PlacementGroup != nil {
		summary.PlacementGroup = s.PlacementGroup.ID
	}
	summary.Price, _ = pricing.OfType(s.ServerType, s.Location.Name)
	return summary
}

// Sharing returns the server with another's copy of what they have in common. The labels are a quarter of its memory.
func (s Server) Sharing(other Server) Server {
	if s.Offer == other.Offer && maps.Equal(s.Labels, other.Labels) {
		s.Offer, s.Labels, s.Pool = other.Offer, other.Labels, other.Pool
	}
	return s
}

func addressOf(ip net.IP) netip.Addr {
	address, _ := netip.AddrFromSlice(ip)
	return address.Unmap()
}

// MonthlyCost includes the public IPv4 address. It is zero without a server, or without prices.
func (s Server) MonthlyCost(prices *pricing.List) float64 { return s.Cost(prices).Monthly }

// Cost is MonthlyCost with the hourly rate.
func (s Server) Cost(prices *pricing.List) pricing.Price {
	switch {
	case prices == nil || s.Price.Monthly == 0:
		return pricing.Price{}
	case s.PublicIPv4:
		address := prices.IPv4(s.Offer.Location)
		return pricing.Price{Hourly: s.Price.Hourly + address.Hourly, Monthly: s.Price.Monthly + address.Monthly}
	}
	return s.Price
}

// FirewallPending reports whether a firewall is listed on the server that is not known to be in effect.
func (s Server) FirewallPending() bool {
	return slices.ContainsFunc(s.Firewalls, func(id int64) bool { return !slices.Contains(s.FirewallsInEffect, id) })
}

// WithFirewalls returns the server with the firewalls that a reading of the project's shows on it.
// That includes those that are still being applied, so it proves none to be in effect.
func (s Server) WithFirewalls(ids []int64) Server {
	s.Firewalls = ids
	s.FirewallsInEffect = lo.Intersect(s.FirewallsInEffect, ids)
	return s
}

// Exists is false until a create has been answered.
func (s Server) Exists() bool { return s.ID != 0 }

// Gone reports whether the server has been deleted, or is being.
func (s Server) Gone() bool { return s.Status == hcloud.ServerStatusDeleting }

// InMotion reports whether Hetzner is still creating or starting the server.
func (s Server) InMotion() bool {
	return s.Status == hcloud.ServerStatusInitializing || s.Status == hcloud.ServerStatusStarting
}

// Booted reports whether the server runs an operating system.
func (s Server) Booted() bool {
	return !s.InMotion() && !s.Gone() && s.Status != hcloud.ServerStatusOff
}

// Build is what a server is made from.
type Build struct {
	Image int64
	// UserData is the hash. It is empty for a server from before that label.
	UserData string
}

// String suits a label, whose value cannot end in a dash.
func (b Build) String() string {
	return strings.TrimSuffix(fmt.Sprintf("%d-%s", b.Image, b.UserData), "-")
}

// ParseBuild is the reverse of String. The image is zero for a label that someone has garbled.
func ParseBuild(label string) Build {
	id, userData, _ := strings.Cut(label, "-")
	image, _ := strconv.ParseInt(id, 10, 64)
	return Build{image, userData}
}

// Build returns what the server was made from.
func (s Server) Build() Build { return Build{s.Image, s.Labels[config.UserDataLabel]} }
