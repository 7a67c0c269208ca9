package status

import (
	"slices"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/wording"
)

// checkOwnership is for a provider. The API does not show which servers are Nodes of the cluster.
func (st *Status) checkOwnership() {
	if reason := st.Provider.IdentityError; reason != "" {
		st.findf(NoIdentity, "", "No server is created until the cluster's identity is known (%s). "+
			"Let the provider list namespaces, or set %s.", wording.OneLine(reason), config.EnvClusterName)
		return
	}
	if len(st.Unclaimed) == 0 {
		return
	}
	claim := "set " + config.EnvClusterName + " and give it that name as its label " + config.ClusterLabel
	if st.Cluster != "" {
		claim = "give it the label " + config.ClusterLabel + "=" + string(st.Cluster)
	}
	advice := "If one is this cluster's, " + claim + ". If it is nobody's, delete it."
	if slices.ContainsFunc(st.Unclaimed, func(s Server) bool { return s.Cluster == "" }) {
		advice += " If another cluster runs upstream's provider with the same pool name, " +
			"it will delete this cluster's servers; rename one of the pools."
	}
	st.findf(Strangers, "",
		"This cluster does not count, change or delete %s with a pool's label, at %s a month: %s. %s",
		wording.Count(len(st.Unclaimed), "server"), wording.Money(CostOf(st.Unclaimed), st.Currency),
		wording.Some(NamesOf(st.Unclaimed)), advice)
}

func (p poolFacts) checkProviderIDs() {
	for _, m := range p.Members {
		if m.Node.MatchedByName && p.Now.Sub(m.Joined) > p.Timings.ReadyTime {
			p.findf(OtherProviderID,
				"Pool %s has Nodes whose provider id is not Hetzner's, such as %s with %q. "+
					"They are matched by name and drained, but may stay behind when their servers are deleted. "+
					"Turn off the distribution's own cloud controller, "+
					"give the kubelet --cloud-provider=external, and install hcloud-cloud-controller-manager.",
				p.Name, m.Name, m.Node.ProviderID)
			return
		}
	}
}
