//go:build deploy

package chart

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

// pod is a release's Pod template, with its two containers.
type pod struct {
	corev1.PodTemplateSpec
	provider, autoscaler corev1.Container
}

func (ms manifests) pod(t *testing.T) pod {
	t.Helper()
	template := decode[appsv1.Deployment](t, ms.find(t, "Deployment", objectName)).Spec.Template
	require.Len(t, template.Spec.InitContainers, 1)
	require.Len(t, template.Spec.Containers, 1)
	return pod{template, template.Spec.InitContainers[0], template.Spec.Containers[0]}
}

// process is what a container's program would be started with.
type process struct {
	args []string
	env  map[string]string
	// root stands for the container's file system. Paths in env lead into it.
	root string
}

// start does the kubelet's part: it mounts the volumes and expands args and env.
func (ms manifests) start(t *testing.T, container corev1.Container) process {
	t.Helper()
	p := process{env: map[string]string{}, root: t.TempDir()}
	for _, arg := range container.Args {
		p.args = append(p.args, expand(arg))
	}
	for _, variable := range container.Env {
		p.env[variable.Name] = expand(variable.Value)
		if strings.HasSuffix(variable.Name, "_FILE") {
			p.env[variable.Name] = filepath.Join(p.root, p.env[variable.Name])
		}
	}
	volumes := ms.pod(t).Spec.Volumes
	for _, mount := range container.VolumeMounts {
		i := slices.IndexFunc(volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
		require.GreaterOrEqual(t, i, 0, "no volume %q", mount.Name)
		for name, content := range ms.filesOf(t, volumes[i]) {
			writeFile(t, filepath.Join(p.root, mount.MountPath, name), content)
		}
	}
	return p
}

// filesOf returns a volume's files. In a Secret of the user's, a file holds
// the name and key that it came from, unless it is the one that secretValues names.
func (ms manifests) filesOf(t *testing.T, volume corev1.Volume) map[string]string {
	t.Helper()
	files := map[string]string{}
	switch secret, configMap := volume.Secret, volume.ConfigMap; {
	case configMap != nil && strings.HasPrefix(configMap.Name, objectName):
		return decode[corev1.ConfigMap](t, ms.find(t, "ConfigMap", configMap.Name)).Data
	case secret != nil && strings.HasPrefix(secret.SecretName, objectName):
		for name, content := range decode[corev1.Secret](t, ms.find(t, "Secret", secret.SecretName)).Data {
			files[name] = string(content)
		}
	case secret != nil:
		for _, item := range secret.Items {
			files[item.Path] = secret.SecretName + "/" + item.Key
			if files[item.Path] == "cluster-config/cluster-config.json" {
				files[item.Path] = read(t, repository+"examples/cluster-config.json")
			}
		}
	}
	return files
}

var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// expand treats text as the kubelet would if every variable were defined.
func expand(text string) string {
	return reference.ReplaceAllStringFunc(text, func(found string) string {
		if found == "$$" {
			return "$"
		}
		return "EXPANDED"
	})
}

// flags returns the value of each --name=value.
func (p process) flags(name string) (values []string) {
	for _, arg := range p.args {
		if value, ok := strings.CutPrefix(arg, "--"+name+"="); ok {
			values = append(values, value)
		}
	}
	return values
}

// providerConfig returns the configuration that a release's provider would load.
func (ms manifests) providerConfig(t *testing.T) *config.Config {
	t.Helper()
	p := ms.start(t, ms.pod(t).provider)
	cfg, problems := config.Load(config.Source{
		Getenv: func(name string) string { return p.env[name] }, Nodes: p.flags("nodes"),
	})
	require.Empty(t, withoutNotices(problems))
	return cfg
}

// withoutNotices lets a sample have a min, a large max or no user data.
func withoutNotices(problems config.Problems) config.Problems {
	return slices.DeleteFunc(problems, func(p config.Problem) bool { return p.Severity == config.Notice })
}
