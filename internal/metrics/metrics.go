// Package metrics declares what the service measures. No label takes a value that a
// buyer's call chooses, so the number of series is bounded.
package metrics

import (
	"runtime"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/stockshard/stockshard/internal/version"
)

const prefix = "stockshard_"

// Metrics are the instruments of one replica.
type Metrics struct {
	Registry *prometheus.Registry

	Calls        *prometheus.CounterVec   // by method and reason
	CallDuration *prometheus.HistogramVec // by method
	Admissions   *prometheus.CounterVec   // by class and grade

	BatchSize   *prometheus.HistogramVec // by lane
	GroupSize   *prometheus.HistogramVec // by first step
	Conflicts   *prometheus.CounterVec   // by cause
	Fallbacks   prometheus.Counter
	Sold        prometheus.Counter
	Changes     *prometheus.CounterVec // by state
	ChangeKinds *prometheus.CounterVec // by kind
	ExpiryLag   prometheus.Histogram

	databaseDuration *prometheus.HistogramVec // by step

	HotOffers *prometheus.CounterVec // by verdict
	HotDrift  prometheus.Counter
}

// New registers the instruments in a registry of their own.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(prometheus.WrapRegistererWithPrefix(prefix, registry))
	seconds := []float64{.001, .0025, .005, .01, .025, .05, .1, .175, .25, .5, 1, 2.5, 10}
	m := &Metrics{
		Registry: registry,
		Calls: with.NewCounterVec(prometheus.CounterOpts{
			Name: "calls_total", Help: "Finished calls, by the reason of their error or OK.",
		}, []string{"method", "reason"}),
		CallDuration: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "call_duration_seconds", Help: "How long admitted unary calls took.", Buckets: seconds,
		}, []string{"method"}),
		Admissions: with.NewCounterVec(prometheus.CounterOpts{
			Name: "admissions_total", Help: "Calls by how they were treated: served, queued, stale or refused.",
		}, []string{"class", "grade"}),
		BatchSize: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "batch_size", Help: "Commands decided together.", Buckets: prometheus.ExponentialBuckets(1, 2, 10),
		}, []string{"lane"}),
		GroupSize: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "group_size", Help: "Batches of different events that committed together, by whether they began with a read or a write.",
			Buckets: prometheus.ExponentialBuckets(1, 2, 8),
		}, []string{"first"}),
		Conflicts: with.NewCounterVec(prometheus.CounterOpts{
			Name: "conflicts_total", Help: "Batches that were decided again.",
		}, []string{"cause"}),
		Fallbacks: with.NewCounter(prometheus.CounterOpts{
			Name: "fallbacks_total", Help: "Committed batches that took from several rows of one stock.",
		}),
		Sold: with.NewCounter(prometheus.CounterOpts{
			Name: "tickets_sold_total", Help: "Tickets that this replica sold, at once, by confirming a hold, or by amending a sale.",
		}),
		Changes: with.NewCounterVec(prometheus.CounterOpts{
			Name: "reservation_changes_total", Help: "Committed changes to reservations, by the state after them.",
		}, []string{"state"}),
		ChangeKinds: with.NewCounterVec(prometheus.CounterOpts{
			Name: "changes_total", Help: "Committed changes to reservations, by their kind in the feed.",
		}, []string{"kind"}),
		ExpiryLag: with.NewHistogram(prometheus.HistogramOpts{
			Name: "expiry_lag_seconds", Help: "How long after its deadline a hold was expired.", Buckets: seconds,
		}),
		databaseDuration: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "database_duration_seconds", Help: "How long the database took over a step.", Buckets: seconds,
		}, []string{"step"}),
		HotOffers: with.NewCounterVec(prometheus.CounterOpts{
			Name: "hot_offers_total", Help: "Orders for hot tickets, by what Redis said: accepted, declined or seen.",
		}, []string{"verdict"}),
		HotDrift: with.NewCounter(prometheus.CounterOpts{
			Name: "hot_drift_units_total", Help: "Units by which calibration has corrected Redis's counts, up or down.",
		}),
	}
	m.HotOffers.WithLabelValues("accepted") // This creates the series, so that a rate over it starts from zero.
	with.NewGauge(prometheus.GaugeOpts{
		Name: "build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version.Module(), "go_version": runtime.Version()},
	}).Set(1)
	return m
}

// A Step is work of the database that is timed.
type Step string

// The steps.
const (
	ReadStep   Step = "read"   // of a group of batches
	CommitStep Step = "commit" // a group's writes, their waits for locks, and its commit
	ProbeStep  Step = "probe"  // the health check
)

// TimeDatabase times a step until done is called.
func (m *Metrics) TimeDatabase(step Step) (done func()) {
	started := time.Now()
	return func() { m.databaseDuration.WithLabelValues(string(step)).Observe(time.Since(started).Seconds()) }
}
