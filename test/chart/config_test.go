//go:build deploy

package chart

import (
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

func TestPoolsAreDefinedInTheConfigFile(t *testing.T) {
	release := render(t, fullValues)
	provider := release.start(t, release.pod(t).provider)
	assert.Empty(t, provider.flags("nodes"))

	values := parse[struct {
		ClusterConfig config.ClusterConfig
		Pools         map[string]config.NodeConfig
	}](t, read(t, fullValues))
	values.ClusterConfig.NodeConfigs = values.Pools
	assert.Equal(t, values.ClusterConfig,
		parse[config.ClusterConfig](t, read(t, provider.env[config.EnvClusterConfigFile])))
}

func TestPoolsBesideAnotherConfigBecomeFlags(t *testing.T) {
	assert.Contains(t, render(t, secretValues).pod(t).provider.Args, "--nodes=0:5:cx23:fsn1:edge")
	for _, values := range []string{
		`provider: {extraEnv: [{name: HCLOUD_CLUSTER_CONFIG_FILE, value: /mine/config.json}]}`,
		`provider: {extraEnv: [{name: HCLOUD_CLUSTER_CONFIG, valueFrom: {secretKeyRef: {name: mine, key: config}}}]}`,
		`provider: {extraVolumeMounts: [{name: mine, mountPath: ` +
			`/etc/hetzner-autoscaler/config/cluster-config.json, subPath: config}]}`,
	} {
		assert.Contains(t, render(t, minimalValues, tempYAML(t, values)).pod(t).provider.Args,
			"--nodes=0:10:cx23:fsn1:workers", values)
	}
}

func TestLabelsAndTaintsMayBeWrittenAsInTheConfig(t *testing.T) {
	pool := render(t, minimalValues, tempYAML(t, `
pools:
  workers:
    labels: {spot: true, tier: 2}
    serverLabels: {account: 120000000}
    taints: ["role=ci:NoSchedule", {key: spot, value: true, effect: NoExecute}]
`)).providerConfig(t).Pools[0]
	assert.Subset(t, pool.Labels, map[string]string{"spot": "true", "tier": "2"})
	assert.Subset(t, pool.ServerLabels, map[string]string{"account": "120000000"})
	assert.Equal(t, []corev1.Taint{
		{Key: "role", Value: "ci", Effect: corev1.TaintEffectNoSchedule},
		{Key: "spot", Value: "true", Effect: corev1.TaintEffectNoExecute},
	}, pool.Taints)
}

func TestShortFormsMeanWhatTheLongOnesDo(t *testing.T) {
	poolOf := func(keys string) *config.Pool {
		return render(t, minimalValues, tempYAML(t, "pools: {workers: {"+keys+"}}")).providerConfig(t).Pools[0]
	}
	for short, long := range map[string]string{
		"replace: {when: image}":                 "replace: {when: [image]}",
		"fallbacks: [cpx22]":                     "fallbacks: [{serverType: cpx22}]",
		"firewalls: edge":                        "firewalls: [edge]",
		"sizes: cx53":                            "sizes: [cx53]",
		"autoFallbacks: true":                    "autoFallbacks: {}",
		"autoFallbacks: false":                   "",
		"scaleDown: {utilizationThreshold: 40%}": "scaleDown: {utilizationThreshold: 0.4}",
	} {
		assert.Equal(t, poolOf(long), poolOf(short), short)
	}
}

func TestEachValueSetsItsVariable(t *testing.T) {
	release := render(t, fullValues)
	env := release.start(t, release.pod(t).provider).env
	assert.Equal(t, "autoscaler-token/api-token", read(t, env[config.EnvTokenFile]))
	assert.Subset(t, env, map[string]string{
		config.EnvEndpoint:        "https://hcloud-proxy.example.com/v1",
		config.EnvClusterName:     "production",
		config.EnvFirewall:        "cluster",
		config.EnvNetwork:         "201",
		config.EnvSSHKey:          "ops",
		config.EnvImage:           "ubuntu-24.04",
		config.EnvPublicIPv4:      "false",
		config.EnvPublicIPv6:      "true",
		config.EnvCreationTimeout: "20m",
	})

	var withoutValue []string
	config.Load(config.Source{Getenv: func(name string) string {
		if env[name] == "" {
			withoutValue = append(withoutValue, name)
		}
		return env[name]
	}})
	assert.ElementsMatch(t, []string{config.EnvToken, config.EnvClusterConfig}, withoutValue,
		"only the variables that files replace")
}

func TestEmptyValuesLeaveTheirVariablesUnset(t *testing.T) {
	release := render(t, minimalValues)
	assert.ElementsMatch(t,
		[]string{
			config.EnvTokenFile, config.EnvClusterConfigFile,
			config.EnvPublicIPv4, config.EnvPublicIPv6, config.EnvStrict,
		},
		slices.Collect(maps.Keys(release.start(t, release.pod(t).provider).env)))
}

func TestWarningsStopStartUpUnlessSwitchedOff(t *testing.T) {
	assert.True(t, render(t, minimalValues).providerConfig(t).Strict)
	assert.False(t, render(t, minimalValues, tempYAML(t, "hcloud: {strict: false}")).providerConfig(t).Strict)
}

func TestUserDataIsOnlyInASecret(t *testing.T) {
	release := render(t, minimalValues, tempYAML(t, "pools: {workers: {cloudInit: join-token}}"))
	require.Equal(t, config.Secret("join-token"), release.providerConfig(t).Pools[0].UserData)
	for _, m := range release {
		assert.NotContains(t, string(m.text), "join-token", m.Kind)
	}
}

func TestAChangedConfigIsReloadedWithoutARestart(t *testing.T) {
	before := render(t, minimalValues)
	for _, pools := range []string{
		"{workers: {cloudInit: new, firewalls: [edge]}}",
		"{workers: {min: 1, max: 3, serverType: cx33, location: nbg1}}",
		"{workers: {fallbacks: [{location: nbg1}]}}",
		"{workers: {autoFallbacks: {}}}",
		"{added: {max: 1, serverType: cx23, location: fsn1}}",
	} {
		after := render(t, minimalValues, tempYAML(t, "pools: "+pools))
		assert.NotEqual(t, before.find(t, "Secret", "").text, after.find(t, "Secret", "").text, pools)
		assert.Equal(t, before.pod(t), after.pod(t), pools)
	}
	for _, mount := range before.pod(t).provider.VolumeMounts {
		assert.Empty(t, mount.SubPath, "the kubelet never updates a subPath")
	}
}

func TestAnExistingSecretTakesThePlaceOfTheChartsOwn(t *testing.T) {
	release := render(t, secretValues)
	assert.NotContains(t, release.kinds(), "Secret")
	pools := release.providerConfig(t).Pools
	require.Len(t, pools, 2)
	assert.Contains(t, string(pools[0].UserData), "REPLACE-WITH-THE-JOIN-TOKEN")
}

// The provider tells YAML from JSON by the file's name.
func TestTheConfigFileIsNamedAfterItsKey(t *testing.T) {
	for _, key := range []string{"pools.yaml", "pools.yml", "config", "1.10"} {
		release := render(t, secretValues, tempYAML(t, `clusterConfigSecret: {name: "007", key: "`+key+`"}`))
		file := release.start(t, release.pod(t).provider).env[config.EnvClusterConfigFile]
		assert.Equal(t, key, filepath.Base(file))
		assert.Equal(t, "007/"+key, read(t, file))
	}
}

func TestAKeyWithoutASecretChangesNothing(t *testing.T) {
	assert.Equal(t, render(t, minimalValues),
		render(t, minimalValues, tempYAML(t, "clusterConfigSecret: {key: pools.yaml}")))
}
