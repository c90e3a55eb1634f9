//go:build vitess

package vitess_test

import (
	"database/sql"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/cli/localdb"
	"github.com/stockshard/stockshard/internal/store"
	"github.com/stockshard/stockshard/internal/store/connect"
	"github.com/stockshard/stockshard/internal/store/schema"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const tick = 10 * time.Millisecond

// withSuffix adds to the name of a DSN's keyspace.
func withSuffix(t *testing.T, dsn, suffix string) string {
	t.Helper()
	cfg, err := mysql.ParseDSN(dsn)
	require.NoError(t, err)
	cfg.DBName += suffix
	return cfg.FormatDSN()
}

// onShard reaches one shard, past the VSchema.
func onShard(c *harness.Cluster, i int) *harness.Cluster {
	db := dbtest.Open(c.T, withSuffix(c.T, c.DSN, ":"+localdb.VitessShards[i]))
	return &harness.Cluster{T: c.T, DB: db}
}

// spreadEvents adds events with a hold each, and returns their ids by shard.
func spreadEvents(c *harness.Cluster) (byShard [2][]string) {
	c.T.Helper()
	for i := range 8 {
		id := fmt.Sprint("event-", i)
		c.A.On(id).Apply(harness.OneTicket(1))
		require.Equal(c.T, "OK", c.A.On(id).Hold("order", "ann", "t=1"))
	}
	for i := range byShard {
		byShard[i] = onShard(c, i).Column("SELECT event_id FROM events WHERE event_id <> 'e' ORDER BY 1")
		require.NotEmpty(c.T, byShard[i], "shard %d", i)
	}
	return byShard
}

func TestVitessKeepsEachEventOnOneOfBothShards(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 12), harness.OneTicket(1))
	byShard := spreadEvents(c)
	for i, events := range byShard {
		for _, table := range []string{"stock", "reservations", "allowances", "changes", "feeds", "ledger", "history"} {
			assert.Equal(t, events, onShard(c, i).Column("SELECT DISTINCT event_id FROM "+table+" WHERE event_id <> 'e' ORDER BY 1"), table)
		}
	}
	all := slices.Sorted(slices.Values(slices.Concat(byShard[0], byShard[1])))
	require.Len(t, all, 8)

	var listed []string
	for req := (&pb.ListEventsRequest{PageSize: 2}); ; {
		resp, err := c.B.Admin.ListEvents(t.Context(), req)
		require.NoError(t, err)
		for _, event := range resp.GetEvents() {
			listed = append(listed, event.GetEventId())
		}
		if req.PageToken = resp.GetNextPageToken(); req.GetPageToken() == "" {
			break
		}
	}
	assert.Equal(t, append([]string{"e"}, all...), listed)

	for _, id := range all {
		assert.Equal(t, "SOLD_OUT", c.A.On(id).Hold("late", "bob", "t=1"))
	}
	c.Proxy.Advance(time.Hour)
	c.AwaitCount(len(all), "reservations WHERE state = 'EXPIRED'")
}

func TestVitessMovesAndDeletesAConsumerOnBothShards(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.OneTicket(1))
	byShard, ack := spreadEvents(c), ""
	pull := func() *pb.PullChangesResponse {
		page, err := c.A.Stock.PullChanges(t.Context(), &pb.PullChangesRequest{Consumer: "crm", Ack: ack})
		require.NoError(t, err)
		ack = page.GetAck()
		return page
	}
	assert.Len(t, pull().GetChanges(), 8)
	assert.Empty(t, pull().GetChanges())
	ack = ""
	assert.Empty(t, pull().GetChanges(), "every place was stored")

	for _, events := range byShard {
		c.A.On(events[0]).Apply("paused: true\n" + harness.OneTicket(1))
		require.Equal(t, "OK", c.A.On(events[0]).Delete())
	}
	pull()
	pull()
	assert.Equal(t, []string{"6"}, c.Column("SELECT COUNT(*) FROM consumers WHERE event_id <> ''"))

	_, err := c.A.Admin.DeleteConsumer(t.Context(), &pb.DeleteConsumerRequest{Consumer: "crm"})
	require.NoError(t, err)
	assert.Empty(t, c.Column("SELECT event_id FROM consumers"))
}

func TestVitessGivesTheStockMetricsOfBothShards(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.OneTicket(1))
	r := c.Replica(harness.WithHTTP)
	for _, events := range spreadEvents(c) {
		c.A.On(events[0]).Apply(harness.OneTicket(5))
		c.A.On(events[0]).MustBuy("second", "t=1")
		r.AwaitMetric(3, "stock_remaining", events[0], "t")
	}
}

func TestVitessServesOneShardWhileTheOtherFails(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 12), harness.OneTicket(1))
	byShard := spreadEvents(c)
	lost, kept := byShard[0][0], byShard[1][0]
	failing := onShard(c, 0)
	failing.Exec("RENAME TABLE reservations TO mislaid_reservations, queue TO mislaid_queue, schema_versions TO mislaid_versions")
	defer failing.Exec("RENAME TABLE mislaid_reservations TO reservations, mislaid_queue TO queue, mislaid_versions TO schema_versions")

	assert.Equal(t, "INTERNAL", c.A.On(lost).Hold("late", "bob", "t=1"))
	waiter := harness.Order("waiter", "t=1", harness.LongWait)
	waiter.EventId = kept
	c.A.MustSubmit(waiter)
	c.Proxy.Advance(time.Hour)
	c.A.On(kept).Await("waiter", harness.Held)
	_, err := c.A.Admin.SetPaused(t.Context(), &pb.SetPausedRequest{EventId: kept, Paused: true})
	require.NoError(t, err)
}

// containing returns the SQL of the recorded statements that contain text. These tests are
// about how vtgate treats the text of a statement, so its tag would not do.
func containing(sent *dbtest.Rule, text string) (queries []string) {
	for _, statement := range sent.Statements() {
		if strings.Contains(statement.SQL, text) {
			queries = append(queries, statement.SQL)
		}
	}
	return queries
}

// If vtgate ran the branches of a snapshot one by one, they would not be of one instant.
func TestVitessSendsASnapshotWhole(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 12), harness.OneTicket(1))
	sent := c.Proxy.Record(t, dbtest.Every())
	require.Equal(t, "OK", c.A.Buy("sold", "ann", "t=1"))
	c.A.MustQueue("first", "t=1")
	require.Equal(t, map[string]int{"OK": 70}, harness.RushGently(70, func(i int) string { // a long subqueue
		return c.A.Submit(harness.Order(fmt.Sprint("waiter-", i), "t=1", harness.LongWait))
	}))
	_, err := c.A.Stock.ReturnTickets(t.Context(), &pb.ReturnTicketsRequest{EventId: "e", ReservationId: "sold", ReturnId: "r", All: true})
	require.NoError(t, err)
	require.Equal(t, "HELD", c.AwaitOutcome("first"))

	unions := containing(sent, "UNION ALL")
	for _, branch := range []string{"FROM stock", "FROM allowances", "FROM ticket_returns", "GROUP BY", "strand NOT IN", "STRAIGHT_JOIN"} {
		assert.Contains(t, strings.Join(unions, "\n"), branch)
	}
	for _, query := range unions {
		assert.Len(t, vexplain(t, c.DB, query), 1, query)
	}
	assert.Len(t, vexplain(t, c.DB, "SELECT fence FROM events UNION ALL SELECT fence FROM stock"), 2, "the count can exceed 1")
}

// vexplain runs a query, and returns what vtgate sent to the tablets for it.
func vexplain(t *testing.T, db *sql.DB, query string) (sent []string) {
	t.Helper()
	rows, err := db.QueryContext(t.Context(), "VEXPLAIN QUERIES "+query)
	require.NoError(t, err)
	defer rows.Close()
	for rows.Next() {
		var number, keyspace, shard, statement string
		require.NoError(t, rows.Scan(&number, &keyspace, &shard, &statement))
		sent = append(sent, statement)
	}
	require.NoError(t, rows.Err())
	return sent
}

func TestVitessSharesNoReadWithAnEarlierOne(t *testing.T) {
	t.Parallel()
	const directive = "SELECT /*vt+ CONSOLIDATOR=disabled */ "
	c := harness.StartAt(t, harness.March(1, 12), harness.OneTicket(1))
	sent := c.Proxy.Record(t, dbtest.Every())
	c.A.MustHold("order", "t=1")
	c.A.MustQueue("waiter", "t=1")
	c.B.MustCancel("order")
	require.Equal(t, "HELD", c.AwaitOutcome("waiter"))
	c.A.Balance("t")
	reads := containing(sent, "SELECT")
	require.NotEmpty(t, reads)
	for _, query := range reads {
		assert.Contains(t, query, directive)
	}

	// Each run in MySQL makes a new UUID, so fewer than two means a shared result.
	db := dbtest.Open(t, c.DSN)
	runs := func(selectWord string) int {
		return len(harness.Rush(2, func(int) (uuid string) {
			assert.NoError(t, db.QueryRowContext(t.Context(), selectWord+"UUID(), SLEEP(0.2) FROM events WHERE event_id = 'e' "+
				"UNION ALL SELECT '', 0 FROM stock WHERE event_id = 'e'").Scan(&uuid, new(int)))
			return uuid
		}))
	}
	require.Eventually(t, func() bool { return runs("SELECT ") == 1 }, harness.Patience, tick, "the consolidator is on")
	for range 3 {
		assert.Equal(t, 2, runs(directive))
	}
}

func TestVitessReadsMoreRowsThanATabletReturnsAtOnce(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 12), "tickets: [{ticket_id: t, capacity: 1}, {ticket_id: none, capacity: 0}]")
	c.B.Stop()
	c.A.MustQueue("waiter", "none=1")
	// Entries alone will do, as no waiter fits. The snapshot has a row for each basket.
	entries := make([]string, 10_000)
	for i := range entries {
		entries[i] = fmt.Sprintf("('e', 'none=%d t=1', %[1]d, 'stray-%[1]d')", i+1)
	}
	c.Exec("INSERT INTO queue (event_id, strand, position, reservation_id) VALUES " + strings.Join(entries, ","))
	defer c.Exec("DELETE FROM queue WHERE event_id = 'e' AND reservation_id <> 'waiter'")
	_, err := c.DB.ExecContext(t.Context(), "SELECT position FROM queue WHERE event_id = 'e'")
	require.ErrorContains(t, err, "Row count exceeded 10000")

	c.A.MustHold("direct", "t=1")
	audit, err := c.A.Admin.Audit(t.Context(), &pb.AuditRequest{EventId: "e"})
	require.NoError(t, err)
	assert.False(t, audit.GetOk())
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		resp, err := c.A.Stock.GetReservation(c.T.Context(), &pb.GetReservationRequest{EventId: "e", ReservationId: "waiter"})
		require.NoError(t, err)
		assert.EqualValues(t, 10_001, resp.GetPlaceInLine())
	}, harness.Patience, tick)
}

// This test is not parallel, as each change of a VSchema makes vtgate plan all queries again.
func TestVitessIsCheckedBeforeItIsUsed(t *testing.T) {
	c, ctx := harness.New(t), t.Context()
	refused := func(t require.TestingT, dsn, want string) {
		_, _, err := schema.Migrate(ctx, connect.Source{DSN: dsn})
		require.ErrorContains(t, err, want)
		_, err = store.Open(ctx, connect.Source{DSN: dsn}, store.MinConnections, slog.New(slog.DiscardHandler))
		require.ErrorContains(t, err, want)
	}
	for _, suffix := range []string{"_missing", ":-80"} {
		refused(t, withSuffix(t, c.DSN, suffix), "serves no keyspace")
	}
	refused(t, c.DSN+"%40replica", "serves no keyspace")
	_, err := store.Open(ctx, connect.Source{DSN: c.DSN + "?enable_system_settings=0"}, store.MinConnections, slog.New(slog.DiscardHandler))
	require.ErrorContains(t, err, "run vtgate with --enable-system-settings")

	healthy := func(t *assert.CollectT) {
		checks, err := schema.Diagnose(ctx, connect.Source{DSN: c.DSN})
		require.NoError(t, err)
		found := make(map[string]string)
		for _, check := range checks {
			assert.Equal(t, check.Name != "semi-sync", check.Result == schema.CheckOK, check) // These shards have no standby.
			found[check.Name] = check.Found
		}
		assert.Subset(t, found, map[string]string{"vschema": "by event, over 2 shards", "sync_binlog": "1", "schema": "version 2"})
	}
	require.EventuallyWithT(t, healthy, harness.Patience, tick)
	exec := func(statement string) {
		_, err := c.DB.ExecContext(ctx, statement)
		require.NoError(t, err)
	}
	exec("DELETE FROM schema_versions")
	_, err = store.Open(ctx, connect.Source{DSN: c.DSN}, store.MinConnections, slog.New(slog.DiscardHandler))
	require.ErrorContains(t, err, "run `stockshard migrate`")
	migrations := harness.Rush(3, func(int) string { return fmt.Sprint(schema.Migrate(ctx, connect.Source{DSN: c.DSN})) })
	require.Equal(t, map[string]int{"0 2 <nil>": 1, "2 2 <nil>": 2}, migrations)

	exec("ALTER VSCHEMA ON stock ADD VINDEX second (resource_id) USING xxhash")
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		refused(t, c.DSN, "vschema is wrong for stock; apply the one that `stockshard migrate --print-vschema` prints")
	}, harness.Patience, tick)
	exec("ALTER VSCHEMA ON stock DROP VINDEX second")
	require.EventuallyWithT(t, healthy, harness.Patience, tick)
}
