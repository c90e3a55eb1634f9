package server_test

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/stockshard/stockshard/internal/test/servertest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// stage gives the venue a new event with rows in every table, and returns its audit.
func (v *venue) stage(id string) *pb.AuditResponse {
	v.t.Helper()
	v.id = id
	v.Proxy.SetClock(venueTime(1, 0))
	v.apply(`
per_user_limit: 9
pools: [{pool_id: p, capacity: 100, shard_count: 2}]
tickets:
  - {ticket_id: t, capacity: 40, shard_count: 4, draws: [{pool_id: p, units: 2}]}
  - {ticket_id: d, shard_count: 2, daily_release: {first_day: 2027-02-28, days: 9, time: "00:00", time_zone: UTC, quantity: 10}}`)
	v.sell("sold", "t", 3)
	v.sell("daily", "d", 2)
	v.hold("held", "t", 1)
	require.Equal(v.t, servertest.OK, v.giveBack("sold", "r", servertest.Item("t", 1)))
	clean := v.audit(false)
	require.True(v.t, clean.GetOk())
	return clean
}

// plant runs a statement in which "@" stands for the event's id.
func (v *venue) plant(statement string) {
	v.t.Helper()
	v.exec(strings.ReplaceAll(statement, "@", "'"+v.id+"'"))
}

// discard removes an event that is beyond repair, ahead of the closing audit.
func (v *venue) discard() { v.plant("DELETE FROM events WHERE event_id = @") }

func TestDriftInCountersIsFoundAndRepaired(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	for i, c := range []struct{ drift, problem string }{
		{"UPDATE stock SET remaining = remaining + 5 WHERE event_id = @ AND resource_id = 't' AND row_no = 1", "ticket t: stock rows hold 42"},
		{"UPDATE stock SET remaining = 0 WHERE event_id = @ AND resource_id = 'p'", "pool p: stock rows hold 0"},
		{"DELETE FROM stock WHERE event_id = @ AND row_no = 0", "expected 4 stock rows, found 3"},
		{"DELETE FROM stock WHERE event_id = @", "expected 2 stock rows, found 0"},
		{"UPDATE stock SET row_no = -1 WHERE event_id = @ AND row_no = 3", "wrong number or fence"},
		{"UPDATE stock SET fence = 1 WHERE event_id = @ AND row_no = 1", "wrong number or fence"},
		{"INSERT INTO stock (event_id, resource_id, row_no, remaining, fence) VALUES (@, 'ghost', 0, 5, 1)", "ghost: expected 0 stock rows"},
		{"UPDATE events SET fence = fence - 1 WHERE event_id = @", "wrong number or fence"},
		{"UPDATE allowances SET used = 7 WHERE event_id = @ AND scope = 't'", `user "sold": the allowance for ticket t counts 7`},
		{"UPDATE allowances SET used = -1 WHERE event_id = @ AND period > 0", "ticket d on 2027-03-01 counts -1"},
		{"DELETE FROM allowances WHERE event_id = @", `user "held": the allowance for ticket t counts 0`},
		{"INSERT INTO allowances VALUES (@, 'who?''s this', 't', 0, 1, 1)", "who?'s this"},
		{"UPDATE ledger SET units = units + 1 WHERE event_id = @ AND resource_id = 'p'", "pool p: the ledger has 101 released"},
		{"DELETE FROM ledger WHERE event_id = @ AND kind = 'LAPSE'", "ticket d: the ledger has 0 lapsed"},
		{"INSERT INTO ledger VALUES (@, '2027-03-01', 1, 'ghost', 'RELEASE', 0, 5)", "ghost: the ledger has 5 released"},
	} {
		clean := v.stage(fmt.Sprint("e", i))
		v.plant(c.drift)
		found := v.audit(false)
		assert.False(t, found.GetOk(), c.drift)
		assert.Contains(t, strings.Join(found.GetProblems(), "\n"), c.problem)

		repaired := v.audit(true)
		assert.NotEmpty(t, repaired.GetRepairs(), c.drift)
		assert.Equal(t, repaired.GetRepairs(), v.history()[1].GetChanges())
		repaired.Repairs = nil
		assert.True(t, proto.Equal(clean, repaired), "%s: %v", c.drift, repaired)
		assert.Equal(t, servertest.OK, v.buy("sold", "t", 7), c.drift)
		assert.Empty(t, v.audit(true).GetRepairs())
	}
}

func TestDriftInRecordsIsFound(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	const sold = " WHERE event_id = @ AND reservation_id = 'sold'"
	for i, c := range []struct {
		drift, problem string
		mended         bool // by bringing the counters into line with the records
	}{
		{"DELETE FROM reservations WHERE event_id = @ AND reservation_id = 'held'", "stock rows hold 37, but", true},
		{"UPDATE reservations SET user_id = 'other'" + sold, `user "other"`, true},
		{"UPDATE events SET settings = REPLACE(settings, ':40,', ':41,') WHERE event_id = @", "the settings give 41", true},
		{`UPDATE events SET releases = REPLACE(releases, '"released":20', '"released":21') WHERE event_id = @`, "the settings give 21", true},
		{"UPDATE reservations SET state = 'CANCELLED'" + sold, "the state CANCELLED contradicts", false},
		{"UPDATE reservations SET items = REPLACE(items, ':3', ':50')" + sold, "ticket t: oversold by 10", false},
		{"DELETE FROM reservations" + sold, "1 returns are stored, but reservations account for 0", false},
		{"DELETE FROM ticket_returns" + sold, "its returns add up to 0", false},
		{"UPDATE ticket_returns SET items = REPLACE(items, ':1', ':2')" + sold, "its returns add up to 2", false},
		{`INSERT INTO ticket_returns VALUES (@, 'sold', 'x', 0, '[{"ticket":"d","quantity":1}]', '2027-03-01')`, `return "x"`, false},
		{"INSERT INTO ticket_returns VALUES (@, 'sold', 'x', 0, 'junk', '2027-03-01')", `return "x"`, false},
		{"UPDATE events SET settings = 'junk' WHERE event_id = @", "damaged in the database", false},
		{`UPDATE events SET settings = REPLACE(settings, '"units":2', '"units":0') WHERE event_id = @`, "draws[0].units is 0", false},
	} {
		v.stage(fmt.Sprint("e", i))
		v.plant(c.drift)
		found := v.audit(false)
		assert.False(t, found.GetOk(), c.drift)
		assert.Contains(t, strings.Join(found.GetProblems(), "\n"), c.problem)
		assert.Equal(t, c.mended, v.audit(true).GetOk(), c.drift)
		v.discard()
	}
}

func TestARepairNeverResellsWhatItCannotCount(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	v.apply(eventOfCapacity, 3)
	v.sell("o", "t", 3)
	for _, items := range []string{"junk", `[{"ticket":"unknown","quantity":3}]`, `[{"ticket":"t","quantity":-3}]`} {
		v.exec("UPDATE reservations SET items = ?", items)
		report := v.audit(true)
		assert.Contains(t, strings.Join(report.GetProblems(), "\n"), `reservation "o": its items are unreadable`)
		assert.Empty(t, report.GetRepairs())
		assert.Equal(t, "SOLD_OUT", v.buy("u", "t", 1))
	}
	v.exec(`UPDATE reservations SET items = '[{"ticket":"t","quantity":3}]'`)
}

func TestDamagedSettingsAreNamed(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	v.apply(eventOfCapacity, 3)
	v.exec("UPDATE events SET settings = 'junk'")
	_, err := v.a.Admin.ListEvents(t.Context(), &pb.ListEventsRequest{})
	assert.Equal(t, "INTERNAL", servertest.Reason(err))
	require.ErrorContains(t, err, `event "e" is damaged in the database`)
	v.discard()
}

func TestAnAuditOfSeveralPagesReadsOneSnapshot(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	v.apply(eventOfCapacity, 3000)
	v.fill(2100, "t")
	for i := range 20 { // one user's orders straddle the first page's end
		require.Equal(t, servertest.OK, v.a.Buy(v.id, strconv.Itoa(i), "buyer of order-00990", servertest.Item("t", 1)))
	}

	secondPage := v.snare("by_user.*user_id > 'buyer").during(func() string {
		resp, err := v.b.Admin.Audit(t.Context(), &pb.AuditRequest{EventId: v.id})
		return fmt.Sprint(resp.GetProblems(), err, cmp.Or(resp.GetTickets()...).GetSold())
	})
	v.sell("placed later", "t", 5)
	require.Equal(t, servertest.OK, v.giveBack("order-02000", "r"))
	v.apply(eventOfCapacity, 4000)
	assert.Equal(t, "[] <nil> 2120", secondPage())

	v.exec("DELETE FROM allowances")
	problems := v.audit(false).GetProblems()
	assert.Equal(t, "and 2000 more problems", problems[len(problems)-1])
	assert.Equal(t, []string{"allowances: recounted 2000", "allowances: recounted 100"}, v.audit(true).GetRepairs())
}

func TestAuditAndRepairDuringASale(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	v.apply(eventOfCapacity, 1_000_000)
	clean := func() { assert.Empty(t, v.audit(false).GetProblems()) }
	drift := func() {
		v.exec("UPDATE stock SET remaining = remaining + 7 WHERE event_id = 'e' AND resource_id = 't' AND row_no = 3")
		v.exec("UPDATE allowances SET used = used + 1 WHERE event_id = 'e' AND user_id = 'order-00001' AND scope = 't' AND period = 0")
		assert.Len(t, v.audit(false).GetProblems(), 2)
	}
	repair := func() { assert.Empty(t, v.audit(true).GetProblems()) }
	sold := v.trade("t", clean, clean, drift, repair, drift, repair, clean)
	v.assertBalance("t", servertest.Balance{Released: 1_000_000, Available: 1_000_000 - sold, Sold: sold})
}

func TestTwoRepairsCorrectADriftOnce(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	v.apply(eventOfCapacity, 10)
	v.sell("o", "t", 4)
	v.exec("UPDATE stock SET remaining = 0")
	v.exec("DELETE FROM allowances")

	// Both have audited, and found the same drift, before either corrects it.
	slow := v.snare("FROM `events` .* FOR UPDATE").during(func() string {
		resp, err := v.a.Admin.Audit(t.Context(), &pb.AuditRequest{EventId: v.id, Repair: true})
		return fmt.Sprint(resp.GetOk(), resp.GetRepairs(), err)
	})
	assert.Equal(t, []string{"stock of t: rewrote its rows, 0 -> 6", "allowances: recounted 1"}, v.audit(true).GetRepairs())
	assert.Equal(t, "true [] <nil>", slow())
	v.assertBalance("t", servertest.Balance{Released: 10, Available: 6, Sold: 4})
}
