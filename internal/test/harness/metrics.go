package harness

import (
	"net/http"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
)

// Metrics are one reading of /metrics, by name.
type Metrics map[string]*dto.MetricFamily

// Metrics reads the metrics of a replica that was started [WithHTTP].
func (r *Replica) Metrics() Metrics {
	r.T.Helper()
	resp, err := http.Get("http://" + r.Server.HTTPAddr() + "/metrics")
	require.NoError(r.T, err)
	defer resp.Body.Close()
	require.Equal(r.T, http.StatusOK, resp.StatusCode)
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(resp.Body)
	require.NoError(r.T, err)
	return families
}

// Sum adds up the series of a metric that have the given label values. The name lacks its
// "stockshard_", and a histogram counts as its number of observations.
func (m Metrics) Sum(name string, values ...string) (total float64) {
	for _, series := range m["stockshard_"+name].GetMetric() {
		matched := 0
		for _, label := range series.GetLabel() {
			if slices.Contains(values, label.GetValue()) {
				matched++
			}
		}
		if matched == len(values) {
			total += series.GetCounter().GetValue() + series.GetGauge().GetValue() + float64(series.GetHistogram().GetSampleCount())
		}
	}
	return total
}

// AwaitMetric waits until [Metrics.Sum] returns want.
func (r *Replica) AwaitMetric(want float64, name string, values ...string) {
	r.T.Helper()
	Await(r.T, name+" "+strings.Join(values, " "), func() bool { return r.Metrics().Sum(name, values...) == want })
}

// AwaitHealth waits until the health check answers want, such as "SERVING".
func (r *Replica) AwaitHealth(want string) {
	r.T.Helper()
	Await(r.T, want, func() bool {
		resp, err := healthpb.NewHealthClient(r.Conn).Check(r.T.Context(), &healthpb.HealthCheckRequest{})
		require.NoError(r.T, err)
		return resp.GetStatus().String() == want
	})
}
