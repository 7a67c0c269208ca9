//go:build deploy

package chart

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
)

const (
	compactValues = "pools: {workers: {scaleDown: {compact: true}}}"
	compactName   = namespace + "." + objectName + ".compact"
	policyKind    = "ValidatingAdmissionPolicy"
)

func (ms manifests) mayPatchPods(t *testing.T) bool {
	for _, m := range ms {
		if m.Kind != "ClusterRole" {
			continue
		}
		for _, rule := range decode[rbacv1.ClusterRole](t, m).Rules {
			if rule.Resources[0] == "pods" && strings.Contains(strings.Join(rule.Verbs, " "), "patch") {
				return true
			}
		}
	}
	return false
}

func TestRightToPatchPodsComesOnlyWithCompactAndItsPolicy(t *testing.T) {
	for _, c := range []struct {
		base, values string
		granted      bool
	}{
		{minimalValues, "{}", false},
		{minimalValues, "pools: {workers: {scaleDown: {keepPaidHour: true}}}", false},
		{minimalValues, compactValues, true},
		{minimalValues, "pools: {workers: {scaleDown: {compact: false}}}", true}, // The marks must come off.
		{secretValues, "{}", false},
		{secretValues, "clusterConfigSecret: {compact: true}", true},
	} {
		release := render(t, c.base, tempYAML(t, c.values))
		assert.Equal(t, c.granted, release.mayPatchPods(t), c.values)
		assert.Equal(t, c.granted, strings.Contains(strings.Join(release.kinds(), " "), policyKind), c.values)
	}
}

// Helm creates objects in the order in which it renders them, and an upgrade deletes them in that order too.
func TestRightToPatchPodsComesAfterItsPolicyAndGoesBeforeIt(t *testing.T) {
	release := render(t, minimalValues, tempYAML(t, compactValues))
	assert.Equal(t, []string{"ClusterRole", policyKind, policyKind + "Binding", "ClusterRoleBinding"},
		slices.DeleteFunc(release, func(m manifest) bool { return m.Name != compactName }).kinds())
}

func TestAdmissionPolicyIsThatOfTheExample(t *testing.T) {
	example := strings.ReplaceAll(read(t, repository+"examples/compact.yaml"),
		"kube-system:cluster-autoscaler", namespace+":"+objectName)
	release := render(t, minimalValues, tempYAML(t, compactValues))
	assert.Equal(t,
		decode[admissionv1.ValidatingAdmissionPolicy](t, split(t, example).find(t, policyKind, "")).Spec,
		decode[admissionv1.ValidatingAdmissionPolicy](t, release.find(t, policyKind, compactName)).Spec)
}

func TestCompactIsRefusedWhereNoPolicyCouldLimitIt(t *testing.T) {
	values := minimalValues + "," + tempYAML(t, compactValues)
	_, err := helmTemplate(t, "--values", values, "--kube-version=1.29.9")
	assert.ErrorContains(t, err, "scaleDown.compact needs Kubernetes 1.30")
}
