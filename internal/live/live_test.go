package live_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestMain(m *testing.M) { os.Exit(dbtest.Main(m)) }

// A site is a replica with an HTTP port.
type site struct {
	*harness.Replica
	*harness.Cluster
	t   *testing.T
	url string
}

func newSite(t *testing.T) *site {
	t.Helper()
	c := harness.New(t)
	r := c.Replica(harness.WithHTTP)
	return &site{Replica: r, Cluster: c, t: t, url: "http://" + r.Server.HTTPAddr()}
}

// clone makes n copies of an event that has sold nothing, far faster than applying
// them. They are older than it, and gone before the closing audit.
func (s *site) clone(event string, n int) {
	s.t.Helper()
	numbers := make([]string, n)
	for i := range n {
		numbers[i] = fmt.Sprintf("SELECT 'copy-%04d' AS id, %d AS age", i, i+1)
	}
	from := " CROSS JOIN (" + strings.Join(numbers, " UNION ALL ") + ") n WHERE event_id = '" + event + "'"
	s.exec("INSERT INTO stock (event_id, resource_id, row_no, remaining, fence) " +
		"SELECT id, resource_id, row_no, remaining, fence FROM stock" + from)
	s.exec("INSERT INTO events (event_id, revision, fence, epoch, deleting, was_hot, settings, releases) " +
		"SELECT id, revision - age, fence, epoch, deleting, was_hot, settings, releases FROM events" + from)
	s.exec("INSERT INTO feeds (event_id, epoch, last_seq, trimmed_seq) SELECT id, epoch, 0, 0 FROM feeds" + from)
	s.t.Cleanup(func() { s.exec("DELETE FROM events WHERE event_id LIKE 'copy-%'") })
}

func (s *site) exec(statement string) {
	s.t.Helper()
	_, err := s.DB.Exec(statement)
	require.NoError(s.t, err)
}

// get returns status 0 and the error's text if there is no reply.
func (s *site) get(path string) (status int, body string) {
	resp, err := http.Get(s.url + path)
	if err != nil {
		return 0, err.Error()
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		return 0, err.Error()
	}
	return resp.StatusCode, string(text)
}

// await waits for a reply with the given status that contains text.
func (s *site) await(path string, want int, text string) (body string) {
	s.t.Helper()
	require.EventuallyWithT(s.t, func(t *assert.CollectT) {
		var status int
		status, body = s.get(path)
		assert.Equal(t, want, status)
		assert.Contains(t, body, text)
	}, harness.Patience, 20*time.Millisecond)
	return body
}

// viewersReads matches the statements that the live page causes.
var viewersReads = dbtest.Every(tag.LiveEvents, tag.LiveSettings, tag.LiveStock, tag.LiveRows)

func TestPageIsReadOnlyAndUnderAPolicy(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for path, contentType := range map[string]string{
		"/": "text/html", "/live/page.js": "text/javascript", "/live/page.css": "text/css",
		"/live/icon.svg": "image/svg+xml", "/live/replica": "application/json",
	} {
		resp, err := http.Get(s.url + path)
		require.NoError(t, err)
		resp.Body.Close()
		assert.Equal(t, http.StatusOK, resp.StatusCode, path)
		assert.Contains(t, resp.Header.Get("Content-Type"), contentType)
		assert.Contains(t, resp.Header.Get("Content-Security-Policy"), "default-src 'none'")

		resp, err = http.Post(s.url+path, "text/plain", nil)
		require.NoError(t, err)
		resp.Body.Close()
		assert.Equal(t, http.StatusMethodNotAllowed, resp.StatusCode, path)
	}
	for _, path := range []string{"/other", "/live/", "/live/rows", "/live/rows?event=unknown", "/live/rows?event=%27%00%ff"} {
		s.await(path, http.StatusNotFound, "")
	}
	s.await("/live/events", http.StatusOK, `"events":[]`)
}

func TestDataFollowsTheDatabase(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Proxy.SetClock(time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC))
	s.Apply(`{event_id: e, pools: [{pool_id: p, capacity: 6, shard_count: 3}],
		tickets: [{ticket_id: a, capacity: 4, shard_count: 1}, {ticket_id: b, draws: [{pool_id: p, units: 1}]}]}`)
	s.Apply(`{event_id: daily, tickets: [{ticket_id: t,
		daily_release: {first_day: 2030-02-01, days: 2, time: "10:00", time_zone: UTC, quantity: 5}}]}`)
	s.await("/live/events", http.StatusOK, `{"id":"daily","state":"not started","remaining":0,"capacity":0}`)
	s.await("/live/events", http.StatusOK, `{"id":"e","state":"on sale","remaining":10,"capacity":10}`)

	require.Equal(t, harness.OK, s.Buy("1", "u", "a=4"))
	s.await("/live/rows?event=e", http.StatusOK, `[{"id":"a","capacity":4,"rows":[0]},{"id":"p","capacity":6,"rows":[2,2,2]}]`)
	require.Equal(t, harness.OK, s.Buy("2", "u", "b=6"))
	s.await("/live/events", http.StatusOK, `{"id":"e","state":"sold out","remaining":0,"capacity":10}`)
	s.await("/live/replica", http.StatusOK, `"sold":10,`)

	_, err := s.Admin.SetPaused(t.Context(), &pb.SetPausedRequest{EventId: "e", Paused: true})
	require.NoError(t, err)
	s.await("/live/events", http.StatusOK, `{"id":"e","state":"paused"`)
	_, err = s.Admin.DeleteEvent(t.Context(), &pb.DeleteEventRequest{EventId: "e"})
	require.NoError(t, err)
	s.await("/live/rows?event=e", http.StatusNotFound, "")
}

func TestViewersShareAFewQueries(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Apply("{event_id: e, tickets: [{ticket_id: t, capacity: 10, shard_count: 2}]}")
	s.clone("e", 1100)
	queries := s.Proxy.Record(t, viewersReads)

	var list struct {
		Partial bool
		Events  []struct{ ID string }
	}
	require.NoError(t, json.Unmarshal([]byte(s.await("/live/events", http.StatusOK, "")), &list))
	assert.True(t, list.Partial)
	require.Len(t, list.Events, 1000)
	assert.Equal(t, "e", list.Events[0].ID)

	const queriesAtOnce, queriesPerSecond = 6, 6
	start, before := time.Now(), queries.Count()
	var viewers sync.WaitGroup
	for viewer := range 20 {
		viewers.Go(func() {
			for i := range 20 {
				status, _ := s.get("/live/events")
				assert.Equal(t, http.StatusOK, status)
				status, _ = s.get(fmt.Sprintf("/live/rows?event=copy-%04d", 20*viewer+i))
				assert.Contains(t, []int{http.StatusOK, http.StatusAccepted}, status)
			}
		})
	}
	viewers.Wait()
	spent := queries.Count() - before
	assert.Positive(t, spent)
	assert.LessOrEqual(t, float64(spent), queriesAtOnce+queriesPerSecond*time.Since(start).Seconds())
}

func TestStuckViewersHoldOnlyAReadersConnection(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Proxy.Hold(t, dbtest.Every(tag.LiveEvents))
	harness.Rush(50, func(int) string {
		_, body := s.get("/live/events")
		return body
	})
	metrics := s.await("/metrics", http.StatusOK, `stockshard_pool_in_use{pool="read"} 1`+"\n")
	for _, pool := range []string{"write", "admin", "scan"} {
		assert.Contains(t, metrics, `stockshard_pool_in_use{pool="`+pool+`"} 0`+"\n")
	}
}

func TestFailedReadIsReportedAndPasses(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Apply("{event_id: e, tickets: [{ticket_id: t, capacity: 10}]}")
	s.await("/metrics", http.StatusOK, "stockshard_stock_remaining{")

	failing := s.Proxy.Drop(t, viewersReads, dbtest.DropQuery)
	assert.Equal(t, "the database could not be read\n", s.await("/live/events", http.StatusServiceUnavailable, ""))
	assert.NotContains(t, s.await("/metrics", http.StatusOK, "stockshard_stock_partial 1"), "stockshard_stock_remaining{")

	failing.Release()
	s.await("/live/events", http.StatusOK, `"id":"e"`)
}

func TestDamagedEventHidesNoOther(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Apply("{event_id: e, tickets: [{ticket_id: t, capacity: 10}]}")
	s.clone("e", 1)
	s.exec("UPDATE events SET settings = '{' WHERE event_id = 'copy-0000'")
	s.await("/live/events", http.StatusOK, `"partial":true,"events":[{"id":"e",`)
}
