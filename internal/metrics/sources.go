package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/stockshard/stockshard/internal/store"
)

// MaxStockSeries caps the one metric whose labels administrators choose.
const MaxStockSeries = 1000

// Sources are the parts of a replica that are asked for their state at each scrape.
type Sources struct {
	InFlight   func() map[string]int // calls, by class
	Overloaded func() bool
	Pools      func() []store.PoolStats
	DatabaseUp func() bool
	// Stock must answer from a cache, with the lines that matter most first. It also
	// says whether it has left any out.
	Stock func() (lines []Stock, partial bool)
	// ConsumerLags must answer from a cache too.
	ConsumerLags func() map[string]time.Duration
}

// Stock is what is left of one ticket or pool.
type Stock struct {
	Event, Resource string
	Remaining       int64
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(prefix+name, help, labels, nil)
}

var (
	callsInFlight = describe("calls_in_flight", "Unary calls that were admitted and have not ended.", "class")
	overloaded    = describe("overloaded", "1 while writes are short of capacity, and reads give way.")
	databaseUp    = describe("database_up", "1 while the database answers and takes writes.")

	poolSize   = describe("pool_size", "Database connections that a kind of work may open.", "pool")
	poolInUse  = describe("pool_in_use", "Database connections in use.", "pool")
	poolWaits  = describe("pool_waits_total", "Times that work had to wait for a connection.", "pool")
	poolWaited = describe("pool_wait_seconds_total", "Time spent waiting for a connection.", "pool")

	stockRemaining = describe("stock_remaining", "Units left of a ticket or pool. All replicas report the same stock.",
		"event_id", "resource_id")
	consumerLag  = describe("consumer_lag_seconds", "The age of the oldest change that a consumer has not acknowledged.", "consumer")
	stockPartial = describe("stock_partial", "1 if stockshard_stock_remaining leaves out any ticket or pool.")
)

// Watch adds the metrics that come from s.
func (m *Metrics) Watch(s Sources) { m.Registry.MustRegister(sourceCollector(s)) }

type sourceCollector Sources

func (sourceCollector) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{
		callsInFlight, overloaded, databaseUp, poolSize, poolInUse, poolWaits, poolWaited, stockRemaining, stockPartial, consumerLag,
	} {
		out <- d
	}
}

func (c sourceCollector) Collect(out chan<- prometheus.Metric) {
	gauge := func(d *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, value, labels...)
	}
	for class, calls := range c.InFlight() {
		gauge(callsInFlight, float64(calls), class)
	}
	gauge(overloaded, oneIf(c.Overloaded()))
	gauge(databaseUp, oneIf(c.DatabaseUp()))

	for _, p := range c.Pools() {
		gauge(poolSize, float64(p.Size), p.Name)
		gauge(poolInUse, float64(p.InUse), p.Name)
		out <- prometheus.MustNewConstMetric(poolWaits, prometheus.CounterValue, float64(p.Waits), p.Name)
		out <- prometheus.MustNewConstMetric(poolWaited, prometheus.CounterValue, p.Waited.Seconds(), p.Name)
	}

	for name, lag := range c.ConsumerLags() {
		gauge(consumerLag, lag.Seconds(), name)
	}
	lines, partial := c.Stock()
	for _, line := range lines[:min(len(lines), MaxStockSeries)] {
		gauge(stockRemaining, float64(line.Remaining), line.Event, line.Resource)
	}
	gauge(stockPartial, oneIf(partial || len(lines) > MaxStockSeries))
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
