package hetzner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/klog/v2"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract/providerid"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/controller"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy/hold"
)

// answerMargin is left of the caller's deadline, so that it gets our error and not its own timeout.
const answerMargin = 500 * time.Millisecond

// NodeGroup is one pool's servers of one type in one location: the pool's
// first choice, or one of its fallbacks.
type NodeGroup struct {
	manager *manager
	id      string
	// spec is what a new server is made of. It holds the resolved placement
	// groups and the one deduplicated []*hcloud.ServerCreateFirewall.
	spec atomic.Pointer[resolve.Group]
}

// ID is the pool's name for its first choice, and <pool>@<type>-<location> for a fallback.
func (g *NodeGroup) ID() string { return g.id }

func (g *NodeGroup) state() fleet.Group { return g.manager.called().Group(g.id) }

// Debug describes the group for logs.
func (g *NodeGroup) Debug() string {
	spec, state := g.spec.Load(), g.state()
	return fmt.Sprintf("%s (%s in %s, size %d, min %d, max %d)",
		g.id, spec.ServerType, spec.Location, state.Size, state.Min, state.Max)
}

// MinSize is the group's share of the pool's minimum.
func (g *NodeGroup) MinSize() int { return g.state().Min }

// MaxSize is what the pool's other groups leave of its maximum. For a closed
// fallback it is the group's size.
func (g *NodeGroup) MaxSize() int { return g.state().Max }

// TargetSize counts queued, creating, running and failed instances. Failed ones
// must count until they are deleted, or cluster-autoscaler never backs off.
func (g *NodeGroup) TargetSize() int { return g.state().Size }

// IncreaseSize queues delta servers and returns. Each one that cannot be had
// shows up in Nodes as a failed instance with its cause.
func (g *NodeGroup) IncreaseSize(delta int) error {
	if delta <= 0 {
		return fmt.Errorf("increase %q by %d: the number must be positive", g.id, delta)
	}
	if g.manager.lifetime.Err() != nil {
		return errStopped
	}
	return g.manager.called().Order(g.id, delta)
}

// createServer sends the request for one queued server.
// It only applies what was resolved when the configuration was loaded.
func (g *NodeGroup) createServer(
	ctx context.Context, request controller.CreateRequest,
) (*hcloud.Server, []*hcloud.Action, error) {
	return g.manager.api.CreateServer(ctx, CreateOpts(g.spec.Load(), request))
}

// CreateOpts returns what createServer sends. The try command sends the same. No other module can call it.
func CreateOpts(spec *resolve.Group, request controller.CreateRequest) hcloud.ServerCreateOpts {
	opts := hcloud.ServerCreateOpts{
		Name:           request.Name,
		ServerType:     spec.Type,
		Location:       &hcloud.Location{Name: spec.Location},
		Image:          request.Image,
		UserData:       string(spec.Pool.UserData),
		Labels:         request.Labels,
		SSHKeys:        spec.SSHKeys,
		Firewalls:      spec.Firewalls,
		PlacementGroup: request.PlacementGroup,
		PublicNet: &hcloud.ServerCreatePublicNet{
			EnableIPv4: spec.Pool.PublicIPv4, EnableIPv6: spec.Pool.PublicIPv6, IPv4: request.PrimaryIP,
		},
	}
	switch {
	case spec.Subnet.IsValid():
		// A create cannot pick a subnet, so the server stays off until it is attached.
		opts.StartAfterCreate = new(false)
	case spec.Network != nil:
		opts.Networks = []*hcloud.Network{spec.Network}
	}
	return opts
}

// DecreaseTargetSize cancels up to -delta queued servers. It deletes nothing,
// and fails, having cancelled what it could, if fewer were queued.
func (g *NodeGroup) DecreaseTargetSize(delta int) error {
	if delta >= 0 {
		return fmt.Errorf("decrease %q by %d: the number must be negative", g.id, delta)
	}
	if cancelled := g.manager.called().Cancel(g.id, uint(-delta)); cancelled+delta < 0 {
		return fmt.Errorf("decrease %q by %d: only %d were still queued, and those are cancelled",
			g.id, uint(-delta), cancelled)
	}
	return nil
}

// DeleteNodes deletes servers and drops failed instances. It returns when the
// API has accepted each deletion, and a server that is gone already is no
// error. If any of the nodes is not of the group's pool, nothing is deleted.
//
// A deletion is refused once if the server may have changed groups in its drain.
//
// It does not enforce the minimum: cluster-autoscaler does, and must be able to
// remove failed instances regardless. So it serves as ForceDeleteNodes too.
func (g *NodeGroup) DeleteNodes(ctx context.Context, nodes []*corev1.Node) error {
	m := g.manager
	patience := controller.DeletePatience
	if deadline, ok := ctx.Deadline(); ok {
		left := time.Until(deadline)
		patience = min(patience, left-min(answerMargin, left/2))
	}
	ctx, cancel := context.WithTimeout(klog.NewContext(ctx, m.log), patience)
	defer cancel()

	removals, kept, err := g.removalsOf(ctx, nodes)
	if err == nil {
		err = m.fleet.Release(removals)
	}
	switch {
	case errors.Is(err, fleet.ErrMoved):
		m.log.Info("Put a deletion off", "group", g.id, "reason", err.Error())
		return err
	case err != nil:
		m.log.Error(err, "Refused a scale-down", "group", g.id)
		return err
	}
	return errors.Join(m.lifecycle.Delete(ctx, removals), kept)
}

// removalsOf returns the group's instances for nodes, without those that are gone. kept says why others must stay.
// The rest still go: the autoscaler asks for all of a group's servers without a Node at once, so one that
// stays would shield them for ever.
func (g *NodeGroup) removalsOf(ctx context.Context, nodes []*corev1.Node) (_ []fleet.Removal, kept, err error) {
	removals, view := map[instance.Key]fleet.Removal{}, g.manager.snapshot()
	for _, node := range nodes {
		if node == nil {
			return nil, nil, fmt.Errorf("delete from %q: a node is nil", g.id)
		}
		in := g.manager.called().Find(node)
		if reason := hold.AgainstLoss(in, view); reason != "" {
			kept = errors.Join(kept, fmt.Errorf("server %s may hold data (%s), so it was not deleted", in.Name, reason))
		} else if in.Pool == g.spec.Load().Pool.Name { // In a drain, a server may move to another group of its pool.
			removals[in.Key] = removalOf(in, node, view)
		} else if err := g.checkGone(ctx, in, node); err != nil {
			return nil, nil, err
		}
	}
	byKey := func(a, b fleet.Removal) int { return cmp.Compare(a.Key, b.Key) }
	return slices.SortedFunc(maps.Values(removals), byKey), kept, nil
}

// checkGone is for a node that is not the pool's. The autoscaler caches ids, so it may name one that is long gone.
func (g *NodeGroup) checkGone(ctx context.Context, in instance.Instance, node *corev1.Node) error {
	_, gone := providerid.Failure(node.Spec.ProviderID)
	if id, ok := providerid.Server(node.Spec.ProviderID); ok && in.Phase == instance.Absent {
		found, err := g.manager.api.Server(ctx, id)
		if err != nil {
			return fmt.Errorf("check whether the server of node %q still exists: %w", node.Name, err)
		}
		gone = found == nil
	}
	if !gone || in.Phase != instance.Absent {
		return fmt.Errorf("node %q (%s) is not in the node group %q, so nothing was deleted",
			node.Name, node.Spec.ProviderID, g.id)
	}
	return nil
}

func removalOf(in instance.Instance, node *corev1.Node, view *kubeview.Snapshot) fleet.Removal {
	removal := fleet.Removal{
		Key: in.Key, Unregistered: contract.IsUnregistered(node), Drained: contract.IsReal(node),
		DrainStart: contract.DrainStart(node.Spec.Taints),
	}
	// gRPC sends no taints, and compiled in the Node is a copy from before the drain.
	if seen := view.Node(in.Server.ID); seen != nil && removal.DrainStart.IsZero() {
		removal.DrainStart = seen.DrainingSince
	}
	return removal
}

// Nodes lists the group's servers and failed orders, sorted by ID.
func (g *NodeGroup) Nodes() []Instance {
	instances := []Instance{}
	g.manager.called().Visit(g.id, func(in instance.Instance) { instances = append(instances, export(in)) })
	slices.SortFunc(instances, func(a, b Instance) int { return cmp.Compare(a.ID, b.ID) })
	return instances
}

// Instance is a server or a failed order.
type Instance struct {
	// ID is the provider id of the server's Node.
	ID    string
	State InstanceState
	// ErrorInfo is set for a failed order, whose State is InstanceCreating.
	ErrorInfo *InstanceErrorInfo
}

// InstanceState is an instance's state as cluster-autoscaler knows it.
type InstanceState int

// The states, with cluster-autoscaler's numbers.
const (
	InstanceRunning  InstanceState = 1
	InstanceCreating InstanceState = 2
	InstanceDeleting InstanceState = 3
)

// InstanceErrorInfo says why an order failed.
type InstanceErrorInfo struct {
	ErrorClass InstanceErrorClass
	// ErrorCode is one of a small set, since it becomes a metric label.
	ErrorCode    string
	ErrorMessage string
}

// InstanceErrorClass sorts failures the way cluster-autoscaler does.
type InstanceErrorClass int

// The classes, with cluster-autoscaler's numbers.
const (
	OutOfResourcesErrorClass InstanceErrorClass = 1
	OtherErrorClass          InstanceErrorClass = 99
)

func export(in instance.Instance) Instance {
	exported := Instance{ID: in.ProviderID(), State: InstanceRunning}
	switch {
	case in.Phase == instance.Failed:
		exported.State = InstanceCreating
		exported.ErrorInfo = &InstanceErrorInfo{
			ErrorClass: OtherErrorClass, ErrorCode: string(in.Failure.Cause), ErrorMessage: in.Failure.Error(),
		}
		if in.Failure.Cause.IsShortage() {
			exported.ErrorInfo.ErrorClass = OutOfResourcesErrorClass
		}
	case in.Phase == instance.Discarding || in.Phase == instance.Deleting:
		exported.State = InstanceDeleting
	case in.Phase == instance.Booting || in.Server.InMotion():
		exported.State = InstanceCreating
	}
	return exported
}

// AutoscalingOptions are the autoscaler's settings that a node group may have of its own.
type AutoscalingOptions struct {
	ScaleDownUtilizationThreshold    float64
	ScaleDownGpuUtilizationThreshold float64
	ScaleDownUnneededTime            time.Duration
	ScaleDownUnreadyTime             time.Duration
	MaxNodeProvisionTime             time.Duration
}

// GetOptions returns the defaults with the pool's own settings over them, or nil to leave the autoscaler its own.
//
// zeroesStartupTime says that any answer takes away the time that the autoscaler
// gives a Node to start. The result is then nil while the group has a young Node.
func (g *NodeGroup) GetOptions(defaults AutoscalingOptions, zeroesStartupTime bool) *AutoscalingOptions {
	f := g.manager.fleet
	f.SawFlags(contract.Options(defaults), zeroesStartupTime)
	if state := g.state(); state.Spec != nil {
		if options, answer := hold.OptionsFor(state, f.Timings(), time.Now()); answer {
			return new(AutoscalingOptions(options))
		}
	}
	return nil
}

// NodeTemplate is what a new server of a group will look like once it has joined.
type NodeTemplate struct {
	Node    *corev1.Node
	CSINode *storagev1.CSINode
}

// TemplateNodeInfo returns a template that is the caller's to modify. For an
// unknown server type it has no capacity: an error would, in some versions of
// cluster-autoscaler, stop every other group too.
func (g *NodeGroup) TemplateNodeInfo() NodeTemplate {
	g.manager.called()
	spec := g.spec.Load()
	node := spec.Template()
	_, configured := spec.Pool.Labels[config.CSILocationLabel]
	if !configured && g.manager.cluster.Load().LacksCSIDriver(time.Now()) {
		delete(node.Labels, config.CSILocationLabel) // Or a pod that selects by it would get servers for nothing.
	}
	return NodeTemplate{Node: node, CSINode: resolve.CSINodeOf(node)}
}
