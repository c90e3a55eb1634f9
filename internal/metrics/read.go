package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

// Count reads a counter.
func Count(c prometheus.Counter) float64 { return read(c).GetCounter().GetValue() }

// A Bucket is how many observations were no greater than a bound.
type Bucket struct {
	Bound float64 `json:"bound"`
	Count uint64  `json:"count"`
}

// Durations reads how long a method's calls took, and how many there were.
func (m *Metrics) Durations(method string) (buckets []Bucket, count uint64) {
	h := read(m.CallDuration.WithLabelValues(method).(prometheus.Metric)).GetHistogram()
	for _, b := range h.GetBucket() {
		buckets = append(buckets, Bucket{b.GetUpperBound(), b.GetCumulativeCount()})
	}
	return buckets, h.GetSampleCount()
}

func read(m prometheus.Metric) *dto.Metric {
	var out dto.Metric
	_ = m.Write(&out) // This fails only for a metric that was built wrongly.
	return &out
}
