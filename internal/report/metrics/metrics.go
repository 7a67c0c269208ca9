// Package metrics is the provider's one Prometheus collector. Counters follow the
// fleet's events. Gauges are read at each scrape from the world that the status
// describes too, so they cannot drift from it. Every label's values are bounded by
// the configuration or by a list in the code.
package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config/reload"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/event"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/instance"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/fleet/replacement"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/policy"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/vitals"
)

const prefix = "hetzner_autoscaler_"

// Source is what the gauges are read from.
type Source struct {
	World    func() policy.World
	Provider func(policy.World) vitals.Provider
	Budget   func() (remaining, limit int)
}

// Collector implements prometheus.Collector.
type Collector struct {
	source Source

	creationTime   *prometheus.HistogramVec
	failures       *prometheus.CounterVec
	deleteFailures *prometheus.CounterVec
	replacements   *prometheus.CounterVec
	reloadFailures *prometheus.CounterVec
}

// New returns a Collector that reads its source at each scrape.
func New(source Source) *Collector {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labels)
	}
	c := &Collector{
		source: source,
		creationTime: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    prefix + "server_creation_seconds",
			Help:    "Time from an order until its server was seen running.",
			Buckets: []float64{10, 20, 30, 45, 60, 90, 120, 180, 300, 600, 900},
		}, []string{"pool"}),
		failures: counter("failures_total",
			"Servers that were asked for and not delivered in working order.", "pool", "cause"),
		deleteFailures: counter("delete_failures_total", "Deletions that the API did not accept.", "pool"),
		replacements:   counter("replacements_total", "Replacements that have ended.", "pool", "outcome"),
		reloadFailures: counter("reload_failures_total", "Rejections of a changed token or config file.", "file"),
	}
	for _, file := range reload.Files {
		c.reloadFailures.WithLabelValues(string(file))
	}
	return c
}

// AddPool starts a pool's series at zero, which lets increase() see their first event.
func (c *Collector) AddPool(pool string) {
	c.creationTime.WithLabelValues(pool)
	c.deleteFailures.WithLabelValues(pool)
	for _, outcome := range replacement.Outcomes {
		c.replacements.WithLabelValues(pool, string(outcome))
	}
	for _, cause := range instance.Causes {
		c.failures.WithLabelValues(pool, string(cause))
	}
}

// Count takes in one of the fleet's events.
func (c *Collector) Count(e event.Event) {
	switch e := e.(type) {
	case event.ServerChanged:
		if e.Change == event.Delivered && !e.Order.Placed.IsZero() {
			c.creationTime.WithLabelValues(e.Pool).Observe(time.Since(e.Order.Placed).Seconds())
		}
	case event.NotDelivered:
		c.failures.WithLabelValues(e.Pool, string(e.Failure.Cause)).Add(float64(e.Count))
	case event.ServerFailed:
		if e.Consequence != event.ReplacingStopped { // That counts as the replacement's outcome.
			c.failures.WithLabelValues(e.Pool, string(e.Why.Cause)).Inc()
		}
	case event.ReplacementChanged:
		if e.Outcome != "" {
			c.replacements.WithLabelValues(e.Old.Pool, string(e.Outcome)).Inc()
		}
	}
}

// DeleteFailed counts a deletion that the API did not accept.
func (c *Collector) DeleteFailed(pool string) { c.deleteFailures.WithLabelValues(pool).Inc() }

// FileRejected counts a rejection of a changed file.
func (c *Collector) FileRejected(file reload.File) {
	c.reloadFailures.WithLabelValues(string(file)).Inc()
}

func (c *Collector) counters() []prometheus.Collector {
	return []prometheus.Collector{c.creationTime, c.failures, c.deleteFailures, c.replacements, c.reloadFailures}
}

// Describe implements prometheus.Collector.
func (c *Collector) Describe(ch chan<- *prometheus.Desc) {
	for _, counter := range c.counters() {
		counter.Describe(ch)
	}
	for _, desc := range gauges {
		ch <- desc
	}
}

// Collect implements prometheus.Collector.
func (c *Collector) Collect(ch chan<- prometheus.Metric) {
	for _, counter := range c.counters() {
		counter.Collect(ch)
	}
	scrape(ch).all(c.source)
}
