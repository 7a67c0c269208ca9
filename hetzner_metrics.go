package hetzner

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/version"
)

const metricPrefix = "hetzner_autoscaler_"

// states names the phases for the instances metric.
var states = map[string][]phase{
	"queued": {queued}, "creating": {creating}, "running": {running}, "failed": {failed}, "deleting": {discarding, deleting},
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(metricPrefix+name, help, labels, nil)
}

// These are read off the manager at each scrape, so they cannot drift from it.
var (
	buildInfo       = describe("build_info", "Always 1, labelled with the provider's version.", "version")
	instancesGauge  = describe("instances", "Instances by pool and state.", "pool", "state")
	poolMaxSize     = describe("pool_max_size", "The max of a pool's --nodes flag.", "pool")
	groupBlocked    = describe("group_blocked", "1 while its configuration keeps a node group from growing.", "pool", "group")
	fallbackOpen    = describe("fallback_open", "1 while a fallback may be ordered.", "pool", "group")
	monthlyCost     = describe("monthly_cost", "Net monthly cost of a pool, queued servers included.", "pool", "currency")
	monthlyCostMax  = describe("monthly_cost_limit", "The value of maxMonthlyCost, if it is set.")
	budgetRemaining = describe("request_budget_remaining", "API requests left to the project, as last reported.")
	budgetLimit     = describe("request_budget_limit", "API requests that the project gets in an hour.")
	listAge         = describe("server_list_age_seconds", "Age of the last good list of servers. It grows freely on a standby.")
	listStale       = describe("server_list_stale", "1 while lists have failed for so long that the autoscaler's loop fails.")

	scraped = []*prometheus.Desc{
		buildInfo, instancesGauge, poolMaxSize, groupBlocked, fallbackOpen, monthlyCost, monthlyCostMax,
		budgetRemaining, budgetLimit, listAge, listStale,
	}
)

// metrics is the provider's one Prometheus collector. Every label's values are
// bounded by the configuration or by a list in the code.
type metrics struct {
	manager    *manager
	registerer prometheus.Registerer

	creationTime       *prometheus.HistogramVec
	failures           *prometheus.CounterVec
	deleteFailures     *prometheus.CounterVec
	reloadFailures     *prometheus.CounterVec
	reloadFailing      *prometheus.GaugeVec
	unknownPoolServers prometheus.Gauge
}

func newMetrics(m *manager, cfg *config.Config) *metrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: metricPrefix + name, Help: help}, labels)
	}
	ms := &metrics{
		manager: m,
		creationTime: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    metricPrefix + "server_creation_seconds",
			Help:    "Time from an order until its server was seen running.",
			Buckets: []float64{10, 20, 30, 45, 60, 90, 120, 180, 300, 600, 900},
		}, []string{"pool"}),
		failures:       counter("failures_total", "Servers that were asked for and not delivered in working order.", "pool", "cause"),
		deleteFailures: counter("delete_failures_total", "Deletions that the API did not accept.", "pool"),
		reloadFailures: counter("reload_failures_total", "Rejections of a changed token or config file.", "file"),
		reloadFailing: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: metricPrefix + "reload_failing", Help: "1 while a file's content is not the one in effect, because it was rejected.",
		}, []string{"file"}),
		unknownPoolServers: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: metricPrefix + "unknown_pool_servers", Help: "Servers of pools that are not configured, counted up to 50.",
		}),
	}
	// A series that starts at zero lets increase() see its first event.
	for _, p := range cfg.Pools {
		ms.creationTime.WithLabelValues(p.Name)
		ms.deleteFailures.WithLabelValues(p.Name)
		for _, c := range causes {
			ms.failures.WithLabelValues(p.Name, string(c))
		}
	}
	for _, file := range []string{tokenFile, configFile} {
		ms.reloadFailures.WithLabelValues(file)
		ms.reloadFailing.WithLabelValues(file)
	}
	return ms
}

func (ms *metrics) register(registerer prometheus.Registerer) error {
	ms.registerer = registerer
	if registerer == nil {
		return nil
	}
	return registerer.Register(ms)
}

func (ms *metrics) unregister() {
	if ms.registerer != nil {
		ms.registerer.Unregister(ms)
	}
}

func (ms *metrics) counted() []prometheus.Collector {
	return []prometheus.Collector{ms.creationTime, ms.failures, ms.deleteFailures, ms.reloadFailures, ms.reloadFailing, ms.unknownPoolServers}
}

// Describe implements prometheus.Collector.
func (ms *metrics) Describe(ch chan<- *prometheus.Desc) {
	for _, c := range ms.counted() {
		c.Describe(ch)
	}
	for _, desc := range scraped {
		ch <- desc
	}
}

// Collect implements prometheus.Collector.
func (ms *metrics) Collect(ch chan<- prometheus.Metric) {
	for _, c := range ms.counted() {
		c.Collect(ch)
	}
	var gauges []prometheus.Metric
	ms.manager.locked(func() {
		ms.manager.readGauges(func(desc *prometheus.Desc, value float64, labels ...string) {
			gauges = append(gauges, prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...))
		})
	})
	for _, gauge := range gauges {
		ch <- gauge
	}
}

func (m *manager) readGauges(gauge func(desc *prometheus.Desc, value float64, labels ...string)) {
	gauge(buildInfo, 1, version.String())
	gauge(listAge, time.Since(m.list.loaded).Seconds())
	gauge(listStale, oneIf(m.list.staleErr() != nil && !m.onStandby()))
	if remaining, limit := m.api.Budget(); limit > 0 {
		gauge(budgetRemaining, float64(remaining))
		gauge(budgetLimit, float64(limit))
	}
	if m.plan.MaxMonthlyCost > 0 {
		gauge(monthlyCostMax, m.plan.MaxMonthlyCost)
	}
	for _, p := range m.pools {
		gauge(poolMaxSize, float64(p.max), p.name)
		for state, phases := range states {
			gauge(instancesGauge, float64(p.count(phases...)), p.name, state)
		}
		if m.plan.Prices != nil {
			gauge(monthlyCost, m.monthlyCost(p, queued), p.name, m.plan.Prices.Currency)
		}
		for i, g := range p.groups {
			gauge(groupBlocked, oneIf(g.blocked() != nil && !g.retired), p.name, g.id)
			if i > 0 {
				gauge(fallbackOpen, oneIf(p.isOpen(g)), p.name, g.id)
			}
		}
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
