package drift

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/firewall"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

// SyncFirewalls proposes the next changes for a pool's running servers. A server gets
// additions or removals, never both, and is to be looked at again once they have ended.
func SyncFirewalls(
	g *resolve.Group, members []instance.Instance, project firewall.Project,
) (changes []firewall.Change, problems []firewall.Problem) {
	pool := g.Pool.Name
	switch lost := lostFirewall(g, project.All); {
	case g.Pool.FirewallSync == "":
		return nil, nil
	case lost != "": // What the servers have in its place may be all that guards them.
		return nil, []firewall.Problem{
			{Pool: pool, Reason: fmt.Sprintf("the project has no firewall %q", lost), Lost: true},
		}
	case len(g.Firewalls) == 0:
		return nil, []firewall.Problem{
			{Pool: pool, Reason: "the pool has no firewalls, so its servers keep those that they have"},
		}
	case len(g.Firewalls) > resolve.MaxFirewallsPerServer:
		return nil, []firewall.Problem{{Pool: pool, Reason: "the pool has more firewalls than a server takes"}}
	case g.Pool.FirewallSync == config.FirewallSyncAdd:
		project = firewall.Project{} // Nothing is extra then.
	}
	private := false
	for _, in := range members {
		s := in.Server
		if in.Phase != instance.Running || in.Stale {
			continue
		}
		private = private || !s.PublicIPv4 && !s.PublicIPv6
		missing, extra := FirewallDrift(s, g, project)
		propose := func(firewalls []*hcloud.Firewall, atMost int, remove bool) {
			for _, fw := range firewalls[:min(len(firewalls), atMost)] {
				step := firewall.Step{Remove: remove, Firewall: fw.ID, Name: fw.Name}
				changes = append(changes, firewall.Change{Step: step, Server: s.ID, ServerName: s.Name})
			}
		}
		switch room := resolve.MaxFirewallsPerServer - len(s.Firewalls); {
		case s.FirewallPending() && (len(missing) == 0 || room <= 0):
			// The addition may yet fail, and the old firewalls may be all that guards the server.
		case len(missing) == 0:
			propose(extra, len(extra), true)
		case room > 0:
			propose(missing, room, false)
		case len(extra) > 0: // Make just enough room, and keep one.
			propose(extra, min(len(missing), len(s.Firewalls)-1), true)
		default:
			problems = append(problems, firewall.Problem{Pool: pool, Server: s.Name, Reason: fmt.Sprintf(
				"it has the %d firewalls that a server takes; remove one to make room for %q",
				resolve.MaxFirewallsPerServer, missing[0].Name)})
		}
	}
	if private {
		problems = append(problems, firewall.Problem{
			Pool: pool, Reason: "servers without a public address take no firewall",
		})
	}
	return changes, problems
}

// lostFirewall names a firewall of the pool that has been deleted, or that was never found.
func lostFirewall(g *resolve.Group, all []*hcloud.Firewall) string {
	for _, ref := range g.Pool.Firewalls {
		i := slices.IndexFunc(g.Firewalls, func(w *hcloud.ServerCreateFirewall) bool {
			return ref.Value == w.Firewall.Name || ref.Value == strconv.FormatInt(w.Firewall.ID, 10)
		})
		isResolved := func(f *hcloud.Firewall) bool { return f.ID == g.Firewalls[i].Firewall.ID }
		if ref.Value != "" && (i < 0 || !slices.ContainsFunc(all, isResolved)) {
			return ref.Value
		}
	}
	return ""
}
