package instance

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/kubeview"
)

func TestOnlyATaintThatIsMeantToStayCanBeMissing(t *testing.T) {
	taint := func(key, value string) corev1.Taint {
		return corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffectNoSchedule}
	}
	onNode := []corev1.Taint{taint("role", "edge")}
	for want, lacks := range map[corev1.Taint]bool{
		taint("role", "edge"): false,
		taint("role", "db"):   true,
		taint("gpu", ""):      true,
		taint("node.cilium.io/agent-not-ready", "true"):                     false,
		taint("startup-taint.cluster-autoscaler.kubernetes.io/drivers", ""): false,
	} {
		seen := Node{}.Seen(&kubeview.Node{Taints: onNode}, &config.Pool{Taints: []corev1.Taint{want}})
		require.Equal(t, lacks, seen.MissingTaint != "", want.ToString())
	}
}
