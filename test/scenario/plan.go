package scenario

import (
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/clientset"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview/watch"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/preview"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/project"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
)

var planning = []Scenario{
	{Name: "the provider does what plan said", Modes: withView, Play: func(w *World) {
		w.Flags.EnforceMinSize = true
		w.Start(
			"rolled: {serverType: cx23, location: fsn1, min: 3, max: 3}",
			"capped: {serverType: cx23, location: fsn1, min: 2, max: 2}",
			"paused: {serverType: cx23, location: fsn1, min: 1, max: 1}",
			"returns: {serverType: cpx22, location: fsn1, min: 1, max: 1}",
			"guarded: {serverType: cx23, location: fsn1, min: 2, max: 2, firewalls: [cluster], cloudInit: old}",
			"dropped: {serverType: cx23, location: fsn1, min: 1, max: 1}",
		)
		w.untilServers(10, anyServer, 5*time.Minute)
		w.Run(2 * time.Minute)
		w.keepEachNodeBusy()
		require.False(w, w.plan().Changed)

		rolled := slices.IndexFunc(w.Cloud.Servers(), func(s simulator.Server) bool {
			return s.Labels[config.PoolLabel] == "rolled"
		})
		w.Cloud.UpdateServer(w.Cloud.Servers()[rolled].ID, func(s *simulator.Server) { s.Protected = true })
		w.Run(6 * time.Minute)
		w.configure(
			"rolled: {serverType: cx33, location: nbg1, min: 3, max: 3, replace: {when: [serverType]}}",
			"capped: {serverType: cx33, location: fsn1, min: 2, max: "+
				"2, replace: {when: [serverType]}, maxMonthlyCost: 15}",
			"paused: {serverType: cx33, location: fsn1, min: 1, max: 1, replace: {when: [serverType], paused: true}}",
			"returns: {serverType: cx23, location: fsn1, min: 1, max: "+
				"1, replace: {when: [fallback]}, fallbacks: [cpx22]}",
			"guarded: {serverType: cx23, location: fsn1, min: 1, max: "+
				"1, firewalls: [edge, db], cloudInit: new, firewallSync: exact}",
		)
		before, planned := w.Cloud.Servers(), w.plan()
		require.True(w, planned.Changed)
		w.Run(100 * time.Minute)

		require.Len(w, w.Cloud.Deleted(), 2+1+1)
		w.requireReplacedAsPlanned(planned, before)
		w.requireFirewallsAsPlanned(planned, before)
		w.requireStatusAsPlanned(planned)
		for _, pool := range w.plan().Pools {
			require.Empty(w, pool.Replaced, "nothing is left to do")
			require.Empty(w, pool.Firewalls, "nothing is left to do")
		}
	}},
}

// keepEachNodeBusy gives each node a pod that can move only to a new node of its pool.
func (w *World) keepEachNodeBusy() {
	sizes := map[string]int{}
	for _, s := range w.Cloud.Servers() {
		sizes[s.Labels[config.PoolLabel]]++
	}
	for pool, size := range sizes {
		inPool := func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{config.PoolLabel: pool} }
		w.Deploy(kube.Workload{Name: pool, Replicas: size, CPU: 100, Memory: 100, OnePerNode: true, Edit: inPool})
		w.untilRunning(pool, size, time.Minute)
	}
}

func (w *World) plan() *preview.Changes {
	env := w.env()
	view, err := watch.Once(w.Context(), clientset.Wrap(w.ViewClient.Clientset, nil), contract.TransientTaints{})
	require.NoError(w, err)
	seen := project.Cluster{Identity: config.GeneratedIdentity(w.UID()), View: view}
	source := config.Source{Getenv: func(name string) string { return env[name] }}
	changes := preview.Read(w.Context(), source, w.Cloud, w.Mode.Expander, seen)
	require.True(w, changes.Valid, changes.Problems)
	return changes
}

func (w *World) requireReplacedAsPlanned(planned *preview.Changes, before []simulator.Server) {
	var toGo, toCome, gone, come []string
	for _, pool := range planned.Pools {
		for _, r := range pool.Replaced {
			toGo = append(toGo, r.Name)
			toCome = append(toCome, pool.Name+" "+r.ServerType+" "+r.Location)
		}
	}
	for _, s := range w.Cloud.Deleted() {
		gone = append(gone, s.Name)
	}
	for _, s := range w.Cloud.Servers() {
		if s.ID > before[len(before)-1].ID {
			come = append(come, s.Labels[config.PoolLabel]+" "+s.Type+" "+s.Location)
		}
	}
	require.ElementsMatch(w, toGo, gone)
	require.ElementsMatch(w, toCome, come)
}

func (w *World) requireFirewallsAsPlanned(planned *preview.Changes, before []simulator.Server) {
	ids := map[string]int64{
		"cluster": simulator.FirewallCluster, "edge": simulator.FirewallEdge, "db": simulator.FirewallDB,
	}
	want := map[string][]int64{}
	for _, s := range before {
		want[s.Name] = slices.Clone(s.Firewalls)
	}
	steps := 0
	for _, pool := range planned.Pools {
		for _, change := range pool.Firewalls {
			for _, name := range change.Servers {
				steps++
				want[name] = slices.DeleteFunc(want[name], func(id int64) bool { return id == ids[change.Firewall] })
				if !change.Remove {
					want[name] = append(want[name], ids[change.Firewall])
				}
			}
		}
	}
	require.Equal(w, 2*3, steps)
	for _, s := range w.Cloud.Servers() {
		require.ElementsMatch(w, want[s.Name], s.Firewalls, s.Name)
	}
}

func (w *World) requireStatusAsPlanned(planned *preview.Changes) {
	want, got := map[string][]string{}, map[string][]string{}
	st := w.Status()
	for i, pool := range planned.Pools {
		for _, s := range pool.Staying {
			want[s.Name] = s.Drift
		}
		require.InDelta(w, pool.MonthlyCost.After, st.Pools[i].MonthlyCost, 0.001, pool.Name)
		require.Equal(w, pool.AboveMax, len(st.Pools[i].Servers)-pool.Max, pool.Name)
	}
	for _, pool := range st.Pools {
		for _, s := range pool.Servers {
			if len(s.Drift) > 0 {
				got[s.Name] = s.Drift
			}
		}
	}
	require.Equal(w, want, got)
	require.InDelta(w, planned.MonthlyCost.After, st.MonthlyCost, 0.001)

	dropped := st.Pools[len(planned.Pools)]
	require.Len(w, planned.WithoutPool, 1)
	require.Equal(w, planned.WithoutPool[0].Name, dropped.Servers[0].Name)
	require.Zero(w, dropped.Min, "a removed pool has no min")
}
