//go:build e2e

package e2e

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/yaml"
)

// hurry has the autoscaler do in seconds what takes it minutes.
var hurry = []string{
	"--scan-interval=1s",
	"--scale-down-delay-after-add=0s",
	"--scale-down-unneeded-time=2s",
	"--unremovable-node-recheck-timeout=1s",
	"--node-delete-delay-after-taint=0s",
	"--kube-client-qps=100",
}

// scansToSettle outlasts --scale-down-unneeded-time, and the two seconds for
// which the autoscaler ignores a new pod. What it would do, it has done by then.
const scansToSettle = 5

// scanStart is logged once a scan at -v=4.
const scanStart = "Starting main loop"

var forbidden = regexp.MustCompile(`(?im)^.*\bforbidden\b.*$`)

// autoscaler is the running containers of a Deployment.
type autoscaler struct {
	cluster *cluster
	main    *container
	// provider is the sidecar, or else main.
	provider *container
	// statusAddress serves the provider's status.
	statusAddress string
}

// container is a process that can be started again.
type container struct {
	spec    corev1.Container
	command command
	// webAddress serves its metrics and probes.
	webAddress string
	*process
}

func (c *cluster) newContainer(
	binary string, pod corev1.PodTemplateSpec, spec corev1.Container, emptyDirs map[string]string,
) *container {
	return &container{spec: spec, command: c.localCommand(binary, pod, spec, emptyDirs), webAddress: c.freeAddress()}
}

// runPod runs a Deployment's Pod under its own ServiceAccount.
// Of two flags or variables the later wins, which is how addresses are overridden.
func (c *cluster) runPod(pod corev1.PodTemplateSpec, s setup) *autoscaler {
	pod.Name = "autoscaler-" + rand.String(5)
	emptyDirs := c.makeEmptyDirs(pod)
	main := c.newContainer(c.way.binary(), pod, pod.Spec.Containers[0], emptyDirs)
	if s.prefer != "" {
		main.command.args = append(main.command.args, "--expander=priority")
	}
	if csi := "--enable-csi-node-aware-scheduling"; !c.autoscalerHas(csi) {
		main.command.drop(csi) // As the example says to.
	}
	main.command.hostname = s.hostname
	serviceAccount := "--kubeconfig=" + c.kubeconfigOf(pod.Spec.ServiceAccountName)
	main.command.args = slices.Concat(main.command.args, hurry, s.flags, []string{
		"-v=4", "--address=" + main.webAddress, serviceAccount,
	})
	a := &autoscaler{cluster: c, main: main, provider: main}
	if c.way == overGRPC {
		binary := cmp.Or(s.binary, providerBinary)
		a.addSidecar(c.newContainer(binary, pod, pod.Spec.InitContainers[0], emptyDirs), s)
		a.connectExpander(s.expander)
		a.provider.command.args = append(a.provider.command.args,
			serviceAccount, "--watch-cluster="+strconv.FormatBool(!s.noView))
		a.statusAddress = a.provider.webAddress
	} else {
		a.statusAddress = c.freeAddress()
		main.command.env = append(main.command.env, "HCLOUD_STATUS_ADDRESS="+a.statusAddress)
	}

	provider := &a.provider.command
	provider.env = slices.Concat(provider.env, s.env, []string{"HCLOUD_ENDPOINT=" + cmp.Or(s.endpoint, c.endpoint)})
	if len(s.pools) > 0 {
		provider.drop("--nodes=")
	}
	for _, p := range s.pools {
		if p.nodes != "" {
			provider.args = append(provider.args, "--nodes="+p.nodes)
		}
	}

	a.start(a.provider)
	if a.main != a.provider {
		a.start(a.main)
	}
	return a
}

func (c *cluster) autoscalerHas(flag string) bool {
	usage, _ := c.tool(c.way.binary(), "--help").CombinedOutput() // Its exit status differs between releases.
	return strings.Contains(string(usage), flag)
}

// addSidecar moves the gRPC server to a free port, in its flags and in the autoscaler's cloud config.
func (a *autoscaler) addSidecar(sidecar *container, s setup) {
	c := a.cluster
	written, address := "address: "+sidecar.command.flag("--address")+"\n", c.freeAddress()
	sidecar.command.args = append(sidecar.command.args, "--address="+address, "--metrics-address="+sidecar.webAddress)
	a.provider = sidecar
	if s.intercept != nil {
		address = s.intercept(address)
	}

	path := a.main.command.flag("--cloud-config")
	cloudConfig, err := os.ReadFile(path)
	require.NoError(c.t, err)
	require.Contains(c.t, string(cloudConfig), written, "the autoscaler must dial where the sidecar listens")
	require.NoError(c.t,
		os.WriteFile(path, []byte(strings.Replace(string(cloudConfig), written, "address: "+address+"\n", 1)), 0o600))
}

// connectExpander moves the sidecar's expander, if the Pod has one, to a free port, and keeps it ahead
// of a scenario's own.
func (a *autoscaler) connectExpander(state expanderState) {
	c, main, sidecar := a.cluster, &a.main.command, &a.provider.command
	written := sidecar.flag("--expander-address")
	require.Equal(c.t, written, main.flag("--grpc-expander-url"), "the autoscaler must dial where the expander listens")
	if written == "" {
		return
	}
	others := strings.TrimPrefix(main.flag("--expander"), "grpc,")
	if state == expanderOff {
		sidecar.drop("--expander-")
		main.args = append(main.args, "--expander="+others)
		return
	}
	address := c.freeAddress()
	sidecar.args = append(sidecar.args, "--expander-address="+address)
	if state == expanderUnreachable {
		wrong := httptest.NewServer(http.NotFoundHandler()) // It speaks no TLS.
		c.t.Cleanup(wrong.Close)
		address = wrong.Listener.Addr().String()
	}
	main.args = append(main.args, "--expander=grpc,"+others, "--grpc-expander-url="+address)
}

// reconfigure changes the cluster config, and waits until it is in effect.
func (a *autoscaler) reconfigure(s setup) {
	const reloaded = "Reloaded the cluster config"
	before := strings.Count(a.provider.log(), reloaded)
	a.mountConfig(s)
	a.cluster.await("the reload", func() bool { return strings.Count(a.provider.log(), reloaded) > before })
	a.awaitScans(1)
}

// mountConfig changes the mounted cluster config in one step, as the kubelet does.
func (a *autoscaler) mountConfig(s setup) {
	c := a.cluster
	config, err := s.clusterConfig()
	require.NoError(c.t, err)
	require.NoError(c.t,
		os.Rename(c.writeFile("next", config), a.provider.command.variable("HCLOUD_CLUSTER_CONFIG_FILE")))
}

func (a *autoscaler) start(ct *container) {
	c := a.cluster
	p := c.start(ct.spec.Name, ct.command)
	ct.process = p
	c.t.Cleanup(func() {
		p.stop(syscall.SIGTERM) // Shutting down needs rights too.
		refusals := forbidden.FindAllString(p.log(), 5)
		assert.Empty(c.t, refusals, "the RBAC rules lack something that %s needs", p.name)
	})
	c.awaitProbes(ct.spec, ct.webAddress)
}

var versionLine = regexp.MustCompile(`\] Cluster Autoscaler (\S+)`)

// isAtLeast compares the version that the autoscaler logs as it starts, since it has no flag to print it.
func (a *autoscaler) isAtLeast(release string) bool {
	match := versionLine.FindStringSubmatch(a.main.log())
	require.NotNil(a.cluster.t, match, "the autoscaler did not log its version")
	return version.MustParseGeneric(match[1]).AtLeast(version.MustParseGeneric(release))
}

// settle gives the autoscaler the scans in which to do what it should not.
func (a *autoscaler) settle() { a.awaitScans(scansToSettle) }

// awaitScans waits for n whole scans.
func (a *autoscaler) awaitScans(n int) {
	scans := func() int { return strings.Count(a.main.log(), scanStart) }
	before := scans()
	a.cluster.await("more scans", func() bool { return scans() > before+n })
}

func (a *autoscaler) awaitLog(text string) {
	a.cluster.await("the autoscaler to log "+text, func() bool { return strings.Contains(a.main.log(), text) })
}

// order is a scale-up that the autoscaler asked for.
type order struct {
	group string
	scan  int
}

// scaleUp starts at the end of the log header, or it would match the event with the same words too.
var scaleUp = regexp.MustCompile(`\] Scale-up: setting group (\S+) size to`)

func (a *autoscaler) orders() (orders []order) {
	for scan, log := range strings.Split(a.main.log(), scanStart) {
		for _, match := range scaleUp.FindAllStringSubmatch(log, -1) {
			orders = append(orders, order{match[1], scan})
		}
	}
	return orders
}

// groupStatus is a node group as the autoscaler's status report shows it to operators.
type groupStatus struct {
	Name    string
	Health  struct{ CloudProviderTarget int }
	ScaleUp struct {
		BackoffInfo struct{ ErrorCode, ErrorMessage string }
	}
}

func (a *autoscaler) groups() []groupStatus {
	c := a.cluster
	configMap, err := c.kube.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(c.t.Context(),
		"cluster-autoscaler-status", metav1.GetOptions{})
	require.NoError(c.t, err)
	var report struct{ NodeGroups []groupStatus }
	require.NoError(c.t, yaml.Unmarshal([]byte(configMap.Data["status"]), &report))
	return report.NodeGroups
}

func (a *autoscaler) status(group string) groupStatus {
	groups := a.groups()
	i := slices.IndexFunc(groups, func(g groupStatus) bool { return g.Name == group })
	require.NotEqual(a.cluster.t, -1, i, "the status report lacks the group %s", group)
	return groups[i]
}
