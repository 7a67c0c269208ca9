//go:build deploy

package chart

import (
	"net/netip"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

func TestAutoscalerReachesItsSidecarOnLoopback(t *testing.T) {
	release := render(t, minimalValues)
	pod := release.pod(t)
	provider, autoscaler := release.start(t, pod.provider), release.start(t, pod.autoscaler)

	assert.Equal(t, new(corev1.ContainerRestartPolicyAlways), pod.provider.RestartPolicy)
	assert.Equal(t, []string{"externalgrpc"}, autoscaler.flags("cloud-provider"))
	assert.Equal(t, []string{namespace}, autoscaler.flags("namespace"))
	address := provider.flags("address")[0]
	assert.Equal(t,
		map[string]string{"address": address, "grpc_timeout": "30s"},
		parse[map[string]string](t, read(t, filepath.Join(autoscaler.root, autoscaler.flags("cloud-config")[0]))))

	// Without TLS, these two are all that keeps others from buying servers.
	assert.True(t, netip.MustParseAddrPort(address).Addr().IsLoopback())
	assert.False(t, pod.Spec.HostNetwork)
}

func TestAnOutageAtHetznerRestartsNeitherContainer(t *testing.T) {
	release := render(t, minimalValues)
	pod := release.pod(t)
	assert.Equal(t, "/healthz", pod.provider.LivenessProbe.HTTPGet.Path)
	assert.Equal(t, "/health-check", pod.autoscaler.LivenessProbe.HTTPGet.Path)
	tolerated, err := time.ParseDuration(release.start(t, pod.autoscaler).flags("max-failing-time")[0])
	require.NoError(t, err)
	assert.Greater(t, tolerated, 30*24*time.Hour)
}

func TestAutoscalerWaitsForASlowProvider(t *testing.T) {
	probe := render(t, minimalValues).pod(t).provider.StartupProbe
	assert.Equal(t, "/readyz", probe.HTTPGet.Path)
	assert.GreaterOrEqual(t, time.Duration(probe.PeriodSeconds*probe.FailureThreshold)*time.Second, 15*time.Minute)
}

func TestProbesAskThePortThatIsServed(t *testing.T) {
	release := render(t, minimalValues)
	pod := release.pod(t)
	port := pod.provider.Ports[0]
	assert.Equal(t, []string{":" + strconv.Itoa(int(port.ContainerPort))},
		release.start(t, pod.provider).flags("metrics-address"))
	assert.Equal(t, port.Name, pod.provider.StartupProbe.HTTPGet.Port.StrVal)
	assert.Equal(t, port.Name, pod.provider.LivenessProbe.HTTPGet.Port.StrVal)
	assert.Equal(t, pod.autoscaler.Ports[0].Name, pod.autoscaler.LivenessProbe.HTTPGet.Port.StrVal)
}

func TestContainersAreConfined(t *testing.T) {
	pod := render(t, minimalValues).pod(t)
	assert.Equal(t, new(true), pod.Spec.SecurityContext.RunAsNonRoot)
	assert.Equal(t, corev1.SeccompProfileTypeRuntimeDefault, pod.Spec.SecurityContext.SeccompProfile.Type)
	for _, container := range []corev1.Container{pod.provider, pod.autoscaler} {
		assert.Equal(t, &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false),
			ReadOnlyRootFilesystem:   new(true),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		}, container.SecurityContext, container.Name)
	}
}

func TestAutoscalerSeesNoSecret(t *testing.T) {
	pod := render(t, minimalValues).pod(t)
	for _, volume := range pod.Spec.Volumes {
		for _, mount := range pod.autoscaler.VolumeMounts {
			assert.False(t, volume.Secret != nil && mount.Name == volume.Name, volume.Name)
		}
	}
}

func TestPodAsksFor100mAnd300Mi(t *testing.T) {
	pod := render(t, minimalValues).pod(t)
	for name, budget := range map[corev1.ResourceName]string{
		corev1.ResourceCPU: "100m", corev1.ResourceMemory: "300Mi",
	} {
		left := resource.MustParse(budget)
		for _, container := range []corev1.Container{pod.provider, pod.autoscaler} {
			require.Contains(t, container.Resources.Requests, name, container.Name)
			require.Contains(t, container.Resources.Limits, name, container.Name)
			left.Sub(container.Resources.Requests[name])
		}
		assert.GreaterOrEqual(t, left.Sign(), 0, name)
	}
}

func TestPodPrefersANodeOutsideItsPools(t *testing.T) {
	affinity := render(t, minimalValues).pod(t).Spec.Affinity.NodeAffinity
	require.Nil(t, affinity.RequiredDuringSchedulingIgnoredDuringExecution, "a pool's node is better than none")
	terms, err := nodeaffinity.NewPreferredSchedulingTerms(affinity.PreferredDuringSchedulingIgnoredDuringExecution)
	require.NoError(t, err)
	score := func(label string) int64 {
		return terms.Score(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{label: "any"}}})
	}
	assert.Greater(t, score("node-role.kubernetes.io/control-plane"), score("role"))
	assert.Greater(t, score("role"), score(config.PoolLabel))
}

func TestPodLabelsCannotDetachThePodFromItsDeployment(t *testing.T) {
	pod := render(t, minimalValues, tempYAML(t, "podLabels: {team: platform, app.kubernetes.io/name: other}")).pod(t)
	assert.Subset(t, pod.Labels, map[string]string{"team": "platform", "app.kubernetes.io/name": "hetzner-autoscaler"})
}

func TestExtraMountsReachTheirOwnContainer(t *testing.T) {
	pod := render(t, minimalValues, tempYAML(t, `
extraVolumes: [{name: extra, emptyDir: {}}]
provider: {extraVolumeMounts: [{name: extra, mountPath: /a}]}
autoscaler: {extraVolumeMounts: [{name: extra, mountPath: /b}]}
`)).pod(t)
	assert.Contains(t, pod.Spec.Volumes, corev1.Volume{
		Name: "extra", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}},
	})
	assert.Contains(t, pod.provider.VolumeMounts, corev1.VolumeMount{Name: "extra", MountPath: "/a"})
	assert.Contains(t, pod.autoscaler.VolumeMounts, corev1.VolumeMount{Name: "extra", MountPath: "/b"})
}
