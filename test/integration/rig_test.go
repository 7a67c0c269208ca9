package integration_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/clientset"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/standin"
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(800) // The heap is small, so the default collects all the time.
	debug.SetMemoryLimit(256 << 20)
	goleak.VerifyTestMain(m)
}

const (
	bootTime     = 15 * time.Second
	latency      = 50 * time.Millisecond
	scanInterval = 10 * time.Second
	token        = "token-marker-0123456789"
	clusterName  = "prod"
	endpoint     = "http://simulator.invalid/v1"

	poolLabel     = "hcloud/node-group"
	clusterLabel  = "hcloud/cluster"
	replacesLabel = "hcloud/replaces"
	// userDataLabel has the value noUserData on the servers of a pool without any.
	userDataLabel, noUserData = "hcloud/user-data-hash", "v1-e3b0c44298fc"

	routeCreate  = "POST /servers"
	routeList    = "GET /servers"
	routeGet     = "GET /servers/{id}"
	routeDelete  = "DELETE /servers/{id}"
	routeAttach  = "POST /servers/{id}/actions/attach_to_network"
	routePowerOn = "POST /servers/{id}/actions/poweron"
	routePoll    = "GET /actions"
)

// tester is what testing.T, testing.B and rapid.T have in common.
type tester interface {
	require.TestingT
	Helper()
	Cleanup(func())
	Failed() bool
	Log(args ...any)
}

// rig is a provider and the simulated project that it runs against. A test either makes the
// autoscaler's calls itself and lets time pass with scan, or has the stand-in make them with run.
type rig struct {
	*hetzner.CloudProvider
	t         tester
	ctx       context.Context
	cloud     *simulator.Cloud
	env       map[string]string
	nodes     []string
	options   hetzner.Options
	transport http.RoundTripper
	registry  *prometheus.Registry
	logs      logBuffer

	// The stand-in calls a sidecar unless compiledIn is set.
	compiledIn bool
	flags      standin.Flags
	observer   standin.Observer
	standIn    *standin.Autoscaler
	cluster    *kube.Cluster
	// watches gives the provider a view of the cluster, through viewClient.
	watches    bool
	viewClient *kube.Client
}

func newRig(t tester, opts simulator.Options) *rig {
	r := &rig{t: t, cloud: simulator.New(opts), flags: standin.StockFlags}
	r.cloud.AddSampleProject()
	r.transport = r.cloud
	r.env = map[string]string{"HCLOUD_TOKEN": token, "HCLOUD_ENDPOINT": endpoint, "HCLOUD_CLUSTER_NAME": clusterName}
	r.logAt(10)
	r.configure(`"web": {}`)
	t.Cleanup(r.stop)
	return r
}

// simulate runs a test on virtual time. The bubble also fails it if a goroutine outlives the provider.
func simulate(t *testing.T, test func(*testing.T, *rig)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, simulator.Options{BootTime: bootTime, Latency: latency})
		r.showLogOnFailure()
		test(t, r)
	})
}

func simulateCase(t *testing.T, name string, test func(*testing.T, *rig)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { simulate(t, test) })
}

// withAndWithoutSubnet runs a test through both ways of creating a server, for a pool web of up to 30.
func withAndWithoutSubnet(t *testing.T, test func(*testing.T, *rig)) {
	t.Helper()
	for name, entry := range map[string]string{"network": `{}`, "subnet": `{"subnetIPRange": "10.0.1.0/24"}`} {
		simulateCase(t, name, func(t *testing.T, r *rig) {
			r.env["HCLOUD_NETWORK"] = "k8s"
			r.configure(`"web": ` + entry)
			r.start("0:30:cx23:fsn1:web")
			test(t, r)
		})
	}
}

func (r *rig) showLogOnFailure() {
	r.t.Cleanup(func() {
		if r.t.Failed() {
			r.t.Log(r.logs.String())
		}
	})
}

func (r *rig) logAt(verbosity int) {
	r.ctx = klog.NewContext(context.Background(),
		textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(&r.logs), textlogger.Verbosity(verbosity))))
}

// clusterConfig wraps nodeConfigs entries, and any further top-level keys, into a config.
func clusterConfig(entries string, topLevel ...string) string {
	return fmt.Sprintf(`{"imagesForArch": {"amd64": "os=talos", "arm64": "os=talos"}, "nodeConfigs": {%s}, %s}`,
		entries, strings.Join(topLevel, ","))
}

func (r *rig) configure(entries string, topLevel ...string) {
	r.env["HCLOUD_CLUSTER_CONFIG"] = base64.StdEncoding.EncodeToString([]byte(clusterConfig(entries, topLevel...)))
}

func (r *rig) build(nodes ...string) (err error) {
	r.nodes, r.registry = nodes, prometheus.NewPedanticRegistry()
	opts := r.options
	opts.NodeGroupSpecs, opts.Getenv, opts.Transport, opts.Registerer = nodes,
		func(name string) string { return r.env[name] }, r.transport, r.registry
	if r.watches {
		r.viewClient = r.kube().Connect()
		opts.KubeClient = clientset.Wrap(r.viewClient, nil)
	}
	r.CloudProvider, err = hetzner.BuildHetzner(r.ctx, opts)
	return err
}

// start builds the provider and makes the autoscaler's first call.
func (r *rig) start(nodes ...string) {
	r.t.Helper()
	require.NoError(r.t, r.build(nodes...))
	require.NoError(r.t, r.Refresh())
	time.Sleep(time.Nanosecond) // The provider catches up, which on virtual time it has done once the clock moves.
}

// stop is as abrupt as a kill: the provider sends nothing more and keeps nothing.
func (r *rig) stop() {
	r.stopAutoscaler()
	r.stopProvider()
}

func (r *rig) stopProvider() {
	if r.CloudProvider != nil {
		require.NoError(r.t, r.Cleanup(r.ctx))
	}
	if r.viewClient != nil {
		r.viewClient.Close()
	}
}

func (r *rig) restart() {
	r.t.Helper()
	r.stop()
	r.start(r.nodes...)
}

// scan lets time pass with a Refresh at every scan interval, and no other call.
func (r *rig) scan(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); {
		time.Sleep(min(scanInterval, time.Until(end)))
		_ = r.Refresh() // Tests that care call it themselves.
	}
}

func (r *rig) group(id string) *hetzner.NodeGroup {
	g := r.NodeGroup(id)
	if g == nil {
		require.FailNow(r.t, fmt.Sprintf("no group %q among %v", id, r.groupIDs()))
	}
	return g
}

func (r *rig) groupIDs() (ids []string) {
	for _, g := range r.NodeGroups() {
		ids = append(ids, g.ID())
	}
	return ids
}

func (r *rig) size(id string) int { return r.group(id).TargetSize() }

func (r *rig) order(id string, n int) {
	r.t.Helper()
	require.NoError(r.t, r.group(id).IncreaseSize(n))
}

// grow orders servers and gives them time to run or fail.
func (r *rig) grow(id string, n int) {
	r.t.Helper()
	r.order(id, n)
	r.scan(time.Minute)
}

func (r *rig) instances(id string, match func(hetzner.Instance) bool) []hetzner.Instance {
	return slices.DeleteFunc(r.group(id).Nodes(), func(i hetzner.Instance) bool { return !match(i) })
}

func (r *rig) running(id string) []hetzner.Instance {
	return r.instances(id, func(i hetzner.Instance) bool { return i.State == hetzner.InstanceRunning })
}

func (r *rig) failed(id string) []hetzner.Instance {
	return r.instances(id, func(i hetzner.Instance) bool { return i.ErrorInfo != nil })
}

// remove deletes instances as the autoscaler does those that have no Node.
func (r *rig) remove(id string, instances ...hetzner.Instance) error {
	var nodes []*corev1.Node
	for _, instance := range instances {
		nodes = append(nodes, node(instance.ID, instance.ID))
	}
	return r.group(id).DeleteNodes(r.ctx, nodes)
}

// takeFailures requires n failed instances with the given code, and removes them as the autoscaler would.
func (r *rig) takeFailures(id string, n int, code string) hetzner.InstanceErrorInfo {
	r.t.Helper()
	failed := r.failed(id)
	require.Len(r.t, failed, n)
	for _, instance := range failed {
		require.Equal(r.t, hetzner.InstanceCreating, instance.State)
		require.Equal(r.t, code, instance.ErrorInfo.ErrorCode, instance.ErrorInfo.ErrorMessage)
	}
	before := r.size(id)
	require.NoError(r.t, r.remove(id, failed...))
	require.Equal(r.t, before-n, r.size(id), "failed instances count until they are deleted")
	return *failed[0].ErrorInfo
}

// requireHealthy requires that the project and the provider agree on n
// finished servers in the pool web, and that none that ran was deleted.
func (r *rig) requireHealthy(n int) {
	r.t.Helper()
	members := r.members("web")
	require.Len(r.t, members, n)
	for _, s := range members {
		require.Equal(r.t, simulator.Running, s.Status, s.Name)
		if r.env["HCLOUD_NETWORK"] != "" {
			require.NotZero(r.t, s.Network, "%s is unattached", s.Name)
		}
	}
	require.Equal(r.t, n, r.size("web"))
	require.Len(r.t, r.running("web"), n)
	for _, s := range r.cloud.Deleted() {
		require.False(r.t, s.Ran, "%s was healthy", s.Name)
	}
}

func (r *rig) members(pool string) []simulator.Server {
	return slices.DeleteFunc(r.cloud.Servers(), func(s simulator.Server) bool { return s.Labels[poolLabel] != pool })
}

// memberOf returns the labels of a member whose user data cannot be compared, so that it never drifts in that.
func memberOf(pool string) map[string]string {
	return map[string]string{poolLabel: pool, clusterLabel: clusterName, userDataLabel: "unknown"}
}

func (r *rig) addMembers(pool string, n int) (ids []int64) {
	for i := range n {
		ids = append(ids,
			r.cloud.AddServer(simulator.Server{Name: fmt.Sprint(pool, "-old", i), Labels: memberOf(pool), IPv4: true}))
	}
	return ids
}

// spent counts the requests that f causes.
func (r *rig) spent(f func(), routes ...string) int {
	before := r.cloud.Requests(routes...)
	f()
	return r.cloud.Requests(routes...) - before
}

// metric sums the series of a metric that have all the given label values.
func (r *rig) metric(name string, labelValues ...string) (sum float64) {
	r.t.Helper()
	families, err := r.registry.Gather()
	require.NoError(r.t, err)
	found := false
	for _, family := range families {
		for _, series := range family.GetMetric() {
			missing := slices.Clone(labelValues)
			for _, label := range series.GetLabel() {
				missing = slices.DeleteFunc(missing, func(value string) bool { return value == label.GetValue() })
			}
			if strings.TrimPrefix(family.GetName(), "hetzner_autoscaler_") == name && len(missing) == 0 {
				found, sum = true, sum+series.GetGauge().GetValue()+
					series.GetCounter().GetValue()+float64(series.GetHistogram().GetSampleCount())
			}
		}
	}
	require.True(r.t, found, "no series %s%v", name, labelValues)
	return sum
}

func node(name, providerID string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{ProviderID: providerID}}
}

// nodeOf returns the Node that a server registers.
func nodeOf(id int64) *corev1.Node { return node(fmt.Sprint("node-", id), fmt.Sprint("hcloud://", id)) }

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }
