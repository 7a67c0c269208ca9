// Package scenario holds the long tests of the provider, each written once.
// test/timelapse plays them with cluster-autoscaler's own core, and test/harness/standin
// with a stand-in for it. Where the two differ, the stand-in is wrong.
package scenario

import (
	"context"
	"io"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/clientset"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
)

// Autoscaler is one life of an autoscaler's process, with the provider that it calls.
type Autoscaler interface {
	// Loop is one scan. Drains go on after it.
	Loop()
	// Provider is the provider as it runs now.
	Provider() *hetzner.CloudProvider
	// RestartProvider kills and starts a sidecar, while the autoscaler lives on.
	RestartProvider()
	// Stop kills both.
	Stop()
}

// Start starts an autoscaler and its provider.
type Start func(Setup) Autoscaler

// Mode is a way to deploy the provider.
type Mode struct {
	Name string
	// Sidecar is set if the autoscaler calls over gRPC.
	Sidecar bool
	// View and Expander are set if the provider watches the cluster, and is the first expander.
	View, Expander bool
}

// The modes. Sidecar is as the chart deploys it.
var (
	CompiledIn  = Mode{Name: "compiled in", View: true, Expander: true}
	Sidecar     = Mode{Name: "sidecar", Sidecar: true, View: true, Expander: true}
	BareSidecar = Mode{Name: "bare sidecar", Sidecar: true}

	everyMode = []Mode{CompiledIn, Sidecar, BareSidecar}
	withView  = []Mode{CompiledIn, Sidecar}
)

// Flags are the autoscaler's flags that a scenario may change.
type Flags struct {
	ScanInterval           time.Duration
	ScaleDownDelayAfterAdd time.Duration
	EnforceMinSize         bool
	SalvoScaleUp           bool
	MaxDrainParallelism    int
}

// StockFlags are the autoscaler's defaults.
var StockFlags = Flags{ScanInterval: 10 * time.Second, ScaleDownDelayAfterAdd: 10 * time.Minute, MaxDrainParallelism: 1}

// Setup is all that an autoscaler starts with.
type Setup struct {
	T *testing.T
	// Context carries the logger, which writes to Log.
	Context context.Context
	Log     io.Writer
	Mode    Mode
	Flags   Flags
	Cluster *kube.Cluster
	// Env holds the provider's variables, and Options its transport and its way to read them.
	Env     map[string]string
	Options hetzner.Options
	// ViewClient is the connection with which a sidecar watches the cluster.
	ViewClient *kube.Client
}

// NewProvider starts a provider as the mode has it. Only the real autoscaler, compiled in, builds its own.
func (s Setup) NewProvider() *hetzner.CloudProvider {
	options := s.Options
	options.Expander, options.Sidecar = s.Mode.Expander, s.Mode.Sidecar
	if s.Mode.View {
		options.KubeClient = clientset.Wrap(s.ViewClient.Clientset, nil)
	}
	provider, err := hetzner.BuildHetzner(s.Context, options)
	require.NoError(s.T, err)
	return provider
}

// Scenario is a story that is named for the promise it checks.
type Scenario struct {
	Name  string
	Modes []Mode
	// Long is set if it takes too long for CI, and Slow if it does so only under the race detector.
	Long, Slow bool
	Play       func(*World)
}

// FullLoads is set by make bench, which also plays the Long scenarios.
var FullLoads = os.Getenv("FULL_LOADS") != ""

// All returns every scenario.
func All() []Scenario {
	return slices.Concat(
		scaling, loops, waves(), tries, cheapest, proxies, firewalls, wasted,
		slowAfter(3, drains, purchases, repairs), slowAfter(2, rollouts, controls, addresses, paidHour),
		slowAfter(1, sizes, volumes), slowAfter(5, compaction),
		slowAfter(0, money, planning, failures, ownership, busy, setbacks, guides, oversized),
		slowAfter(0, limitsOfRepair, pace, versions, badDays, doubleFaults),
	)
}

// slowAfter marks all but the first few of each list as Slow. The rest run the same goroutines, for longer.
func slowAfter(few int, lists ...[]Scenario) (all []Scenario) {
	for _, list := range lists {
		for i, s := range list {
			s.Slow = i >= few
			all = append(all, s)
		}
	}
	return all
}
