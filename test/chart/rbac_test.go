//go:build deploy

package chart

import (
	"testing"

	"github.com/stretchr/testify/assert"
	rbacv1 "k8s.io/api/rbac/v1"
)

// The end-to-end tests run a real autoscaler under the example's rules.
func TestPermissionsAreThoseOfTheExample(t *testing.T) {
	example := split(t, read(t, repository+"examples/rbac.yaml"))
	release := render(t, minimalValues, tempYAML(t, "autoscaler: {extraArgs: [--expander=priority]}"))
	for _, kind := range []string{"ClusterRole", "Role"} {
		assert.ElementsMatch(t, example.rules(t, kind), release.rules(t, kind), kind)
	}
}

func TestOnlyThePriorityExpanderMayWatchConfigMaps(t *testing.T) {
	watch := rbacv1.PolicyRule{
		APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"list", "watch"},
	}
	rulesWith := func(args string) []rbacv1.PolicyRule {
		return render(t, minimalValues, tempYAML(t, "autoscaler: {extraArgs: "+args+"}")).rules(t, "Role")
	}
	assert.Contains(t, rulesWith(`["--expander=price,priority"]`), watch)
	assert.Contains(t, rulesWith(`[--expander, priority]`), watch)
	assert.NotContains(t, rulesWith(`[--expander=price, --expendable-pods-priority-cutoff=0]`), watch)
}

func TestBothRolesAreBoundToThePod(t *testing.T) {
	release := render(t, minimalValues)
	account := release.find(t, "ServiceAccount", release.pod(t).Spec.ServiceAccountName)
	for _, kind := range []string{"ClusterRole", "Role"} {
		binding := decode[rbacv1.RoleBinding](t, release.find(t, kind+"Binding", ""))
		assert.Equal(t, rbacv1.RoleRef{
			APIGroup: rbacv1.GroupName, Kind: kind, Name: release.find(t, kind, "").Name,
		}, binding.RoleRef)
		assert.Equal(t, []rbacv1.Subject{
			{Kind: "ServiceAccount", Name: account.Name, Namespace: namespace},
		}, binding.Subjects)
	}
}

func (ms manifests) rules(t *testing.T, kind string) []rbacv1.PolicyRule {
	t.Helper()
	return decode[rbacv1.Role](t, ms.find(t, kind, "")).Rules
}
