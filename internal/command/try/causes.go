package try

import (
	"fmt"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/resolve"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/contract"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
)

// likelyCauses says why a server may have got no further. What is known of this server comes before what is common.
func (r *run) likelyCauses() []string {
	server, node := r.order.last.Server, r.node
	switch {
	case node != nil && node.Spec.ProviderID == "":
		return withoutProviderID(server, node)
	case node != nil:
		return notReady(node, r.opts.Transient)
	case !server.Exists():
		return []string{"Hetzner's API has not taken the order. It may be down, or the request budget used up."}
	case server.InMotion():
		return []string{"Hetzner has not finished starting it. A large snapshot takes minutes; raise --timeout."}
	case server.Status == hcloud.ServerStatusOff:
		return []string{"The server is off. Its user data may have shut it down, or someone has."}
	}
	return withoutNode(r.spec, server)
}

func withoutNode(spec *resolve.Group, server instance.Server) (causes []string) {
	if spec.Pool.UserData == "" {
		causes = append(causes, "The pool has no cloudInit, so only the image could make it join.")
	}
	if spec.Network != nil && !server.Attached {
		causes = append(causes, fmt.Sprintf("Hetzner did not attach it to network %q.", spec.Network.Name))
	}
	switch {
	case !server.PublicIPv4 && !server.PublicIPv6:
		causes = append(causes,
			"It has no public address, so it can download nothing without a NAT gateway and a route to it.")
	case !server.PublicIPv4:
		causes = append(causes, "It has no public IPv4 address, and some hosts, such as github.com, have no other.")
	}
	unreachable := "It cannot reach the control plane. Check the firewalls on both sides."
	if spec.Network == nil {
		unreachable = "It cannot reach the control plane. The pool has no network, so a private address cannot work."
	}
	return append(causes,
		"The join token or the control plane's address in cloudInit is wrong, or the token has expired.",
		unreachable,
		"A command in cloudInit failed, or the image does not read this kind of user data.",
		"It has joined another cluster than that of the kubeconfig's context.",
	)
}

func withoutProviderID(server instance.Server, node *corev1.Node) (causes []string) {
	if !contract.HasTaint(node.Spec.Taints, contract.UninitializedTaint) {
		causes = append(causes, "The kubelet does not run with --cloud-provider=external.")
	}
	if !strings.EqualFold(node.Name, server.Name) {
		causes = append(causes, fmt.Sprintf(
			"The Node is named %s, and the cloud controller manager finds its server only by the name %s.",
			node.Name, server.Name))
	}
	return append(causes,
		"hcloud-cloud-controller-manager does not run, or its token is for another project.",
		"The kubelet's --node-ip is not among the addresses that the cloud controller manager knows. Its log says so.",
	)
}

func notReady(node *corev1.Node, transient contract.TransientTaints) (causes []string) {
	for _, c := range node.Status.Conditions {
		healthy := corev1.ConditionFalse
		if c.Type == corev1.NodeReady {
			healthy = corev1.ConditionTrue
		}
		if c.Status != healthy {
			report := fmt.Sprintf("The Node reports %s=%s. %s", c.Type, c.Status, c.Message)
			causes = append(causes, strings.TrimSpace(report))
		}
	}
	for _, taint := range node.Spec.Taints {
		if transient.IsStartup(taint.Key) {
			causes = append(causes, fmt.Sprintf("Nothing has lifted its startup taint %s.", taint.Key))
		}
	}
	return append(causes,
		"The network plugin's pod does not start on it. It may not tolerate the pool's taints, or not get its image.",
		"The kubelet has lost the control plane since it registered.",
	)
}
