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
		"skip-nodes-with-local-storage":          &provider.DrainsLocalStorage,
		"skip-nodes-with-custom-controller-pods": &provider.DrainsCustomControllerPods,
		"skip-nodes-with-system-pods":            &provider.DrainsSystemPods,
	} {
		*drains = false
		const usage = asTheAutoscaler + "a node that the flag keeps gets no replacement"
		flags.VarPF((*negated)(drains), name, "", usage).NoOptDefVal = "true"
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

// negated is a boolean flag that stores its opposite, so that it is on by default.
type negated bool

func (n *negated) Type() string   { return "bool" }
func (n *negated) String() string { return strconv.FormatBool(!bool(*n)) }

func (n *negated) Set(text string) error {
	value, err := strconv.ParseBool(text)
	*n = negated(!value)
	return err
}
