//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// The server labels are spelt out, because installers depend on them.
const (
	poolLabel    = "hcloud/node-group"
	clusterLabel = "hcloud/cluster"
)

// cluster is a control plane and a simulated project, without an autoscaler yet.
type cluster struct {
	*controlPlane
	way      way
	cloud    *simulator.Cloud
	endpoint string
}

func newCluster(t *testing.T, w way) *cluster {
	cloud := simulator.New(simulator.Options{BootTime: time.Second})
	cloud.AddSampleProject()
	endpoint, stop, err := cloud.Listen(t.Context(), anyLoopbackPort)
	require.NoError(t, err)
	t.Cleanup(stop)

	cp := startControlPlane(&machine{t: t})
	startKubelets(cp, cloud)
	return &cluster{controlPlane: cp, way: w, cloud: cloud, endpoint: endpoint}
}

// addJoinedServer adds a server that someone else made, and waits for its Node.
func (c *cluster) addJoinedServer(server simulator.Server) (id int64) {
	id = c.cloud.AddServer(server)
	c.await("the Node of "+server.Name, func() bool {
		_, err := c.kube.CoreV1().Nodes().Get(c.t.Context(), server.Name, metav1.GetOptions{})
		return err == nil
	})
	return id
}

// worker returns a server of the pool "workers" that will join the cluster.
func worker(name string) simulator.Server {
	return simulator.Server{Name: name, Labels: map[string]string{poolLabel: "workers"}, UserData: cloudInit(poolLabel + "=workers")}
}

// bought lists every server that has ever existed, as "<pool> <type> <location>".
func (c *cluster) bought() (servers []string) {
	seen := map[int64]bool{}
	for _, s := range slices.Concat(c.cloud.Servers(), c.cloud.Deleted()) {
		if !seen[s.ID] {
			servers = append(servers, fmt.Sprint(s.Labels[poolLabel], " ", s.Type, " ", s.Location))
		}
		seen[s.ID] = true
	}
	return servers
}

func times(n int, server string) []string { return slices.Repeat([]string{server}, n) }

func (c *cluster) awaitServers(n int) {
	c.t.Helper()
	c.await(fmt.Sprintf("the project to hold %d servers", n), func() bool { return len(c.cloud.Servers()) == n })
}

type podOption func(*corev1.Pod)

func selecting(key, value string) podOption {
	return func(pod *corev1.Pod) { pod.Spec.NodeSelector[key] = value }
}

func tolerating(key string) podOption {
	return func(pod *corev1.Pod) {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
	}
}

func needingMemory(amount string) podOption {
	return func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Resources.Requests[corev1.ResourceMemory] = resource.MustParse(amount)
	}
}

// addPods adds pods that need a Node each, as they all want the same host port.
// It waits for the scheduler's verdict, so that an autoscaler started next sees them together.
func (c *cluster) addPods(n int, options ...podOption) (names []string) {
	for range n {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{GenerateName: "app-"},
			Spec: corev1.PodSpec{
				NodeSelector:                  map[string]string{},
				TerminationGracePeriodSeconds: new(int64(0)), // No kubelet would confirm the end.
				Containers: []corev1.Container{{
					Name: "app", Image: "registry.example/app",
					Ports:     []corev1.ContainerPort{{ContainerPort: 80, HostPort: 80}},
					Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m")}},
				}},
			},
		}
		for _, apply := range options {
			apply(pod)
		}
		created, err := c.kube.CoreV1().Pods(metav1.NamespaceDefault).Create(c.t.Context(), pod, metav1.CreateOptions{})
		require.NoError(c.t, err)
		names = append(names, created.Name)
	}
	c.await("the scheduler", func() bool {
		return !slices.ContainsFunc(c.pods(), func(pod corev1.Pod) bool { return len(pod.Status.Conditions) == 0 })
	})
	return names
}

func (c *cluster) pods() []corev1.Pod {
	list, err := c.kube.CoreV1().Pods(metav1.NamespaceDefault).List(c.t.Context(), metav1.ListOptions{})
	require.NoError(c.t, err)
	return list.Items
}

// bindings returns the Node of each pod that has one.
func (c *cluster) bindings() map[string]string {
	nodes := map[string]string{}
	for _, pod := range c.pods() {
		if pod.Spec.NodeName != "" {
			nodes[pod.Name] = pod.Spec.NodeName
		}
	}
	return nodes
}

func (c *cluster) awaitBound(n int) {
	c.t.Helper()
	c.await(fmt.Sprintf("%d pods to be bound", n), func() bool { return len(c.bindings()) >= n })
}

func (c *cluster) deletePods() {
	require.NoError(c.t, c.kube.CoreV1().Pods(metav1.NamespaceDefault).DeleteCollection(c.t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
}

func (c *cluster) addNode(node *corev1.Node) {
	_, err := c.kube.CoreV1().Nodes().Create(c.t.Context(), node, metav1.CreateOptions{})
	require.NoError(c.t, err)
}
