package database_test

import (
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/proto"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func testServerWideSettings(c *harness.Cluster, _ mysqld) {
	t := c.T
	for name, value := range map[string]string{
		"sql_select_limit": "10", "max_join_size": "10", "sql_safe_updates": "ON", "completion_type": "'RELEASE'", "unique_checks": "OFF",
		"max_sort_length": "8", "autocommit": "OFF", "sql_mode": "'ANSI,NO_UNSIGNED_SUBTRACTION'", "time_zone": "'+09:00'",
	} {
		setGlobal(c, name, value)
	}
	r := c.Replica()
	r.Apply(harness.TicketOnRows(25, 1024))
	r.Pause()
	r.Resume()
	r.AssertStock(25, 0, 0)
	r.MustBuy("all", "t=25")
	assert.Equal(t, "SOLD_OUT", r.Buy("late", "late", "t=1"))
	assert.Equal(t, "OK", r.ReturnAll("all", "r"))
	assert.Len(t, r.GetEvent().GetStock()[0].GetRows(), 1024)
	r.PauseAndDelete()
}

func testReadOnly(c *harness.Cluster, _ mysqld) {
	t, ctx := c.T, c.T.Context()
	sent := c.Proxy.Record(t, dbtest.Every())
	r := c.Replica(harness.WithoutLog)
	r.Apply(harness.OneTicket(1))
	r.MustBuy("o", "t=1")
	reason := func(_ proto.Message, err error) string { return harness.Reason(err) }
	calls := map[string]func() string{
		"a refusal": func() string { return r.Buy("late", "late", "t=1") },
		"a replay":  func() string { return r.Buy("o", "o", "t=1") },
		"a look-up": func() string { return r.LookUp("o") },
		"a listing": func() string { return reason(r.Stock.ListReservations(ctx, &pb.ListReservationsRequest{EventId: "e"})) },
		"the feed":  func() string { change, _ := r.OpenFeed("").Next(); return change },
		"a watch":   func() string { return r.OpenWatch("o").Next() },
		"an event":  func() string { return reason(r.Admin.GetEvent(ctx, &pb.GetEventRequest{EventId: "e"})) },
		"events":    func() string { return reason(r.Admin.ListEvents(ctx, &pb.ListEventsRequest{})) },
		"history":   func() string { return reason(r.Admin.ListHistory(ctx, &pb.ListHistoryRequest{EventId: "e"})) },
		"an audit":  func() string { return reason(r.Admin.Audit(ctx, &pb.AuditRequest{EventId: "e"})) },
		"limits":    func() string { return reason(r.Admin.ListRateLimits(ctx, &pb.ListRateLimitsRequest{})) },
		"an apply":  func() string { return reason(r.TryApply(r.Event(harness.OneTicket(1)))) },
	}
	for name, call := range calls {
		require.NotEqual(t, "DATABASE_UNAVAILABLE", call(), name)
	}
	for _, s := range sent.Statements() {
		if strings.Contains(s.SQL, "SELECT") && s.Tag != tag.Doctor && s.Tag != tag.Session {
			assert.True(t, s.Checked, "a proxy that splits reads from writes could answer this from a standby: %v", s)
		}
	}

	undo := setGlobal(c, "read_only", "ON")
	for name, call := range calls {
		assert.Equal(t, "DATABASE_UNAVAILABLE", call(), name)
	}
	r.AwaitHealth("NOT_SERVING")
	undo()
	r.AwaitHealth("SERVING")
	assert.Equal(t, "SOLD_OUT", calls["a refusal"]())
}

func testPrivilegedCommit(c *harness.Cluster, _ mysqld) {
	r := c.Replica(harness.WithoutLog)
	r.Apply(harness.Plenty)
	decided := c.Decided(func() string { return r.Buy("o", "ann", "t=1") })
	setGlobal(c, "read_only", "ON") // This doesn't hold for root, as whom the replica logs in.
	assert.Equal(c.T, "DATABASE_UNAVAILABLE", decided())
	assert.Zero(c.T, c.Count("reservations"))
}

func testStartWhileReadOnly(c *harness.Cluster, _ mysqld) {
	first := c.Replica(harness.WithoutLog)
	first.Apply(harness.Plenty)
	first.SetRateLimit(c.T.Context(), `limit_id: "one" calls: 1 period {seconds: 3600}`)
	undo := setGlobal(c, "read_only", "ON")
	r := c.Replica(harness.WithoutLog)
	health, err := healthpb.NewHealthClient(r.Conn).Check(c.T.Context(), &healthpb.HealthCheckRequest{})
	require.NoError(c.T, err)
	assert.Equal(c.T, healthpb.HealthCheckResponse_NOT_SERVING, health.GetStatus())

	undo()
	r.AwaitHealth("SERVING")
	assert.Equal(c.T, "OK", r.Buy("first", "ann", "t=1"))
	assert.Equal(c.T, "RATE_LIMITED", r.Buy("second", "ann", "t=1"))
}
