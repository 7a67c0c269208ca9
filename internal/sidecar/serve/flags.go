package serve

import (
	"strconv"

	"github.com/spf13/pflag"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
)

// AddAutoscalerFlags defines the autoscaler's flags that decide which nodes it can drain, and which pods fit a new one.
func AddAutoscalerFlags(flags *pflag.FlagSet, provider *hetzner.Options) {
	const asTheAutoscaler = "give it the autoscaler's value; "
	for name, drains := range map[string]*bool{
		"skip-nodes-with-local-storage":          &provider.Drains.LocalStorage,
		"skip-nodes-with-custom-controller-pods": &provider.Drains.CustomControllerPods,
		"skip-nodes-with-system-pods":            &provider.Drains.SystemPods,
	} {
		*drains = false
		const usage = asTheAutoscaler + "a node that the flag keeps gets no replacement (default true)"
		flags.BoolFunc(name, usage, func(text string) error {
			skips, err := strconv.ParseBool(text)
			*drains = !skips
			return err
		})
	}
	taints := &provider.TransientTaints
	for name, keys := range map[string]*[]string{
		"startup-taint":        &taints.Startup,
		"ignore-taint":         &taints.Startup,
		"startup-taint-prefix": &taints.StartupPrefixes,
		"status-taint":         &taints.Status,
	} {
		const usage = asTheAutoscaler + "a taint with this `key` keeps no pod off a new node; repeatable"
		flags.Func(name, usage, func(key string) error {
			*keys = append(*keys, key)
			return nil
		})
	}
}
