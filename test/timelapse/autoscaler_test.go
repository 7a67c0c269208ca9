//go:build hetzner

package timelapse

import (
	"bytes"
	"cmp"
	"context"
	"flag"
	"net/http"
	"os"
	"reflect"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/autoscaler/cluster-autoscaler/builder"
	"k8s.io/autoscaler/cluster-autoscaler/config"
	"k8s.io/autoscaler/cluster-autoscaler/config/flags"
	"k8s.io/autoscaler/cluster-autoscaler/core"
	"k8s.io/autoscaler/cluster-autoscaler/debuggingsnapshot"
	"k8s.io/autoscaler/cluster-autoscaler/loop"
	"k8s.io/client-go/informers"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	_ "github.com/hetznerautoscaler/hetzner-autoscaler/intree" // It registers the provider by name.
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/scenario"
)

var verbosity = os.Getenv("AUTOSCALER_V")

// autoscaler is cluster-autoscaler's core, built as its main function builds it.
type autoscaler struct {
	core   *core.StaticAutoscaler
	client *kube.Client
	cancel context.CancelFunc
	// sidecar is nil if the provider is compiled in.
	sidecar *sidecar
	// lastScan is when the last one began. The core divides by the time between two.
	lastScan time.Time
}

func start(setup scenario.Setup) scenario.Autoscaler {
	captureLog(setup)
	ctx, cancel := context.WithCancel(setup.Context)
	a := &autoscaler{client: setup.Cluster.Connect(), cancel: cancel}
	options := optionsFor(setup.Flags)
	if setup.Mode.Sidecar {
		a.sidecar = startSidecar(setup)
		options.CloudProviderName = a.sidecar.register()
	} else {
		options.CloudProviderName = hetzner.ProviderName
		http.DefaultTransport = setup.Options.Transport
		for name, value := range setup.Env {
			setup.T.Setenv(name, value)
		}
	}
	built, _, err := builder.New(options).
		WithDebuggingSnapshotter(debuggingsnapshot.NewDebuggingSnapshotter(false)).
		WithManager(noManager{}).
		WithKubeClient(a.client.Clientset).
		WithInformerFactory(informers.NewSharedInformerFactory(a.client.Clientset, 0)).
		WithPodObserver(&loop.UnschedulablePodObserver{}).
		Build(ctx)
	require.NoError(setup.T, err)
	require.NoError(setup.T, built.Start())
	a.core = built.(*core.StaticAutoscaler)
	return a
}

func optionsFor(changed scenario.Flags) config.AutoscalingOptions {
	options := flags.AutoscalingOptions()
	options.ScanInterval = changed.ScanInterval
	options.ScaleDownDelayAfterAdd = changed.ScaleDownDelayAfterAdd
	options.EnforceNodeGroupMinSize = changed.EnforceMinSize
	options.SalvoScaleUp = changed.SalvoScaleUp
	options.MaxDrainParallelism = changed.MaxDrainParallelism
	return options
}

// captureLog joins the autoscaler's log to the provider's, and fails the test if the autoscaler loses
// count of a deletion.
func captureLog(setup scenario.Setup) {
	var klogFlags flag.FlagSet
	klog.InitFlags(&klogFlags)
	require.NoError(setup.T, klogFlags.Set("v", cmp.Or(verbosity, "0")))
	klog.SetLoggerWithOptions(klog.FromContext(setup.Context),
		klog.ContextualLogger(true), klog.WriteKlogBuffer(func(line []byte) {
			if bytes.Contains(line, []byte("This should never happen")) {
				setup.T.Errorf("the autoscaler logged: %s", line)
			}
			_, _ = setup.Log.Write(line) // It writes to memory.
		}))
}

// Loop follows a scale-up or a deletion with another scan at once, as --frequent-loops-enabled does by default.
func (a *autoscaler) Loop() {
	const scanTakes = 100 * time.Millisecond
	for {
		time.Sleep(time.Until(a.lastScan.Add(scanTakes)))
		a.lastScan = time.Now()
		_ = a.core.RunOnce(a.lastScan) // It logs its errors, and its main function only counts them.
		if a.core.LastScaleUpTime().Before(a.lastScan) && a.core.LastScaleDownDeleteTime().Before(a.lastScan) {
			return
		}
		time.Sleep(scanTakes)
		synctest.Wait()
	}
}

func (a *autoscaler) Provider() *hetzner.CloudProvider {
	if a.sidecar != nil {
		return a.sidecar.provider.Load()
	}
	// intree has no reason of its own to hand the provider out.
	embedded := reflect.ValueOf(a.core.CloudProvider).Elem().FieldByName("CloudProvider")
	return embedded.Interface().(*hetzner.CloudProvider)
}

func (a *autoscaler) RestartProvider() { a.sidecar.restart() }

// Stop cannot end the drains that are under way, so it cuts them off from the cluster.
func (a *autoscaler) Stop() {
	a.client.Close()
	a.core.ExitCleanUp()
	if a.sidecar != nil {
		a.sidecar.kill()
	}
	a.cancel()
}

// noManager is enough, as only features that are off by default use the controller-runtime manager.
type noManager struct{ manager.Manager }

func (noManager) GetClient() client.Client { return nil }
func (noManager) GetCache() cache.Cache    { return nil }
