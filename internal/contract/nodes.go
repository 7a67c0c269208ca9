package contract

import (
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	// DrainTaint marks a Node that the autoscaler has begun to remove. Its value is the time, in Unix seconds.
	DrainTaint = "ToBeDeletedByClusterAutoscaler"
	// UninitializedTaint is on a Node until the cloud controller manager has given it a provider id. No pod runs there.
	UninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"
	// ScaleDownDisabledAnnotation keeps a Node from scale-down, if it is "true".
	ScaleDownDisabledAnnotation = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
)

// IsReal tells a Node of the cluster from those that the autoscaler makes
// up: stand-ins named after an instance id, and copies for its simulations.
func IsReal(node *corev1.Node) bool {
	return node.Name != node.Spec.ProviderID && !strings.HasPrefix(node.Name, "template-node-for-")
}

// IsUnregistered reports whether the autoscaler has made a Node up for a server that has none.
func IsUnregistered(node *corev1.Node) bool {
	return node.Annotations["k8s.io/cluster-autoscaler/fake-node-reason"] == "unregistered"
}

// HasTaint reports whether one of some taints has one of the keys.
func HasTaint(taints []corev1.Taint, keys ...string) bool {
	return slices.ContainsFunc(taints, func(t corev1.Taint) bool { return slices.Contains(keys, t.Key) })
}

// DrainStart returns when the autoscaler began to remove a Node, or zero if its taints do not say.
func DrainStart(taints []corev1.Taint) time.Time {
	for _, taint := range taints {
		if taint.Key != DrainTaint {
			continue
		}
		if seconds, err := strconv.ParseInt(taint.Value, 10, 64); err == nil {
			return time.Unix(seconds, 0)
		}
	}
	return time.Time{}
}

// Drains says which pods the autoscaler evicts that would keep their Node by default.
// Each field is set if the --skip-nodes-with-* flag of that name is off.
type Drains struct {
	LocalStorage, CustomControllerPods, SystemPods bool
}

// TransientTaints are the taints that the autoscaler leaves out when it imagines a new Node.
// The fields are its flags. The zero value knows the taints that need no flag.
type TransientTaints struct {
	// Startup is --startup-taint and --ignore-taint, and StartupPrefixes is --startup-taint-prefix.
	Startup, StartupPrefixes []string
	// Status is --status-taint.
	Status []string
}

// IsStartup reports whether a Node loses a taint once it has started. Until then it is not ready.
func (t TransientTaints) IsStartup(key string) bool {
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(key, prefix) }
	return IsStartupTaint(key) || slices.Contains(t.Startup, key) || slices.ContainsFunc(t.StartupPrefixes, hasPrefix)
}

// Has reports whether a taint is a startup taint, or a status taint, which comes and goes on a ready Node.
func (t TransientTaints) Has(key string) bool {
	return t.IsStartup(key) || slices.Contains(t.Status, key) ||
		strings.HasPrefix(key, "status-taint.cluster-autoscaler.kubernetes.io/")
}

// IsStartupTaint reports whether a taint is a startup taint whatever the flags are.
func IsStartupTaint(key string) bool {
	return strings.HasPrefix(key, "startup-taint.cluster-autoscaler.kubernetes.io/") ||
		strings.HasPrefix(key, "ignore-taint.cluster-autoscaler.kubernetes.io/") ||
		key == UninitializedTaint || key == "node.cilium.io/agent-not-ready"
}
