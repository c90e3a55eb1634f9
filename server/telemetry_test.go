package server_test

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
	"github.com/stockshard/stockshard/internal/test/servertest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

func TestMetricsFollowASale(t *testing.T) {
	t.Parallel()
	c := servertest.New(t)
	r := newObserved(t, c)
	r.Apply("{event_id: e, tickets: [{ticket_id: t, capacity: 10, shard_count: 5}]}")
	require.Equal(t, servertest.OK, r.Buy("e", "sold", "u", servertest.Item("t", 3)))
	require.Equal(t, servertest.OK, r.Buy("e", "sold", "u", servertest.Item("t", 3)))
	require.Equal(t, servertest.OK, r.Hold("e", "confirmed", "u", servertest.Item("t", 2)))
	require.Equal(t, servertest.OK, r.Hold("e", "expired", "u", servertest.Item("t", 1)))
	require.Equal(t, "SOLD_OUT", r.Buy("e", "refused", "u", servertest.Item("t", 5)))
	_, err := r.Confirm(t.Context(), &pb.ConfirmRequest{EventId: "e", ReservationId: "confirmed"})
	require.NoError(t, err)
	_, err = r.ReturnTickets(t.Context(), &pb.ReturnTicketsRequest{EventId: "e", ReservationId: "sold", ReturnId: "r", Items: []*pb.Item{servertest.Item("t", 1)}})
	require.NoError(t, err)
	c.Proxy.Advance(time.Hour)
	r.awaitMetric(1, "expiry_lag_seconds")
	r.awaitMetric(6, "stock_remaining", "e", "t")

	m := r.scrape()
	for what, tc := range map[string]struct{ want, got float64 }{
		"successes":                          {4, m.sum("calls_total", "Reserve", "OK")},
		"refusals":                           {1, m.sum("calls_total", "Reserve", "SOLD_OUT")},
		"latencies":                          {5, m.sum("call_duration_seconds", "Reserve")},
		"admissions":                         {5, m.sum("admissions_total", "purchase")},
		"batches":                            {5, m.sum("batch_size", "take")},
		"sales, but no repeat and no return": {5, m.sum("tickets_sold_total")},
		"in flight":                          {0, m.sum("calls_in_flight")},
		"connections":                        {32, m.sum("pool_size")},
		"database":                           {1, m.sum("database_up")},
		"all stock is there":                 {0, m.sum("stock_partial")},
	} {
		assert.InDelta(t, tc.want, tc.got, 0, what)
	}
	assert.Positive(t, m.sum("fallbacks_total"))
}

func TestCallersChooseNoLabel(t *testing.T) {
	t.Parallel()
	r := newObserved(t, servertest.New(t))
	r.applyPlenty("e")
	const mark = "chosen"
	assert.Equal(t, "EVENT_NOT_FOUND", r.Buy(mark, mark, mark, servertest.Item(mark, 1)))
	assert.Equal(t, "TICKET_NOT_FOUND", r.Buy("e", mark, mark, servertest.Item(mark, 1)))
	assert.Equal(t, servertest.OK, r.Buy("e", mark, mark, servertest.Item("t", 1)))
	require.Error(t, r.Conn.Invoke(t.Context(), "/stockshard.v1.StockService/"+mark, &pb.ConfirmRequest{}, &pb.ConfirmResponse{}))
	for _, family := range r.scrape() {
		assert.NotContains(t, family.String(), mark)
	}
}

func TestStockSeriesAreCappedAndCached(t *testing.T) {
	t.Parallel()
	c := servertest.New(t)
	r := newObserved(t, c)
	var tickets []string
	for i := range metrics.MaxStockSeries {
		tickets = append(tickets, fmt.Sprintf("{ticket_id: t%d, capacity: 1, shard_count: 1}", i))
	}
	r.Apply("{event_id: wide, tickets: [" + strings.Join(tickets, ",") + "]}")
	r.applyPlenty("latest")

	sums := gateQueries(t, c, func(query string) bool { return strings.Contains(query, "SUM(remaining)") })
	sums.open()
	start := time.Now()
	r.awaitMetric(1_000_000, "stock_remaining", "latest")
	for range 20 {
		m := r.scrape()
		require.Len(t, m["stockshard_stock_remaining"].GetMetric(), metrics.MaxStockSeries)
		require.InDelta(t, 1, m.sum("stock_partial"), 0)
	}
	assert.LessOrEqual(t, float64(sums.seen.Load()), 1+time.Since(start).Seconds())
}

// servedMetrics returns each name that a replica serves, with the names of its labels.
func servedMetrics(t *testing.T) map[string]map[string]bool {
	t.Helper()
	c := servertest.New(t)
	r, other := newObserved(t, c), newObserved(t, c)
	r.applyPlenty("e")
	require.NoError(t, r.order(t.Context(), "e", "a"))
	capacity := 100
	r.await("a conflict with a change of settings", func() bool {
		capacity++
		other.Apply(fmt.Sprintf("{event_id: e, tickets: [{ticket_id: t, capacity: %d}]}", capacity))
		require.NoError(t, r.order(t.Context(), "e", "a"))
		m := r.scrape()
		return m.sum("conflicts_total") > 0 && m.sum("stock_remaining") > 0
	})

	served := make(map[string]map[string]bool)
	for name, family := range r.scrape() {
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

	manual, err := os.ReadFile("../docs/monitoring.md")
	require.NoError(t, err)
	documented := make(map[string]bool)
	for _, name := range regexp.MustCompile(`stockshard_\w+`).FindAllString(string(manual), -1) {
		documented[name] = true
		assert.NotNil(t, served[name], "the manual names %s", name)
	}
	for name := range served {
		assert.True(t, documented[name], "docs/monitoring.md lacks %s", name)
	}

	text, err := os.ReadFile("../examples/alerts.yaml")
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
		r := newObserved(t, servertest.New(t), log.at(level))
		r.applyPlenty("e")
		before := log.String()
		require.Contains(t, before, "serving")
		for i := range purchases {
			id := strconv.Itoa(i)
			require.NoError(t, r.order(t.Context(), "e", id))
			_, err := r.Confirm(t.Context(), &pb.ConfirmRequest{EventId: "e", ReservationId: id})
			require.NoError(t, err)
		}
		return strings.TrimPrefix(log.String(), before)
	}
	assert.Empty(t, logOfPurchases(slog.LevelInfo))
	assert.Equal(t, purchases, strings.Count(logOfPurchases(slog.LevelDebug), "grpc.method=Reserve"))
}
