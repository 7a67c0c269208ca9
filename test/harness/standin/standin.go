// Package standin is a stand-in for cluster-autoscaler 1.36, which CI cannot
// build. It follows that one's rules for scale-ups, backoffs, unregistered
// servers, scale-downs and drains, on a kube.Cluster and on virtual time.
//
// It shares our beliefs. test/timelapse plays the same scenarios with the real
// core, and where the two differ, this one is wrong.
package standin

import (
	"context"
	"sync"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
)

// StockOptions are the defaults of the flags that a node group may override.
var StockOptions = hetzner.AutoscalingOptions{
	ScaleDownUtilizationThreshold: 0.5, ScaleDownGpuUtilizationThreshold: 0.5,
	ScaleDownUnneededTime: 10 * time.Minute, ScaleDownUnreadyTime: 20 * time.Minute,
	MaxNodeProvisionTime: 15 * time.Minute,
}

// Flags are read in each loop, so a test may change them between two.
type Flags struct {
	Defaults               hetzner.AutoscalingOptions
	ScaleDownEnabled       bool
	ScaleDownDelayAfterAdd time.Duration
	EnforceMinSize         bool
	SalvoScaleUp           bool
	MaxDrainParallelism    int
	// InitialBackoff doubles with each failure of a group, up to 30 minutes.
	InitialBackoff time.Duration
}

// StockFlags are cluster-autoscaler's defaults.
var StockFlags = Flags{
	Defaults: StockOptions, ScaleDownEnabled: true, ScaleDownDelayAfterAdd: 10 * time.Minute,
	MaxDrainParallelism: 1, InitialBackoff: 5 * time.Minute,
}

// Config is what an autoscaler starts with.
type Config struct {
	Flags
	Cluster *kube.Cluster
	// Sidecar has the provider see only what gRPC carries, and its answers cached for a loop.
	Sidecar bool
	// Expander puts the provider's expander ahead of least-waste.
	Expander bool
	// Miscounted is told of a deletion that ended under another group than it began in, and so stays counted for ever.
	Miscounted func(node, began, ended string)
	// Observer, if set, follows what the autoscaler asks of the provider.
	Observer Observer
}

// Observer is called on the goroutine that calls the autoscaler.
type Observer interface {
	// Resized follows an increase or a decrease that was accepted, with the change of the target size.
	Resized(group string, delta int)
	// RemovedFailures follows the deletion of failed instances.
	RemovedFailures(group string, failed []hetzner.Instance, err error)
	// Deleting precedes the deletion of a server, with or without a Node.
	Deleting(providerID string)
}

// NoObserver ignores everything. Embed it to follow only some calls.
type NoObserver struct{}

// Resized implements Observer.
func (NoObserver) Resized(string, int) {}

// RemovedFailures implements Observer.
func (NoObserver) RemovedFailures(string, []hetzner.Instance, error) {}

// Deleting implements Observer.
func (NoObserver) Deleting(string) {}

// Autoscaler is one life of the process. One goroutine calls it; its drains run on others.
type Autoscaler struct {
	Config
	connection *connection
	started    bool
	// knowsGPULabel is set once it has asked. The gRPC client does so once in its life.
	knowsGPULabel bool

	// groups are those that the provider has listed, or that still have a backoff.
	groups map[string]*groupState
	// unregistered is since when each instance has had no Node.
	unregistered  map[string]time.Time
	instancesRead time.Time
	lastScaleUp   time.Time

	planner   planner
	deletions tracker

	// lifetime ends at Stop, and with it the drains.
	lifetime context.Context
	exit     context.CancelFunc
	drains   sync.WaitGroup
}

// New returns an autoscaler that has not called its provider yet.
func New(ctx context.Context, provider *hetzner.CloudProvider, config Config) *Autoscaler {
	if config.Observer == nil {
		config.Observer = NoObserver{}
	}
	a := &Autoscaler{
		Config: config, connection: &connection{sidecar: config.Sidecar, cached: map[string]*group{}},
		groups:    map[string]*groupState{},
		planner:   planner{unremovableUntil: map[string]time.Time{}},
		deletions: tracker{perGroup: map[string]int{}, isDrain: map[string]bool{}},
	}
	a.lifetime, a.exit = context.WithCancel(ctx)
	a.Connect(provider)
	return a
}

// Connect has the autoscaler call a sidecar that has restarted, or find it down if provider is nil.
func (a *Autoscaler) Connect(provider *hetzner.CloudProvider) {
	a.connection.connect(a.lifetime, provider)
}

// Stop kills the autoscaler. The Nodes that it was draining keep their taint.
func (a *Autoscaler) Stop() {
	a.exit()
	a.drains.Wait()
}

// Loop is one scan, and as with --frequent-loops-enabled another after each scale-up or deletion.
// Its error is that of the last one.
func (a *Autoscaler) Loop() error {
	const scanTakes = 100 * time.Millisecond
	for {
		acted, err := a.runOnce()
		if !acted {
			return err
		}
		time.Sleep(scanTakes)
		synctest.Wait() // The provider's watches have delivered.
	}
}

func (a *Autoscaler) runOnce() (acted bool, err error) {
	if !a.started {
		a.started = true
		a.removeOldTaints()
	}
	cluster := a.Cluster.Snapshot()
	if err := a.connection.refresh(); err != nil {
		return false, err
	}
	if _, provider := a.connection.current(); !a.knowsGPULabel {
		a.knowsGPULabel = provider.GPULabel() != ""
	}
	s := a.observe(cluster)
	a.removeUnregistered(s)
	if !s.isHealthy() {
		a.planner.unneeded = nil
		return false, nil
	}
	a.removeFailed(s)
	if fixed, err := a.fixSizes(s); fixed || err != nil {
		return false, err
	}
	room := a.simulate(s)
	acted = a.scaleUp(s, room)
	if a.ScaleDownEnabled {
		acted = a.scaleDown(s, room) || acted
	}
	if a.EnforceMinSize {
		acted = a.growToMin(s) || acted
	}
	return acted, nil
}

// removeOldTaints undoes what the last process left of its drains. It comes before the first Refresh.
func (a *Autoscaler) removeOldTaints() {
	for _, n := range a.Cluster.Snapshot().Nodes {
		if a.connection.groupOf(n.Node) != nil && n.HasTaint(drainTaint) {
			a.Cluster.UpdateNode(n.Name, unmarkDraining)
		}
		if n.HasTaint(candidateTaint) {
			a.Cluster.UpdateNode(n.Name, func(node *corev1.Node) { removeTaint(node, candidateTaint) })
		}
	}
}
