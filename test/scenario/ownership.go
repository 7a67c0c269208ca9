package scenario

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
)

// unregisteredTime is enough for the autoscaler to delete a member that has no Node.
const unregisteredTime = 20 * time.Minute

var ownership = []Scenario{
	{Name: "two clusters with one pool name keep to their own servers", Modes: everyMode, Play: func(w *World) {
		w.shareProjectWith("")
	}},

	{Name: "a nameless cluster and a named one keep to their own servers", Modes: everyMode, Play: func(w *World) {
		w.shareProjectWith("staging")
	}},

	{Name: "a stranger with a pool's label is shown and left alone", Modes: everyMode, Play: func(w *World) {
		stranger := w.addServer("database", nil)
		// A Node of its name is no proof: it may be on a machine of another project.
		w.SetRegistration(withK3sID(sameAs(stranger)))
		w.breakServers(sameAs(w.addServer("web-by-hand", nil)), kube.Silent)
		before := w.Cloud.Servers()
		w.Start(web("max: 1"))
		w.fill(service(6))
		w.Scale("service", 0)
		w.Run(unregisteredTime)

		require.Equal(w, before, w.Cloud.Servers())
		require.Equal(w, 2+1, w.bought(), "the strangers take none of the max")
		require.Len(w, w.Status().Unclaimed, 2)
		w.requireAttention(fmt.Sprintf("%.2f", 2*w.Status().Unclaimed[0].MonthlyCost))
		w.requireAttention("upstream's provider")
	}},

	{Name: "servers of upstream and of every release are adopted", Modes: withView, Play: func(w *World) {
		w.addServer("web-upstream", nil)
		w.addServer("web-released", map[string]string{config.UserDataLabel: "v1-e3b0c44298fc"})
		w.addServer("web-fallback", nil)
		w.Cloud.UpdateServer(w.newestServer().ID, func(s *simulator.Server) { s.Type = "cpx32" })
		w.joinWithoutAutoscaler(service(9))

		w.Flags.EnforceMinSize = true
		w.Start(web("min: 3, max: 9, fallbacks: [{serverType: cpx32}], replace: {when: [image]}"))
		w.requireAdopted(3)
	}},

	{Name: "nothing is bought while the identity cannot be read", Modes: []Mode{Sidecar}, Play: func(w *World) {
		w.Flags.EnforceMinSize = true
		w.Start(web("min: 2, max: 9"))
		w.fill(service(6))
		w.ViewClient.Cut()
		w.Restart()
		w.Scale("service", 9)
		w.Run(3 * time.Minute)
		require.Equal(w, 2, w.bought())
		w.requireAttention("No server is created until the cluster's identity is known")

		w.ViewClient.Restore()
		w.untilRunning("service", 9, 3*time.Minute)
		w.requireAdopted(3)
	}},

	{Name: "a restored cluster adopts the servers that are its Ready Nodes", Modes: withView, Play: func(w *World) {
		w.Flags.EnforceMinSize = true
		w.Start(web("min: 2, max: 9"))
		w.fill(service(6))
		w.RestoreFromBackup()
		w.Restart()
		w.requireAdopted(2)

		// One that still serves the first cluster has a Node here too, but that is not Ready.
		elsewhere := w.newestServer()
		w.breakServers(sameAs(elsewhere), kube.Silent)
		w.Run(time.Minute)
		w.RestoreFromBackup()
		w.Restart()
		w.Run(2 * unregisteredTime)
		require.Contains(w, w.Cloud.Servers(), elsewhere)
		require.Len(w, w.Status().Pools[0].Servers, 2)
	}},

	{Name: "a name can be set later", Modes: everyMode, Play: func(w *World) {
		w.ClusterName, w.Flags.EnforceMinSize = "", true
		w.Start(web("min: 2, max: 9"))
		w.fill(service(6))
		w.ClusterName = "production"
		w.Restart()
		w.requireAdopted(2)
	}},

	{Name: "a server that is relabelled in its drain is not deleted", Modes: everyMode, Play: func(w *World) {
		w.Start(web("max: 2"))
		w.fill(kube.Workload{Name: "service", Replicas: 4, CPU: 1100, Memory: 1500})
		w.Scale("service", 0)
		// No list shows the change before the autoscaler asks for the deletion.
		w.Run(9 * time.Minute)
		w.Cloud.Inject(simulator.Fault{Route: "GET /servers", Status: 503})
		parked := w.newestServer()
		w.Cloud.UpdateServer(parked.ID, func(s *simulator.Server) { s.Labels[config.PoolLabel] = "parked" })
		w.untilServers(1, sameAs(parked), 3*time.Minute)

		w.Cloud.ClearFaults()
		w.Restart()
		w.Run(unregisteredTime)
		require.Equal(w, 1, w.count(sameAs(parked)))
	}},

	{Name: "a removed pool shrinks away after a restart", Modes: everyMode, Play: func(w *World) {
		w.Start(web("max: 2"))
		w.fill(service(6))
		static := w.addServer("static-1", map[string]string{config.PoolLabel: "static"})
		w.Edit("web:", "other:")
		w.Restart()
		w.Run(unregisteredTime)
		require.Equal(w, 6, w.Snapshot().Running("service"))

		w.Scale("service", 0)
		w.untilServers(1, sameAs(static), 30*time.Minute) // Without a view, the first deletion is put off.
		w.Run(unregisteredTime)
		require.Equal(w, []simulator.Server{static}, w.Cloud.Servers(), "that pool was never this provider's")
	}},

	{Name: "a pool in another network is not taken for a removed one", Modes: withView, Play: func(w *World) {
		w.Cloud.AddNetwork(0, "second", "eu-central", netip.MustParsePrefix("10.9.0.0/24"))
		w.Start(web("max: 2, network: k8s"))
		w.fill(service(6))
		w.Edit("network: k8s", "network: second")
		w.Edit("web:", "other:")
		w.Restart()
		w.Scale("service", 0)
		w.Run(2 * unregisteredTime)
		require.Empty(w, w.Cloud.Deleted())
		w.requireAttention("Pools that are not configured had 2 servers")

		w.Edit("network: second", "network: k8s")
		w.Restart()
		w.untilServers(0, anyServer, unregisteredTime)
	}},

	{Name: "a node with another provider id is drained like any other", Modes: everyMode, Play: func(w *World) {
		w.SetRegistration(withK3sID(anyServer))
		w.Start(web("max: 5"))
		w.fill(service(4))
		w.Run(unregisteredTime)
		require.Empty(w, w.Cloud.Deleted())
		w.requireAttention("k3s://")

		w.Scale("service", 0)
		w.Deploy(kube.Workload{Name: "small", Replicas: 2, CPU: 100, Memory: 100})
		w.untilServers(1, anyServer, unregisteredTime)
		w.untilRunning("small", 2, time.Minute)
		require.Equal(w, 1, w.Stats().Evictions)
		require.Equal(w, 2, w.bought())
	}},

	{Name: "a node that joins late with another provider id keeps its pods", Modes: everyMode, Play: func(w *World) {
		w.SetRegistration(withK3sID(anyServer))
		w.breakServers(anyServer, kube.Silent)
		w.Start(web("max: 1"))
		w.Deploy(service(3))
		w.Run(15*time.Minute - step) // The autoscaler goes by the server's first id for up to two more minutes.
		w.healServers()
		w.Run(unregisteredTime)
		require.Empty(w, w.Cloud.Deleted())
		require.Equal(w, 3, w.Snapshot().Running("service"))
	}},

	{Name: "an adopted server rolls at the next change of user data", Modes: withView, Play: func(w *World) {
		w.addServer("web-upstream", nil)
		w.joinWithoutAutoscaler(service(3))
		w.Start(web("max: 1, cloudInit: v1.35, replace: {when: [cloudInit]}"))
		w.requireAdopted(1)

		w.Edit("v1.35", "v1.36")
		w.Restart()
		w.untilServers(1, ofUserData("v1.36"), 30*time.Minute)
	}},
}

// addServer adds a server with the label of the pool web, unless labels has another.
func (w *World) addServer(name string, labels map[string]string) simulator.Server {
	all := map[string]string{config.PoolLabel: "web"}
	maps.Copy(all, labels)
	w.Cloud.AddServer(simulator.Server{
		Name: name, Type: "cx33", Image: firstImage, IPv4: true, IPv6: true, Labels: all,
	})
	return w.newestServer()
}

// joinWithoutAutoscaler has the project's servers run a workload before the autoscaler starts.
func (w *World) joinWithoutAutoscaler(workload kube.Workload) {
	w.Deploy(workload)
	for w.Step(); w.Snapshot().Running(workload.Name) < workload.Replicas; w.Step() {
		time.Sleep(step)
	}
}

func withK3sID(match func(simulator.Server) bool) func(simulator.Server, *corev1.Node) {
	return func(s simulator.Server, node *corev1.Node) {
		if match(s) {
			node.Spec.ProviderID = "k3s://" + s.Name
		}
	}
}

// requireAdopted checks that so many servers are members with the cluster's label, and that no other was ever bought.
func (w *World) requireAdopted(servers int) {
	w.Helper()
	w.Run(unregisteredTime)
	require.Equal(w, servers, w.bought())
	require.Empty(w, w.Cloud.Deleted())
	require.Len(w, w.Status().Pools[0].Servers, servers)
	want := config.Identity(w.ClusterName)
	if want == "" && w.Mode.View {
		want = config.GeneratedIdentity(w.UID())
	}
	for _, s := range w.Cloud.Servers() {
		require.Equal(w, want, config.IdentityOf(s.Labels), s.Name)
	}
}

// shareProjectWith runs a second cluster with the pool web in this project. Each grows, restarts and shrinks.
func (w *World) shareProjectWith(name string) {
	w.ClusterName = ""
	mode := w.Mode
	mode.Sidecar = true // Two that are compiled in would share this process's variables and metrics.
	other := NewWorld(w.T, mode, w.start)
	other.Cloud, other.Cluster, other.ClusterName = w.Cloud, kube.New(w.Cloud), name
	other.ViewClient = other.Connect()
	for i, each := range []*World{w, other} {
		join := fmt.Sprint("join-", i)
		each.breakServers(func(s simulator.Server) bool { return s.UserData != join }, kube.Silent)
		each.Start(web("max: 2, cloudInit: " + join))
		each.Deploy(service(6))
	}
	w.EachStep(func() {
		other.Step()
		synctest.Wait()
		other.Autoscaler.Loop()
	})
	w.Run(unregisteredTime)
	w.Restart()
	other.Restart()
	w.Run(unregisteredTime)
	require.Equal(w, 4, w.bought())
	require.Equal(w, 12, w.Snapshot().Running("service")+other.Snapshot().Running("service"))
	require.Len(w, w.Status().Unclaimed, 2)

	theirs := slices.DeleteFunc(w.Cloud.Servers(), ofUserData("join-0"))
	w.Scale("service", 0)
	w.Run(unregisteredTime)
	require.Equal(w, theirs, w.Cloud.Servers())
}
