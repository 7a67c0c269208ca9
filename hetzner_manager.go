package hetzner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"golang.org/x/time/rate"
	"k8s.io/klog/v2"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/reload"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/controller"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/controller/firewallsync"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/controller/podcost"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/event"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/leader"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview/watch"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/compact"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/drift"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/hold"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/replace"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/metrics"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/vitals"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/version"
)

var errStopped = errors.New("the provider has been cleaned up")

// manager wires the provider's parts together, and starts and stops them. All state is the fleet's.
type manager struct {
	api       *hetznerapi.Client
	resolver  *resolve.Resolver
	fleet     *fleet.Fleet
	lifecycle *controller.Controller
	firewalls *firewallsync.Controller
	podCosts  *podcost.Controller
	servers   *serversCache
	reloader  *reload.Reloader
	metrics   *metrics.Collector
	// watcher is nil without a view of the cluster.
	watcher *watch.Watcher
	opts    Options
	log     klog.Logger

	groups atomic.Pointer[nodeGroups]
	// cluster is the view as it was when the loop began. A fresh one for each Node would hold the autoscaler up.
	cluster atomic.Pointer[kubeview.Snapshot]
	// identityErr is set until the identity of a cluster without a name has been read.
	identityErr atomic.Pointer[error]
	// memory and holds are what the policies keep from one loop to the next.
	memory atomic.Pointer[replace.Memory]
	holds  atomic.Pointer[hold.Rules]

	// lifetime ends at Cleanup, and with it every goroutine in background.
	lifetime   context.Context
	cancel     context.CancelFunc
	background sync.WaitGroup
}

// nodeGroups are the groups of one loop of the autoscaler. They are never modified.
type nodeGroups struct {
	inOrder []*NodeGroup
	byID    map[string]*NodeGroup
}

func newManager(ctx context.Context, opts Options) (*manager, error) {
	// Firewalls, placement groups and all other names are resolved here and at each reload, not for each server.
	source := config.Source{Getenv: opts.Getenv, Nodes: opts.NodeGroupSpecs, WithoutView: opts.KubeClient == nil}
	resolver, loaded := resolve.Load(ctx, source, resolve.Options{
		Client:          hetznerapi.Options{Transport: opts.Transport, Registerer: opts.Registerer},
		UsesOurExpander: opts.Expander,
	})
	if err := loaded.Err(); err != nil {
		return nil, err
	}

	m := &manager{api: resolver.API, resolver: resolver, opts: opts, log: klog.FromContext(ctx)}
	m.lifetime, m.cancel = context.WithCancel(context.WithoutCancel(ctx))
	queue := controller.NewQueue()
	m.wire(loaded, queue)
	if m.identityErr.Load() != nil {
		m.background.Go(m.identify)
	}
	if err := m.prepare(ctx); err != nil {
		m.cancel()
		m.background.Wait()
		m.watcher.Wait()
		queue.ShutDown()
		return nil, err
	}
	m.log.Info("Provider is ready", "pools", len(loaded.Resolved.Pools), "servers", len(m.fleet.ServerIDs()))
	for _, run := range []func(context.Context){
		m.lifecycle.Run, m.firewalls.Run, m.podCosts.Run, m.servers.run, m.reloader.Run,
	} {
		m.background.Go(func() { run(m.lifetime) })
	}
	return m, nil
}

func (m *manager) wire(loaded resolve.Loaded, queue controller.Queue) {
	m.memory.Store(&replace.Memory{})
	m.holds.Store(&hold.Rules{})
	m.watcher = watch.Start(m.lifetime, m.opts.KubeClient, m.opts.TransientTaints)
	m.metrics = metrics.New(metrics.Source{World: m.worldNow, Provider: m.vitals, Budget: m.api.Budget})
	if loaded.Resolved.ClusterName == "" && m.opts.KubeClient != nil {
		m.identityErr.Store(new(errors.New("kube-system has not been read yet")))
	}
	m.fleet = fleet.New(loaded.Resolved, fleet.Options{
		Timings: *cmp.Or(m.opts.Timings, new(contract.Stock())), Sidecar: m.opts.Sidecar, Wake: queue.Add, Emit: m.emit,
		AwaitsIdentity: m.identityErr.Load() != nil, KnownImage: m.resolver.KnownImage,
	})
	m.reloader = reload.New(m.resolver, loaded, reload.Provider{
		OnStandby: func() bool { return m.fleet.Standing().Phase == leader.Standby },
		Reading:   m.readingFiles, Stage: m.fleet.Stage, ServerIDs: m.fleet.ServerIDs,
		Stopped: m.stoppedPools, Rejected: m.metrics.FileRejected,
	}, m.log)
	m.lifecycle = controller.New(controller.Options{
		Fleet: m.fleet, Queue: queue, Resolver: m.resolver, Log: m.log, CreateServer: m.createServer,
		ResolveAgain: m.reloader.ResolveNames, DeleteFailed: m.metrics.DeleteFailed,
	})
	m.firewalls = firewallsync.New(firewallsync.Options{
		Fleet: m.fleet, API: m.api, Log: m.log, Propose: drift.SyncFirewalls, ResolveAgain: m.reloader.ResolveNames,
		Listed: func() time.Time { return m.servers.last.Load().loaded },
	})
	m.podCosts = podcost.New(podcost.Options{
		Client: m.opts.KubeClient, Log: m.log,
		Wish:     func() kubeview.Marks { return compact.Marks(m.worldNow()) },
		MayWrite: func() bool { return m.fleet.MayWrite() && m.watcher.Current() },
	})
	m.servers = newServersCache(m.api, m.fleet, m.lifecycle, m.log)
	m.groups.Store(&nodeGroups{})
}

func (m *manager) createServer(
	ctx context.Context, spec *resolve.Group, request controller.CreateRequest,
) (*hcloud.Server, []*hcloud.Action, error) {
	return m.newGroup(spec).createServer(ctx, request)
}

// identify reads the identity of a cluster without a name, for as long as that takes.
func (m *manager) identify() {
	complaint := rate.Sometimes{Interval: time.Hour}
	for backoff := hetznerapi.Backoff(); m.lifetime.Err() == nil; _ = hetznerapi.Sleep(m.lifetime, backoff.Step()) {
		cluster, err := watch.ReadIdentity(m.lifetime, m.opts.KubeClient)
		if err == nil {
			m.log.Info("Read the cluster's identity", "cluster", cluster)
			m.fleet.Identify(cluster)
			m.identityErr.Store(nil)
			return
		}
		m.identityErr.Store(&err)
		complaint.Do(func() { m.log.Error(err, "No server is created until the cluster's identity is known") })
	}
}

// snapshot returns the view of the cluster as it is now, or nil.
func (m *manager) snapshot() *kubeview.Snapshot { return m.fleet.Matched(m.watcher.Snapshot()) }

func (m *manager) prepare(ctx context.Context) error {
	if err := m.servers.list(ctx); err != nil {
		return err
	}
	m.listGroups()
	if m.opts.Registerer == nil {
		return nil
	}
	if err := m.opts.Registerer.Register(m.metrics); err != nil {
		return fmt.Errorf("register metrics: %w", err)
	}
	return nil
}

// emit hands one of the fleet's events to the log, the metrics, the addresses and the Node that it is about.
func (m *manager) emit(e event.Event) {
	e.Log(m.log)
	m.metrics.Count(e)
	m.lifecycle.NoteRelease(e)
	if joined, ok := e.(event.JoinedOnEarlierImage); ok {
		m.watcher.Warning(m.snapshot().Node(joined.Server.ID), "EarlierImage", joined.Message())
	}
	if change, ok := e.(event.ReplacementChanged); ok && m.watcher != nil {
		record := m.watcher.Normal
		headline := change.Headline()
		if headline.Warning {
			record = m.watcher.Warning
		}
		record(m.cluster.Load().Node(change.Old.Server.ID), headline.Reason, change.Message())
	}
}

// called is how every method tells the fleet that this replica leads. A standby
// never gets here, so it changes nothing and spends nothing.
func (m *manager) called() *fleet.Fleet {
	if resumed := m.fleet.Called(); resumed {
		m.reloader.ReadFiles()
		m.servers.wake()
	}
	return m.fleet
}

func (m *manager) readingFiles() (listed bool, done func()) {
	listed, done = m.fleet.ReadingFiles()
	return listed && m.servers.last.Load().err == nil, done
}

func (m *manager) stoppedPools() map[string]bool {
	return replace.Stopped(policy.PoolsOf(m.world(m.fleet.State(), m.cluster.Load())))
}

// world adds to the fleet's state all else that the policies go by.
func (m *manager) world(state fleet.State, view *kubeview.Snapshot) policy.World {
	return policy.World{
		State: state, Cluster: view, Drains: m.opts.Drains,
		ProjectOf: func(pool *config.Pool) drift.Project {
			return drift.Project{
				Image: m.resolver.KnownImage, Firewalls: m.firewalls.Of(pool), Addresses: m.resolver.Addresses.Of(pool),
			}
		},
	}
}

func (m *manager) refresh() error {
	if m.lifetime.Err() != nil {
		return errStopped
	}
	stale, view := m.servers.staleErr(), m.snapshot()
	m.cluster.Store(view)
	m.called().Refresh(stale != nil, view, func(state fleet.State) replacement.Decisions {
		decisions, memory := replace.Review(m.world(state, view), *m.memory.Load())
		m.memory.Store(&memory)
		return decisions
	})
	if slices.ContainsFunc(m.fleet.Config().Pools, hold.NeedsRules) {
		m.holds.Store(hold.RulesFor(m.fleet.State()))
	}
	m.listGroups()
	m.servers.wake()
	return stale
}

func (m *manager) newGroup(spec *resolve.Group) *NodeGroup {
	g := &NodeGroup{manager: m, id: spec.ID}
	g.spec.Store(spec)
	return g
}

// listGroups makes a NodeGroup for each of the fleet's groups. One that stays keeps its identity.
func (m *manager) listGroups() {
	before, groups := m.groups.Load(), &nodeGroups{byID: map[string]*NodeGroup{}}
	for _, spec := range m.fleet.Specs() {
		g := before.byID[spec.ID]
		if g == nil {
			g = m.newGroup(spec)
			m.metrics.AddPool(spec.Pool.Name)
		}
		g.spec.Store(spec)
		groups.inOrder, groups.byID[g.id] = append(groups.inOrder, g), g
	}
	m.groups.Store(groups)
}

func (m *manager) stop(ctx context.Context) error {
	// Once stopped, the names in the registry may be those of a newer provider.
	if m.opts.Registerer != nil && m.lifetime.Err() == nil {
		m.opts.Registerer.Unregister(m.metrics)
	}
	m.cancel()
	stopped := make(chan struct{})
	go func() {
		m.background.Wait()
		m.watcher.Wait()
		close(stopped)
	}()
	select {
	case <-stopped:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// worldNow and vitals are what the status and the metrics are made of.
func (m *manager) worldNow() policy.World { return m.world(m.fleet.State(), m.snapshot()) }

func (m *manager) vitals(w policy.World) vitals.Provider {
	list, standing := m.servers.last.Load(), m.fleet.Standing()
	provider := vitals.Provider{
		Version: version.String(), Standby: standing.Silent, LastCall: standing.LastCall,
		Listed: list.loaded, ListStale: m.servers.isStale(),
		RejectedFiles: m.reloader.RejectedFiles(), UnknownPoolServers: len(w.Unconfigured),
	}
	if err := m.identityErr.Load(); err != nil {
		provider.IdentityError = (*err).Error()
	}
	if list.err != nil {
		provider.ListError = list.err.Error()
	}
	if err := m.podCosts.Err(); err != nil {
		provider.PodCostError = err.Error()
	}
	return provider
}
