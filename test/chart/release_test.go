//go:build deploy

package chart

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func TestFullnameOverrideRenamesEveryObjectAndReference(t *testing.T) {
	usual, renamed := render(t, fullValues), render(t, fullValues, tempYAML(t, "fullnameOverride: renamed"))
	require.Equal(t, usual.kinds(), renamed.kinds())
	for i, object := range renamed {
		assert.Contains(t, object.Name, "renamed")
		assert.Equal(t, strings.ReplaceAll(string(usual[i].text), objectName, "renamed"), string(object.text))
	}
}

func TestPoolsShareSettingsThroughAnAnchor(t *testing.T) {
	anchored := tempYAML(t, `
x-pool: &pool {serverType: cx23, location: fsn1, max: 3}
pools: {a: *pool, b: {<<: *pool, max: 5}}`)
	plain := tempYAML(t, `pools:
  a: {serverType: cx23, location: fsn1, max: 3}
  b: {serverType: cx23, location: fsn1, max: 5}`)
	assert.Equal(t, render(t, minimalValues, plain), render(t, minimalValues, anchored))
}

func TestDisruptionBudgetLetsASingleReplicaBeDrained(t *testing.T) {
	release := render(t, minimalValues, tempYAML(t, "podDisruptionBudget: {enabled: true}"))
	assert.Equal(t, policyv1.PodDisruptionBudgetSpec{
		Selector:                   decode[appsv1.Deployment](t, release.find(t, "Deployment", "")).Spec.Selector,
		MaxUnavailable:             new(intstr.FromInt32(1)),
		UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
	}, decode[policyv1.PodDisruptionBudget](t, release.find(t, "PodDisruptionBudget", "")).Spec)
}

// helm upgrade --reuse-values keeps the defaults of the chart that was installed.
func TestValuesOfAnOlderChartStillRender(t *testing.T) {
	older := tempYAML(t,
		"{clusterConfigSecret: null, expander: null, fullnameOverride: null, podDisruptionBudget: null}")
	assert.Equal(t, render(t, minimalValues), render(t, minimalValues, older))
}

func notes(t *testing.T, values string) string {
	t.Helper()
	// Only an install prints the notes. This keeps it away from a developer's cluster.
	noCluster := httptest.NewServer(http.NotFoundHandler())
	defer noCluster.Close()
	output := mustRun(t, "helm", "install", releaseName, chart,
		"--dry-run=client", "--namespace", namespace, "--values", values,
		"--kubeconfig", tempYAML(t, ""), "--kube-apiserver", noCluster.URL)
	_, text, _ := strings.Cut(output, "\nNOTES:\n")
	return text
}

func TestNotesPrintTheStatusCommand(t *testing.T) {
	// The image has no PATH, so the command needs the binary's whole path.
	binary := captures(`entrypoint += "(.+)"`, read(t, imageSource))[0]
	container := render(t, minimalValues).pod(t).provider.Name
	assert.Contains(t, notes(t, minimalValues),
		"kubectl --namespace "+namespace+" exec deployment/"+objectName+
			" --container "+container+" -- "+binary+" status\n")
}

func TestNotesMissPoolsOnlyIfNoSecretMayHoldThem(t *testing.T) {
	const warning = "There are no pools"
	assert.Contains(t, notes(t, tempYAML(t, "provider: {image: mine}")), warning)
	assert.NotContains(t,
		notes(t, tempYAML(t, "{provider: {image: mine}, clusterConfigSecret: {name: mine}}")), warning)
}

func TestNotesNameTheSecretThatMustHoldTheConfig(t *testing.T) {
	assert.Contains(t, notes(t, secretValues),
		`"cluster-config" must hold the cluster config under "cluster-config.json"`)
}
