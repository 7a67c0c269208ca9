package project

import (
	"slices"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
)

// Cluster is what a command has read through a kubeconfig. The zero value is nothing.
type Cluster struct {
	Context string
	// WasAskedFor is false if the context only happened to be the current one.
	WasAskedFor bool
	// Identity is the one that it has without a name.
	Identity config.Identity
	View     *kubeview.Snapshot
	Drains   contract.Drains
	Notices  config.Problems
}

// see takes in a cluster, unless the current context seems to be another than the configuration's.
// Through that, every server would be a stranger or have no Node, and a plan would change nothing.
func (p *Reading) see(c Cluster) {
	if c.View == nil {
		p.Notices = append(p.Notices, c.Notices...)
		return
	}
	named := config.Identity(p.config.ClusterName)
	ours := slices.DeleteFunc(slices.Clone(p.servers), func(s instance.Server) bool {
		return p.config.Groups[s.Pool] == nil || s.IsNamedForOtherThan(named)
	})
	isIn := func(s instance.Server) bool {
		return s.Identity() == c.Identity || slices.ContainsFunc(c.View.Nodes(), func(n *kubeview.Node) bool {
			return n.ServerID == s.ID || n.Name == s.Name
		})
	}
	if where := "context " + c.Context; c.WasAskedFor || len(ours) == 0 || slices.ContainsFunc(ours, isIn) {
		p.seen, p.Notices = c, append(p.Notices, c.Notices...)
		p.Notices.Addf(config.Notice, where, "read its Nodes and pods")
	} else {
		p.Notices.Addf(config.Notice, where,
			"none of the pools' servers is a Node there, so it was left out; name the cluster with --context")
	}
}

// HasView reports whether the Nodes are known.
func (p Reading) HasView() bool { return p.seen.View != nil }
