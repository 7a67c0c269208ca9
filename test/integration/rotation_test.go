package integration_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// sleepThroughRotation builds a standby, under which another leader replaces some of 15 servers and the
// old token is revoked.
func sleepThroughRotation(t *testing.T, r *rig, file mount, replaced int, newToken string) {
	ids := r.addMembers("web", 15)
	require.NoError(t, r.build("0:30:cx23:fsn1:web"))
	time.Sleep(time.Hour)
	for i, id := range ids[:replaced] {
		r.cloud.RemoveServer(id)
		r.cloud.AddServer(simulator.Server{Name: fmt.Sprint("web-new", i), Labels: memberOf("web")})
	}
	file.swap(newToken)
	r.revokeOldToken()
	time.Sleep(time.Hour)
}

func TestStandbyTakesANewTokenAlthoughItsServersHaveBeenReplaced(t *testing.T) {
	for name, replaced := range map[string]int{"most": 12, "all": 15} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			file, _ := mountToken(t, r)
			sleepThroughRotation(t, r, file, replaced, goodToken)
			r.scan(time.Minute)
			require.Zero(t, r.metric("reload_failing"))
			r.grow("web", 1)
			r.requireHealthy(16)
		})
	}
}

func TestStandbyRejectsAnotherProjectsToken(t *testing.T) {
	for _, image := range []string{"os=talos", "ubuntu-24.04"} { // Every project has the second.
		simulateCase(t, image, func(t *testing.T, r *rig) {
			file, _ := mountToken(t, r)
			r.configure(`"web": {"imagesForArch": {"amd64": "` + image + `"}}`)
			sleepThroughRotation(t, r, file, 0, strangeToken)
			r.scan(10 * time.Minute)
			require.InDelta(t, 1, r.metric("reload_failing", "token"), 0)
			require.Equal(t, 15, r.size("web"))
		})
	}
}

func TestTokenThatWritesSurvivesTwoReadOnlyOnes(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		file, _ := mountToken(t, r)
		r.cloud.SetTokens(map[string]simulator.Access{
			oldToken: simulator.ReadWrite, "first-try": simulator.ReadOnly, "second-try": simulator.ReadOnly,
		})
		r.start("0:9:cx23:fsn1:web")
		for _, token := range []string{"first-try", "second-try"} {
			file.swap(token)
			r.scan(time.Minute)
		}
		r.grow("web", 1)
		r.requireHealthy(1)
		require.InDelta(t, 1, r.metric("reload_failing", "token"), 0)
	})
}

func TestPassingRefusalDoesNotBrandANewTokenReadOnly(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		file, _ := mountToken(t, r)
		r.start("0:9:cx23:fsn1:web")
		for _, status := range []int{502, 403} { // A proxy that is restarting.
			r.cloud.Inject(simulator.Fault{Route: routePowerOn, Status: status, Times: 1})
		}
		file.swap(goodToken)
		r.scan(2 * time.Minute)
		r.revokeOldToken()
		r.grow("web", 1)
		r.requireHealthy(1)
		require.Zero(t, r.metric("reload_failing"))
	})
}
