//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// admittedPod returns the pod of the cluster's one Deployment, once the API
// server has accepted it under the strictest Pod Security Standard.
func (c *cluster) admittedPod() corev1.PodSpec {
	ctx := c.t.Context()
	deployments, err := c.kube.AppsV1().Deployments(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{})
	require.NoError(c.t, err)
	require.Len(c.t, deployments.Items, 1)

	restricted, err := c.kube.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: "restricted", Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}, metav1.CreateOptions{})
	require.NoError(c.t, err)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "autoscaler"}, Spec: deployments.Items[0].Spec.Template.Spec}
	pod, err = c.kube.CoreV1().Pods(restricted.Name).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	require.NoError(c.t, err)
	return pod.Spec
}

// localCommand turns a container into a command. Its volumes become
// directories, and its arguments and variables are pointed at them.
func (c *cluster) localCommand(binary string, pod corev1.PodSpec, container corev1.Container) command {
	var moves []string
	for _, mount := range container.VolumeMounts {
		volume := pod.Volumes[slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		dir := c.t.TempDir()
		for name, content := range c.filesOf(volume) {
			require.NoError(c.t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
		}
		moves = append(moves, mount.MountPath+"/", dir+"/")
	}
	local, cmd := strings.NewReplacer(moves...), command{binary: binary}
	for _, arg := range container.Args {
		cmd.args = append(cmd.args, local.Replace(arg))
	}
	for _, variable := range container.Env {
		cmd.env = append(cmd.env, variable.Name+"="+local.Replace(variable.Value))
	}
	return cmd
}

func (c *cluster) filesOf(volume corev1.Volume) map[string][]byte {
	files := map[string][]byte{}
	var items []corev1.KeyToPath
	switch {
	case volume.Secret != nil:
		secret, err := c.kube.CoreV1().Secrets(metav1.NamespaceSystem).Get(c.t.Context(), volume.Secret.SecretName, metav1.GetOptions{})
		require.NoError(c.t, err)
		files, items = secret.Data, volume.Secret.Items
	case volume.ConfigMap != nil:
		configMap, err := c.kube.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(c.t.Context(), volume.ConfigMap.Name, metav1.GetOptions{})
		require.NoError(c.t, err)
		for key, content := range configMap.Data {
			files[key] = []byte(content)
		}
		items = volume.ConfigMap.Items
	}
	if len(items) == 0 {
		return files
	}
	chosen := map[string][]byte{}
	for _, item := range items {
		chosen[item.Path] = files[item.Key]
	}
	return chosen
}

// awaitProbes waits until a container's probes pass on the address that stands in for their port.
func (c *cluster) awaitProbes(container corev1.Container, address string) {
	for _, probe := range []*corev1.Probe{container.StartupProbe, container.ReadinessProbe, container.LivenessProbe} {
		if probe != nil {
			c.await(probe.HTTPGet.Path+" of "+container.Name, func() bool {
				_, ok := c.get("http://" + address + probe.HTTPGet.Path)
				return ok
			})
		}
	}
}

// flag returns the value of one of the command's flags.
func (c command) flag(name string) (value string) {
	for _, arg := range c.args {
		if rest, ok := strings.CutPrefix(arg, name+"="); ok {
			value = rest
		}
	}
	return value
}
