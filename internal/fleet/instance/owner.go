package instance

import (
	"strings"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

// Identity returns the cluster that the server is labelled for.
func (s Server) Identity() config.Identity { return config.IdentityOf(s.Labels) }

// BelongsTo reports whether a server that this process did not create is a member of a cluster.
// node is the Node of that cluster whose provider id names the server, or nil.
func (s Server) BelongsTo(cluster config.Identity, node *Node) bool {
	switch carried := s.Identity(); {
	case s.Pool == "": // The pool's label says which pool, never whose.
		return false
	case carried == "":
		return node != nil
	case carried == cluster:
		return true
	case s.IsNamedForOtherThan(cluster):
		return false
	}
	// The Node of a server that has moved to another cluster stays behind, but is not Ready.
	return node != nil && node.Readiness == Ready
}

// IsNamedForOtherThan reports whether people have named the server's cluster and this one differently.
func (s Server) IsNamedForOtherThan(cluster config.Identity) bool {
	return s.Identity().IsGiven() && cluster.IsGiven() && s.Identity() != cluster
}

// IsNamedAfterPool reports whether the server was created for the pool whose label it has now.
func (s Server) IsNamedAfterPool() bool {
	return strings.HasPrefix(strings.ToLower(s.Name), strings.ToLower(NamePrefix(s.Pool)))
}

// StillOwns reports whether the labels in a newer reading of its server still make that the instance's.
func (in Instance) StillOwns(s Server, cluster config.Identity) bool {
	if s.Pool == in.Server.Pool && s.Identity() == in.Server.Identity() {
		return true
	}
	return s.Pool == in.Pool && (s.BelongsTo(cluster, nil) || s.Identity() == "" && in.HasJoined())
}
