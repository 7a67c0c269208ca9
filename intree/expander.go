//go:build hetzner

package intree

import (
	"strings"

	"k8s.io/autoscaler/cluster-autoscaler/cloudprovider"
	coreoptions "k8s.io/autoscaler/cluster-autoscaler/core/options"
	"k8s.io/autoscaler/cluster-autoscaler/expander"
	"k8s.io/autoscaler/cluster-autoscaler/expander/factory"
	"k8s.io/autoscaler/cluster-autoscaler/simulator/framework"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
)

// takesExpander reports whether opts are those that the autoscaler is being
// built from: it fills in their clients just before it asks for the provider,
// and keeps a strategy that it finds there afterwards. Any other caller gets a
// provider that opens and closes its fallbacks.
func takesExpander(opts *coreoptions.AutoscalerOptions) bool {
	return opts != nil && opts.AutoscalingKubeClients != nil
}

// configuredStrategy returns the strategy that the autoscaler would use without us.
func configuredStrategy(
	opts *coreoptions.AutoscalerOptions, provider cloudprovider.CloudProvider,
) (expander.Strategy, error) {
	if opts.ExpanderStrategy != nil {
		return opts.ExpanderStrategy, nil
	}
	expanders := factory.NewFactory()
	expanders.RegisterDefaultExpanders(provider, opts.AutoscalingKubeClients,
		opts.KubeClient, opts.ConfigNamespace, opts.GRPCExpanderCert, opts.GRPCExpanderURL)
	return expanders.Build(strings.Split(opts.ExpanderNames, ","))
}

// strategy lets the provider choose within each pool, and the user's expanders
// among the pools. It is not a link of their chain, which ends as soon as one
// option is left, so that they can still refuse that one.
type strategy struct {
	provider *hetzner.CloudProvider
	next     expander.Strategy
}

func (s strategy) BestOption(options []expander.Option, templates map[string]*framework.NodeInfo) *expander.Option {
	var offered []hetzner.ExpansionOption
	byID := map[string]expander.Option{}
	for _, option := range options {
		id := option.NodeGroup.Id()
		byID[id] = option
		offered = append(offered, hetzner.ExpansionOption{
			NodeGroupID: id, NodeCount: option.NodeCount, Pods: len(option.Pods),
		})
	}
	var kept []expander.Option
	for _, option := range s.provider.BestOptions(offered) {
		kept = append(kept, byID[option.NodeGroupID])
	}
	return s.next.BestOption(kept, templates)
}
