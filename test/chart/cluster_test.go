//go:build deploy

package chart

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
)

func autoscalerImageOn(t *testing.T, kubernetes string, args ...string) string {
	t.Helper()
	stream, err := helmTemplate(t, append(args, "--values", minimalValues, "--kube-version", kubernetes)...)
	require.NoError(t, err)
	return split(t, stream).pod(t).autoscaler.Image
}

func TestDefaultAutoscalerSuitsTheClustersVersion(t *testing.T) {
	for kubernetes, tag := range map[string]string{
		"v1.29.0":         "v1.32.7",
		"v1.32.13+rke2r1": "v1.32.7",
		"v1.33.3+k3s1":    "v1.33.6",
		"v1.34.0-rc.1":    "v1.34.5",
		"1.35":            "v1.35.2",
		"v1.36.0":         "v1.36.1",
		"v1.37.2":         "v1.36.1",
	} {
		assert.Equal(t, "registry.k8s.io/autoscaling/cluster-autoscaler:"+tag,
			autoscalerImageOn(t, kubernetes), kubernetes)
		assert.Contains(t, section(t, "Autoscaler version"), "`"+tag+"`")
	}
}

func TestAGivenAutoscalerImageWins(t *testing.T) {
	assert.Equal(t, "mirror.example/ca:v1.36.1",
		autoscalerImageOn(t, "v1.32.0", "--set=autoscaler.image=mirror.example/ca:v1.36.1"))
}

func exampleDeployments(t *testing.T) map[string]appsv1.Deployment {
	t.Helper()
	deployments := map[string]appsv1.Deployment{}
	for _, file := range []string{"deployment-sidecar.yaml", "deployment-intree.yaml"} {
		deployments[file] = decode[appsv1.Deployment](t,
			split(t, read(t, repository+"examples/"+file)).find(t, "Deployment", ""))
	}
	return deployments
}

func TestPodMayRunOnTheControlPlanesOfInstallers(t *testing.T) {
	deployments := exampleDeployments(t)
	deployments["chart"] = decode[appsv1.Deployment](t, render(t, minimalValues).find(t, "Deployment", ""))
	for _, taint := range []corev1.Taint{
		{Key: "node-role.kubernetes.io/control-plane", Effect: corev1.TaintEffectNoSchedule},
		{Key: "CriticalAddonsOnly", Value: "true", Effect: corev1.TaintEffectNoExecute}, // hetzner-k3s
	} {
		tolerates := func(toleration corev1.Toleration) bool {
			return toleration.ToleratesTaint(klog.Background(), &taint, false)
		}
		for name, deployment := range deployments {
			assert.True(t, slices.ContainsFunc(deployment.Spec.Template.Spec.Tolerations, tolerates), "%s on %s",
				name, taint.ToString())
		}
	}
}

// The API server refuses a changed selector, so a new example could not be applied over an older one.
func TestExamplesKeepTheirReleasedSelector(t *testing.T) {
	for name, deployment := range exampleDeployments(t) {
		assert.Equal(t, map[string]string{
			"app.kubernetes.io/name": "cluster-autoscaler",
		}, deployment.Spec.Selector.MatchLabels, name)
	}
}
