//go:build e2e

package e2e

import (
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/podports"
)

func TestStatusAndPlanFindTheLeadingPodThroughAKubeconfig(t *testing.T) {
	bothWays(t, func(t *testing.T, c *cluster) {
		s := setup{pools: []pool{{nodes: "0:5:cx23:fsn1:workers"}, {nodes: "0:5:cx33:fsn1:scarce"}}}
		template, first, second := c.install(s), s, s
		first.hostname, second.hostname = "first", "second"
		a := c.runPod(template, first)
		c.await("the first replica to lead", func() bool { return c.leader() == first.hostname })
		b := c.runPod(template, second)
		c.showPods(template, map[string]*autoscaler{"first": a, "second": b})

		c.cloud.SetStock("cx33", "fsn1", 0)
		c.addPods(1, selecting(poolLabel, "workers"))
		c.awaitBound(1)
		c.addPods(1, selecting(poolLabel, "scarce"))
		a.settle()
		text := c.command(nil, "status", "--kubeconfig="+c.adminConfig)
		require.Contains(t, text, "asked Pod kube-system/first")
		require.Regexp(t, `Pool scarce cannot grow\. Sold out`, text)

		a.main.stop(syscall.SIGTERM)
		c.await("the second replica to lead", func() bool { return c.leader() == second.hostname })
		b.awaitScans(1)
		text = c.command(nil, "status", "--kubeconfig="+c.adminConfig)
		require.Contains(t, text, "asked Pod kube-system/second")
		require.Contains(t, text, "Pool workers: 1 server")

		c.administer("kubectl", "annotate", "node", c.cloud.Servers()[0].Name,
			"cluster-autoscaler.kubernetes.io/scale-down-disabled=true")
		s.pools[0].Replace.When = []string{"serverType"}
		changed, err := s.clusterConfig()
		require.NoError(t, err)
		env := slices.Concat(b.provider.command.env,
			[]string{"KUBECONFIG=" + c.adminConfig, "HCLOUD_CLUSTER_CONFIG_FILE=" + c.writeFile("changed", changed)})
		text = c.command(env, "plan", "--nodes=0:5:cpx22:fsn1:workers", "--nodes=0:5:cx33:fsn1:scarce")
		require.Regexp(t, "stay as they are.*annotated scale-down-disabled", text)
		require.NotContains(t, text, "taken to be the defaults")
	})
}

// command returns all that the provider's binary prints.
func (c *cluster) command(env []string, args ...string) string {
	cmd := c.tool(providerBinary, args...)
	cmd.Env = slices.Concat(cmd.Env, env, []string{"HCLOUD_ENDPOINT=" + c.endpoint})
	output, _ := cmd.CombinedOutput() // The text tells more than the exit status.
	return string(output)
}

// showPods gives each replica a running Pod, on a Node whose kubelet forwards the Pod's port 8087 to it.
func (c *cluster) showPods(template corev1.PodTemplateSpec, replicas map[string]*autoscaler) {
	ctx, pods := c.t.Context(), c.kube.CoreV1().Pods(metav1.NamespaceSystem)
	node := readyNode("control-plane", "", measured["cx23"])
	listeners := podports.Listeners{}
	for name, a := range replicas {
		listeners[name+":8087"] = a.statusAddress
	}
	routes := http.NewServeMux()
	routes.Handle("/portForward/{namespace}/{pod}", listeners)
	kubelet := httptest.NewTLSServer(routes)
	c.t.Cleanup(kubelet.Close)
	address := kubelet.Listener.Addr().(*net.TCPAddr)
	node.Spec.Unschedulable = true
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.IP.String()}}
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(address.Port) //nolint:gosec // It is a port.
	c.addNode(node)

	for name := range replicas {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: template.Spec}
		pod.Spec.NodeName = node.Name
		pod, err := pods.Create(ctx, pod, metav1.CreateOptions{})
		require.NoError(c.t, err)
		pod.Status.Phase = corev1.PodRunning
		_, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
		require.NoError(c.t, err)
	}
}

func TestATakenStatusPortDoesNotStopTheAutoscaler(t *testing.T) {
	through(t, func(_ *testing.T, c *cluster) {
		other := httptest.NewServer(http.NotFoundHandler())
		defer other.Close()
		a := c.deploy(setup{
			pools: []pool{{nodes: "0:5:cx23:fsn1:workers"}},
			env:   []string{"HCLOUD_STATUS_ADDRESS=" + other.Listener.Addr().String()},
		})
		c.addPods(1, selecting(poolLabel, "workers"))
		c.awaitBound(1)
		a.awaitLog("The status cannot be served")
	}, inTree)
}
