package integration_test

import (
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// The rig asks for terse answers, which must not hide from the provider what it would read in whole ones.
func TestTerseAnswersHoldAllThatTheProviderKeepsOfAServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		read := func(terse bool) (instance.Server, int64) {
			cloud := simulator.New(simulator.Options{Terse: terse})
			cloud.AddSampleProject()
			id := cloud.AddServer(simulator.Server{
				Name: "web-1", Location: "nbg1", Image: simulator.SnapshotX86, Labels: memberOf("web"), IPv4: true, IPv6: true,
				Firewalls: []int64{simulator.FirewallEdge}, Network: simulator.NetworkK8s, Protected: true,
			})
			client := hcloud.NewClient(hcloud.WithEndpoint(endpoint), hcloud.WithToken(token), hcloud.WithHTTPClient(&http.Client{Transport: cloud}))
			server, _, err := client.Server.GetByID(t.Context(), id)
			require.NoError(t, err)
			return instance.Summarize(server), server.Location.ID
		}
		whole, location := read(false)
		terse, leftOut := read(true)
		require.Equal(t, whole, terse)
		require.NotEqual(t, location, leftOut)
	})
}
