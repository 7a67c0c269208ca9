package simulator

import (
	"cmp"
	"net/http"
	"net/netip"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

var errLocked = refuse(http.StatusLocked, "locked", "server is locked by a running action")

func (c *Cloud) withServer(handle func(*http.Request, *Server) (object, *apiError)) handler {
	return func(r *http.Request) (object, *apiError) {
		s := c.server(pathID(r))
		if s == nil {
			return nil, notFound("server")
		}
		return handle(r, s)
	}
}

func (c *Cloud) getServer(_ *http.Request, s *Server) (object, *apiError) {
	return object{"server": filled(c.wireServer(s))}, nil
}

func (c *Cloud) updateServer(r *http.Request, s *Server) (object, *apiError) {
	req, err := decodeBody[schema.ServerUpdateRequest](r)
	if err != nil {
		return nil, err
	}
	if req.Labels != nil {
		if err := checkLabels(*req.Labels); err != nil {
			return nil, err
		}
		s.Labels = *req.Labels
	}
	return c.getServer(r, s)
}

func (c *Cloud) deleteServer(_ *http.Request, s *Server) (object, *apiError) {
	switch {
	case s.Protected:
		return nil, refuse(http.StatusLocked, "protected", "server is protected from deletion")
	case s.locks > 0:
		return nil, errLocked
	}
	fault, before := c.takeActionFault(commandDelete), *s
	s.Status = Deleting
	if fault == nil {
		c.deleted = append(c.deleted, before)
	}
	gone := time.Now().Add(c.startTime())
	a := c.begin(commandDelete, s, c.startTime(), func() *schema.ActionError {
		if fault != nil {
			s.Status = before.Status
			return fault.actionError()
		}
		c.remove(s.ID, gone)
		return nil
	})
	return object{"action": filled(a.Action)}, nil
}

func (c *Cloud) powerOn(_ *http.Request, s *Server) (object, *apiError) {
	switch {
	case s.locks > 0:
		return nil, errLocked
	case !s.hasInterface():
		return nil, refuse(http.StatusUnprocessableEntity, "invalid_input", noInterface)
	case s.Status != Running:
		s.Status = Starting
	}
	return object{"action": filled(c.beginStart(s, c.startTime()).Action)}, nil
}

func (s *Server) hasInterface() bool { return s.IPv4 || s.IPv6 || s.Network != 0 }

func (c *Cloud) beginStart(s *Server, takes time.Duration) *action {
	fault := c.takeActionFault(commandStart)
	return c.begin(commandStart, s, takes, func() *schema.ActionError {
		switch {
		case s.Status == Running:
		case fault != nil:
			s.Status = Off
			return fault.actionError()
		case !s.hasInterface():
			s.Status = Off
			return &schema.ActionError{Code: "action_failed", Message: noInterface}
		default:
			s.Status, s.Ran, s.AttachedAtBoot = Running, true, s.Network != 0
		}
		return nil
	})
}

func (c *Cloud) attachToNetwork(r *http.Request, s *Server) (object, *apiError) {
	req, err := decodeBody[schema.ServerActionAttachToNetworkRequest](r)
	if err != nil {
		return nil, err
	}
	network, ipRange := c.network(req.Network), *cmp.Or(req.IPRange, new(""))
	switch {
	case network == nil:
		return nil, notFound("network")
	case s.locks > 0:
		return nil, errLocked
	case s.Network == network.ID:
		return nil, refuse(http.StatusUnprocessableEntity, "server_already_attached",
			"server is already attached to the network")
	case s.Network != 0: // As if all networks had the same range.
		return nil, refuse(http.StatusUnprocessableEntity, "networks_overlap", "the server's networks would overlap")
	}
	if _, err := c.freeAddress(s, network, ipRange); err != nil {
		return nil, err
	}
	return object{"action": filled(c.beginAttach(s, network.ID, ipRange, c.attachTime()).Action)}, nil
}

func (c *Cloud) beginAttach(s *Server, networkID int64, ipRange string, takes time.Duration) *action {
	fault := c.takeActionFault(commandAttach)
	s.joining = networkID
	return c.begin(commandAttach, s, takes, func() *schema.ActionError {
		s.joining = 0
		if fault != nil {
			if fault.CancelStart {
				c.cancelStart(s)
			}
			return fault.actionError()
		}
		network := c.network(networkID)
		if network == nil {
			return &schema.ActionError{Code: "not_found", Message: "network not found"}
		}
		address, err := c.freeAddress(s, network, ipRange)
		if err != nil {
			return &schema.ActionError{Code: err.code, Message: err.message}
		}
		s.Network, s.PrivateIP = networkID, address
		return nil
	})
}

// cancelStart ends the start that waits behind a failed action, without saying why.
func (c *Cloud) cancelStart(s *Server) {
	start := find(c.running, func(a *action) bool { return a.server == s && a.Command == commandStart })
	if start != nil {
		s.Status = Off
		c.finish(*start, &schema.ActionError{Code: Canceled, Message: "action was canceled"})
	}
}

func (c *Cloud) network(id int64) *schema.Network {
	return find(c.networks, func(n schema.Network) bool { return n.ID == id })
}

// freeAddress finds s an address in the subnet with the given range, or in any of its zone.
func (c *Cloud) freeAddress(s *Server, network *schema.Network, ipRange string) (netip.Addr, *apiError) {
	taken, members := map[netip.Addr]bool{}, 0
	for _, other := range c.servers {
		if address, attached := other.addressIn(network.ID); attached || other.joining == network.ID {
			taken[address] = true
			members++
		}
	}
	if members >= networkSize {
		return netip.Addr{}, refuse(http.StatusUnprocessableEntity, "ip_not_available",
			"the network holds 100 servers already")
	}
	for _, subnet := range network.Subnets {
		if subnet.Type == vSwitch || subnet.NetworkZone != findLocation(c.locations, s.Location).NetworkZone ||
			ipRange != "" && ipRange != subnet.IPRange {
			continue
		}
		prefix, _ := netip.ParsePrefix(subnet.IPRange) // A malformed range contains nothing.
		for address := prefix.Addr().Next().Next(); prefix.Contains(address.Next()); address = address.Next() {
			if !taken[address] {
				return address, nil
			}
		}
	}
	return netip.Addr{}, refuse(http.StatusUnprocessableEntity, "no_subnet_available",
		"no subnet or IP available for this network")
}
