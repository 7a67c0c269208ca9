//go:build deploy

package chart

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	values "github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/chart"
)

func TestValuesReadDirectlyGiveWhatHelmRenders(t *testing.T) {
	userData := writeFile(t, filepath.Join(t.TempDir(), "join.sh"), "#!/bin/sh\njoin $TOKEN <no value>\n")
	overMinimal := func(text string) values.Files {
		return values.Files{Values: []string{minimalValues, tempYAML(t, text)}}
	}
	for name, files := range map[string]values.Files{
		"minimal":  {Values: []string{minimalValues}},
		"full":     {Values: []string{fullValues}},
		"secret":   {Values: []string{secretValues}},
		"set-file": {Values: []string{minimalValues}, SetFile: []string{"pools.workers.cloudInit=" + userData}},
		"numbers": overMinimal("hcloud: {network: 120000000, strict: false, publicIPv6: no}\n" +
			"pools: {workers: {max: 3, labels: {v: 1.0, spot: yes}, firewalls: [120000000]}}"),
		"documents": overMinimal("pools: {workers: {max: 3}}\n---\npools: {workers: {max: 4}}"),
		"two keys in one set-file": {
			Values:  overMinimal("pools: {a.b: {serverType: cx23, location: hel1, max: 1}}").Values,
			SetFile: []string{"pools.workers.cloudInit=" + userData + `,pools.a\.b.cloudInit=` + userData},
		},
		"anchors": overMinimal("pools: {a: &a {serverType: cx23, location: hel1, max: 1}, b: {<<: *a, max: 2}}"),
		"extraEnv": overMinimal("hcloud: {firewall: a}\n" +
			"provider: {watchCluster: false, extraEnv: [{name: HCLOUD_FIREWALL, value: b}]}"),
		"extraArgs": overMinimal("autoscaler: {extraArgs: [--kubeconfig=/a, --grpc-expander-url, 'a:1']}"),
	} {
		t.Run(name, func(t *testing.T) {
			var args []string
			for _, file := range files.Values {
				args = append(args, "--values", file)
			}
			for _, value := range files.SetFile {
				args = append(args, "--set-file", value)
			}
			stream, err := helmTemplate(t, args...)
			require.NoError(t, err)
			release := split(t, stream)
			container := release.pod(t).provider
			rendered := release.start(t, container)

			local := map[string]string{
				config.EnvTokenFile: rendered.env[config.EnvTokenFile], config.EnvSSHKey: "stray",
			}
			if name == "secret" {
				local[config.EnvClusterConfigFile] = rendered.env[config.EnvClusterConfigFile]
			}
			direct, err := values.Read(files, func(name string) string { return local[name] })
			require.NoError(t, err)

			want := release.providerConfig(t)
			got, _ := config.Load(direct.Source)
			got.TokenFile, got.File, got.FileDigest = want.TokenFile, want.File, want.FileDigest
			require.NotEmpty(t, got.Pools)
			assert.Equal(t, want, got)
			assert.Equal(t, slices.Contains(container.Args, "--watch-cluster=false"), direct.WithoutView)
			assert.Equal(t, len(rendered.flags("expander-address")) > 0, direct.Expander)
		})
	}
}
