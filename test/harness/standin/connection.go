package standin

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
)

// GRPCTimeout is the default deadline of each call to a sidecar.
const GRPCTimeout = 5 * time.Second

var errDown = errors.New("the sidecar is down")

// connection is the provider as the autoscaler reaches it: through intree, or through gRPC.
type connection struct {
	sidecar bool

	mu sync.Mutex
	// provider is nil while the sidecar is down. ctx ends when it goes down.
	provider *hetzner.CloudProvider
	ctx      context.Context
	hangUp   context.CancelFunc
	// cached holds the group of each Node until the next Refresh, as the gRPC client does.
	cached map[string]*group
}

func (c *connection) connect(ctx context.Context, provider *hetzner.CloudProvider) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.hangUp != nil {
		c.hangUp()
	}
	c.provider = provider
	c.ctx, c.hangUp = context.WithCancel(ctx)
}

func (c *connection) current() (context.Context, *hetzner.CloudProvider) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ctx, c.provider
}

func (c *connection) refresh() error {
	c.mu.Lock()
	clear(c.cached)
	c.mu.Unlock()
	_, provider := c.current()
	if provider == nil {
		return errDown
	}
	return provider.Refresh()
}

// group is one answer of the provider about a node group.
type group struct {
	*hetzner.NodeGroup
	// min and max are as they were answered. The min of a held Node's group is huge.
	min, max int
}

// groups follows a refresh that succeeded.
func (c *connection) groups() (groups []*group) {
	_, provider := c.current()
	for _, g := range provider.NodeGroups() {
		groups = append(groups, &group{g, g.MinSize(), g.MaxSize()})
	}
	return groups
}

// limits are those of the answer over gRPC, and today's if the provider is compiled in.
func (c *connection) limits(g *group) (minSize, maxSize int) {
	if c.sidecar || g.min == math.MaxInt32 {
		return g.min, g.max
	}
	return g.MinSize(), g.MaxSize()
}

// groupOf returns nil for a Node that is in no group, and while the sidecar is down.
func (c *connection) groupOf(node *corev1.Node) *group {
	c.mu.Lock()
	defer c.mu.Unlock()
	if g := c.cached[node.Name]; g != nil || c.provider == nil {
		return g
	}
	sent := c.carry(node)
	found := c.provider.NodeGroupForNode(sent)
	if found == nil {
		return nil
	}
	g := &group{NodeGroup: found, min: math.MaxInt32}
	if !c.provider.IsHeld(sent) {
		g.min = found.MinSize()
	}
	if c.sidecar {
		c.cached[node.Name] = g
	}
	return g
}

// carry returns what arrives of a Node. gRPC leaves out its status and its taints.
func (c *connection) carry(node *corev1.Node) *corev1.Node {
	if !c.sidecar {
		return node
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels, Annotations: node.Annotations},
		Spec:       corev1.NodeSpec{ProviderID: node.Spec.ProviderID},
	}
}

// deleteNodes reaches a sidecar's group by its id, and that sidecar may have restarted since it named the group.
func (c *connection) deleteNodes(g *group, nodes ...*corev1.Node) error {
	ctx, provider := c.current()
	switch {
	case !c.sidecar:
		return g.DeleteNodes(ctx, nodes)
	case provider == nil:
		return errDown
	}
	named := provider.NodeGroup(g.ID())
	if named == nil {
		return fmt.Errorf("no node group %q", g.ID())
	}
	var sent []*corev1.Node
	for _, node := range nodes {
		sent = append(sent, c.carry(node))
	}
	ctx, cancel := context.WithTimeout(ctx, GRPCTimeout)
	defer cancel()
	return named.DeleteNodes(ctx, sent)
}

// fakeNode is what the autoscaler makes up for an instance that has no Node.
func fakeNode(id, reason string) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: id, Annotations: map[string]string{"k8s.io/cluster-autoscaler/fake-node-reason": reason},
		},
		Spec: corev1.NodeSpec{ProviderID: id},
	}
}
