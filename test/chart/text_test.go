//go:build deploy

package chart

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

// everyFreeText puts TEXT in each kind of value that takes any string.
const everyFreeText = `
pools:
  workers: {cloudInit: TEXT, labels: {key: TEXT}, firewalls: [TEXT]}
hcloud:
  firewall: TEXT
  tokenSecret: {name: TEXT, key: TEXT}
provider:
  image: TEXT
  extraEnv: [{name: EXTRA, value: TEXT}]
  extraVolumeMounts: [{name: token, mountPath: /extra, subPath: TEXT}]
autoscaler:
  extraArgs: [TEXT]
  extraEnv: [{name: EXTRA, value: TEXT}]
extraVolumes: [{name: extra, hostPath: {path: TEXT}}]
podLabels: {key: TEXT}
podAnnotations: {key: TEXT}
nodeSelector: {key: TEXT}
priorityClassName: TEXT
dashboard: {enabled: true, labels: {key: TEXT}}
`

func TestUserTextStaysText(t *testing.T) {
	for name, text := range map[string]string{
		"quotes":          `"double" 'single' \back\slash\n` + "`tick`",
		"lines":           "\n  first\r\n\tsecond \n\n",
		"template":        `{{ .Release.Name }} {{ fail "evaluated" }} <no value> %s`,
		"variables":       "$(HCLOUD_STRICT) $$(HCLOUD_STRICT) $$ ${HOME} $",
		"second document": "a\n---\napiVersion: v1\nkind: Pod\n...\n",
		"YAML syntax":     "- *alias &anchor !!tag key: [value] # comment",
		"boolean":         "no",
		"null":            "null",
		"octal":           "0755",
		"float":           "1.10",
		"exponent":        "12e3",
		"Unicode":         "ü 🚀 \u0085 \u2028 \u00a0 \ufeff",
		"controls":        "\x1b[0m \x7f \u009b \uffff",
	} {
		t.Run(name, func(t *testing.T) {
			// A string in Go's ASCII syntax is one in YAML too.
			release := render(t, minimalValues,
				tempYAML(t, strings.ReplaceAll(everyFreeText, "TEXT", strconv.QuoteToASCII(text))))
			assert.NotContains(t, release.kinds(), "Pod")
			pod := release.pod(t)
			provider, autoscaler := release.start(t, pod.provider), release.start(t, pod.autoscaler)
			var file config.ClusterConfig
			require.NoError(t, json.Unmarshal([]byte(read(t, provider.env[config.EnvClusterConfigFile])), &file))
			pool := file.NodeConfigs["workers"]
			volumes, mounts := pod.Spec.Volumes, pod.provider.VolumeMounts

			for value, arrived := range map[string]string{
				"cloudInit":           string(pool.CloudInit),
				"labels":              pool.Labels["key"],
				"firewalls":           string(pool.Firewalls[0]),
				"hcloud.firewall":     provider.env[config.EnvFirewall],
				"tokenSecret.name":    volumes[0].Secret.SecretName,
				"tokenSecret.key":     volumes[0].Secret.Items[0].Key,
				"provider.image":      pod.provider.Image,
				"provider.extraEnv":   provider.env["EXTRA"],
				"extraVolumeMounts":   mounts[len(mounts)-1].SubPath,
				"extraArgs":           autoscaler.args[len(autoscaler.args)-1],
				"autoscaler.extraEnv": autoscaler.env["EXTRA"],
				"extraVolumes":        volumes[len(volumes)-1].HostPath.Path,
				"podLabels":           pod.Labels["key"],
				"podAnnotations":      pod.Annotations["key"],
				"nodeSelector":        pod.Spec.NodeSelector["key"],
				"priorityClassName":   pod.Spec.PriorityClassName,
				"dashboard.labels": decode[corev1.ConfigMap](t,
					release.find(t, "ConfigMap", objectName+"-dashboard")).Labels["key"],
			} {
				assert.Equal(t, text, arrived, value)
			}
		})
	}
}

func TestLargeNumbersKeepTheirDigits(t *testing.T) {
	cfg := render(t, minimalValues, tempYAML(t, `
hcloud: {firewall: 120000000, network: 9007199254740991, sshKey: "9007199254740993"}
clusterConfig: {imagesForArch: {amd64: 230000000}}
pools:
  workers: {max: 1000000, firewalls: [4294967297]}
`)).providerConfig(t)
	pool := cfg.Pools[0]
	require.Len(t, pool.Firewalls, 2)
	assert.Equal(t,
		[]string{"120000000", "4294967297", "9007199254740991", "9007199254740993", "230000000"},
		[]string{
			pool.Firewalls[0].Value, pool.Firewalls[1].Value,
			pool.Network.Value, pool.SSHKeys[0].Value, pool.AMD64.Value,
		})
	assert.Equal(t, 1000000, pool.Max)
}

func TestPoolNamesThatLookLikeOtherThingsAreKept(t *testing.T) {
	for _, name := range []string{"007", "true", "Big_Pool.v2"} {
		values := "pools: {" + strconv.Quote(name) + ": {min: 0, max: 1, serverType: cx23, location: fsn1}}"
		assert.Equal(t, name, render(t, minimalValues, tempYAML(t, values)).providerConfig(t).Pools[0].Name)
	}
}

func TestValuesFromTheCommandLineArriveUnchanged(t *testing.T) {
	const userData = "#cloud-config\r\nruncmd: [echo \"$(hostname)\", '{{ v1.region }}']\n\n"
	stream, err := helmTemplate(t, "--values", minimalValues,
		"--set-file", "pools.workers.cloudInit="+tempYAML(t, userData), "--set", "hcloud.network=120000000")
	require.NoError(t, err)
	pool := split(t, stream).providerConfig(t).Pools[0]
	assert.Equal(t, userData, string(pool.UserData))
	assert.Equal(t, "120000000", pool.Network.Value)
}
