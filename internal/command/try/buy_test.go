package try_test

import (
	"context"
	"maps"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/command/try"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

func TestAGoodPoolPassesEachStepAndLeavesNothing(t *testing.T) {
	t.Parallel()
	simulate(t, func(t *testing.T, w *world) {
		result := w.try()
		require.Equal(t, try.Passed, result.Outcome, w.out.String())
		assert.Equal(t, []try.StepName{
			try.Created, try.Attached, try.Running, try.Registered, try.ProviderIDSet, try.Ready,
			try.Drained, try.Deleted,
		}, stepsOf(result))
		assert.InDelta(t, 30, result.Steps[2].Seconds, 5, "the boot time")
		assert.Regexp(t, `\n +1m\d+s  Ready\n`, w.out.String())
		assert.Empty(t, result.Comparison.Differences)
		w.requireNothingLeft(result)
		assert.InDelta(t, result.HourlyCost, w.cloud.Bill(), 1e-9)
		assert.Less(t, w.cloud.Requests(), 45)
	})
}

func TestTheServerIsThatOfAScaleUpButForItsPoolLabel(t *testing.T) {
	t.Parallel()
	simulate(t, func(t *testing.T, w *world) {
		w.env[config.EnvClusterName] = "prod"
		w.cloud.AddPrimaryIP(simulator.PrimaryIP{Labels: map[string]string{"role": "egress"}})
		w.configure(`"subnetIPRange": "10.0.1.0/24", "placementGroup": "spread", "firewalls": ["edge"],
			"primaryIPs": "role=egress", "serverLabels": {"team": "shop"},`)
		require.Equal(t, try.Passed, w.try().Outcome, w.out.String())
		tried := w.cloud.Deleted()[0]

		opts := hetzner.Options{Getenv: w.opts.Source.Getenv, Transport: w.cloud}
		provider, err := hetzner.BuildHetzner(t.Context(), opts)
		require.NoError(t, err)
		defer func() { require.NoError(t, provider.Cleanup(context.Background())) }()
		require.NoError(t, provider.NodeGroups()[0].IncreaseSize(1))
		for range 12 {
			require.NoError(t, provider.Refresh())
			time.Sleep(10 * time.Second)
		}
		member := w.cloud.Servers()[0]
		assert.True(t, netip.MustParsePrefix("10.0.1.0/24").Contains(member.PrivateIP))

		labels := maps.Clone(member.Labels)
		delete(labels, config.PoolLabel)
		labels[config.TrialLabel] = "web"
		assert.Equal(t, labels, tried.Labels)
		madeOf := func(s simulator.Server) simulator.Server {
			return simulator.Server{
				Type: s.Type, Location: s.Location, Image: s.Image, UserData: s.UserData, Firewalls: s.Firewalls,
				SSHKeys: s.SSHKeys, PlacementGroup: s.PlacementGroup, IPv4: s.IPv4, IPv6: s.IPv6,
				PrimaryIP: s.PrimaryIP, Network: s.Network, PrivateIP: s.PrivateIP, AttachedAtBoot: s.AttachedAtBoot,
			}
		}
		assert.Equal(t, madeOf(member), madeOf(tried))
	})
}

func TestTheServerCarriesTheIdentityOfAClusterWithoutAName(t *testing.T) {
	t.Parallel()
	simulate(t, func(t *testing.T, w *world) {
		w.try()
		identity := config.IdentityOf(w.cloud.Deleted()[0].Labels)
		assert.NotEmpty(t, identity)
		assert.False(t, identity.IsGiven())
	})
}

func TestAFirewallThatSelectsMembersByLabelIsOnTheServerFromTheStart(t *testing.T) {
	t.Parallel()
	simulate(t, func(t *testing.T, w *world) {
		w.configure(`"serverLabels": {"team": "shop"},`)
		w.cloud.AddFirewall(104, "other-pool")
		w.cloud.ApplyFirewall(104, map[string]string{config.PoolLabel: "db"})
		w.cloud.ApplyFirewall(simulator.FirewallCluster, map[string]string{config.PoolLabel: "web"})
		w.cloud.ApplyFirewall(simulator.FirewallEdge, map[string]string{config.PoolLabel: "web"})
		w.cloud.ApplyFirewall(simulator.FirewallDB, map[string]string{"team": "shop"})
		w.try()
		assert.Equal(t, []int64{simulator.FirewallCluster, simulator.FirewallEdge}, w.cloud.Deleted()[0].Firewalls)
		assert.Contains(t, w.out.String(), `Firewall "edge" selects the pool's members by label`)
	})
}

func TestAChoiceAndAnImageAreBoughtAsAsked(t *testing.T) {
	t.Parallel()
	for choice, want := range map[string]string{"cx43": "cx43 fsn1", "nbg1": "cx23 nbg1", "cpx22:fsn1": "cpx22 fsn1"} {
		simulate(t, func(t *testing.T, w *world) {
			w.configure(`"sizes": ["cx43"], "fallbacks": ["nbg1", "cpx22"], "maxMonthlyCost": 6,
				"imagesForArch": {"amd64": "os=not-published-yet"},`)
			w.opts.Choice, w.opts.Image, w.opts.Cluster = choice, "9001", nil
			result := w.try()
			require.Equal(t, try.OnlyRunning, result.Outcome, w.out.String())
			assert.Equal(t, []try.StepName{try.Created, try.Attached, try.Running, try.Deleted}, stepsOf(result))
			assert.Contains(t, w.out.String(), "Whether it joins the cluster was not checked")
			bought := w.cloud.Deleted()[0]
			assert.Equal(t, want, bought.Type+" "+bought.Location)
			assert.EqualValues(t, simulator.SnapshotX86, bought.Image)
		})
	}
}

func TestWhatCannotWorkIsRefusedForFree(t *testing.T) {
	t.Parallel()
	for want, spoil := range map[string]func(*world){
		`there is no pool "wbe"; the pools are: web`: func(w *world) { w.opts.Pool = "wbe" },
		`has no choice "cx53"; it has cx23:fsn1`:     func(w *world) { w.opts.Choice = "cx53" },
		`cannot grow: image 9002 is for arm64`:       func(w *world) { w.opts.Image = "9002" },
		"context prod: list Nodes":                   func(w *world) { w.client.Cut() },
		"no-such":                                    func(w *world) { w.configure(`"firewalls": ["no-such"],`) },
	} {
		simulate(t, func(t *testing.T, w *world) {
			spoil(w)
			_, err := try.Prepare(t.Context(), w.opts)
			require.ErrorContains(t, err, want)
		})
	}
}

func TestAFailedOrderSaysWhyAndLeavesNothing(t *testing.T) {
	t.Parallel()
	for want, spoil := range map[string]func(*simulator.Cloud){
		"resource_unavailable": func(c *simulator.Cloud) { c.SetStock("cx23", "fsn1", 0) },
		"may read and write": func(c *simulator.Cloud) {
			c.SetTokens(map[string]simulator.Access{"t0k3n": simulator.ReadOnly})
		},
		"start_server failed": func(c *simulator.Cloud) {
			c.InjectAction(simulator.ActionFault{Command: "start_server"})
		},
		"invalid_input": func(c *simulator.Cloud) {
			c.Inject(simulator.Fault{Route: routeCreate, Status: 422, Code: "invalid_input"})
		},
		"503": func(c *simulator.Cloud) { c.Inject(simulator.Fault{Route: routeCreate, Status: 503}) },
	} {
		simulate(t, func(t *testing.T, w *world) {
			spoil(w.cloud)
			w.opts.Keep = true
			start, result := time.Now(), w.try()
			assert.Equal(t, try.NotDelivered, result.Outcome)
			assert.Contains(t, result.Error, want)
			assert.Less(t, time.Since(start), 2*time.Minute)
			w.requireNothingLeft(result)
		})
	}
}
