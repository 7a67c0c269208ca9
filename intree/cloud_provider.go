//go:build hetzner

// Package intree plugs the provider into cluster-autoscaler 1.36. Import it in
// place of the built-in Hetzner provider, and build with -tags hetzner.
//
// It compiles only inside cluster-autoscaler's module, beyond the reach of this
// module's tests. So it only converts: every decision is the root package's.
package intree

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/autoscaler/cluster-autoscaler/cloudprovider"
	"k8s.io/autoscaler/cluster-autoscaler/cloudprovider/builder"
	coreoptions "k8s.io/autoscaler/cluster-autoscaler/core/options"
	caerrors "k8s.io/autoscaler/cluster-autoscaler/utils/errors"
	"k8s.io/autoscaler/cluster-autoscaler/utils/gpu"
	"k8s.io/client-go/informers"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/clientset"
)

var (
	_ cloudprovider.CloudProvider = (*cloudProvider)(nil)
	_ cloudprovider.NodeGroup     = nodeGroup{}
)

func init() {
	builder.RegisterCloudProvider(hetzner.ProviderName, func(
		opts *coreoptions.AutoscalerOptions, discovery cloudprovider.NodeGroupDiscoveryOptions,
		limiter *cloudprovider.ResourceLimiter, _ informers.SharedInformerFactory,
	) cloudprovider.CloudProvider {
		return BuildHetzner(opts, discovery, limiter)
	})
	builder.SetDefaultCloudProvider(hetzner.ProviderName)
}

// BuildHetzner builds the provider from the environment and the --nodes flags.
// It puts the provider's expander ahead of those that opts name.
// Its signature has no room for an error, so a bad configuration ends the process.
func BuildHetzner(
	opts *coreoptions.AutoscalerOptions, discovery cloudprovider.NodeGroupDiscoveryOptions,
	limiter *cloudprovider.ResourceLimiter,
) cloudprovider.CloudProvider {
	own := hetzner.Options{
		NodeGroupSpecs: discovery.NodeGroupSpecs,
		Registerer:     legacyregistry.Registerer(),
		Expander:       takesExpander(opts),
	}
	if opts != nil {
		// The autoscaler starts the factory as soon as it has its provider.
		own.KubeClient = clientset.Wrap(opts.KubeClient, opts.InformerFactory)
		own.Drains.LocalStorage = !opts.SkipNodesWithLocalStorage
		own.Drains.CustomControllerPods = !opts.SkipNodesWithCustomControllerPods
		own.Drains.SystemPods = !opts.SkipNodesWithSystemPods
		own.TransientTaints.Startup = opts.StartupTaints
		own.TransientTaints.StartupPrefixes = opts.StartupTaintPrefixes
		own.TransientTaints.Status = opts.StatusTaints
	}
	provider, err := hetzner.BuildHetzner(context.Background(), own)
	if err != nil {
		klog.Exitf("The Hetzner provider cannot start:\n%v", err)
	}
	provider.ServeStatus()
	adapter := &cloudProvider{provider, limiter}
	if takesExpander(opts) {
		next, err := configuredStrategy(opts, adapter)
		if err != nil {
			klog.Exitf("--expander: %v", err)
		}
		opts.ExpanderStrategy = strategy{provider, next}
	}
	return adapter
}

type cloudProvider struct {
	*hetzner.CloudProvider
	limiter *cloudprovider.ResourceLimiter
}

func (p *cloudProvider) NodeGroups() []cloudprovider.NodeGroup {
	var groups []cloudprovider.NodeGroup
	for _, group := range p.CloudProvider.NodeGroups() {
		groups = append(groups, nodeGroup{group})
	}
	return groups
}

func (p *cloudProvider) NodeGroupForNode(node *corev1.Node) (cloudprovider.NodeGroup, error) {
	switch group := p.CloudProvider.NodeGroupForNode(node); {
	case group == nil:
		return nil, nil // The autoscaler compares with a literal nil.
	case p.IsHeld(node):
		return heldNodeGroup{nodeGroup{group}}, nil
	default:
		return nodeGroup{group}, nil
	}
}

func (p *cloudProvider) HasInstance(node *corev1.Node) (bool, error) {
	return p.CloudProvider.HasInstance(node), nil
}

func (p *cloudProvider) Pricing() (cloudprovider.PricingModel, caerrors.AutoscalerError) {
	return p.CloudProvider.Pricing(), nil
}

func (p *cloudProvider) GetAvailableMachineTypes() ([]string, error) {
	return p.CloudProvider.GetAvailableMachineTypes(), nil
}

func (*cloudProvider) NewNodeGroup(
	string, map[string]string, map[string]string, []corev1.Taint, map[string]resource.Quantity,
) (cloudprovider.NodeGroup, error) {
	return nil, cloudprovider.ErrNotImplemented
}

func (p *cloudProvider) GetResourceLimiter() (*cloudprovider.ResourceLimiter, error) {
	return p.limiter, nil
}

func (*cloudProvider) GetAvailableGPUTypes() map[string]struct{} { return nil }

func (p *cloudProvider) GetNodeGpuConfig(node *corev1.Node) *cloudprovider.GpuConfig {
	return gpu.GetNodeGPUFromCloudProvider(p, node)
}

func (p *cloudProvider) Cleanup() error { return p.CloudProvider.Cleanup(context.Background()) }

// Refresh's error is transient, which keeps an outage at Hetzner from failing
// the autoscaler's health check and restarting it.
func (p *cloudProvider) Refresh() error {
	if err := p.CloudProvider.Refresh(); err != nil {
		return caerrors.ToAutoscalerError(caerrors.TransientError, err)
	}
	return nil
}
