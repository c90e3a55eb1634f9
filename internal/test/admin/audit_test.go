package admin_test

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// stage gives the cluster a new event with rows in every table, and returns its audit.
func stage(c *harness.Cluster, id string) *pb.AuditResponse {
	c.T.Helper()
	c.EventID = id
	c.Proxy.SetClock(harness.March(1, 0))
	c.B.Apply(`
per_user_limit: 9
pools: [{pool_id: p, capacity: 100, shard_count: 2}]
tickets:
  - {ticket_id: t, capacity: 40, shard_count: 4, draws: [{pool_id: p, units: 2}]}
  - {ticket_id: d, shard_count: 2, daily_release: {first_day: 2027-02-28, days: 9, time: "00:00", time_zone: UTC, quantity: 10}}`)
	c.A.MustBuy("sold", "t=3")
	c.A.MustBuy("daily", "d=2")
	c.A.MustHold("held", "t=1")
	require.Equal(c.T, "OK", c.A.Return("sold", "r", "t=1"))
	clean := c.B.Audit()
	require.True(c.T, clean.GetOk())
	return clean
}

// plant runs a statement in which "@" stands for the event's id.
func plant(c *harness.Cluster, statement string) {
	c.T.Helper()
	c.Change(strings.ReplaceAll(statement, "@", "'"+c.EventID+"'"))
}

// discard removes an event that is beyond repair, ahead of the closing audit.
func discard(c *harness.Cluster) { plant(c, "DELETE FROM events WHERE event_id = @") }

func TestDriftInCountersIsFoundAndRepaired(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	for i, tc := range []struct{ drift, problem string }{
		{
			"UPDATE stock SET remaining = remaining + 5 WHERE event_id = @ AND resource_id = 't' AND row_no = 1",
			"ticket t: stock rows hold 42",
		},
		{"UPDATE stock SET remaining = 0 WHERE event_id = @ AND resource_id = 'p'", "pool p: stock rows hold 0"},
		{"DELETE FROM stock WHERE event_id = @ AND row_no = 0", "expected 4 stock rows, found 3"},
		{"DELETE FROM stock WHERE event_id = @", "expected 2 stock rows, found 0"},
		{"UPDATE stock SET row_no = -1 WHERE event_id = @ AND row_no = 3", "wrong number or fence"},
		{"UPDATE stock SET fence = 1 WHERE event_id = @ AND row_no = 1", "wrong number or fence"},
		{
			"INSERT INTO stock (event_id, resource_id, row_no, remaining, fence) VALUES (@, 'ghost', 0, 5, 1)",
			"ghost: expected 0 stock rows",
		},
		{"UPDATE events SET fence = fence - 1 WHERE event_id = @", "wrong number or fence"},
		{"UPDATE allowances SET used = 7 WHERE event_id = @ AND scope = 't'", `user "sold": the allowance for ticket t counts 7`},
		{"UPDATE allowances SET used = -1 WHERE event_id = @ AND period > 0", "ticket d on 2027-03-01 counts -1"},
		{"DELETE FROM allowances WHERE event_id = @", `user "held": the allowance for ticket t counts 0`},
		{"INSERT INTO allowances VALUES (@, 'who?''s this', 't', 0, 1, 1)", "who?'s this"},
		{"UPDATE ledger SET units = units + 1 WHERE event_id = @ AND resource_id = 'p'", "pool p: the ledger has 101 released"},
		{"DELETE FROM ledger WHERE event_id = @ AND kind = 'LAPSE'", "ticket d: the ledger has 0 lapsed"},
		{"INSERT INTO ledger VALUES (@, '2027-03-01', 1, 'ghost', 'RELEASE', 0, 5)", "ghost: the ledger has 5 released"},
	} {
		clean := stage(c, fmt.Sprint("e", i))
		plant(c, tc.drift)
		found := c.B.Audit()
		assert.False(t, found.GetOk(), tc.drift)
		assert.Contains(t, strings.Join(found.GetProblems(), "\n"), tc.problem)

		repaired := c.B.Repair()
		assert.NotEmpty(t, repaired.GetRepairs(), tc.drift)
		assert.Equal(t, repaired.GetRepairs(), c.A.History()[1].GetChanges())
		repaired.Repairs = nil
		assert.True(t, proto.Equal(clean, repaired), "%s: %v", tc.drift, repaired)
		assert.Equal(t, "OK", c.A.Buy(c.NewID(), "sold", "t=7"), tc.drift)
		assert.Empty(t, c.B.Repair().GetRepairs())
	}
}

func TestDriftInRecordsIsFound(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	const sold = " WHERE event_id = @ AND reservation_id = 'sold'"
	for i, tc := range []struct {
		drift, problem string
		mended         bool // by bringing the counters into agreement with the records
	}{
		{"DELETE FROM reservations WHERE event_id = @ AND reservation_id = 'held'", "stock rows hold 37, but", true},
		{"UPDATE reservations SET user_id = 'other'" + sold, `user "other"`, true},
		{"UPDATE events SET settings = REPLACE(settings, ':40,', ':41,') WHERE event_id = @", "the settings give 41", true},
		{
			`UPDATE events SET releases = REPLACE(releases, '"released":20', '"released":21') WHERE event_id = @`,
			"the settings give 21", true,
		},
		{"UPDATE reservations SET state = 'CANCELLED'" + sold, "the state CANCELLED contradicts", false},
		{"UPDATE reservations SET items = REPLACE(items, ':3', ':50')" + sold, "ticket t: oversold by 10", false},
		{"DELETE FROM reservations" + sold, "1 returns are stored, but reservations account for 0", false},
		{"DELETE FROM ticket_returns" + sold, "its returns add up to 0", false},
		{"UPDATE ticket_returns SET items = REPLACE(items, ':1', ':2')" + sold, "its returns add up to 2", false},
		{`INSERT INTO ticket_returns VALUES (@, 'sold', 'x', 0, '[{"ticket":"d","quantity":1}]', '2027-03-01', NULL)`, `return "x"`, false},
		{"INSERT INTO ticket_returns VALUES (@, 'sold', 'x', 0, 'junk', '2027-03-01', NULL)", `return "x"`, false},
		{"UPDATE events SET settings = 'junk' WHERE event_id = @", "damaged in the database", false},
		{`UPDATE events SET settings = REPLACE(settings, '"units":2', '"units":0') WHERE event_id = @`, "draws[0].units is 0", false},
	} {
		stage(c, fmt.Sprint("e", i))
		plant(c, tc.drift)
		found := c.B.Audit()
		assert.False(t, found.GetOk(), tc.drift)
		assert.Contains(t, strings.Join(found.GetProblems(), "\n"), tc.problem)
		assert.Equal(t, tc.mended, c.B.Repair().GetOk(), tc.drift)
		discard(c)
	}
}

func TestARepairNeverResellsWhatItCannotCount(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	c.B.Apply(harness.OneTicket(3))
	c.A.MustBuy("o", "t=3")
	for _, items := range []string{"junk", `[{"ticket":"unknown","quantity":3}]`, `[{"ticket":"t","quantity":-3}]`} {
		c.Change("UPDATE reservations SET items = ?", items)
		report := c.B.Repair()
		assert.Contains(t, strings.Join(report.GetProblems(), "\n"), `reservation "o": its items are unreadable`)
		assert.Empty(t, report.GetRepairs())
		assert.Equal(t, "SOLD_OUT", c.A.Buy(c.NewID(), "u", "t=1"))
	}
	c.Change(`UPDATE reservations SET items = '[{"ticket":"t","quantity":3}]'`)
}

func TestAnAuditOfSeveralPagesReadsOneSnapshot(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	c.B.Apply(harness.OneTicket(3000))
	c.Fill(2100)
	for i := range 20 { // one user's orders straddle the first page's end
		require.Equal(t, "OK", c.A.Buy(strconv.Itoa(i), "buyer of order-00990", "t=1"))
	}

	secondPage := c.HoldCall(dbtest.Next(tag.AuditReservations).Skip(1), func() string {
		resp, err := c.B.Admin.Audit(t.Context(), &pb.AuditRequest{EventId: c.EventID})
		return fmt.Sprint(resp.GetProblems(), err, cmp.Or(resp.GetTickets()...).GetSold())
	})
	c.A.MustBuy("placed later", "t=5")
	require.Equal(t, "OK", c.A.ReturnAll("order-02000", "r"))
	c.B.Apply(harness.OneTicket(4000))
	assert.Equal(t, "[] <nil> 2120", secondPage())

	c.Change("DELETE FROM allowances")
	problems := c.B.Audit().GetProblems()
	assert.Equal(t, "and 2000 more problems", problems[len(problems)-1])
	assert.Equal(t, []string{"allowances: recounted 2000", "allowances: recounted 100"}, c.B.Repair().GetRepairs())
}

func TestAuditAndRepairDuringASale(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	c.B.Apply(harness.OneTicket(1_000_000))
	clean := func() { assert.Empty(t, c.B.Audit().GetProblems()) }
	drift := func() {
		c.Change("UPDATE stock SET remaining = remaining + 7 WHERE event_id = 'e' AND resource_id = 't' AND row_no = 3")
		c.Change("UPDATE allowances SET used = used + 1 WHERE event_id = 'e' AND user_id = 'order-00001' AND scope = 't' AND period = 0")
		assert.Len(t, c.B.Audit().GetProblems(), 2)
	}
	repair := func() { assert.Empty(t, c.B.Repair().GetProblems()) }
	sold := c.Trade(clean, clean, drift, repair, drift, repair, clean)
	c.B.AssertBalance("t", harness.Balance{Released: 1_000_000, Available: 1_000_000 - sold, Sold: sold})
}

func TestTwoRepairsCorrectADriftOnce(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	c.B.Apply(harness.OneTicket(10))
	c.A.MustBuy("o", "t=4")
	c.Change("UPDATE stock SET remaining = 0")
	c.Change("DELETE FROM allowances")

	// Both have audited, and found the same drift, before either corrects it.
	slow := c.HoldCall(dbtest.Next(tag.EditLockEvent), func() string {
		resp, err := c.A.Admin.Audit(t.Context(), &pb.AuditRequest{EventId: c.EventID, Repair: true})
		return fmt.Sprint(resp.GetOk(), resp.GetRepairs(), err)
	})
	assert.Equal(t, []string{"stock of t: rewrote its rows, 0 -> 6", "allowances: recounted 1"}, c.B.Repair().GetRepairs())
	assert.Equal(t, "true [] <nil>", slow())
	c.B.AssertBalance("t", harness.Balance{Released: 10, Available: 6, Sold: 4})
}
