//go:build deploy

package chart

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestBadValuesAreRefusedByName(t *testing.T) {
	for values, message := range map[string]string{
		`provider: {image: ""}`:                 "provider.image is required",
		`replicaCount: 2`:                       "'replicaCount' not allowed",
		`hcloud: {token: secret}`:               "'token' not allowed",
		`hcloud: {tokenSecret: {name: ""}}`:     "'/hcloud/tokenSecret/name': minLength",
		`hcloud: {strict: "maybe"}`:             "'/hcloud/strict': got string, want boolean",
		`hcloud: {endpoint: proxy.example.com}`: "'/hcloud/endpoint': 'proxy.example.com' does not match",
		`hcloud: {network: 9007199254740993}`:   "'/hcloud/network': maximum",
		`hcloud: {firewall: no}`:                "'/hcloud/firewall': got boolean, want",
		`clusterConfig: {maxMonthlyCost: 0}`:    "'/clusterConfig/maxMonthlyCost': exclusiveMinimum",
		`clusterConfig: {nodeConfigs: {}}`:      "'nodeConfigs' not allowed",
		`clusterConfigSecret: {name: mine}`: "move them into it: " +
			"clusterConfig.imagesForArch, pools.workers.cloudInit",
		`clusterConfigSecret: {key: a/b.yaml}`:          "'/clusterConfigSecret/key': 'a/b.yaml' does not match",
		`fullnameOverride: My_Name`:                     "'/fullnameOverride': 'My_Name' does not match",
		`pools: [workers]`:                              "'/pools': got array, want object",
		`pools: {db: {min: 0, max: 1, location: fsn1}}`: "'/pools/db': missing property 'serverType'",
		`pools: {"a:b": {}}`:                            "invalid propertyName 'a:b'",
		`pools: {workers: {min: 11}}`:                   "pools.workers: min 11 is above max 10",
		`pools: {workers: {min: -1}}`:                   "'/pools/workers/min': minimum",
		`pools: {workers: {max: 2.5}}`:                  "'/pools/workers/max': got number, want integer",
		`pools: {workers: {location: "fsn1:x"}}`:        "'/pools/workers/location': 'fsn1:x' does not match",
		`pools: {workers: {firewall: [edge]}}`:          "'firewall' not allowed",
		`pools: {workers: {firewalls: {name: edge}}}`: "'/pools/workers/firewalls': " +
			"got object, want string or array",
		`pools: {workers: {cloudInit: {runcmd: []}}}`: "'/pools/workers/cloudInit': got object, want string",
		`pools: {workers: {replace: {when: [age]}}}`: "'/pools/workers/replace/when/0': " +
			"value must be one of 'fallback'",
		`pools: {workers: {replace: {when: age}}}`: "'/pools/workers/replace/when': " +
			"value must be one of 'fallback'",
		`pools: {workers: {replace: {maxAge: ` +
			`30 days}}}`: "'/pools/workers/replace/maxAge': '30 days' does not match",
		`pools: {workers: {firewallSync: true}}`: "'/pools/workers/firewallSync': " +
			"value must be one of 'add'",
		`expander: {enabled: false, cheapest: true}`:  "expander.cheapest needs the provider's expander",
		`pools: {workers: {labels: {version: 1.10}}}`: "'/pools/workers/labels/version': got number, want",
		`pools: {workers: {subnetIPRange: ` +
			`10.0.1.0}}`: "'/pools/workers/subnetIPRange': '10.0.1.0' does not match",
		`pools: {workers: {taints: [{key: a, effect: b}]}}`: "'/pools/workers/taints/0/effect': " +
			"value must be one of 'NoSchedule'",
		`provider: {extraEnv: [{name: A, value: 1}]}`:    "'/provider/extraEnv/0/value': got number, want string",
		`autoscaler: {extraArgs: {expander: price}}`:     "'/autoscaler/extraArgs': got object, want array",
		`autoscaler: {extraArgs: ["--nodes=0:1:a:b:c"]}`: "write the pool under pools",
	} {
		_, err := helmTemplate(t, "--values", minimalValues, "--values", tempYAML(t, values))
		assert.ErrorContains(t, err, message, values)
	}
}

func TestReplacingWithoutAViewIsRefused(t *testing.T) {
	for _, blind := range []string{"provider: {watchCluster: false}", "autoscaler: {extraArgs: [--kubeconfig=/a]}"} {
		for _, replace := range []string{"{when: [image]}", "{maxAge: 30d}"} {
			values := tempYAML(t, blind+"\npools: {workers: {replace: "+replace+"}}")
			_, err := helmTemplate(t, "--values", minimalValues, "--values", values)
			assert.ErrorContains(t, err,
				"pools.workers.replace needs the view of the cluster; set provider.watchCluster")
		}
	}
}
