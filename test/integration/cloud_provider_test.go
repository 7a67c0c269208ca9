package integration_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

func TestStrictStopsForWarningsButNotForChangesAtHetzner(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		const timeout = "HCLOUD_SERVER_CREATION_TIMEOUT"
		r.env["HCLOUD_STRICT"], r.env[timeout] = "true", "soon"
		require.ErrorContains(t, r.build("0:3:cx23:fsn1:web"), "error under HCLOUD_STRICT: "+timeout)

		delete(r.env, timeout)
		r.start()
		require.Contains(t, r.logs.String(), "no pools")
		r.stop()

		r.configure(`"web": {}, "gone": {}`)
		deprecate(r, "cx23", time.Date(2031, 5, 4, 0, 0, 0, 0, time.UTC))
		r.start("0:3:cx23:fsn1:web", "0:3:cx11:fsn1:gone")
		require.Contains(t, r.logs.String(), "cx23 in fsn1 is deprecated and cannot be ordered after 2031-05-04")
		r.grow("web", 1)
		r.requireHealthy(1)
	})
}

func TestLegacyVariablesServeEveryPool(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		delete(r.env, "HCLOUD_CLUSTER_CONFIG")
		r.env["HCLOUD_CLOUD_INIT"] = base64.StdEncoding.EncodeToString([]byte("#cloud-config\n"))
		r.start("0:1:cx23:fsn1:web", "0:1:cax11:fsn1:arm")
		r.grow("web", 1)
		r.grow("arm", 1)
		require.EqualValues(t, ubuntuX86, r.members("web")[0].Image)
		require.EqualValues(t, ubuntuArm, r.members("arm")[0].Image)
		require.Equal(t, "#cloud-config\n", r.members("arm")[0].UserData)
	})
}

func TestOnlyMembersHaveAGroup(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		member := r.addMembers("web", 1)[0]
		otherPool := r.addMembers("unconfigured", 1)[0]
		controlPlane := r.cloud.AddServer(simulator.Server{Name: "web-control"})
		r.start("0:3:cx23:fsn1:web")

		require.Same(t, r.group("web"), r.NodeGroupForNode(nodeOf(member)))
		require.Zero(t, r.spent(func() {
			for _, foreign := range []*corev1.Node{
				nodeOf(otherPool), nodeOf(controlPlane), nodeOf(1),
				node("robot", fmt.Sprint("hrobot://", member)), node("robot", fmt.Sprint("hcloud://bm-", member)),
				node("elsewhere", "aws:///eu/i-1"), node("web-old0", ""), node("template-node-for-web-1", ""),
			} {
				require.Nil(t, r.NodeGroupForNode(foreign), foreign.Spec.ProviderID)
				require.True(t, r.HasInstance(foreign), "a foreign Node must not be written off")
			}
		}))

		require.True(t, r.HasInstance(nodeOf(member)))
		require.NoError(t, r.group("web").DeleteNodes(r.ctx, []*corev1.Node{nodeOf(member)}))
		require.False(t, r.HasInstance(nodeOf(member)))
	})
}

func TestCleanupStopsWorkInEveryStage(t *testing.T) {
	withAndWithoutSubnet(t, func(t *testing.T, r *rig) {
		r.order("web", 2)
		time.Sleep(time.Second)
		r.cloud.Inject(simulator.Fault{Hang: true})
		r.order("web", 20)
		r.scan(70 * time.Second)

		r.stop()
		require.Zero(t, r.spent(func() { r.scan(time.Hour) }))
		require.Error(t, r.Refresh())
		require.Error(t, r.group("web").IncreaseSize(1))
	})
}

func TestSecretsReachNoLogOrErrorAtAnyVerbosity(t *testing.T) {
	const userData = "user-data-marker"
	simulate(t, func(t *testing.T, r *rig) {
		r.configure(`"web": {"cloudInit": "` + userData + `"}`)
		r.start("0:3:cx23:fsn1:web")
		r.grow("web", 1)
		r.cloud.Inject(simulator.Fault{
			Route: routeCreate, Status: 422, Code: "invalid_input", Message: "you sent " + token + " and " + userData,
		})
		r.grow("web", 1)

		said := r.logs.String() + r.takeFailures("web", 1, "invalid_config").ErrorMessage + r.group("web").Debug()
		for _, secret := range []string{token, userData, simulator.RootPasswordPrefix} {
			require.NotContains(t, said, secret)
		}
		require.Contains(t, said, `"API request" method="POST" path="/v1/servers" status=201 duration="50ms"`)
	})
}

func TestIdleLoopsLogNothing(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.logAt(4)
		r.addMembers("web", 3)
		r.addMembers("unconfigured", 1)
		r.configure(`"web": {"fallbacks": [{"location": "nbg1"}], "typo": 1}, "broken": {}`)
		r.start("0:3:cx23:fsn1:web", "0:3:cx99:fsn1:broken")
		r.scan(time.Minute)
		before := r.logs.String()
		r.scan(3 * time.Hour)
		require.Empty(t, strings.TrimPrefix(r.logs.String(), before))
	})
}

func TestMetricsTellWhatHappened(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.configure(`"web": {"fallbacks": [{"location": "nbg1"}], "maxMonthlyCost": 80}`, `"maxMonthlyCost": 100`)
		r.start("0:9:cx23:fsn1:web")
		r.cloud.SetStock("cx23", "fsn1", 2)
		r.order("web", 5)
		require.InDelta(t, 4, r.metric("instances", "web", "queued"), 0)
		r.scan(55 * time.Second)

		for want, series := range map[float64][][]string{
			0: {{"group_blocked"}, {"server_list_stale"}, {"instances", "creating"}},
			1: {{"fallback_open", "web@cx23-nbg1"}},
			2: {{"instances", "running"}, {"server_creation_seconds", "web"}, {
				"hcloud_api_requests_total", "post", "201", "/servers",
			}},
			3:     {{"failures_total", "web", "out_of_stock"}},
			80:    {{"pool_monthly_cost_limit", "web"}},
			9:     {{"pool_max_size"}},
			11.98: {{"monthly_cost", "web", "EUR"}},
			55:    {{"server_list_age_seconds"}},
			100:   {{"monthly_cost_limit"}},
			3600:  {{"request_budget_limit"}},
		} {
			for _, s := range series {
				require.InDelta(t, want, r.metric(s[0], s[1:]...), 1e-6, s)
			}
		}
		require.InDelta(t, 3595, r.metric("request_budget_remaining"), 5)
	})
}

func TestProviderCanBeBuiltAgainOnTheSameRegistry(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.start()
		opts := hetzner.Options{
			Getenv: func(name string) string { return r.env[name] }, Transport: r.cloud, Registerer: r.registry,
		}
		_, err := hetzner.BuildHetzner(r.ctx, opts)
		require.ErrorContains(t, err, "register metrics")

		r.stop()
		stopped := r.CloudProvider
		r.CloudProvider, err = hetzner.BuildHetzner(r.ctx, opts)
		require.NoError(t, err)
		require.NoError(t, stopped.Cleanup(r.ctx))
		require.InDelta(t, 1, r.metric("build_info"), 0)
	})
}
