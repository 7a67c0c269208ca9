//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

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
	project
	way      way
	kubelets *kubelets
}

func newCluster(t *testing.T, w way) *cluster { return newProject(t).addCluster(t, w, "") }

// project is a simulated Hetzner project.
type project struct {
	cloud    *simulator.Cloud
	endpoint string
}

func newProject(t *testing.T) project {
	cloud := simulator.New(simulator.Options{BootTime: time.Second})
	cloud.AddSampleProject()
	endpoint, stop, err := cloud.Listen(t.Context(), anyLoopbackPort)
	require.NoError(t, err)
	t.Cleanup(stop)
	return project{cloud, endpoint}
}

// addCluster starts a cluster, which the servers join that have the token in their user data.
func (p project) addCluster(t *testing.T, w way, joinToken string) *cluster {
	cp := startControlPlane(&machine{t: t})
	return &cluster{controlPlane: cp, project: p, way: w, kubelets: startKubelets(cp, p.cloud, joinToken)}
}

// identity is the label of the servers of a cluster that has no name.
func (c *cluster) identity() string {
	namespace, err := c.kube.CoreV1().Namespaces().Get(c.t.Context(), metav1.NamespaceSystem, metav1.GetOptions{})
	require.NoError(c.t, err)
	return "uid-" + string(namespace.UID)
}

// owners has the cluster label of each server, oldest first.
func (p project) owners() (labels []string) {
	for _, server := range p.cloud.Servers() {
		labels = append(labels, server.Labels[clusterLabel])
	}
	return labels
}

// addJoinedServer adds a server that someone else made, and waits for its Node.
func (c *cluster) addJoinedServer(server simulator.Server) (id int64) {
	id = c.cloud.AddServer(server)
	c.awaitNode(server.Name)
	return id
}

func (c *cluster) awaitNode(name string) {
	c.await("the Node of "+name, func() bool {
		_, err := c.kube.CoreV1().Nodes().Get(c.t.Context(), name, metav1.GetOptions{})
		return err == nil
	})
}

// worker returns a server of the pool "workers" that will join the cluster.
func worker(name string) simulator.Server { return member("workers", name) }

func member(pool, name string) simulator.Server {
	return simulator.Server{
		Name: name, Labels: map[string]string{poolLabel: pool}, UserData: cloudInit(poolLabel + "=" + pool),
	}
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

func names(servers []simulator.Server) (names []string) {
	for _, s := range servers {
		names = append(names, s.Name)
	}
	return names
}

func times(n int, server string) []string { return slices.Repeat([]string{server}, n) }

func (c *cluster) awaitServers(n int) {
	c.t.Helper()
	c.await(fmt.Sprintf("the project to hold %d servers", n), func() bool { return len(c.cloud.Servers()) == n })
}

// awaitEvent waits for one of the provider's Events on a Node.
func (c *cluster) awaitEvent(node, reason, words string) {
	c.t.Helper()
	selector := fields.Set{
		"source": "hetzner-autoscaler", "involvedObject.kind": "Node", "involvedObject.name": node, "reason": reason,
	}
	c.await(fmt.Sprintf("the Event %s on %s to say %q", reason, node, words), func() bool {
		list, err := c.kube.CoreV1().Events(metav1.NamespaceDefault).List(c.t.Context(),
			metav1.ListOptions{FieldSelector: selector.String()})
		require.NoError(c.t, err)
		return slices.ContainsFunc(list.Items, func(event corev1.Event) bool {
			return strings.Contains(event.Message, words)
		})
	})
}

func (c *cluster) addNode(node *corev1.Node) {
	_, err := c.kube.CoreV1().Nodes().Create(c.t.Context(), node, metav1.CreateOptions{})
	require.NoError(c.t, err)
}
