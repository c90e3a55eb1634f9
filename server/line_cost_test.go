package server_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/dbtest"
)

// lineRowsRead runs a query, and returns how many rows the database looked at.
func lineRowsRead(q *queueRig, query string) int {
	q.t.Helper()
	conn, err := q.DB.Conn(q.ctx)
	require.NoError(q.t, err)
	defer conn.Close()
	reads := func() (total int) {
		rows, err := conn.QueryContext(q.ctx, "SHOW SESSION STATUS WHERE variable_name IN ('Handler_read_key', 'Handler_read_next', 'Handler_read_prev')")
		require.NoError(q.t, err)
		defer rows.Close()
		for rows.Next() {
			var name string
			var n int
			require.NoError(q.t, rows.Scan(&name, &n))
			total += n
		}
		require.NoError(q.t, rows.Err())
		return total
	}
	before := reads()
	_, err = conn.ExecContext(q.ctx, query)
	require.NoError(q.t, err)
	return reads() - before
}

// A line grows in seconds, so the optimizer's statistics may be from before it began.
func TestLineIsNotScannedByPurchasesOrPolls(t *testing.T) {
	t.Parallel()
	q := queueSale(t, "tickets: [{ticket_id: t, capacity: 100, shard_count: 1}, {ticket_id: none, capacity: 0, shard_count: 1}]")
	q.b.Stop()
	q.exec("ALTER TABLE queue STATS_AUTO_RECALC = 0")
	q.wait("waiter", "none=9")
	q.exec("ANALYZE TABLE queue")

	// Entries alone will do, as no waiter fits.
	q.exec("CREATE TABLE digits (n INT PRIMARY KEY)")
	q.exec("INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)")
	q.exec(`INSERT INTO queue SELECT 'e', CONCAT('none=', 1 + p DIV 20000), p + 1, CONCAT('w', p) FROM (
		SELECT a.n * 10000 + b.n * 1000 + c.n * 100 + d.n * 10 + e.n AS p
		FROM digits a, digits b, digits c, digits d, digits e WHERE a.n < 5) AS ps ORDER BY p`)
	require.Equal(t, 50_001, q.count("queue"))
	q.hold("first", "t=1") // finds out that the line is long

	purchases, polls := make(chan string, 1), make(chan string)
	q.Proxy.Intercept(func(query string) dbtest.Action {
		var to chan string
		if strings.Contains(query, queuePollSQL) {
			to = polls
		} else if strings.Contains(query, "FROM queue") && strings.Contains(query, "'second'") {
			to = purchases
		}
		select {
		case to <- query:
		default:
		}
		return dbtest.Forward
	})
	q.hold("second", "t=1")
	<-polls // may have begun before the first purchase ended
	queries := map[string]string{"purchase": <-purchases, "poll": <-polls}
	for _, statistics := range []string{"stale", "fresh"} {
		for name, query := range queries {
			read := lineRowsRead(q, query)
			t.Logf("with %s statistics, a %s reads %d rows", statistics, name, read)
			assert.Positive(t, read)
			assert.Less(t, read, 50, query)
		}
		q.exec("ANALYZE TABLE queue")
	}

	// Whatever the replica remembers of the line, it sees the line as it is.
	q.cancel(q.a, "waiter")
	q.exec("TRUNCATE TABLE queue")
	q.wait("new", "none=1")
	q.apply("tickets: [{ticket_id: t, capacity: 100}, {ticket_id: none, capacity: 1}]")
	assert.Equal(t, "SOLD_OUT", q.reserve(q.a, "direct", "none=1"))
	assert.Equal(t, queueHeld, q.a.Get("e", "new").GetState())
}

func TestFeedIsNotScannedForOldChanges(t *testing.T) {
	t.Parallel()
	q := queueSale(t, queueOneTicket(200), feedBriefRetention)
	q.exec("ALTER TABLE changes STATS_AUTO_RECALC = 0")
	q.exec("ANALYZE TABLE changes")
	for i := range 100 {
		q.hold(fmt.Sprint("o", i), "t=1")
	}
	searches := make(chan string, 1)
	q.Proxy.Intercept(func(query string) dbtest.Action {
		if strings.Contains(query, "event_id FROM feeds") && strings.Contains(query, "FROM changes") {
			select {
			case searches <- query:
			default:
			}
		}
		return dbtest.Forward
	})
	read := lineRowsRead(q, <-searches)
	assert.Positive(t, read)
	assert.Less(t, read, 10)
}
