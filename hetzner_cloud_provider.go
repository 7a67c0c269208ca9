package hetzner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/capacity"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview/kubeapi"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/status"
)

const (
	// ProviderName is the value of cluster-autoscaler's --cloud-provider flag.
	ProviderName = "hetzner"

	gpuLabel = "hcloud/gpu-node"
)

// Options are BuildHetzner's inputs beside the HCLOUD_* variables.
type Options struct {
	// NodeGroupSpecs are the --nodes flags: <min>:<max>:<type>:<location>:<name>.
	NodeGroupSpecs []string
	// Getenv defaults to os.Getenv.
	Getenv func(name string) string
	// Registerer, if set, receives the provider's metrics.
	Registerer prometheus.Registerer
	// Transport carries the API requests. It defaults to http.DefaultTransport.
	Transport http.RoundTripper
	// Expander says that the autoscaler asks BestOptions before it grows a group.
	// Every usable choice of a pool then stays open.
	Expander bool
	// ExpanderCheapest has BestOptions choose among pools too, by cost.
	ExpanderCheapest bool
	// Sidecar says that the provider can restart while the autoscaler runs on.
	Sidecar bool

	// KubeClient, if set, gives the provider a view of the cluster. Make one with clientset.Wrap.
	// The provider writes nothing with it but Events and, for scaleDown.compact, pods' deletion costs.
	KubeClient *kubeapi.Client
	// Drains has the autoscaler's --skip-nodes-with-* flags. No replacement is bought for a node that they keep.
	Drains contract.Drains
	// TransientTaints has the autoscaler's flags for startup and status taints.
	TransientTaints contract.TransientTaints

	// Timings is for the demo, which passes shorter ones. No other module can set it.
	Timings *contract.Timings
}

// CloudProvider manages the node groups of one Hetzner project.
type CloudProvider struct {
	manager      *manager
	cheapestPool bool
	trials       *status.TrialFinder
}

// BuildHetzner reads the configuration, resolves every name in it and lists the
// pools' servers. Its error holds all the mistakes that it found.
//
// ctx bounds the start-up and supplies the klog logger. The provider then lives
// until Cleanup, and sends no request until it is called.
func BuildHetzner(ctx context.Context, opts Options) (*CloudProvider, error) {
	if opts.Getenv == nil {
		opts.Getenv = os.Getenv
	}
	m, err := newManager(ctx, opts)
	if err != nil {
		return nil, err
	}
	return &CloudProvider{manager: m, cheapestPool: opts.ExpanderCheapest, trials: status.NewTrialFinder(m.api)}, nil
}

// Name returns ProviderName.
func (*CloudProvider) Name() string { return ProviderName }

// NodeGroups returns each pool's first choice followed by its fallbacks. The
// result changes only in Refresh.
func (p *CloudProvider) NodeGroups() []*NodeGroup {
	p.manager.called()
	return slices.Clone(p.manager.groups.Load().inOrder)
}

// NodeGroup returns the node group with an id, or nil.
func (p *CloudProvider) NodeGroup(id string) *NodeGroup {
	p.manager.called()
	return p.manager.groups.Load().byID[id]
}

// NodeGroupForNode returns the group of a Node, by its provider id, or by its name if that id is not Hetzner's.
// It returns nil for Robot servers, control planes and all else that no pool owns.
func (p *CloudProvider) NodeGroupForNode(node *corev1.Node) *NodeGroup {
	if node == nil {
		return nil
	}
	m := p.manager
	if contract.IsUnregistered(node) {
		m.fleet.SawNoNode(node)
	}
	if !contract.IsReal(node) {
		return m.groups.Load().byID[m.called().Find(node).Group]
	}
	return m.groups.Load().byID[m.called().SawNode(node)]
}

// HasInstance is false only for a Node whose server is known to be on its way
// out. Saying so of a foreign Node would have cluster-autoscaler write it off.
func (p *CloudProvider) HasInstance(node *corev1.Node) bool {
	if node == nil {
		return false
	}
	return p.manager.called().Find(node).Phase != instance.Deleting
}

// Pricing returns the prices that --expander=price compares.
func (p *CloudProvider) Pricing() *PricingModel {
	return &PricingModel{manager: p.manager}
}

// GetAvailableMachineTypes returns the names of Hetzner's server types.
func (p *CloudProvider) GetAvailableMachineTypes() []string {
	types := p.manager.called().Config().Types
	return lo.Map(types, func(t *hcloud.ServerType, _ int) string { return t.Name })
}

// GPULabel returns the label that marks a Node with a GPU.
func (p *CloudProvider) GPULabel() string {
	p.manager.fleet.AutoscalerStarted() // Over gRPC, it asks once in its life.
	return gpuLabel
}

// Refresh starts the background work that is due, and returns at once. It
// fails only when lists fail and the last good one is several periods old,
// which passes by itself when the API answers again.
func (p *CloudProvider) Refresh() error {
	return p.manager.refresh()
}

// Cleanup stops all background work and waits for it, or for ctx. Servers stay
// as they are: the next provider to start finishes those that are half made.
func (p *CloudProvider) Cleanup(ctx context.Context) error {
	return p.manager.stop(ctx)
}

// ExpansionOption is a node group that the autoscaler could grow: by NodeCount nodes, for so many Pods.
type ExpansionOption struct {
	NodeGroupID     string
	NodeCount, Pods int
}

// BestOptions is the provider's expander. Of each pool it keeps the size that suits it,
// else the earliest fallback on offer, else the cheapest automatic one for the pods. With
// Options.ExpanderCheapest it keeps only the pool with the lowest cost per pod.
func (p *CloudProvider) BestOptions(options []ExpansionOption) []ExpansionOption {
	demands := make([]capacity.Demand, len(options))
	poolCores := p.manager.world(p.manager.fleet.State(), p.manager.cluster.Load()).CoresInUseByGroup()
	for i, option := range options {
		demands[i] = capacity.Demand{
			Group: option.NodeGroupID, Nodes: option.NodeCount,
			Pods: option.Pods, PoolCores: poolCores[option.NodeGroupID],
		}
	}
	// The expander's port asks for no certificate, so a call on it is no proof that this replica leads.
	best := p.manager.fleet.Choose(demands, p.cheapestPool)
	return lo.Map(best, func(index, _ int) ExpansionOption { return options[index] })
}

// IsHeld reports whether a Node is to be kept from scale-down just now. The
// autoscaler does so if it is told of a huge min when it asks for that Node's group.
func (p *CloudProvider) IsHeld(node *corev1.Node) bool {
	if node == nil || !contract.IsReal(node) {
		return false
	}
	f := p.manager.called()
	in := f.Find(node)
	g := f.Group(in.Group)
	return g.Spec != nil && p.manager.holds.Load().Of(in, g, p.manager.cluster.Load(), f.Timings(), time.Now()) != ""
}

// StatusHandler serves the state of the provider's pools as JSON, for the status
// command. The answer holds no secret, and does not count as a call from the autoscaler.
// Its one request, at most once a minute, is for the servers of the try command.
func (p *CloudProvider) StatusHandler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		m := p.manager
		world := m.worldNow()
		now := status.Of(world, new(m.vitals(world)), m.api.Budget)
		if r.URL.Query().Has(status.TrialsParameter) {
			p.trials.AddTo(r.Context(), now, m.fleet.Config())
		}
		_ = json.NewEncoder(w).Encode(now) // It fails only if the caller has gone.
	})
}

// ServeStatus serves StatusHandler at HCLOUD_STATUS_ADDRESS until Cleanup, for a program that has no port to
// give it. It returns at once. If the port cannot be had, it logs that and keeps trying.
func (p *CloudProvider) ServeStatus() {
	m := p.manager
	if address := config.StatusAddress(m.opts.Getenv); address != "" {
		m.background.Go(func() { status.Serve(m.lifetime, address, p.StatusHandler()) })
	}
}

// PricingModel prices nodes and pods, net, in the account's currency.
type PricingModel struct {
	manager *manager
}

// NodePrice returns the bill for a node, real or template, with its public IPv4 address.
func (p *PricingModel) NodePrice(node *corev1.Node, start, end time.Time) (float64, error) {
	f := p.manager.called()
	current := f.Config()
	offer := config.Offer{
		ServerType: node.Labels[corev1.LabelInstanceTypeStable], Location: node.Labels[corev1.LabelTopologyRegion],
	}
	publicIPv4 := true
	if s := f.Find(node).Server; s.Exists() {
		offer, publicIPv4 = s.Offer, s.PublicIPv4
	} else if groups := current.Groups[node.Labels[config.PoolLabel]]; groups != nil {
		publicIPv4 = groups[0].Pool.PublicIPv4
	}
	price, err := current.Price(offer, publicIPv4)
	if err != nil {
		return 0, fmt.Errorf("price node %q: %w", node.Name, err)
	}
	return price.For(end.Sub(start)), nil
}

// PodPrice returns what a pod's requests would cost on the cheapest cores and
// memory that Hetzner sells. It is positive, as the price expander divides by it.
func (p *PricingModel) PodPrice(pod *corev1.Pod, start, end time.Time) (float64, error) {
	const leastCores = 0.001
	rates := p.manager.called().Config().LowestRates
	if rates == nil {
		return 0, errors.New("the API has no price for any server type")
	}
	var cores, gib float64
	for _, container := range pod.Spec.Containers {
		cores += container.Resources.Requests.Cpu().AsApproximateFloat64()
		gib += container.Resources.Requests.Memory().AsApproximateFloat64() / (1 << 30)
	}
	return (max(cores, leastCores)*rates.Core + gib*rates.GiB) * max(math.Ceil(end.Sub(start).Hours()), 1), nil
}
