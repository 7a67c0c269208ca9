package kube

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

const (
	// registerTime passes between a server's start and its Node, and startupTime before that Node is Ready.
	registerTime, startupTime = 20 * time.Second, 20 * time.Second
	// monitorGrace is kube-controller-manager's --node-monitor-grace-period.
	monitorGrace = 50 * time.Second
	// deadNodeToleration is how long pods stay on a Node that is not Ready, by default.
	deadNodeToleration = 5 * time.Minute

	// PoolLabel is on each server of a pool, and the kubelet puts it on the Node.
	PoolLabel           = "hcloud/node-group"
	volumeLocationLabel = "csi.hetzner.cloud/location"
)

// Health is how the kubelet of a running server behaves.
type Health int

// The kinds of health.
const (
	Healthy Health = iota
	// NotReady registers, and reports that it is not Ready.
	NotReady
	// Silent does not reach the cluster. It never joins, or its Node becomes unreachable, as that of a
	// server that is off.
	Silent
)

// SetHealth sets the rule that is asked about each running server at each step.
func (c *Cluster) SetHealth(rule func(simulator.Server) Health) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.health = rule
}

// SetRegistration sets what the user data adds to each new Node, such as labels and taints.
func (c *Cluster) SetRegistration(edit func(simulator.Server, *corev1.Node)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.register = edit
}

// machine is a server that has been seen running.
type machine struct {
	started time.Time
	// silentSince is zero while its kubelet reaches the cluster.
	silentSince time.Time
	registered  bool
	node        *Node
}

func (c *Cluster) followServers(servers []simulator.Server) {
	for _, s := range servers {
		if c.machines[s.ID] == nil && s.Status == simulator.Running {
			c.machines[s.ID] = &machine{started: time.Now()}
		}
		if m := c.machines[s.ID]; m != nil {
			c.followServer(m, s)
		}
	}
	byID := func(s simulator.Server, id int64) int { return int(s.ID - id) }
	for id, m := range c.machines {
		if _, exists := slices.BinarySearchFunc(servers, id, byID); exists {
			continue
		}
		if m.node != nil {
			c.removeNode(m.node)
		}
		delete(c.machines, id)
	}
}

func (c *Cluster) followServer(m *machine, s simulator.Server) {
	health := Silent
	if s.Status == simulator.Running {
		health = c.health(s)
	}
	switch {
	case health != Silent:
		m.silentSince = time.Time{}
	case m.silentSince.IsZero():
		m.silentSince = time.Now()
	}
	if !m.registered && health != Silent && time.Since(m.started) >= registerTime {
		m.registered, m.node = true, c.addNode(c.nodeOf(s), s.ID)
	}
	n := m.node
	switch {
	case n == nil:
		return
	case health == Silent && time.Since(m.silentSince) >= monitorGrace:
		c.setReady(n, corev1.ConditionUnknown)
	case health == NotReady:
		c.setReady(n, corev1.ConditionFalse)
	case health == Healthy && time.Since(n.CreationTimestamp.Time) >= startupTime:
		c.setReady(n, corev1.ConditionTrue)
	}
	c.readyPods(n)
	if !n.IsReady() && time.Since(n.Status.Conditions[0].LastTransitionTime.Time) >= deadNodeToleration {
		for _, p := range slices.Clone(n.Pods) {
			if !slices.ContainsFunc(p.Spec.Tolerations, toleratesDeathForEver) {
				c.stop(p)
			}
		}
	}
}

func toleratesDeathForEver(t corev1.Toleration) bool {
	return t.Key == corev1.TaintNodeUnreachable && t.TolerationSeconds == nil
}

func (c *Cluster) readyPods(n *Node) {
	for i, p := range n.Pods {
		starting := p.Workload.ReadyAfter > 0 && p.Status.Conditions[1].Status == corev1.ConditionFalse
		if starting && time.Since(p.Status.StartTime.Time) >= p.Workload.ReadyAfter {
			n.Pods[i] = c.changePod(p, func(p *Pod) { p.Status.Conditions[1].Status = corev1.ConditionTrue })
		}
	}
}

func (c *Cluster) setReady(n *Node, status corev1.ConditionStatus) {
	if n.Status.Conditions[0].Status != status {
		c.changeNode(n, func(node *corev1.Node) { setReady(node, status) })
	}
}

// setReady sets the condition, and the taints that follow from it.
func setReady(node *corev1.Node, status corev1.ConditionStatus) {
	node.Status.Conditions = []corev1.NodeCondition{{
		Type: corev1.NodeReady, Status: status, LastTransitionTime: metav1.Now(),
	}}
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return t.Key == corev1.TaintNodeNotReady || t.Key == corev1.TaintNodeUnreachable
	})
	if status == corev1.ConditionTrue {
		return
	}
	key := corev1.TaintNodeNotReady
	if status == corev1.ConditionUnknown {
		key = corev1.TaintNodeUnreachable
	}
	node.Spec.Taints = append(node.Spec.Taints,
		corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule},
		corev1.Taint{Key: key, Effect: corev1.TaintEffectNoExecute})
}

func (c *Cluster) addNode(node *corev1.Node, server int64) *Node {
	n := NewNode(node)
	n.Server = server
	c.nodes = append(c.nodes, n)
	c.create(nodes, node)
	c.create(pods, daemonPod(node.Name))
	return n
}

func (c *Cluster) removeNode(n *Node) {
	for _, p := range slices.Clone(n.Pods) {
		c.removePod(p)
	}
	c.delete(pods, daemonPod(n.Name))
	c.delete(nodes, n.Node)
	c.nodes = slices.DeleteFunc(c.nodes, func(other *Node) bool { return other == n })
	if m := c.machines[n.Server]; m != nil {
		m.node = nil
	}
}

var zones = map[string]string{
	"fsn1": "fsn1-dc14", "nbg1": "nbg1-dc3", "hel1": "hel1-dc2", "ash": "ash-dc1", "hil": "hil-dc1", "sin": "sin-dc1",
}

func (c *Cluster) nodeOf(s simulator.Server) *corev1.Node {
	var hardware schema.ServerType
	c.cloud.UpdateServerType(s.Type, func(t *schema.ServerType) { hardware = *t })
	node := newNode(s.Name, s.ID, hardware)
	maps.Copy(node.Labels, map[string]string{
		corev1.LabelInstanceTypeStable: s.Type, corev1.LabelInstanceType: s.Type,
		corev1.LabelTopologyRegion:          s.Location,
		corev1.LabelFailureDomainBetaRegion: s.Location,
		volumeLocationLabel:                 s.Location,
		corev1.LabelTopologyZone:            zones[s.Location], corev1.LabelFailureDomainBetaZone: zones[s.Location],
		"instance.hetzner.cloud/provided-by": "cloud", PoolLabel: s.Labels[PoolLabel],
	})
	c.register(s, node)
	setReady(node, corev1.ConditionFalse)
	return node
}

func controlPlane() *corev1.Node {
	node := newNode("control-plane", 1, schema.ServerType{Cores: 2, Memory: 4, Disk: 40})
	node.Spec.Taints = []corev1.Taint{{
		Key: "node-role.kubernetes.io/control-plane", Effect: corev1.TaintEffectNoSchedule,
	}}
	setReady(node, corev1.ConditionTrue)
	return node
}

func newNode(name string, server int64, hardware schema.ServerType) *corev1.Node {
	// A line through what real kubelets report for 4 and 8 GB. It owes nothing to the provider's template.
	memoryMiB := int64(hardware.Memory)*983 - 106
	const evictionThresholdMiB = 100
	resources := func(memoryMiB int64) corev1.ResourceList {
		list := Resources{CPU: int64(hardware.Cores) * 1000, Memory: memoryMiB}.list()
		list[corev1.ResourcePods] = *resource.NewQuantity(110, resource.DecimalSI)
		return list
	}
	arch := "amd64"
	if hardware.Architecture == "arm" {
		arch = "arm64"
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name:              name,
			UID:               types.UID(fmt.Sprint("node-", server)),
			CreationTimestamp: metav1.Now(),
			Annotations:       map[string]string{},
			Labels: map[string]string{
				corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: arch,
			},
		},
		Spec: corev1.NodeSpec{ProviderID: fmt.Sprint("hcloud://", server)},
		Status: corev1.NodeStatus{
			Capacity: resources(memoryMiB), Allocatable: resources(memoryMiB - evictionThresholdMiB),
		},
	}
}

func (r Resources) list() corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(r.CPU, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(r.Memory<<20, resource.BinarySI),
	}
}
