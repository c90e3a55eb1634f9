package server_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/servertest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// queueRepair checks that an audit names a problem, and that a repair clears it.
func queueRepair(q *queueRig, problem string) {
	q.t.Helper()
	found, err := q.b.Admin.Audit(q.ctx, &pb.AuditRequest{EventId: "e"})
	require.NoError(q.t, err)
	assert.False(q.t, found.GetOk())
	assert.Contains(q.t, strings.Join(found.GetProblems(), "\n"), problem)

	repaired, err := q.b.Admin.Audit(q.ctx, &pb.AuditRequest{EventId: "e", Repair: true})
	require.NoError(q.t, err)
	require.Empty(q.t, repaired.GetProblems())
	assert.NotEmpty(q.t, repaired.GetRepairs())
}

func TestQueueDriftIsRepaired(t *testing.T) {
	t.Parallel()
	const first = " WHERE reservation_id = 'first'"
	for name, tt := range map[string]struct{ drift, problem string }{
		"entry lost":     {"DELETE FROM queue" + first, "missing from the line"},
		"entry moved":    {"UPDATE queue SET position = position + 9" + first, "missing from the line"},
		"wrong strand":   {"UPDATE queue SET strand = 't=x,,=' " + first, "matches no queued reservation"},
		"stray entry":    {"INSERT INTO queue VALUES ('e', '', 1, 'nobody')", "matches no queued reservation"},
		"allowance lost": {"DELETE FROM allowances WHERE scope = '~queue'", "queued orders counts 0"},
		"allowance high": {"UPDATE allowances SET used = 20 WHERE scope = '~queue'", "queued orders counts 20"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			q := queueSale(t, "tickets: [{ticket_id: t, capacity: 0}, {ticket_id: u, capacity: 1}]")
			q.wait("first", "t=1")
			q.wait("second", "t=1")
			q.exec(tt.drift)
			assert.Equal(t, servertest.OK, q.reserve(q.b, "direct", "u=1"), "drift in the line stops no sale")
			queueRepair(q, tt.problem)

			q.apply("tickets: [{ticket_id: t, capacity: 1}, {ticket_id: u, capacity: 1}]")
			assert.Equal(t, "HELD", q.result("first"))
			assert.Equal(t, "QUEUED", q.outcome("second"))
		})
	}
}

// What is lost from a feed can't be put back. A repair keeps all that follows the
// damage, and readers who would skip any of it are told so.
func TestFeedDriftIsRepaired(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		drift    string
		kept     int // the first of five changes
		newEpoch bool
	}{
		"first lost":        {drift: "DELETE FROM changes WHERE seq <= 2", kept: 2},
		"middle lost":       {drift: "DELETE FROM changes WHERE seq = 3", kept: 3},
		"last lost":         {drift: "DELETE FROM changes WHERE seq = 5", kept: 5},
		"number used twice": {drift: "UPDATE changes SET seq = 3 WHERE seq = 2", kept: 3},
		"unreadable":        {drift: "UPDATE changes SET reservations = 'oops' WHERE seq = 2", kept: 2},
		"last_seq low":      {drift: "UPDATE feeds SET last_seq = 2"},
		"trimmed_seq high":  {drift: "UPDATE feeds SET trimmed_seq = 4"},
		"head lost":         {drift: "DELETE FROM feeds", newEpoch: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			q := queueSale(t, queueOneTicket(9))
			cursors := feedHolds(q, 5)
			q.exec(tt.drift)
			queueRepair(q, "change feed")

			q.hold("o5", "t=1")
			change := func(i int) string { return fmt.Sprintf("o%d HELD v1", i) }
			reader := feedOpen(q, q.b, "")
			for i := tt.kept; i <= 5; i++ {
				reader.expect(change(i))
			}
			for i, cursor := range cursors {
				want := change(i + 1)
				if i+1 < tt.kept || tt.newEpoch {
					want = "CURSOR_EXPIRED"
				}
				feedOpen(q, q.b, cursor).expect(want)
			}
		})
	}
}

func queueRequirePurged(q *queueRig) {
	q.t.Helper()
	for _, table := range []string{"reservations", "queue", "changes", "feeds", "allowances"} {
		assert.Zero(q.t, q.count(table+" WHERE event_id = 'e'"), table)
	}
}

func TestQueueIsPurgedWithItsEvent(t *testing.T) {
	t.Parallel()
	q := queueSale(t, queueOneTicket(0))
	q.a.Apply("{event_id: other, " + queueOneTicket(0) + "}")
	neighbour := queueOrder("o", "t=1", queueLongWait)
	neighbour.EventId = "other"
	q.submit(q.a, neighbour)
	q.wait("o", "t=1")
	q.settle("marker")

	q.remove()
	queueRequirePurged(q)
	for _, table := range []string{"reservations", "queue", "changes", "feeds", "allowances"} {
		assert.Equal(t, 1, q.count(table), table)
	}
}

func TestQueueTakesNoOrderOnceItsEventIsDeleted(t *testing.T) {
	t.Parallel()
	for name, call := range map[string]func(*queueRig) string{
		"submit": func(q *queueRig) string { return q.try(q.b, queueOrder("late", "t=1", 0)) },
		"cancel": func(q *queueRig) string {
			_, err := q.b.Cancel(q.ctx, &pb.CancelRequest{EventId: "e", ReservationId: "late", AllowMissing: true})
			return servertest.Reason(err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			q := queueSale(t, queueOneTicket(1))
			caught, release := q.block(1, "INSERT INTO reservations")
			result := make(chan string, 1)
			go func() { result <- call(q) }()
			q.await(caught)
			q.remove()
			release()
			assert.Equal(t, "EVENT_NOT_FOUND", <-result)
			queueRequirePurged(q)
		})
	}
}
