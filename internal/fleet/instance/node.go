package instance

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
)

// Readiness is what is known of a Node's Ready condition.
type Readiness uint8

// The states. Over gRPC it is unknown while the Node exists.
const (
	ReadinessUnknown Readiness = iota
	Ready
	NotReady
)

// Node is what is known of a server's Node.
type Node struct {
	Name                                string
	Readiness                           Readiness
	ScaleDownDisabled, ReplaceRequested bool
	// MatchedByName is set while the Node has a ProviderID that is not Hetzner's, such as k3s://web-1.
	MatchedByName bool
	ProviderID    string
	// Since is when Readiness took its present value.
	Since time.Time
	// MissingLabel and MissingTaint are one each that the pool's template promises, and the Node lacks.
	MissingLabel, MissingTaint string
}

// Shown takes in a Node that the autoscaler has shown. It serves only where the view does not.
func (n Node) Shown(node *corev1.Node, pool *config.Pool, now time.Time) Node {
	shown := kubeview.NewNode(node, contract.TransientTaints{})
	shown.MatchedByName = shown.ServerID == 0
	seen := n.Seen(&shown, pool)
	if len(node.Status.Conditions) == 0 { // gRPC sends neither a Node's status nor its taints.
		seen.Readiness, seen.MissingTaint = ReadinessUnknown, n.MissingTaint
	}
	seen.Since = n.WithReadiness(seen.Readiness, now).Since
	return seen
}

// Seen takes in a Node of the view.
func (n Node) Seen(node *kubeview.Node, pool *config.Pool) Node {
	n.Name, n.Readiness, n.Since = node.Name, readinessOf(node.Ready), node.Since
	n.ScaleDownDisabled, n.ReplaceRequested = node.ScaleDownDisabled, node.ReplaceRequested
	n.MatchedByName, n.ProviderID = node.MatchedByName, node.ProviderID
	n.MissingLabel, n.MissingTaint = missingLabel(pool, node.Labels), ""
	if i := slices.IndexFunc(pool.Taints, node.LacksTaint); i >= 0 {
		n.MissingTaint = pool.Taints[i].ToString()
	}
	return n
}

// Gone takes in that the Node no longer exists. Its server then takes no pods.
func (n Node) Gone(now time.Time) Node {
	n.MatchedByName = false
	return n.WithReadiness(NotReady, now)
}

// Claims returns those whose volumes would be lost with the server, whether or not its Node still exists.
func (in Instance) Claims(view *kubeview.Snapshot) []string {
	if !in.Server.Exists() {
		return nil
	}
	return view.ClaimsOn(in.Server.ID, in.Name, in.Node.Name)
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
