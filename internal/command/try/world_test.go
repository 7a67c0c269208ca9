package try_test

import (
	"context"
	"encoding/base64"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/hetznerautoscaler/hetzner-autoscaler/clientset"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/command/try"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
)

const routeCreate, routeDelete = "POST /servers", "DELETE /servers/{id}"

// world is a project and a cluster on virtual time, and the options for trying the pool web there.
type world struct {
	t       *testing.T
	cloud   *simulator.Cloud
	cluster *kube.Cluster
	client  *kube.Client
	env     map[string]string
	opts    try.Options
	out     strings.Builder
}

func simulate(t *testing.T, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) {
		cloud := simulator.New(simulator.Options{BootTime: 30 * time.Second, Latency: 50 * time.Millisecond})
		cloud.AddSampleProject()
		w := &world{t: t, cloud: cloud, cluster: kube.New(cloud), env: map[string]string{
			config.EnvEndpoint: "http://simulator.invalid/v1", config.EnvToken: "t0k3n",
			config.EnvNetwork: "k8s", config.EnvFirewall: "cluster", config.EnvSSHKey: "ops",
		}}
		w.client = w.cluster.Connect()
		w.setDrivers(storagev1.CSINodeDriver{
			Name: "csi.hetzner.cloud", Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(16))},
		})
		w.opts = try.Options{
			Source: config.Source{Getenv: func(name string) string { return w.env[name] }},
			Pool:   "web", Cluster: clientset.Wrap(w.client, nil), Context: "prod",
			Transport: cloud, Progress: &w.out,
		}
		w.configure("")
		w.register(func(*corev1.Node) {})

		var stepping sync.WaitGroup
		stepping.Go(func() {
			for hetznerapi.Sleep(t.Context(), time.Second) == nil {
				w.cluster.Step()
			}
		})
		t.Cleanup(stepping.Wait)
		test(t, w)
	})
}

// configure gives the pool more keys, each followed by a comma.
func (w *world) configure(keys string) {
	w.env[config.EnvClusterConfig] = base64.StdEncoding.EncodeToString([]byte(`{
		"imagesForArch": {"amd64": "ubuntu-24.04"},
		"nodeConfigs": {"web": {` + keys + `
			"serverType": "cx23", "location": "fsn1", "max": 3, "cloudInit": "#cloud-config\nruncmd: [join]\n"}}}`))
}

// register sets what the user data does to the Node, beside giving it the pool's label.
func (w *world) register(edit func(*corev1.Node)) {
	w.cluster.SetRegistration(func(_ simulator.Server, node *corev1.Node) {
		node.Labels[config.PoolLabel] = "web"
		edit(node)
	})
}

func (w *world) setDrivers(drivers ...storagev1.CSINodeDriver) {
	list := &storagev1.CSINodeList{Items: []storagev1.CSINode{{Spec: storagev1.CSINodeSpec{Drivers: drivers}}}}
	w.client.PrependReactor("list", "csinodes", func(clienttesting.Action) (bool, runtime.Object, error) {
		return true, list, nil
	})
}

func (w *world) setHealth(health kube.Health) {
	w.cluster.SetHealth(func(simulator.Server) kube.Health { return health })
}

// try leaves all that a person would read in out.
func (w *world) try() *try.Result {
	trial, err := try.Prepare(w.t.Context(), w.opts)
	require.NoError(w.t, err)
	trial.WriteOffer(&w.out)
	result := trial.Run(w.t.Context())
	require.NoError(w.t, result.WriteText(&w.out))
	return result
}

func (w *world) interruptedAfter(d time.Duration) *try.Result {
	trial, err := try.Prepare(w.t.Context(), w.opts)
	require.NoError(w.t, err)
	ctx, cancel := context.WithTimeout(w.t.Context(), d)
	defer cancel()
	return trial.Run(ctx)
}

func (w *world) requireNothingLeft(result *try.Result) {
	w.t.Helper()
	require.Empty(w.t, result.LeftBehind)
	require.Empty(w.t, w.cloud.Servers())
	require.Len(w.t, w.cluster.Snapshot().Nodes, 1, "only the control plane")
}

func stepsOf(result *try.Result) (names []try.StepName) {
	for _, step := range result.Steps {
		names = append(names, step.Name)
	}
	return names
}
