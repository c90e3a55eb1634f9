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

// Durations reads how long the calls of some methods took, and how many there were.
func (m *Metrics) Durations(methods []string) (buckets []Bucket, count uint64) {
	for _, method := range methods {
		h := read(m.CallDuration.WithLabelValues(method).(prometheus.Metric)).GetHistogram()
		for i, b := range h.GetBucket() {
			if i == len(buckets) {
				buckets = append(buckets, Bucket{Bound: b.GetUpperBound()})
			}
			buckets[i].Count += b.GetCumulativeCount()
		}
		count += h.GetSampleCount()
	}
	return buckets, count
}

func read(m prometheus.Metric) *dto.Metric {
	var out dto.Metric
	_ = m.Write(&out) // This fails only for a metric that was built wrongly.
	return &out
}
