//go:build deploy

package chart

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

const addSidecar = `add_sidecar("provider")`

// upstream returns a Deployment of upstream's autoscaler, with further flags in its command and its args.
func upstream(t *testing.T, command, args string) (deployment appsv1.Deployment) {
	t.Helper()
	deployment.Spec.Template.Spec.Containers = []corev1.Container{{
		Name: "cluster-autoscaler",
		Command: append([]string{
			"./cluster-autoscaler", "--nodes=0:3:cx23:fsn1:workers",
		}, parse[[]string](t, command)...),
		Args: parse[[]string](t, args),
	}}
	return deployment
}

// filtered returns the Pod that an expression of examples/sidecar.jq makes of a Deployment.
func filtered(t *testing.T, deployment appsv1.Deployment, expression string) corev1.PodSpec {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "jq", "-L", repository+"examples", `include "sidecar"; `+expression)
	cmd.Stdin = strings.NewReader(asJSON(t, deployment))
	output, err := run(cmd)
	require.NoError(t, err)
	return decode[appsv1.Deployment](t, manifest{text: []byte(output)}).Spec.Template.Spec
}

func asJSON[T any](t *testing.T, value T) string {
	t.Helper()
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return string(text)
}

func assertRepeatableAndReversible(t *testing.T, deployment appsv1.Deployment) {
	t.Helper()
	assert.JSONEq(t, asJSON(t, filtered(t, deployment, addSidecar)),
		asJSON(t, filtered(t, deployment, addSidecar+" | "+addSidecar)))
	assert.JSONEq(t, asJSON(t, deployment.Spec.Template.Spec),
		asJSON(t, filtered(t, deployment, addSidecar+" | remove_sidecar")))
}

func TestFilterPutsItsExpanderAheadOfTheUsers(t *testing.T) {
	for flags, chain := range chains {
		t.Run(flags, func(t *testing.T) {
			for _, deployment := range []appsv1.Deployment{upstream(t, flags, "[]"), upstream(t, "[]", flags)} {
				assertUsesOurExpander(t, filtered(t, deployment, addSidecar), chain)
				assertRepeatableAndReversible(t, deployment)
			}
		})
	}
}

func TestFilterLeavesTheUsersGRPCExpanderInPlace(t *testing.T) {
	deployment := upstream(t, "[]", `["--expander=grpc,price", "--grpc-expander-url=127.0.0.1:8088"]`)
	pod := filtered(t, deployment, addSidecar)
	assert.Empty(t, lastFlag(pod.InitContainers[0], "expander-address"))
	assert.Equal(t, "grpc,price", lastFlag(pod.Containers[0], "expander"))
	assertRepeatableAndReversible(t, deployment)
}

func TestFilterHasTheSidecarWatchTheAutoscalersClusterOrNone(t *testing.T) {
	const nodes, drains = "--nodes=0:3:cx23:fsn1:workers", "--skip-nodes-with-local-storage=false"
	for args, flags := range map[string][]string{
		drains:                              {"--inherit-from-pod=$(SIDECAR_NAMESPACE)/$(SIDECAR_POD)"},
		drains + ", --kubeconfig, /etc/far": {nodes, drains, "--kubeconfig=/etc/far"},
		`"--kubernetes=https://10.0.0.2"`:   {nodes, "--watch-cluster=false"},
	} {
		deployment := upstream(t, "[]", "["+args+"]")
		sidecar := filtered(t, deployment, addSidecar).InitContainers[0]
		assert.Equal(t, flags, argsWith(sidecar, "nodes", "--inherit", "--kube", "--watch"), args)
		assertRepeatableAndReversible(t, deployment)
	}
}

func TestFilterEnforcesTheMinUnlessTheUserHasSaid(t *testing.T) {
	const flag = "--enforce-node-group-min-size"
	for given, want := range map[string]string{
		"": "=true", flag: "", flag + "=true": "=true", flag + "=false": "=false",
	} {
		deployment := upstream(t, "[]", "["+given+"]")
		assert.Equal(t, []string{flag + want}, argsWith(filtered(t, deployment, addSidecar).Containers[0], flag), given)
		assertRepeatableAndReversible(t, deployment)
	}
}

func TestFilterTurnsCSIAwareSchedulingOffWhereTheAutoscalerHasIt(t *testing.T) {
	for image, want := range csiSettings {
		deployment := upstream(t, "[]", "[]")
		deployment.Spec.Template.Spec.Containers[0].Image = image
		assert.Equal(t, want, lastFlag(filtered(t, deployment, addSidecar).Containers[0], csiFlag), image)
		assertRepeatableAndReversible(t, deployment)
	}
}

func TestFilterCopiesOnlyTheVariablesThatTheSidecarCannotInherit(t *testing.T) {
	deployment := upstream(t, "[]", "[]")
	deployment.Spec.Template.Spec.Containers[0].Env = parse[[]corev1.EnvVar](t, `
- {name: HCLOUD_TOKEN, valueFrom: {secretKeyRef: {name: hcloud, key: token}}}
- {name: HTTPS_PROXY, value: proxy}
- {name: HCLOUD_IMAGE, value: inherited}
- {name: HCLOUD_NETWORK, valueFrom: {secretKeyRef: {name: hcloud, key: network}}}`)
	pod := filtered(t, deployment, `add_sidecar("provider"; {HCLOUD_NETWORK: "", HCLOUD_SSH_KEY: "$(ops)"})`)
	given, got := deployment.Spec.Template.Spec.Containers[0].Env, pod.InitContainers[0].Env
	want := []corev1.EnvVar{given[0], given[1], {Name: "HCLOUD_NETWORK"}, {Name: "HCLOUD_SSH_KEY", Value: "$$(ops)"}}
	assert.Equal(t, want, got[2:], "after the two that name the Pod")
	assert.Equal(t, given, pod.Containers[0].Env)
}
