// Package firewall holds the values that pass between the policy that
// proposes changes to servers' firewalls, and the controller that makes them.
package firewall

import (
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
)

// Project is one reading of a project's firewalls. The zero value has none.
type Project struct {
	All []*hcloud.Firewall
	// ByServer has the ids of the firewalls that each server has, directly or by a selector.
	ByServer   map[int64][]int64
	bySelector map[serverFirewall]bool
}

type serverFirewall struct{ server, firewall int64 }

// Index prepares a reading, so that comparing a server with it takes no longer in a large project.
func Index(all []*hcloud.Firewall) Project {
	p := Project{all, map[int64][]int64{}, map[serverFirewall]bool{}}
	for _, firewall := range all {
		add := func(s *hcloud.FirewallResourceServer) {
			if s != nil && !slices.Contains(p.ByServer[s.ID], firewall.ID) {
				p.ByServer[s.ID] = append(p.ByServer[s.ID], firewall.ID)
			}
		}
		for _, target := range firewall.AppliedTo {
			add(target.Server)
			for _, matched := range target.AppliedToResources {
				if add(matched.Server); matched.Server != nil {
					p.bySelector[serverFirewall{matched.Server.ID, firewall.ID}] = true
				}
			}
		}
	}
	return p
}

// BySelector reports whether a server has a firewall that a new one would get too, without being ordered with it.
func (p Project) BySelector(server, firewall int64) bool {
	return p.bySelector[serverFirewall{server, firewall}]
}

// Step is what one request does to any number of servers.
type Step struct {
	Remove   bool
	Firewall int64
	Name     string
}

// Change is a step for one server.
type Change struct {
	Step
	Server     int64
	ServerName string
}

// Problem says why firewalls cannot be synced. Server is empty if that concerns the pool.
type Problem struct {
	Pool, Server, Reason string
	// Lost is set if the pool names a firewall that is not there.
	Lost bool
}
