//go:build deploy

package deploy_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/certtest"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const prometheusConfig = `
global: {scrape_interval: 200ms, scrape_timeout: 200ms, evaluation_interval: 200ms}
rule_files: [%q]
scrape_configs: [{job_name: stockshard, static_configs: [{targets: [%q]}]}]`

// A prometheus is the address of one that scrapes a replica, and evaluates the example's rules.
type prometheus string

func startPrometheus(t *testing.T, r *harness.Replica) prometheus {
	t.Helper()
	rules, err := filepath.Abs("../../../examples/alerts.yaml")
	require.NoError(t, err)
	config := certtest.File(t, fmt.Sprintf(prometheusConfig, rules, r.Server.HTTPAddr()))
	// Prometheus doesn't say which port it got for port 0.
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	free.Close()
	addr := free.Addr().String()
	start(t, "(ready to receive)", "prometheus", "--config.file="+config, "--storage.tsdb.path="+t.TempDir(), "--web.listen-address="+addr)
	return prometheus(addr)
}

func (p prometheus) get(t require.TestingT, path string) string {
	response, err := http.Get("http://" + string(p) + "/api/v1/" + path)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, string(body))
	return string(body)
}

// await waits until a query has a number for its value.
func (p prometheus) await(t *testing.T, query string) {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		assert.Regexp(t, `"value":\[[\d.]+,"\d`, p.get(t, "query?query="+url.QueryEscape(query)))
	}, harness.Patience, 100*time.Millisecond, query)
}

func dashboardQueries(t *testing.T) (queries []string) {
	t.Helper()
	text, err := os.ReadFile(deploy + "grafana/stockshard.json")
	require.NoError(t, err)
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	require.NoError(t, json.Unmarshal(text, &dashboard))
	variables := strings.NewReplacer("$job", "stockshard", "$__rate_interval", "5m")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, variables.Replace(target.Expr))
		}
	}
	require.NotEmpty(t, queries)
	return queries
}

func TestTheDashboardAndTheAlertsFollowARealSale(t *testing.T) {
	c := harness.New(t)
	r := c.Replica(harness.WithHTTP)
	c.A = r
	r.Apply("tickets: [{ticket_id: t, capacity: 20}]")
	_, err := r.Stock.PullChanges(t.Context(), &pb.PullChangesRequest{Consumer: "crm"})
	require.NoError(t, err)
	p := startPrometheus(t, r)

	// A rate needs its counter to rise between two scrapes.
	for round := range 2 {
		for i := range 9 {
			r.MustBuy(fmt.Sprint(round, "-", i), "t=1")
		}
		r.MustHold(fmt.Sprint("abandoned-", round), "t=1")
		assert.Equal(t, "SOLD_OUT", r.BuyNew("greedy", "t=50"))
		c.Expire(fmt.Sprint("abandoned-", round))
		p.await(t, fmt.Sprint("stockshard_expiry_lag_seconds_count > ", round))
	}
	r.MustBuy("last", "t=2")
	for _, query := range dashboardQueries(t) {
		p.await(t, query)
	}

	p.await(t, `ALERTS{alertname="StockshardStockRanOut", alertstate="firing", resource_id="t"}`)
	c.Proxy.Advance(time.Hour)
	p.await(t, `ALERTS{alertname="StockshardConsumerBehind", consumer="crm"}`)
	rules := p.get(t, "rules")
	assert.Equal(t, strings.Count(rules, `"type":"alerting"`), strings.Count(rules, `"health":"ok"`), rules)
	assert.NotContains(t, p.get(t, "alerts"), "DatabaseUnavailable")

	refused := c.Proxy.Drop(t, dbtest.Every(), dbtest.DropQuery)
	p.await(t, `ALERTS{alertname="StockshardDatabaseUnavailable"}`)
	refused.Release()
	r.Stop()
	p.await(t, `ALERTS{alertname="StockshardReplicaDown"}`)
}
