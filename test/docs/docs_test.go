// Package docs_test keeps the manual and the examples true.
package docs_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/fake"
	"sigs.k8s.io/yaml"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/clientset"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/validate"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

const root = "../../"

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(root + pattern)
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	return paths
}

func pages(t *testing.T) []string {
	return slices.Concat(glob(t, "docs/*.md"), glob(t, "docs/guides/*.md"), []string{root + "README.md"})
}

// matches returns the distinct texts that the pattern's group matches.
func matches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return slices.Compact(slices.Sorted(slices.Values(found)))
}

func TestReferenceHasEveryVariableAndKey(t *testing.T) {
	reference := read(t, root+"docs/configuration.md")
	require.Equal(t, matches(`"(HCLOUD_\w+)"`, read(t, root+"internal/config/env.go")),
		matches("`(HCLOUD_\\w+)`", reference))

	var check func(reflect.Type)
	check = func(typ reflect.Type) {
		switch typ.Kind() {
		case reflect.Map, reflect.Slice:
			check(typ.Elem())
		case reflect.Struct:
			for field := range typ.Fields() {
				key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
				if key == "" { // It is a form of the value, and no key.
					continue
				}
				require.Regexp(t, "(?m)^\\|.*`"+regexp.QuoteMeta(key)+"`", reference)
				check(field.Type)
			}
		default:
		}
	}
	check(reflect.TypeFor[config.ClusterConfig]())
}

func TestReferenceHasEveryServerLabelAndReasonToReplace(t *testing.T) {
	for _, label := range append([]string{config.ClusterLabel, config.TriedLabelPrefix}, config.ProviderLabels...) {
		require.Contains(t, read(t, root+"docs/configuration.md"), "\n| `"+label)
	}
	for _, reason := range config.ReplaceReasons {
		require.Contains(t, read(t, root+"docs/running-nodes.md"), fmt.Sprintf("\n| `%s` |", reason))
	}
}

func newProject() *simulator.Cloud {
	cloud := simulator.New(simulator.Options{})
	cloud.AddSampleProject()
	return cloud
}

func source(env map[string]string, configPath string, nodes ...string) config.Source {
	env["HCLOUD_ENDPOINT"], env["HCLOUD_TOKEN"], env["HCLOUD_CLUSTER_CONFIG_FILE"] = "http://simulator.invalid/v1",
		"token", configPath
	return config.Source{Getenv: func(name string) string { return env[name] }, Nodes: nodes}
}

func writeConfig(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "config.json")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestReferenceHasEveryMetricAndCause(t *testing.T) { synctest.Test(t, checkMetrics) }

func checkMetrics(t *testing.T) {
	registry := prometheus.NewRegistry()
	src := source(map[string]string{}, writeConfig(t,
		`{"imagesForArch": {"amd64": 9001}, "maxMonthlyCost": 1, "nodeConfigs": {"web": {"maxMonthlyCost": `+
			`1, "primaryIPs": "role=egress", "fallbacks": [{"location": "nbg1"}]}}}`), "0:1:cx23:fsn1:web")
	provider, err := hetzner.BuildHetzner(t.Context(), hetzner.Options{
		NodeGroupSpecs: src.Nodes, Getenv: src.Getenv, Transport: newProject(), Registerer: registry,
		KubeClient: clientset.Wrap(fake.NewSimpleClientset(), nil),
	})
	require.NoError(t, err)
	defer func() { require.NoError(t, provider.Cleanup(context.Background())) }()
	time.Sleep(time.Second) // Some metrics wait for the view.
	families, err := registry.Gather()
	require.NoError(t, err)

	var names, causes []string
	for _, family := range families {
		names = append(names, family.GetName())
		for _, series := range family.GetMetric() {
			if labels := series.GetLabel(); len(labels) > 0 && labels[0].GetName() == "cause" {
				causes = append(causes, labels[0].GetValue())
			}
		}
	}
	reference := read(t, root+"docs/metrics.md")
	troubleshooting, _, _ := strings.Cut(reference, "## Other symptoms")
	require.ElementsMatch(t, names, matches("`((?:hetzner_autoscaler|hcloud_api)_\\w+)`", reference))
	require.ElementsMatch(t, causes, matches("(?m)^\\| `(\\w+)` \\|", troubleshooting))
}

func TestEverySampleConfigIsValid(t *testing.T) {
	var samples []string
	for _, page := range pages(t) {
		samples = append(samples, matches("(?s)```json\n(.*?)```", read(t, page))...)
	}
	require.NotEmpty(t, samples)
	for _, path := range glob(t, "examples/*.json") {
		samples = append(samples, read(t, path))
	}
	for _, sample := range samples {
		var parsed struct {
			NodeConfigs map[string]struct{ ServerType string }
		}
		require.NoError(t, json.Unmarshal([]byte(sample), &parsed))
		var nodes []string
		for name, entry := range parsed.NodeConfigs {
			if entry.ServerType == "" {
				nodes = append(nodes, fmt.Sprint("0:5:cx33:fsn1:", name))
			}
		}
		validation := validate.Online(t.Context(), source(map[string]string{
			"HCLOUD_NETWORK": "k8s", "HCLOUD_FIREWALL": "cluster",
		}, writeConfig(t, sample), nodes...), newProject(), true)
		for _, problem := range validation.Problems {
			require.Regexp(t, "has no user data|sell out together", problem.Message,
				"a sample may leave out only user data and fallbacks: %s", sample)
		}
	}
}

func TestExampleDeploymentsAreValidWithTheExampleConfig(t *testing.T) {
	for _, path := range glob(t, "examples/deployment-*.yaml") {
		documents := strings.Split(read(t, path), "\n---\n")
		var deployment appsv1.Deployment
		require.NoError(t, yaml.UnmarshalStrict([]byte(documents[len(documents)-1]), &deployment))
		pod := deployment.Spec.Template.Spec
		provider := slices.Concat(pod.InitContainers, pod.Containers)[0]
		require.Contains(t, provider.Env, corev1.EnvVar{Name: "HCLOUD_STRICT", Value: "true"})

		env := map[string]string{}
		for _, variable := range provider.Env {
			env[variable.Name] = variable.Value
		}
		nodes := matches(`--nodes=(\S+)`, strings.Join(provider.Args, " "))
		for _, problem := range validate.Online(t.Context(),
			source(env, root+"examples/cluster-config.json", nodes...), newProject(), true).Problems {
			require.ErrorContains(t, problem, "sell out together", "an example may leave out only fallbacks: %s", path)
		}
	}
}

func TestExampleCloudInitSetsWhatItsPoolDescribes(t *testing.T) {
	var cloudInit struct {
		Files []struct{ Content string } `json:"write_files"`
	}
	text := read(t, root+"examples/cloud-init.yaml")
	require.True(t, strings.HasPrefix(text, "#cloud-config\n"))
	require.NoError(t, yaml.Unmarshal([]byte(text), &cloudInit))
	var k3s struct {
		Labels []string `json:"node-label"`
		Taints []string `json:"node-taint"`
	}
	require.NoError(t, yaml.Unmarshal([]byte(cloudInit.Files[0].Content), &k3s))

	cfg, _ := config.Load(source(map[string]string{}, root+"examples/cluster-config.json", "0:1:cx23:fsn1:edge"))
	edge := cfg.Pools[0]
	require.Contains(t, k3s.Labels, "role="+edge.Labels["role"])
	require.Equal(t, []string{edge.Taints[0].ToString()}, k3s.Taints)
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	for _, page := range pages(t) {
		for _, link := range matches(`\]\(([^):]+)\)`, read(t, page)) {
			path, anchor, _ := strings.Cut(link, "#")
			target := filepath.Join(filepath.Dir(page), cmp.Or(path, filepath.Base(page)))
			_, err := os.Stat(target)
			require.NoError(t, err, page)
			if anchor != "" {
				require.Regexp(t, "(?mi)^#+ "+strings.ReplaceAll(anchor, "-", "[- ]")+"$",
					read(t, target), "%s links to %s", page, link)
			}
		}
	}
}
