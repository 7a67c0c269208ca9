package instance

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
)

// Readiness is what is known of a Node's Ready condition.
type Readiness int

// The states. Over gRPC it is unknown while the Node exists.
const (
	ReadinessUnknown Readiness = iota
	Ready
	NotReady
)

// Node is what is known of a server's Node.
type Node struct {
	Readiness Readiness
	// Since is when Readiness took its present value.
	Since                               time.Time
	ScaleDownDisabled, ReplaceRequested bool
	// MissingLabel and MissingTaint are one each that the pool's template promises, and the Node lacks.
	MissingLabel, MissingTaint string
}

// Shown takes in a Node that the autoscaler has shown.
func (n Node) Shown(node *corev1.Node, pool *config.Pool, now time.Time) Node {
	n.ScaleDownDisabled = node.Annotations[contract.ScaleDownDisabledAnnotation] == "true"
	n.ReplaceRequested = node.Annotations[kubeview.ReplaceAnnotation] == "true"
	n.MissingLabel = missingLabel(pool, node.Labels)

	i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady })
	if i < 0 {
		return n.WithReadiness(ReadinessUnknown, now) // gRPC sends neither a Node's status nor its taints.
	}
	n.MissingTaint = missingTaint(pool, node.Spec.Taints)
	return n.WithReadiness(readinessOf(node.Status.Conditions[i].Status == corev1.ConditionTrue), now)
}

// Seen adds what the view of the cluster knows.
func (n Node) Seen(node *kubeview.Node, pool *config.Pool) Node {
	n.Readiness, n.Since = readinessOf(node.Ready), node.Since
	n.MissingTaint = missingTaint(pool, node.Taints)
	return n
}

// WithReadiness sets the readiness, and Since if that is a change.
func (n Node) WithReadiness(readiness Readiness, now time.Time) Node {
	if readiness != n.Readiness || n.Since.IsZero() {
		n.Readiness, n.Since = readiness, now
	}
	return n
}

func readinessOf(ready bool) Readiness {
	if ready {
		return Ready
	}
	return NotReady
}

func missingLabel(pool *config.Pool, labels map[string]string) (first string) {
	for key, want := range pool.Labels {
		if got, found := labels[key]; found && got == want {
			continue
		}
		if label := key + "=" + want; first == "" || label < first {
			first = label
		}
	}
	return first
}

func missingTaint(pool *config.Pool, taints []corev1.Taint) string {
	for _, want := range pool.Taints {
		if LacksTaint(taints, want) {
			return want.ToString()
		}
	}
	return ""
}

// LacksTaint reports whether a Node's taints lack one of its pool's that is meant to stay.
func LacksTaint(taints []corev1.Taint, want corev1.Taint) bool {
	// A network plugin lifts its taint, such as node.cilium.io/agent-not-ready, once it runs.
	temporary := contract.IsStartupTaint(want.Key) || strings.HasSuffix(want.Key, "not-ready")
	return !temporary && !slices.ContainsFunc(taints, func(t corev1.Taint) bool { return t.MatchTaint(&want) && t.Value == want.Value })
}
