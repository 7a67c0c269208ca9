package integration_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

func TestAVariableThatNamesNothingStopsStartUp(t *testing.T) {
	for _, variable := range []string{"HCLOUD_FIREWALL", "HCLOUD_NETWORK", "HCLOUD_SSH_KEY"} {
		simulateCase(t, variable, func(t *testing.T, r *rig) {
			r.env["HCLOUD_STRICT"], r.env[variable] = "false", "absent"
			require.Regexp(t, "error: "+variable+`: no .* "absent".* correct or unset it`, r.build("0:3:cx23:fsn1:web"))
		})
	}
}

func TestAReloadThatWouldMakeWrongServersIsRejectedWithoutStrict(t *testing.T) {
	for want, bad := range map[string]string{
		"did you mean":                clusterConfig(`"web": {"firewall": ["edge"]}`),
		"belongs under replace":       clusterConfig(`"web": {"paused": true}`),
		"keeps no pod away":           clusterConfig(`"web": {"taints": [{"key": "a", "effect": "noschedule"}]}`),
		"is no pool":                  clusterConfig(`"web": {}, "db": {"serverType": "cx23", "max": 1}`),
		"is a file's path":            clusterConfig(`"web": {"cloudInit": "./worker.yaml"}`),
		"matches the label selector":  clusterConfig(`"web": {"primaryIPs": "primary-ip-1"}`),
		"has the name, id or address": clusterConfig(`"web": {"primaryIPs": ["primary-ip-1"]}`),
		"whole Kubernetes manifest":   `{"apiVersion": "v1", "kind": "ConfigMap", "data": {}}`,
	} {
		simulateCase(t, want, func(t *testing.T, r *rig) {
			r.env["HCLOUD_STRICT"] = "false"
			file := mountConfig(t, r, `"web": {"firewalls": ["edge"]}`)
			r.start("0:9:cx23:fsn1:web")
			file.swap(bad)
			r.scan(time.Minute)
			require.Equal(t, 1, r.logs.count("Rejected a changed file"))
			require.Contains(t, r.logs.String(), want)
			r.grow("web", 1)
			require.Equal(t, []int64{102}, r.members("web")[0].Firewalls)
		})
	}
}

func TestServersGetOnlyTheListedAddresses(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.addAddresses(1, "fsn1")
		listed := []int64{
			r.cloud.AddPrimaryIP(simulator.PrimaryIP{Name: "mail"}),
			r.cloud.AddPrimaryIP(simulator.PrimaryIP{IP: "192.0.2.77"}),
			r.cloud.AddPrimaryIP(simulator.PrimaryIP{}),
		}
		r.configure(fmt.Sprintf(`"web": {"primaryIPs": ["mail", "192.0.2.77", %d]}`, listed[2]))
		r.start("0:9:cx23:fsn1:web")
		r.grow("web", 4)
		r.takeFailures("web", 1, "no_address")
		require.ElementsMatch(t, listed, r.addressesOf("web"))
	})
}

func TestAPoolGrowsOnceItsMissingAddressIsMade(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.configure(`"web": {"primaryIPs": ["mail"]}`)
		r.start("0:9:cx23:fsn1:web")
		require.ErrorContains(t, r.group("web").IncreaseSize(1), "has the name, id or address mail")

		id := r.cloud.AddPrimaryIP(simulator.PrimaryIP{Name: "mail"})
		r.scan(11 * time.Minute)
		r.grow("web", 1)
		require.Equal(t, []int64{id}, r.addressesOf("web"))
	})
}
