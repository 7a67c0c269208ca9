package drift

import (
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/firewall"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

// FirewallDrift returns the firewalls that a server lacks, and those of the project that it should not have.
func FirewallDrift(s instance.Server, g *resolve.Group, project firewall.Project) (missing, extra []*hcloud.Firewall) {
	if !s.PublicIPv4 && !s.PublicIPv6 {
		return nil, nil // Firewalls guard public interfaces only.
	}
	for _, wanted := range g.Firewalls {
		if !slices.Contains(s.Firewalls, wanted.Firewall.ID) {
			missing = append(missing, &wanted.Firewall)
		}
	}
	for _, fw := range project.All {
		if !g.HasFirewall(fw.ID) && slices.Contains(s.Firewalls, fw.ID) && !project.BySelector(s.ID, fw.ID) {
			extra = append(extra, fw)
		}
	}
	return missing, extra
}

func (ds *differences) firewalls(s instance.Server, g *resolve.Group, project firewall.Project) {
	missing, extra := FirewallDrift(s, g, project)
	for _, fw := range missing {
		ds.addf(Firewalls, "lacks firewall %s", fw.Name)
	}
	for _, fw := range extra {
		ds.addf(Firewalls, "has extra firewall %s", fw.Name)
	}
}
