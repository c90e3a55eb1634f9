package access_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stockshard/stockshard/internal/test/certtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

const purchase = `{"event_id": "e", "reservation_id": "%s", "userId": "ann", "items": [{"ticket_id": "t", "quantity": 2}], "confirm": true}`

func withHTTPAPI(cfg *server.Config) { cfg.HTTPListen, cfg.HTTPAPI = "127.0.0.1:0", true }

// post calls a method such as StockService/Reserve over HTTP. Headers come in pairs of name and value.
func post(t *testing.T, r *harness.Replica, method, body string, headers ...string) metricsReply {
	t.Helper()
	return askForMetrics(t, r, nil, func(req *http.Request) {
		req.Method, req.URL.Path, req.Body = http.MethodPost, "/stockshard.v1."+method, io.NopCloser(strings.NewReader(body))
		req.Header.Set("Content-Type", "application/json; charset=utf-8")
		for pair := range slices.Chunk(headers, 2) {
			req.Header.Set(pair[0], pair[1])
		}
	})
}

func (r metricsReply) assertIs(t *testing.T, code int, pattern string) {
	t.Helper()
	assert.Equal(t, code, r.code, r.body)
	assert.Regexp(t, pattern, strings.NewReplacer(`": `, `":`, `":  `, `":`).Replace(r.body))
}

func TestAPurchaseOverHTTPAndItsErrors(t *testing.T) {
	t.Parallel()
	r := harness.New(t).Replica(withHTTPAPI)
	post(t, r, "AdminService/ApplyEvent", `{"event": {"event_id": "e", "tickets": [{"ticket_id": "t", "capacity": 3}]}}`,
		"Stockshard-Actor", "ops").assertIs(t, http.StatusOK, "changes")
	post(t, r, "AdminService/ListHistory", `{"event_id": "e"}`).assertIs(t, http.StatusOK, `"actor":"ops`)
	post(t, r, "StockService/Reserve", fmt.Sprintf(purchase, "1")).assertIs(t, http.StatusOK, `"replayed":false`)
	post(t, r, "StockService/Reserve", fmt.Sprintf(purchase, "1")).assertIs(t, http.StatusOK, `"replayed":true`)

	post(t, r, "StockService/Reserve", fmt.Sprintf(purchase, "2")).assertIs(t, http.StatusConflict, `"reason":"SOLD_OUT".*"ticket_id":"t"`)
	post(t, r, "StockService/Reserve", fmt.Sprintf(purchase, "")).assertIs(t, http.StatusBadRequest, `INVALID_FIELD.*reservation_id`)
	post(t, r, "StockService/Reserve", `{"evnt_id": "e"}`).assertIs(t, http.StatusBadRequest, `evnt_id`)
	post(t, r, "StockService/Reserve", strings.Repeat(" ", 3<<20)).assertIs(t, http.StatusRequestEntityTooLarge, "larger than")
	post(t, r, "StockService/GetAvailability", `{"event_id": "x"}`).assertIs(t, http.StatusNotFound, "EVENT_NOT_FOUND")
	post(t, r, "StockService/WatchChanges", `{"event_id": "e"}`).assertIs(t, http.StatusNotFound, "")
	assert.InDelta(t, 1, r.Metrics().Sum("calls_total", "SOLD_OUT"), 0)

	_, err := r.Admin.SetRateLimit(t.Context(), &pb.SetRateLimitRequest{
		Limit: &pb.RateLimit{LimitId: "l", Calls: 1, Period: durationpb.New(time.Hour), Methods: []string{"Reserve"}},
	})
	require.NoError(t, err)
	post(t, r, "StockService/Reserve", fmt.Sprintf(purchase, "1"))
	limited := post(t, r, "StockService/Reserve", fmt.Sprintf(purchase, "1"))
	limited.assertIs(t, http.StatusTooManyRequests, "RATE_LIMITED")
	assert.NotEmpty(t, limited.header.Get("Retry-After"))
}

func TestTheOpenAPIFileHasEveryUnaryMethodAndEachNeedsAToken(t *testing.T) {
	t.Parallel()
	r := harness.New(t).Replica(withTokensFile(certtest.File(t, threeTokens)), withHTTPAPI)
	text, err := os.ReadFile("../../../proto/stockshard/v1/stockshard.swagger.json")
	require.NoError(t, err)
	var file struct{ Paths map[string]json.RawMessage }
	require.NoError(t, json.Unmarshal(text, &file))
	assert.Len(t, file.Paths, len(pb.StockService_ServiceDesc.Methods)+len(pb.AdminService_ServiceDesc.Methods))
	for path := range file.Paths {
		method := strings.TrimPrefix(path, "/stockshard.v1.")
		post(t, r, method, "{}").assertIs(t, http.StatusUnauthorized, "UNAUTHENTICATED")
		assert.Contains(t, []int{http.StatusOK, http.StatusBadRequest},
			post(t, r, method, "{}", "Authorization", "Bearer "+adminToken).code, path)
	}
	post(t, r, "StockService/Reserve", "{}", "Authorization", "Bearer "+readerToken).assertIs(t, http.StatusForbidden, "PERMISSION_DENIED")
}

func TestAWebPageCannotCallOverHTTP(t *testing.T) {
	t.Parallel()
	c := harness.New(t)
	r := c.Replica(withHTTPAPI)
	list := func(headers ...string) int { return post(t, r, "AdminService/ListEvents", "{}", headers...).code }
	assert.Equal(t, http.StatusOK, list())
	assert.Equal(t, http.StatusMethodNotAllowed, askForMetrics(t, r, nil, path("/stockshard.v1.AdminService/ListEvents")).code)
	assert.Equal(t, http.StatusUnsupportedMediaType, list("Content-Type", "text/plain"))
	assert.Equal(t, http.StatusForbidden, list("Origin", "https://site.example"))
	assert.Equal(t, http.StatusUnauthorized, list("Authorization", "Basic bWU6cGFzcw=="))

	r = c.Replica(harness.WithHTTP)
	assert.Equal(t, http.StatusNotFound, list(), "the port is read-only without the flag")
}

func path(p string) func(*http.Request) { return func(r *http.Request) { r.URL.Path = p } }

func TestProbesNeedNoCredentialAndOnlyReadinessFollowsTheDatabase(t *testing.T) {
	t.Parallel()
	c, ca := harness.New(t), certtest.NewCA(t)
	r := c.Replica(withCertificate(ca.Issue("server"), ca.CertFile), withHTTPAPI)
	ask := func(p string) int { return askForMetrics(t, r, ca.ClientConfig(nil), path(p)).code }
	assert.Equal(t, http.StatusOK, ask("/readyz"))
	for _, p := range []string{"/", "/metrics", "/live/events"} {
		assert.Equal(t, http.StatusUnauthorized, ask(p), p)
	}
	call := askForMetrics(t, r, ca.ClientConfig(nil), path("/stockshard.v1.AdminService/ListEvents"), func(req *http.Request) {
		req.Method, req.Header = http.MethodPost, http.Header{"Content-Type": {"application/json"}}
	})
	assert.Equal(t, http.StatusUnauthorized, call.code)

	c.Proxy.Freeze()
	defer c.Proxy.Thaw()
	require.Eventually(t, func() bool { return ask("/readyz") == http.StatusServiceUnavailable }, harness.Patience, 50*time.Millisecond)
	assert.Equal(t, http.StatusOK, ask("/livez"))
}

func TestTheMetricsRoleReadsNothingElseAndOnlyAnAdminProfiles(t *testing.T) {
	t.Parallel()
	const token = "s3cret-of-a-scraper"
	r := harness.New(t).Replica(withTokensFile(certtest.File(t, threeTokens+"prometheus metrics "+token)), func(cfg *server.Config) {
		cfg.Profiler = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	})
	ask := func(token, p string) int {
		return askForMetrics(t, r, nil, path(p), authorization("Bearer "+token)).code
	}
	assert.Equal(t, http.StatusOK, ask(token, "/metrics"))
	assert.Equal(t, http.StatusForbidden, ask(token, "/live/events"))
	_, err := r.Stock.GetAvailability(bearing(t, token), &pb.GetAvailabilityRequest{EventId: "e"})
	assert.Equal(t, "PERMISSION_DENIED", harness.Reason(err))

	assert.Equal(t, http.StatusForbidden, ask(callerToken, "/debug/pprof/heap"))
	assert.Equal(t, http.StatusOK, ask(adminToken, "/debug/pprof/heap"))
}
