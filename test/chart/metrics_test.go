package chart

import (
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/klog/v2"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/clientset"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

func TestAlertsNameOnlyWhatIsExported(t *testing.T) {
	exported := scrape(t)
	for _, alert := range alerts(t) {
		text := alert.Annotations["summary"] + " " + alert.Annotations["description"]
		assert.Empty(t, exported.unknownIn(alert.Expr, captures(`\$labels\.(\w+)`, text)...), alert.Alert)
		for _, metric := range captures(`\b((?:hcloud|hetzner)_\w+)`, text) {
			assert.Empty(t, exported.unknownIn(metric), alert.Alert)
		}
	}
}

func TestDashboardNamesOnlyWhatIsExported(t *testing.T) {
	exported, d := scrape(t), readDashboard(t)
	for _, panel := range d.Panels {
		require.NotEmpty(t, panel.Targets, panel.Title)
		for _, target := range panel.Targets {
			assert.Empty(t,
				exported.unknownIn(target.Expr, captures(`\{\{(\w+)\}\}`, target.LegendFormat)...), panel.Title)
		}
	}
	for _, variable := range d.Templating.List {
		if variable.Type == "query" {
			arguments := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`).FindStringSubmatch(variable.Query)
			require.NotNil(t, arguments, variable.Query)
			assert.Empty(t, exported.unknownIn(arguments[1], arguments[2]), variable.Name)
		}
	}
}

func TestEveryCauseOfFailureHasAnAlert(t *testing.T) {
	// A full pool is the operator's own choice, and has an alert on its size.
	watched := []string{"max_size"}
	for _, alert := range alerts(t) {
		for _, causes := range captures(`cause=~?"([^"]*)"`, alert.Expr) {
			watched = append(watched, strings.Split(causes, "|")...)
		}
	}
	causes := scrape(t)["hetzner_autoscaler_failures_total"]["cause"]
	assert.ElementsMatch(t, causes, watched)
}

// A standby's gauges stand still, at whatever it saw last.
func TestQueriesReadPoolsGaugesFromTheLeaderOnly(t *testing.T) {
	poolGauge := regexp.MustCompile(`hetzner_autoscaler_(instances|group_blocked|fallback_\w+|pool_\w+|monthly_cost|` +
		`\w*hourly_cost|underused_nodes|drifted_servers|free_addresses|failed_image|held_nodes|repairs_in_a_row|` +
		`replacing_stopped|unhealthy_members|cluster_view_stale)`)
	var queries []string
	for _, alert := range alerts(t) {
		queries = append(queries, alert.Expr)
	}
	for _, panel := range readDashboard(t).Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	for _, query := range queries {
		if poolGauge.MatchString(query) {
			assert.Contains(t, query, "and on (instance) bottomk")
		}
	}
}

func TestMisspeltNamesAreNoticed(t *testing.T) {
	exported := scrape(t)
	for query, unknown := range map[string]string{
		`sum(rate(hetzner_autoscalr_failures_total[5m]))`:      "hetzner_autoscalr_failures_total",
		`hetzner_autoscaler_instances{group="web"}`:            "hetzner_autoscaler_instances{group}",
		`hetzner_autoscaler_instances{state=~"queued|booted"}`: "hetzner_autoscaler_instances{state=booted}",
		`sum by (pool, cause) (hetzner_autoscaler_instances)`:  "cause",
	} {
		assert.Equal(t, []string{unknown}, exported.unknownIn(query))
	}
}

// exposition holds the values of each label of each metric.
type exposition map[string]map[string][]string

// scrape returns what a provider exports when every optional metric is in use.
func scrape(t *testing.T) exposition {
	t.Helper()
	env := map[string]string{
		config.EnvEndpoint: "http://127.0.0.1" + simulator.BasePath,
		config.EnvToken:    "token",
		config.EnvClusterConfig: base64.StdEncoding.EncodeToString([]byte(`{
			"imagesForArch": {"amd64": "ubuntu-24.04"},
			"maxMonthlyCost": 100,
			"nodeConfigs": {"web": {"maxMonthlyCost": 50, "fallbacks": [{"location": "nbg1"}]}}
		}`)),
	}
	registry := prometheus.NewRegistry()
	provider, err := hetzner.BuildHetzner(klog.NewContext(t.Context(), logr.Discard()), hetzner.Options{
		NodeGroupSpecs: []string{"0:3:cx23:fsn1:web"},
		Getenv:         func(name string) string { return env[name] },
		Registerer:     registry,
		KubeClient:     clientset.Wrap(fake.NewSimpleClientset(), nil),
		Transport:      simulator.New(simulator.Options{}),
	})
	require.NoError(t, err)
	var response *httptest.ResponseRecorder
	require.Eventually(t, func() bool {
		response = httptest.NewRecorder()
		promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).
			ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
		return strings.Contains(response.Body.String(), "hetzner_autoscaler_underused_nodes")
	}, time.Minute, time.Millisecond, "the view must become current")
	require.NoError(t, provider.Cleanup(t.Context()))

	exported := exposition{}
	for _, series := range captures(`(?m)^(\w.*) \S+$`, response.Body.String()) {
		metric, labels, _ := strings.Cut(series, "{")
		if exported[metric] == nil {
			exported[metric] = map[string][]string{}
		}
		for _, pair := range matcher.FindAllStringSubmatch(labels, -1) {
			exported[metric][pair[1]] = append(exported[metric][pair[1]], pair[2])
		}
	}
	return exported
}

// As much of PromQL as the rules and the dashboard use. A word that is not
// known to be something else counts as a metric, so a gap here fails a test.
var (
	grouping = regexp.MustCompile(`\b(?:by|without|on|ignoring) \(([^)]*)\)`)
	syntax   = regexp.MustCompile(`\w+\(|\[[^]]*\]|\b(?:and|unless|bool|sum|min|max|bottomk)\b`)
	selector = regexp.MustCompile(`\b([a-zA-Z_][\w:]*)(?:\{([^}]*)\})?`)
	matcher  = regexp.MustCompile(`(\w+)(?:=~|!~|!=|=)"([^"]*)"`)

	// targetLabels are added by Prometheus.
	targetLabels = []string{"job", "instance", "pod"}
)

// unknownIn lists the metrics, labels and label values of a query that are not
// exported. shown are further labels, which a legend or an annotation prints.
func (e exposition) unknownIn(query string, shown ...string) (unknown []string) {
	available := slices.Clone(targetLabels)
	selectors := syntax.ReplaceAllString(grouping.ReplaceAllString(query, " "), " ")
	for _, found := range selector.FindAllStringSubmatch(selectors, -1) {
		unknown = append(unknown, e.unknownInSelector(found[1], found[2])...)
		for label := range e[found[1]] {
			available = append(available, label)
		}
	}
	for _, found := range grouping.FindAllStringSubmatch(query, -1) {
		shown = append(shown, strings.Split(found[1], ", ")...)
	}
	return append(unknown, slices.DeleteFunc(shown, func(label string) bool {
		return slices.Contains(available, label)
	})...)
}

func (e exposition) unknownInSelector(metric, matchers string) (unknown []string) {
	if e[metric] == nil {
		return []string{metric}
	}
	for _, found := range matcher.FindAllStringSubmatch(matchers, -1) {
		label, wanted := found[1], found[2]
		switch values := e[metric][label]; {
		case slices.Contains(targetLabels, label):
		case values == nil:
			unknown = append(unknown, metric+"{"+label+"}")
		case strings.HasPrefix(wanted, "$"): // A dashboard variable.
		default:
			for value := range strings.SplitSeq(wanted, "|") {
				if !slices.Contains(values, value) {
					unknown = append(unknown, metric+"{"+label+"="+value+"}")
				}
			}
		}
	}
	return unknown
}
