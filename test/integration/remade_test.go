package integration_test

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// remadeID is the id of a resource that has been made again under its name.
const remadeID = 777

// namedResource is something in the project that the pool web refers to by name.
type namedResource struct {
	// keys go into the pool's entry, and variable is set to name.
	keys, variable, name string
	remove, remake       func(*simulator.Cloud)
	isOn                 func(simulator.Server) bool
}

func namedResources() map[string]namedResource {
	firewall := namedResource{
		name:   "edge",
		remove: func(c *simulator.Cloud) { c.RemoveFirewall(simulator.FirewallEdge) },
		remake: func(c *simulator.Cloud) { c.AddFirewall(remadeID, "edge") },
		isOn:   func(s simulator.Server) bool { return slices.Equal(s.Firewalls, []int64{remadeID}) },
	}
	network := namedResource{
		name:   "k8s",
		remove: func(c *simulator.Cloud) { c.RemoveNetwork(simulator.NetworkK8s) },
		remake: func(c *simulator.Cloud) {
			c.AddNetwork(remadeID, "k8s", "eu-central", netip.MustParsePrefix("10.0.1.0/24"))
		},
		isOn: func(s simulator.Server) bool { return s.Network == remadeID && s.AttachedAtBoot },
	}
	sshKey := namedResource{
		name:   "ops",
		remove: func(c *simulator.Cloud) { c.RemoveSSHKey(simulator.SSHKeyOps) },
		remake: func(c *simulator.Cloud) { c.AddSSHKey(remadeID, "ops") },
		isOn:   func(s simulator.Server) bool { return slices.Equal(s.SSHKeys, []int64{remadeID}) },
	}
	placementGroup := namedResource{
		name:   "spread",
		remove: func(c *simulator.Cloud) { c.RemovePlacementGroup(simulator.PlacementGroupSpread) },
		remake: func(c *simulator.Cloud) { c.AddPlacementGroup(remadeID, "spread") },
		isOn:   func(s simulator.Server) bool { return s.PlacementGroup == remadeID },
	}
	by := func(res namedResource, variable, keys string) namedResource {
		res.variable, res.keys = variable, keys
		return res
	}
	return map[string]namedResource{
		"firewall":                   by(firewall, "", `"firewalls": ["edge"],`),
		"HCLOUD_FIREWALL":            by(firewall, "HCLOUD_FIREWALL", ""),
		"network":                    by(network, "", `"network": "k8s",`),
		"network with subnet":        by(network, "", `"network": "k8s", "subnetIPRange": "10.0.1.0/24",`),
		"HCLOUD_NETWORK":             by(network, "HCLOUD_NETWORK", ""),
		"HCLOUD_NETWORK with subnet": by(network, "HCLOUD_NETWORK", `"subnetIPRange": "10.0.1.0/24",`),
		"SSH key":                    by(sshKey, "HCLOUD_SSH_KEY", ""),
		"placement group":            by(placementGroup, "", `"placementGroup": "spread",`),
	}
}

func (res namedResource) entry(userData string) string {
	return `"web": {` + res.keys + `"fallbacks": [{"location": "nbg1"}], "cloudInit": "` + userData + `"}`
}

// startAndRemove runs a provider whose pool has the resource, and then deletes that.
func (res namedResource) startAndRemove(t *testing.T, r *rig) mount {
	r.env[res.variable] = res.name
	file := mountConfig(t, r, res.entry("one"))
	r.start("0:10:cx23:fsn1:web")
	r.scan(time.Minute)
	res.remove(r.cloud)
	return file
}

func (res namedResource) requireOnAll(r *rig, servers int) {
	r.t.Helper()
	r.requireHealthy(servers)
	for _, s := range r.members("web") {
		require.True(r.t, res.isOn(s), "%+v", s)
	}
}

func TestResourceMadeAgainUnderItsNameFailsNoOrder(t *testing.T) {
	for name, res := range namedResources() {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			res.startAndRemove(t, r)
			res.remake(r.cloud)
			r.order("web", 3)
			r.scan(2 * time.Minute)
			res.requireOnAll(r, 3)
			require.Zero(t, r.group("web@cx23-nbg1").MaxSize())
		})
	}
}

func TestOrderWaitsForItsNamesHoweverLongTheyTake(t *testing.T) {
	for name, step := range map[string]struct{ refused, lookUp string }{
		"firewall": {routeCreate, "GET /firewalls"}, "network with subnet": {routeAttach, "GET /networks"},
	} {
		for delay, hinder := range map[string]func(*rig){
			"a 502 comes first": func(r *rig) {
				r.cloud.Inject(simulator.Fault{Route: step.refused, Status: 502, Times: 1})
			},
			"the look-up fails": func(r *rig) {
				r.cloud.Inject(simulator.Fault{Route: step.lookUp, Status: 502, Times: 4})
			},
			"no budget is left": func(r *rig) {
				r.cloud.SetRemaining(0)
				r.shareBudget(1200 * time.Millisecond)
			},
		} {
			simulateCase(t, name+", "+delay, func(t *testing.T, r *rig) {
				res := namedResources()[name]
				res.startAndRemove(t, r)
				res.remake(r.cloud)
				hinder(r)
				r.order("web", 1)
				r.scan(5 * time.Minute)
				require.Empty(t, r.failed("web"))
				res.requireOnAll(r, 1)
			})
		}
	}
}

func TestPoolCannotGrowWhileItsResourceIsGone(t *testing.T) {
	for name, res := range namedResources() {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			file := res.startAndRemove(t, r)
			r.order("web", 2)
			r.scan(3 * time.Minute)
			r.takeFailures("web", 2, "invalid_config")
			for _, userData := range []string{"two", "three"} {
				for _, id := range r.groupIDs() {
					require.ErrorContains(t, r.group(id).IncreaseSize(1), `"`+res.name+`" has been deleted`)
				}
				file.swap(clusterConfig(res.entry(userData)))
				r.scan(10 * time.Minute)
			}
			require.Empty(t, r.cloud.Servers())

			res.remake(r.cloud)
			r.scan(6 * time.Minute)
			r.grow("web", 2)
			res.requireOnAll(r, 2)
			require.Equal(t, "three", r.members("web")[0].UserData)
		})
	}
}

func TestReloadThatIsFirstToMissAResourceDoesNotDropIt(t *testing.T) {
	for name, res := range namedResources() {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			res.startAndRemove(t, r).swap(clusterConfig(res.entry("two")))
			r.scan(time.Minute)
			r.order("web", 1)
			r.scan(3 * time.Minute)
			r.takeFailures("web", 1, "invalid_config")
			r.requireHealthy(0)
		})
	}
}
