package drift

import (
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

// ProjectFirewalls is one reading of a project's firewalls. The zero value has none.
type ProjectFirewalls struct {
	all []*hcloud.Firewall
	// bySelector holds the firewalls that a new server would get as well, without being ordered with them.
	bySelector map[serverFirewall]bool
}

type serverFirewall struct{ server, firewall int64 }

// IndexFirewalls prepares a reading, so that comparing a server with it takes no longer in a large project.
func IndexFirewalls(all []*hcloud.Firewall) ProjectFirewalls {
	bySelector := map[serverFirewall]bool{}
	for _, firewall := range all {
		for _, target := range firewall.AppliedTo {
			for _, matched := range target.AppliedToResources {
				if matched.Server != nil {
					bySelector[serverFirewall{matched.Server.ID, firewall.ID}] = true
				}
			}
		}
	}
	return ProjectFirewalls{all, bySelector}
}

// FirewallDrift returns the firewalls that a server lacks, and those of the project that it should not have.
func FirewallDrift(s instance.Server, g *resolve.Group, project ProjectFirewalls) (missing, extra []*hcloud.Firewall) {
	if !s.PublicIPv4 && !s.PublicIPv6 {
		return nil, nil // Firewalls guard public interfaces only.
	}
	for _, wanted := range g.Firewalls {
		if !slices.Contains(s.Firewalls, wanted.Firewall.ID) {
			missing = append(missing, &wanted.Firewall)
		}
	}
	for _, firewall := range project.all {
		if !g.HasFirewall(firewall.ID) && slices.Contains(s.Firewalls, firewall.ID) && !project.bySelector[serverFirewall{s.ID, firewall.ID}] {
			extra = append(extra, firewall)
		}
	}
	return missing, extra
}

func (ds *differences) firewalls(s instance.Server, g *resolve.Group, project ProjectFirewalls) {
	missing, extra := FirewallDrift(s, g, project)
	for _, firewall := range missing {
		ds.addf(Firewalls, "lacks firewall %s", firewall.Name)
	}
	for _, firewall := range extra {
		ds.addf(Firewalls, "has extra firewall %s", firewall.Name)
	}
}
