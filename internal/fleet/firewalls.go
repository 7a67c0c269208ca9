package fleet

import (
	"slices"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

// SawFirewalls takes in which firewalls each server has, from a request sent at the given tick.
func (f *Fleet) SawFirewalls(byServer map[int64][]int64, sent Tick) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for id, r := range f.byServer {
		if r.Phase == instance.Running && r.changed <= sent {
			r.Server = r.Server.WithFirewalls(byServer[id])
		}
	}
}

// FirewallApplied takes in that the action which gave a server a firewall has succeeded.
func (f *Fleet) FirewallApplied(server, firewall int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if r := f.byServer[server]; r != nil {
		r.Server.FirewallsInEffect = append(slices.Clip(r.Server.FirewallsInEffect), firewall)
	}
}
