// Package kube is a Kubernetes cluster for tests on virtual time, whose Nodes
// are the servers of a simulated project. It stands in for the API server, the
// kubelet, the cloud controller manager, the controllers and the scheduler.
//
// It runs no goroutine: each call of Step plays out what has fallen due.
package kube

import (
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	clienttesting "k8s.io/client-go/testing"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// Cluster keeps its state in plain values, and copies each change to the store that its clients read.
type Cluster struct {
	mu    sync.Mutex
	cloud *simulator.Cloud
	store clienttesting.ObjectTracker

	health   func(simulator.Server) Health
	register func(simulator.Server, *corev1.Node)

	machines  map[int64]*machine
	nodes     []*Node // oldest first
	workloads []*controller
	pending   []*Pod // oldest first
	// nextPodEnd is when a job ends or a pod has stopped, at the earliest. It is zero if none will.
	nextPodEnd time.Time

	// version counts changes. The controllers and the scheduler have seen those up to settled.
	version, settled int
	snapshot         *Snapshot

	clients []*Client
	events  []Event
	stats   Stats

	forbidsPodPatches bool
}

// Stats are counted since the cluster began, or since ResetStats.
type Stats struct {
	// Evictions are those that a client asked for and got, without DaemonSet pods.
	Evictions int
	// PodPatches are those that a client sent, and that were applied.
	PodPatches int
	// PendingTime is the sum of all pods' waits for a Node, and LongestPending the longest.
	// Both include waits that still last.
	PendingTime, LongestPending time.Duration
	// FewestReady is the lowest number of Nodes that were Ready on a running server, without the control plane.
	FewestReady  int
	FinishedJobs int
}

// New returns a cluster that has only its control plane: one tainted Node, which is in no pool.
func New(cloud *simulator.Cloud) *Cluster {
	c := &Cluster{
		cloud:    cloud,
		store:    clienttesting.NewObjectTracker(scheme.Scheme, scheme.Codecs.UniversalDecoder()),
		health:   func(simulator.Server) Health { return Healthy },
		register: func(simulator.Server, *corev1.Node) {},
		machines: map[int64]*machine{},
	}
	c.create(namespaces, systemNamespace())
	c.create(daemonSets, daemonSet())
	c.create(storageClasses, localStorageClass())
	c.addNode(controlPlane(), 0)
	return c
}

// Step brings the cluster up to the present. Call it every few seconds.
func (c *Cluster) Step() {
	servers := c.cloud.Servers()
	c.mu.Lock()
	c.followServers(servers)
	c.endPods()
	c.settle()
	c.stats.FewestReady = min(c.stats.FewestReady, c.ready())
	clients := slices.Clone(c.clients)
	c.mu.Unlock()
	// A request holds its client's lock while it waits for the cluster's.
	for _, client := range clients {
		client.ClearActions()
	}
}

// settle runs the controllers and the scheduler, if anything has changed.
func (c *Cluster) settle() {
	if c.settled == c.version {
		return
	}
	for _, w := range c.workloads {
		c.keepReplicas(w)
	}
	c.schedule()
	for _, w := range c.workloads {
		c.updateBudget(w)
	}
	c.settled = c.version
}

func (c *Cluster) ready() (nodes int) {
	for _, m := range c.machines {
		if m.node != nil && m.node.IsReady() && m.silentSince.IsZero() {
			nodes++
		}
	}
	return nodes
}

// Stats returns the counts.
func (c *Cluster) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	stats := c.stats
	for _, p := range c.pending {
		stats.countWait(p)
	}
	return stats
}

// ResetStats starts the counts again.
func (c *Cluster) ResetStats() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stats = Stats{FewestReady: c.ready()}
}

func (s *Stats) countWait(p *Pod) {
	wait := time.Since(p.CreationTimestamp.Time)
	s.PendingTime += wait
	s.LongestPending = max(s.LongestPending, wait)
}

// UpdateNode changes a Node as a client would. It ignores one that is gone.
func (c *Cluster) UpdateNode(name string, change func(*corev1.Node)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if n := c.node(name); n != nil {
		c.changeNode(n, change)
	}
}

// DeleteNode deletes a Node as a person would. Its server does not register again.
func (c *Cluster) DeleteNode(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if n := c.node(name); n != nil {
		c.removeNode(n)
	}
}

func (c *Cluster) node(name string) *Node {
	if i := slices.IndexFunc(c.nodes, func(n *Node) bool { return n.Name == name }); i >= 0 {
		return c.nodes[i]
	}
	return nil
}

func (c *Cluster) changeNode(n *Node, change func(*corev1.Node)) {
	n.Node = n.DeepCopy()
	change(n.Node)
	n.ResourceVersion = strconv.Itoa(c.version)
	c.update(nodes, n.Node)
}
