package integration_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

func TestMembersNodeWithAnotherProviderIDIsExplainedOnce(t *testing.T) {
	const warning = "is about to delete it"
	for _, scheme := range []string{"k3s://", "rke2://"} {
		simulateCase(t, scheme, func(t *testing.T, r *rig) {
			r.addMembers("web", 2)
			r.start("0:3:cx23:fsn1:web")
			r.NodeGroupForNode(node("control-plane", scheme+"control-plane"))
			r.NodeGroupForNode(node("web-old0", "")) // The cloud controller manager has yet to set it.
			require.Zero(t, r.logs.count(warning))

			for _, name := range []string{"web-old0", "web-old1", "web-old0"} {
				require.Nil(t, r.NodeGroupForNode(node(name, scheme+name)))
			}
			require.Equal(t, 1, r.logs.count(warning))
			require.Contains(t, r.logs.String(), `providerID="`+scheme+`web-old0"`)
			require.Contains(t, r.logs.String(), "--disable-cloud-controller")
		})
	}
}

func TestMissingTaintIsExplainedOnceAndOnlyForANodeThatCameWhole(t *testing.T) {
	const warning = "lacks a taint"
	simulate(t, func(t *testing.T, r *rig) {
		r.configure(`"web": {"taints": [{"key": "role", "value": "edge", "effect": "NoSchedule"}]}`)
		ids := r.addMembers("web", 1)
		r.start("0:3:cx23:fsn1:web")
		whole := func(taints ...corev1.Taint) *corev1.Node {
			n := nodeOf(ids[0])
			n.Spec.Taints, n.Status.Conditions = taints, []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
			return n
		}
		r.NodeGroupForNode(nodeOf(ids[0])) // As over gRPC.
		r.NodeGroupForNode(whole(corev1.Taint{Key: "role", Value: "edge", Effect: corev1.TaintEffectNoSchedule}))
		require.Zero(t, r.logs.count(warning))

		r.NodeGroupForNode(whole(corev1.Taint{Key: "role", Value: "edge", Effect: corev1.TaintEffectNoExecute}))
		require.Contains(t, r.logs.String(), `taint="role=edge:NoSchedule"`)
		r.NodeGroupForNode(whole())
		require.Equal(t, 1, r.logs.count(warning))
	})
}
