//go:build e2e

package e2e

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// deployedPod returns the pod of the cluster's one Deployment.
func (c *cluster) deployedPod() corev1.PodTemplateSpec {
	deployments, err := c.kube.AppsV1().Deployments(metav1.NamespaceSystem).List(c.t.Context(), metav1.ListOptions{})
	require.NoError(c.t, err)
	require.Len(c.t, deployments.Items, 1)
	return deployments.Items[0].Spec.Template
}

// admittedPod returns deployedPod, once the API server has accepted it under the strictest Pod Security Standard.
func (c *cluster) admittedPod() corev1.PodTemplateSpec {
	ctx, template := c.t.Context(), c.deployedPod()
	restricted, err := c.kube.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: "restricted", Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}, metav1.CreateOptions{})
	require.NoError(c.t, err)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "autoscaler"}, Spec: template.Spec}
	_, err = c.kube.CoreV1().Pods(restricted.Name).Create(ctx, pod,
		metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	require.NoError(c.t, err)
	return template
}

// localCommand turns a container into a command. Its volumes become
// directories, and its arguments, variables and files are pointed at them.
// The containers of a Pod share emptyDirs.
func (c *cluster) localCommand(
	binary string, pod corev1.PodTemplateSpec, container corev1.Container, emptyDirs map[string]string,
) command {
	var moves []string
	dirs := map[string]string{}
	for _, mount := range container.VolumeMounts {
		dirs[mount.Name] = cmp.Or(emptyDirs[mount.Name], c.t.TempDir())
		moves = append(moves, mount.MountPath+"/", dirs[mount.Name]+"/")
	}
	replacer, cmd := strings.NewReplacer(moves...), command{binary: binary}
	// The slash tells a mount's own path from a longer name.
	local := func(text string) string { return strings.TrimSuffix(replacer.Replace(text+"/"), "/") }
	for _, volume := range pod.Spec.Volumes {
		if dir, mounted := dirs[volume.Name]; mounted {
			for name, content := range c.filesOf(pod, volume) {
				require.NoError(c.t, os.WriteFile(filepath.Join(dir, name), []byte(local(string(content))), 0o600))
			}
		}
	}
	var references []string
	for _, variable := range container.Env {
		value := local(c.valueOf(variable, pod))
		cmd.env = append(cmd.env, variable.Name+"="+value)
		references = append(references, "$("+variable.Name+")", value)
	}
	// The first word of a command is the image's own binary.
	for _, arg := range slices.Concat(container.Command[min(1, len(container.Command)):], container.Args) {
		cmd.args = append(cmd.args, strings.NewReplacer(references...).Replace(local(arg)))
	}
	if cmd.flag("--inherit-from-pod") != "" {
		c.recordPod(pod, local)
	}
	return cmd
}

func (c *cluster) valueOf(variable corev1.EnvVar, pod corev1.PodTemplateSpec) string {
	switch from := variable.ValueFrom; {
	case from == nil:
		return variable.Value
	case from.FieldRef != nil:
		fields := map[string]string{"metadata.name": pod.Name, "metadata.namespace": metav1.NamespaceSystem}
		return fields[from.FieldRef.FieldPath]
	default:
		return string(c.secretData(from.SecretKeyRef.Name)[from.SecretKeyRef.Key])
	}
}

// recordPod creates the Pod for a sidecar that reads it, with its variables pointed at the sidecar's directories.
func (c *cluster) recordPod(template corev1.PodTemplateSpec, local func(string) string) {
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: *template.Spec.DeepCopy()}
	pod.Spec.NodeName = "this-machine" // Neither the scheduler nor the autoscaler is to find it a Node.
	for i, variable := range pod.Spec.Containers[0].Env {
		pod.Spec.Containers[0].Env[i].Value = local(variable.Value)
	}
	_, err := c.kube.CoreV1().Pods(metav1.NamespaceSystem).Create(c.t.Context(), pod, metav1.CreateOptions{})
	require.NoError(c.t, err)
}

func (c *cluster) makeEmptyDirs(pod corev1.PodTemplateSpec) map[string]string {
	dirs := map[string]string{}
	for _, volume := range pod.Spec.Volumes {
		if volume.EmptyDir != nil {
			dirs[volume.Name] = c.t.TempDir()
		}
	}
	return dirs
}

func (c *cluster) secretData(name string) map[string][]byte {
	secret, err := c.kube.CoreV1().Secrets(metav1.NamespaceSystem).Get(c.t.Context(), name, metav1.GetOptions{})
	require.NoError(c.t, err)
	return secret.Data
}

func (c *cluster) filesOf(pod corev1.PodTemplateSpec, volume corev1.Volume) map[string][]byte {
	files := map[string][]byte{}
	var items []corev1.KeyToPath
	switch {
	case volume.Secret != nil:
		files, items = c.secretData(volume.Secret.SecretName), volume.Secret.Items
	case volume.DownwardAPI != nil:
		for key, value := range pod.Annotations {
			files["metadata.annotations['"+key+"']"] = []byte(value)
		}
		for _, item := range volume.DownwardAPI.Items {
			items = append(items, corev1.KeyToPath{Key: item.FieldRef.FieldPath, Path: item.Path})
		}
	case volume.ConfigMap != nil:
		configMap, err := c.kube.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(c.t.Context(),
			volume.ConfigMap.Name, metav1.GetOptions{})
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

// variable returns the value of one of the command's variables.
func (c command) variable(name string) string { return command{args: c.env}.flag(name) }

// drop removes the flags that start with a prefix.
func (c *command) drop(prefix string) {
	c.args = slices.DeleteFunc(c.args, func(arg string) bool { return strings.HasPrefix(arg, prefix) })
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
