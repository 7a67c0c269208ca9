package simulator

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/labels"
)

const targetServer, targetSelector = "server", "label_selector"

// ApplyFirewall applies a firewall to every server that has the given labels, now or later.
func (c *Cloud) ApplyFirewall(id int64, selector labels.Set) {
	defer c.enter()()
	c.firewallSelectors[id] = []labels.Selector{selector.AsSelector()}
}

// SetFirewallTime changes how long it takes to apply or remove a firewall from now on.
func (c *Cloud) SetFirewallTime(d time.Duration) {
	defer c.enter()()
	c.firewallTime = d
}

// FirewallsInEffect returns those of the server's own firewalls that are not still being applied.
func (s Server) FirewallsInEffect() []int64 { return lo.Without(s.Firewalls, s.pendingFirewalls...) }

func (c *Cloud) hasFirewall(id int64) bool {
	return slices.ContainsFunc(c.firewalls, func(f schema.Firewall) bool { return f.ID == id })
}

func (c *Cloud) selects(firewall int64, s *Server) bool {
	return slices.ContainsFunc(c.firewallSelectors[firewall], func(selector labels.Selector) bool {
		return selector.Matches(labels.Set(s.Labels))
	})
}

// firewallsOf returns the firewalls that a server was given, and those that select it.
func (c *Cloud) firewallsOf(s *Server) []int64 {
	ids := slices.Clone(s.Firewalls)
	for _, id := range slices.Sorted(maps.Keys(c.firewallSelectors)) {
		if c.selects(id, s) && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// firewallJSON lists a selector's servers even if it has none, which the schema would omit.
type firewallJSON struct {
	schema.Firewall
	AppliedTo []targetJSON `json:"applied_to"`
}

type targetJSON struct {
	schema.FirewallResource
	Matched *[]targetJSON `json:"applied_to_resources,omitempty"`
}

func (c *Cloud) listFirewalls(r *http.Request) (object, *apiError) {
	facts := func(f schema.Firewall) listed { return listed{id: f.ID, name: f.Name, labels: f.Labels} }
	return list(r, "firewalls", c.firewalls, facts, c.wireFirewall)
}

func (c *Cloud) wireFirewall(f schema.Firewall) firewallJSON {
	wire := firewallJSON{f, c.serverTargets(func(s *Server) bool { return slices.Contains(s.Firewalls, f.ID) })}
	for _, selector := range c.firewallSelectors[f.ID] {
		wire.AppliedTo = append(wire.AppliedTo, targetJSON{
			schema.FirewallResource{
				Type: targetSelector, LabelSelector: &schema.FirewallResourceLabelSelector{Selector: selector.String()},
			},
			new(c.serverTargets(func(s *Server) bool { return selector.Matches(labels.Set(s.Labels)) })),
		})
	}
	return wire
}

func (c *Cloud) serverTargets(match func(*Server) bool) (targets []targetJSON) {
	for _, id := range c.serverIDs(match) {
		targets = append(targets, targetJSON{FirewallResource: schema.FirewallResource{
			Type: targetServer, Server: &schema.FirewallResourceServer{ID: id},
		}})
	}
	return targets
}

func (c *Cloud) applyFirewall(r *http.Request, req schema.FirewallActionApplyToResourcesRequest) (object, *apiError) {
	return c.changeFirewall(pathID(r), "apply_to", req.ApplyTo, c.checkApply, c.beginApply)
}

func (c *Cloud) removeFirewall(
	r *http.Request, req schema.FirewallActionRemoveFromResourcesRequest,
) (object, *apiError) {
	return c.changeFirewall(pathID(r), "remove_from", req.RemoveFrom, c.checkRemove, c.beginRemove)
}

// changeFirewall begins an action for each target, or for none if one of them is refused.
func (c *Cloud) changeFirewall(id int64, field string, targets []schema.FirewallResource,
	check func(*Server, int64) *apiError, begin func(*Server, int64) *action,
) (object, *apiError) {
	if !c.hasFirewall(id) {
		return nil, notFound("firewall")
	}
	if len(targets) == 0 {
		return nil, invalid(field, "is required")
	}
	var servers []*Server
	for _, target := range targets {
		if target.Type != targetServer || target.Server == nil {
			return nil, invalid(field, "the simulator takes only servers here")
		}
		s := c.server(target.Server.ID)
		if s == nil {
			return nil, refuse(http.StatusNotFound, "firewall_resource_not_found", "server not found")
		}
		if slices.Contains(servers, s) {
			return nil, invalid(field, "names a server twice")
		}
		if err := check(s, id); err != nil {
			return nil, err
		}
		servers = append(servers, s)
	}
	var actions []schema.Action
	for _, s := range servers {
		a := begin(s, id)
		a.Resources = append(a.Resources, schema.ActionResourceReference{ID: id, Type: "firewall"})
		actions = append(actions, a.Action)
		c.firewallActions = append(c.firewallActions, a)
	}
	return object{"actions": filled(actions)}, nil
}

func (c *Cloud) checkApply(s *Server, id int64) *apiError {
	switch has := c.firewallsOf(s); {
	case !s.IPv4 && !s.IPv6:
		return refuse(http.StatusUnprocessableEntity, "private_net_only_server", "server has no public interface")
	case slices.Contains(has, id):
		return refuse(http.StatusUnprocessableEntity, "firewall_already_applied",
			"firewall is already applied to the server")
	case len(has) >= firewallsPerServer:
		return invalid("apply_to", "at most 5 firewalls per server")
	}
	return nil
}

func (c *Cloud) checkRemove(s *Server, id int64) *apiError {
	switch {
	case slices.Contains(s.Firewalls, id):
		return nil
	case c.selects(id, s):
		return refuse(http.StatusUnprocessableEntity,
			"firewall_managed_by_label_selector", "firewall is applied by a label selector")
	}
	return refuse(http.StatusUnprocessableEntity, "firewall_already_removed", "firewall is not applied to the server")
}

// beginApply lists the firewall at once, as pending.
func (c *Cloud) beginApply(s *Server, id int64) *action {
	fault := c.takeActionFault(commandApply)
	s.Firewalls, s.pendingFirewalls = append(slices.Clone(s.Firewalls), id), append(s.pendingFirewalls, id)
	return c.begin(commandApply, s, cmp.Or(c.firewallTime, c.attachTime()), func() *schema.ActionError {
		s.pendingFirewalls = lo.Without(s.pendingFirewalls, id)
		if fault != nil {
			s.Firewalls = lo.Without(s.Firewalls, id)
			return fault.actionError()
		}
		return nil
	})
}

// beginRemove leaves the firewall in place, and counting towards the limit, until the action ends.
func (c *Cloud) beginRemove(s *Server, id int64) *action {
	fault := c.takeActionFault(commandRemove)
	return c.begin(commandRemove, s, cmp.Or(c.firewallTime, c.attachTime()), func() *schema.ActionError {
		if fault != nil {
			return fault.actionError()
		}
		s.Firewalls = lo.Without(s.Firewalls, id)
		return nil
	})
}
