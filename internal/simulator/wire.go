package simulator

import (
	"cmp"
	"encoding/json"
	"net/netip"
	"reflect"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// object is a JSON answer. It is encoded under the lock.
type object map[string]any

// filled returns a value whose nil slices and maps are empty, because the API sends [] and {} where Go would send null.
func filled[T any](value T) T {
	fillEmpty(reflect.ValueOf(&value))
	return value
}

func fillEmpty(v reflect.Value) {
	switch kind := v.Kind(); {
	case kind == reflect.Pointer:
		fillEmpty(v.Elem())
	case !v.CanSet():
	case kind == reflect.Map && v.IsNil():
		v.Set(reflect.MakeMap(v.Type()))
	case kind == reflect.Slice && v.IsNil() && v.Type() != reflect.TypeFor[json.RawMessage]():
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
	case kind == reflect.Slice:
		for i := range v.Len() {
			fillEmpty(v.Index(i))
		}
	case kind == reflect.Struct:
		for i := range v.NumField() { //nolint:modernize // Fields takes three times as long.
			fillEmpty(v.Field(i))
		}
	}
}

// serverJSON lets an absent address be null, which the schema's plain structs cannot.
type serverJSON struct {
	schema.Server
	PublicNet struct {
		schema.ServerPublicNet
		IPv4 *schema.ServerPublicNetIPv4 `json:"ipv4"`
		IPv6 *schema.ServerPublicNetIPv6 `json:"ipv6"`
	} `json:"public_net"`
}

func (c *Cloud) wireServer(s *Server) serverJSON {
	wire := serverJSON{Server: schema.Server{
		ID: s.ID, Name: s.Name, Status: s.Status, Created: s.Created, Labels: s.Labels, Locked: s.locks > 0,
		ServerType: *c.typeOf(s), Location: *findLocation(c.locations, s.Location),
		Image:      cmp.Or(c.image(s.Image), s.unlistedImage),
		Protection: schema.ServerProtection{Delete: s.Protected},
	}}
	// The addresses are from the ranges kept for documentation.
	if ip := c.primaryIP(s.PrimaryIP); ip != nil {
		wire.PublicNet.IPv4 = &schema.ServerPublicNetIPv4{ID: ip.ID, IP: ip.IP, Blocked: ip.Blocked}
	} else if s.IPv4 {
		wire.PublicNet.IPv4 = &schema.ServerPublicNetIPv4{
			ID: s.ID, IP: netip.AddrFrom4([4]byte{203, 0, 113, byte(s.ID & 0xff)}).String(),
		}
	}
	if s.IPv6 {
		wire.PublicNet.IPv6 = &schema.ServerPublicNetIPv6{ID: s.ID, IP: "2001:db8::/64"}
	}
	for _, id := range c.firewallsOf(s) {
		firewall := schema.ServerFirewall{ID: id, Status: "applied"}
		if slices.Contains(s.pendingFirewalls, id) {
			firewall.Status = "pending"
		}
		wire.PublicNet.Firewalls = append(wire.PublicNet.Firewalls, firewall)
	}
	if s.Network != 0 {
		wire.PrivateNet = []schema.ServerPrivateNet{{Network: s.Network, IP: s.PrivateIP.String()}}
	}
	wire.PrivateNet = append(wire.PrivateNet, s.moreNetworks...)
	group := find(c.placementGroups, func(g schema.PlacementGroup) bool { return g.ID == s.PlacementGroup })
	if group != nil {
		wire.PlacementGroup = new(c.wirePlacementGroup(*group))
	}
	return wire
}

func (c *Cloud) wirePlacementGroup(g schema.PlacementGroup) schema.PlacementGroup {
	g.Servers = c.serverIDs(func(s *Server) bool { return s.PlacementGroup == g.ID })
	return g
}
