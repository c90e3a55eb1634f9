package monitoring_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/stockshard/stockshard/internal/metrics"
	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

func TestMetricsFollowASale(t *testing.T) {
	t.Parallel()
	c := harness.New(t)
	r := c.Replica(harness.WithHTTP)
	r.Apply("{event_id: e, tickets: [{ticket_id: t, capacity: 10, shard_count: 5}]}")
	require.Equal(t, "OK", r.Buy("sold", "u", "t=3"))
	require.Equal(t, "OK", r.Buy("sold", "u", "t=3"))
	require.Equal(t, "OK", r.Hold("confirmed", "u", "t=2"))
	require.Equal(t, "OK", r.Hold("expired", "u", "t=1"))
	require.Equal(t, "SOLD_OUT", r.Buy("refused", "u", "t=5"))
	require.Equal(t, "OK", r.Confirm("confirmed"))
	require.Equal(t, "OK", r.Return("sold", "r", "t=1"))
	c.Proxy.Advance(time.Hour)
	r.AwaitMetric(1, "expiry_lag_seconds")
	r.AwaitMetric(6, "stock_remaining", "e", "t")

	m := r.Metrics()
	for what, tc := range map[string]struct{ want, got float64 }{
		"successes":                          {4, m.Sum("calls_total", "Reserve", "OK")},
		"refusals":                           {1, m.Sum("calls_total", "Reserve", "SOLD_OUT")},
		"latencies":                          {5, m.Sum("call_duration_seconds", "Reserve")},
		"admissions":                         {5, m.Sum("admissions_total", "purchase")},
		"batches":                            {5, m.Sum("batch_size", "take")},
		"sales, but no repeat and no return": {5, m.Sum("tickets_sold_total")},
		"in flight":                          {0, m.Sum("calls_in_flight")},
		"connections":                        {32, m.Sum("pool_size")},
		"database":                           {1, m.Sum("database_up")},
		"all stock is there":                 {0, m.Sum("stock_partial")},
	} {
		assert.InDelta(t, tc.want, tc.got, 0, what)
	}
	assert.Positive(t, m.Sum("fallbacks_total"))
}

func TestCallersChooseNoLabel(t *testing.T) {
	t.Parallel()
	r := harness.New(t).Replica(harness.WithHTTP)
	r.Apply(harness.Plenty)
	const mark = "chosen"
	assert.Equal(t, "EVENT_NOT_FOUND", r.On(mark).Buy(mark, mark, mark+"=1"))
	assert.Equal(t, "TICKET_NOT_FOUND", r.Buy(mark, mark, mark+"=1"))
	assert.Equal(t, "OK", r.Buy(mark, mark, "t=1"))
	require.Error(t, r.Conn.Invoke(t.Context(), "/stockshard.v1.StockService/"+mark, &pb.ConfirmRequest{}, &pb.ConfirmResponse{}))
	for _, family := range r.Metrics() {
		assert.NotContains(t, family.String(), mark)
	}
}

func TestStockSeriesAreCappedAndCached(t *testing.T) {
	t.Parallel()
	c := harness.New(t)
	r := c.Replica(harness.WithHTTP)
	var tickets []string
	for i := range metrics.MaxStockSeries {
		tickets = append(tickets, fmt.Sprintf("{ticket_id: t%d, capacity: 1, shard_count: 1}", i))
	}
	r.Apply("{event_id: wide, tickets: [" + strings.Join(tickets, ",") + "]}")
	r.On("latest").Apply(harness.Plenty)

	sums := c.Proxy.Record(t, dbtest.Every(tag.LiveStock).With("latest"))
	start := time.Now()
	r.AwaitMetric(1_000_000, "stock_remaining", "latest")
	for range 20 {
		m := r.Metrics()
		require.Len(t, m["stockshard_stock_remaining"].GetMetric(), metrics.MaxStockSeries)
		require.InDelta(t, 1, m.Sum("stock_partial"), 0)
	}
	assert.Positive(t, sums.Count())
	assert.LessOrEqual(t, float64(sums.Count()), 1+time.Since(start).Seconds())
}

// servedMetrics returns each name that a replica serves, with the names of its labels.
func servedMetrics(t *testing.T) map[string]map[string]bool {
	t.Helper()
	c := harness.New(t)
	r, other := c.Replica(harness.WithHTTP), c.Replica(harness.WithHTTP)
	r.Apply(harness.Plenty)
	require.NoError(t, r.HoldOne(t.Context(), "a"))
	_, err := r.Stock.PullChanges(t.Context(), &pb.PullChangesRequest{Consumer: "crm"})
	require.NoError(t, err)
	capacity := 100
	harness.Await(t, "a conflict with a change of settings", func() bool {
		capacity++
		other.Apply(fmt.Sprintf("{event_id: e, tickets: [{ticket_id: t, capacity: %d}]}", capacity))
		require.NoError(t, r.HoldOne(t.Context(), "a"))
		m := r.Metrics()
		return m.Sum("conflicts_total") > 0 && m.Sum("stock_remaining") > 0
	})

	served := make(map[string]map[string]bool)
	for name, family := range r.Metrics() {
		if !strings.HasPrefix(name, "stockshard_") {
			continue
		}
		served[name] = map[string]bool{"le": family.GetMetric()[0].GetHistogram() != nil}
		for _, label := range family.GetMetric()[0].GetLabel() {
			served[name][label.GetName()] = true
		}
	}
	return served
}

func TestAlertsAndManualNameWhatIsServed(t *testing.T) {
	t.Parallel()
	served := servedMetrics(t)

	manual, err := os.ReadFile("../../../docs/operating/monitoring.md")
	require.NoError(t, err)
	documented := make(map[string]bool)
	for _, name := range regexp.MustCompile(`stockshard_\w+`).FindAllString(string(manual), -1) {
		documented[name] = true
		assert.NotNil(t, served[name], "the manual names %s", name)
	}
	for name := range served {
		assert.True(t, documented[name], "docs/operating/monitoring.md lacks %s", name)
	}

	text, err := os.ReadFile("../../../examples/alerts.yaml")
	require.NoError(t, err)
	var file struct {
		Groups []struct {
			Rules []struct{ Alert, Expr string }
		}
	}
	require.NoError(t, yaml.Unmarshal(text, &file))
	selector, matcher := regexp.MustCompile(`(stockshard_\w+)(\{[^}]*\})?`), regexp.MustCompile(`(\w+)(?:=|!=|=~|!~)"`)
	checked := 0
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			for _, match := range selector.FindAllStringSubmatch(rule.Expr, -1) {
				labels := served[match[1]]
				if histogram := served[regexp.MustCompile(`_(bucket|count|sum)$`).ReplaceAllString(match[1], "")]; histogram["le"] {
					labels = histogram
					assert.Nil(t, served[match[1]], "%s: a histogram needs a suffix", rule.Alert)
				}
				assert.NotNil(t, labels, "%s uses %s", rule.Alert, match[1])
				for _, label := range matcher.FindAllStringSubmatch(match[2], -1) {
					assert.True(t, labels[label[1]], "%s uses label %s of %s", rule.Alert, label[1], match[1])
				}
				checked++
			}
		}
	}
	assert.Positive(t, checked)
}

// A recordedLog can be read while a server writes it.
type recordedLog struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *recordedLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *recordedLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func (l *recordedLog) at(level slog.Level) func(*server.Config) {
	return func(cfg *server.Config) {
		cfg.Logger = slog.New(slog.NewTextHandler(l, &slog.HandlerOptions{Level: level}))
	}
}

func TestPurchasesAreLoggedOnlyForDebugging(t *testing.T) {
	t.Parallel()
	const purchases = 20
	logOfPurchases := func(level slog.Level) string {
		var log recordedLog
		r := harness.New(t).Replica(harness.WithHTTP, log.at(level))
		r.Apply(harness.Plenty)
		before := log.String()
		require.Contains(t, before, "serving")
		for i := range purchases {
			id := strconv.Itoa(i)
			require.NoError(t, r.HoldOne(t.Context(), id))
			require.Equal(t, "OK", r.Confirm(id))
		}
		return strings.TrimPrefix(log.String(), before)
	}
	assert.Empty(t, logOfPurchases(slog.LevelInfo))
	assert.Equal(t, purchases, strings.Count(logOfPurchases(slog.LevelDebug), "grpc.method=Reserve"))
}
