//go:build deploy

package chart

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

func alertTests(t *testing.T) []string {
	t.Helper()
	files, err := filepath.Glob("testdata/*-alerts.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	return files
}

func TestAlertsFireWhenTheyShould(t *testing.T) {
	assert.Contains(t, mustRun(t, "promtool", "check", "rules", "--lint-fatal", alertsFile), "SUCCESS")
	assert.Contains(t, mustRun(t, "promtool", append([]string{"test", "rules"}, alertTests(t)...)...), "SUCCESS")
}

func TestEveryAlertIsTestedFiringAndQuiet(t *testing.T) {
	type check struct {
		Expr    string
		Samples []struct{} `json:"exp_samples"`
	}
	type test struct {
		Checks []check `json:"promql_expr_test"`
	}
	type outcome struct {
		alert  string
		firing bool
	}
	tested := map[outcome]bool{}
	for _, file := range alertTests(t) {
		for _, test := range parse[struct{ Tests []test }](t, read(t, file)).Tests {
			for _, check := range test.Checks {
				for _, alert := range captures(`alertname="(\w+)"`, check.Expr) {
					tested[outcome{alert, len(check.Samples) > 0}] = true
				}
			}
		}
	}
	for _, alert := range alerts(t) {
		assert.True(t, tested[outcome{alert.Alert, true}], "%s is never seen firing", alert.Alert)
		assert.True(t, tested[outcome{alert.Alert, false}], "%s is never seen quiet", alert.Alert)
	}
}

func TestDashboardQueriesArePromQL(t *testing.T) {
	// promtool checks queries only as rules.
	group := ruleGroup{Name: "dashboard"}
	for _, panel := range readDashboard(t).Panels {
		for i, target := range panel.Targets {
			query := strings.ReplaceAll(target.Expr, "$__rate_interval", "5m")
			group.Rules = append(group.Rules, rule{Alert: fmt.Sprint(panel.Title, " ", i), Expr: query})
		}
	}
	rules, err := yaml.Marshal(ruleFile{Groups: []ruleGroup{group}})
	require.NoError(t, err)
	assert.Contains(t, mustRun(t, "promtool", "check", "rules", tempYAML(t, string(rules))), "SUCCESS")
}

func TestDefaultReleaseNeedsNoCustomResources(t *testing.T) {
	assert.ElementsMatch(t,
		[]string{
			"Deployment", "Secret", "ConfigMap", "ServiceAccount",
			"ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding",
		},
		render(t, minimalValues).kinds())
}

func TestChartShipsTheRulesAndTheDashboardUnchanged(t *testing.T) {
	release := render(t, fullValues)
	rules := release.find(t, "PrometheusRule", objectName)
	assert.Equal(t, "prometheus", rules.Labels["release"])
	assert.Equal(t, parse[ruleFile](t, read(t, alertsFile)), parse[struct{ Spec ruleFile }](t, string(rules.text)).Spec)

	configMap := decode[corev1.ConfigMap](t, release.find(t, "ConfigMap", objectName+"-dashboard"))
	assert.JSONEq(t, read(t, dashboardFile), configMap.Data["hetzner-autoscaler.json"])
}

func TestAlertsCanBeTurnedOffOneByOne(t *testing.T) {
	without := func(names ...string) string {
		return tempYAML(t, "prometheusRule: {enabled: true, disabledAlerts: ["+strings.Join(names, ", ")+"]}")
	}
	all := alerts(t)
	last := len(all) - 1
	rules := render(t, minimalValues, without(all[0].Alert, all[last].Alert)).find(t, "PrometheusRule", objectName)
	assert.Equal(t, all[1:last], parse[struct{ Spec ruleFile }](t, string(rules.text)).Spec.Groups[0].Rules)

	_, err := helmTemplate(t, "--values", minimalValues, "--values", without("PoolAtMax"))
	assert.ErrorContains(t, err, `no alert "PoolAtMax"; the chart has `+all[0].Alert)
}

func TestServiceMonitorLeadsToBothContainers(t *testing.T) {
	release := render(t, fullValues)
	pod, service := release.pod(t), decode[corev1.Service](t, release.find(t, "Service", objectName))
	monitor := parse[struct {
		Spec struct {
			Selector  metav1.LabelSelector
			Endpoints []struct{ Port string }
		}
	}](t, string(release.find(t, "ServiceMonitor", objectName).text)).Spec

	require.NotEmpty(t, monitor.Selector.MatchLabels)
	assert.Subset(t, service.Labels, monitor.Selector.MatchLabels)
	require.NotEmpty(t, service.Spec.Selector)
	assert.Subset(t, pod.Labels, service.Spec.Selector)
	var scraped []int32
	for _, endpoint := range monitor.Endpoints {
		for _, port := range service.Spec.Ports {
			if port.Name == endpoint.Port {
				scraped = append(scraped, port.Port)
			}
		}
	}
	assert.ElementsMatch(t, []int32{
		pod.provider.Ports[0].ContainerPort, pod.autoscaler.Ports[0].ContainerPort,
	}, scraped)
}
