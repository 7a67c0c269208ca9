package status

import (
	"slices"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/wording"
)

// ownershipFindings are a provider's. The API does not show which servers are Nodes of the cluster.
func (f facts) ownershipFindings() []Finding {
	if reason := f.Provider.IdentityError; reason != "" {
		return []Finding{newFinding(NoIdentity, "",
			"No server is created until the cluster's identity is known (%s). "+
				"Let the provider list namespaces, or set %s.",
			wording.OneLine(reason), config.EnvClusterName)}
	}
	if len(f.Strangers) == 0 {
		return nil
	}
	cost := 0.0
	for _, s := range f.Strangers {
		cost += s.MonthlyCost(f.Config.Prices)
	}
	claim := "set " + config.EnvClusterName + " and give it that name as its label " + config.ClusterLabel
	if f.Identity != "" {
		claim = "give it the label " + config.ClusterLabel + "=" + string(f.Identity)
	}
	advice := "If one is this cluster's, " + claim + ". If it is nobody's, delete it."
	if slices.ContainsFunc(f.Strangers, func(s instance.Server) bool { return s.Identity() == "" }) {
		advice += " If another cluster runs upstream's provider with the same pool name, " +
			"it will delete this cluster's servers; rename one of the pools."
	}
	return []Finding{newFinding(Strangers, "",
		"This cluster does not count, change or delete %s with a pool's label, at %s a month: %s. %s",
		wording.Count(len(f.Strangers), "server"), wording.Money(cost, wording.Currency(f.Config)),
		wording.Some(wording.Each(f.Strangers, func(s instance.Server) string { return s.Name })), advice)}
}

func (p poolFacts) providerIDFindings() []Finding {
	for _, m := range p.members {
		if m.Node.MatchedByName && p.Now.Sub(m.Joined) > p.Timings.ReadyTime {
			return []Finding{newFinding(OtherProviderID, p.Name,
				"Pool %s has Nodes whose provider id is not Hetzner's, such as %s with %q. "+
					"They are matched by name and drained, but may stay behind when their servers are deleted. "+
					"Turn off the distribution's own cloud controller, "+
					"give the kubelet --cloud-provider=external, and install hcloud-cloud-controller-manager.",
				p.Name, m.Name, m.Node.ProviderID)}
		}
	}
	return nil
}
