package event_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestCapacityStopsAtWhatIsHeldAndSold(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	c.B.Apply(harness.OneTicket(64))
	c.A.MustBuy("sold", "t=44")
	c.A.MustHold("held", "t=2")

	err := refusal(c, harness.OneTicket(16))
	assert.Equal(t, "CAPACITY_BELOW_TAKEN", harness.Reason(err))
	assert.Equal(t, map[string]string{"ticket_id": "t", "taken": "46"}, harness.Info(err).GetMetadata())
	require.ErrorContains(t, err, "46 held and sold")

	assert.Equal(t, []string{"ticket t: capacity: 64 -> 46"}, c.B.Apply(harness.OneTicket(46)).GetChanges())
	assert.Equal(t, map[string]int{"SOLD_OUT": 2}, c.RushBuyers(2, "t=1"))
	c.B.Apply(harness.OneTicket(50))
	assert.Equal(t, map[string]int{"OK": 4}, c.RushBuyers(4, "t=1"))
	c.B.AssertBalance("t", harness.Balance{Released: 50, Held: 2, Sold: 48})
}

func TestApplyingAnEventBackKeepsItsSales(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	c.B.Apply(dailyEvent(2, "10:00", 10, true) + "\n  - {ticket_id: fixed, capacity: 100}")
	read := c.A.GetEvent().GetEvent()
	c.Proxy.SetClock(harness.March(1, 10))
	c.A.MustBuy("o", "fixed=5")
	c.A.MustBuy("p", "t=1")

	resp, err := c.B.TryApply(read)
	require.NoError(t, err, "sales and releases leave the etag alone")
	assert.Empty(t, resp.GetChanges())
	read.PerUserLimit = 9
	_, err = c.B.TryApply(read)
	require.NoError(t, err)
	c.B.AssertBalance("fixed", harness.Balance{Released: 100, Available: 95, Sold: 5})
	c.B.AssertBalance("t", harness.Balance{Released: 10, Available: 9, Sold: 1})
}

// applyAtOnce sends n events to both replicas, and counts the refusals and changes.
func applyAtOnce(c *harness.Cluster, n int, event func(i int) *pb.Event) map[string]int {
	return harness.Rush(n, func(i int) string {
		resp, err := c.Either(i).TryApply(event(i))
		return fmt.Sprintf("%s, %d changes", harness.Reason(err), len(resp.GetChanges()))
	})
}

func TestTheSameChangeOnTwoReplicasIsMadeOnce(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	create, raise := c.B.Event(harness.OneTicket(100)), c.B.Event(harness.OneTicket(150))
	assert.Equal(t, map[string]int{"OK, 2 changes": 1, "OK, 0 changes": 7}, applyAtOnce(c, 8, func(int) *pb.Event { return create }))
	assert.Equal(t, map[string]int{"OK, 1 changes": 1, "OK, 0 changes": 7}, applyAtOnce(c, 8, func(int) *pb.Event { return raise }))
	c.B.AssertBalance("t", harness.Balance{Released: 150, Available: 150})
	assert.Len(t, c.A.History(), 2)
}

func TestACreationThatLosesTheRaceBecomesAnUpdate(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	late := c.B.Event("tickets: [{ticket_id: t, capacity: 7, shard_count: 2}]")
	inFlight := c.HoldCall(dbtest.Next(tag.EditWriteEvent), func() string {
		resp, err := c.B.TryApply(late)
		return fmt.Sprint(resp.GetChanges(), err)
	})
	c.B.Apply(harness.TicketOnRows(100, 16))
	c.A.MustBuy("o", "t=5")
	assert.Equal(t, "[ticket t: capacity: 100 -> 7 ticket t: shard_count: 16 -> 2] <nil>", inFlight())
	c.B.AssertBalance("t", harness.Balance{Released: 7, Available: 2, Sold: 5})
}

func TestAnApplyWithALostReplyIsSafeToRepeat(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	c.B.Apply(harness.OneTicket(100))
	raise := c.B.Event(harness.OneTicket(150))
	inFlight := c.HoldCall(dbtest.Next(tag.EditHistory), func() string {
		_, err := c.B.TryApply(raise)
		return harness.Reason(err)
	})
	c.Proxy.Drop(t, dbtest.Next(tag.Edit.Commit()), dbtest.DropReply)
	assert.Equal(t, "DATABASE_UNAVAILABLE", inFlight())
	assert.Empty(t, c.B.Apply(harness.OneTicket(150)).GetChanges())
	c.B.AssertBalance("t", harness.Balance{Released: 150, Available: 150})
}

func TestAnEtagLetsOneOfSeveralEditsThrough(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	assert.Equal(t, "STALE_ETAG", harness.Reason(refusal(c, "etag: abc\n"+harness.OneTicket(1))), "there is no event yet")
	read := c.B.Apply(harness.OneTicket(100)).GetEvent()

	assert.Equal(t, map[string]int{"OK, 1 changes": 1, "STALE_ETAG, 0 changes": 5}, applyAtOnce(c, 6, func(i int) *pb.Event {
		edit := proto.CloneOf(read)
		edit.PerUserLimit = int64(1 + i)
		return edit
	}))
	_, err := c.B.TryApply(read)
	assert.Equal(t, codes.Aborted, status.Code(err))
}

func TestADryRunChangesNothing(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	dryRun := func(capacity int) ([]string, string) {
		resp, err := c.A.Admin.ApplyEvent(t.Context(), &pb.ApplyEventRequest{
			Event: c.B.Event(harness.OneTicket(capacity)), ValidateOnly: true,
		})
		return resp.GetChanges(), harness.Reason(err)
	}
	changes, _ := dryRun(10)
	assert.Equal(t, []string{"create event e: hold_ttl 10m, max_hold_ttl 1h", "add ticket t: capacity 10, shard_count 1"}, changes)
	assert.Equal(t, "EVENT_NOT_FOUND", c.A.Buy(c.NewID(), "u", "t=1"))
	assert.Equal(t, changes, c.B.Apply(harness.OneTicket(10)).GetChanges())

	changes, _ = dryRun(20)
	assert.Equal(t, []string{"ticket t: capacity: 10 -> 20"}, changes)
	assert.Equal(t, map[string]int{"OK": 10, "SOLD_OUT": 2}, c.RushBuyers(12, "t=1"))
	_, reason := dryRun(9)
	assert.Equal(t, "CAPACITY_BELOW_TAKEN", reason)
	assert.Len(t, c.A.History(), 1)
}

func TestOmittedFieldsResetExceptThoseSetLive(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	c.B.Apply("paused: true\nhold_ttl: 90s\ntickets: [{ticket_id: t, capacity: 9, shard_count: 3, hot: true, max_per_order: 2}]")
	assert.Equal(t, []string{"hold_ttl: 1m30s -> 10m", "ticket t: max_per_order: 2 -> none"}, c.B.Apply(harness.OneTicket(9)).GetChanges())
	assert.Equal(t, []string{"paused: true -> false", "ticket t: hot: true -> false"},
		c.B.Apply("paused: false\ntickets: [{ticket_id: t, capacity: 9, hot: false}]").GetChanges())
}

func TestATicketWithSalesKeepsItsPlaceAndItsSource(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	const event = "pools: [{pool_id: p, capacity: 10}]\ntickets: [{ticket_id: stays, capacity: 1}, %s]"
	const drawing = "{ticket_id: t, draws: [{pool_id: p, units: 2}], %s}"
	c.B.Apply(fmt.Sprintf(event, fmt.Sprintf(drawing, "")))
	c.A.MustHold("o", "t=3")

	for _, ticket := range []string{
		"",
		"{ticket_id: T, draws: [{pool_id: p, units: 2}]}",
		"{ticket_id: t, draws: [{pool_id: p, units: 1}]}",
		"{ticket_id: t, capacity: 10}",
		fmt.Sprintf(drawing, "daily_release: {first_day: 2027-03-01, days: 1, time: '00:00', time_zone: UTC, quantity: 9}"),
	} {
		err := refusal(c, fmt.Sprintf(event, ticket))
		assert.Equal(t, "TICKET_HAS_SALES", harness.Reason(err), ticket)
		assert.Equal(t, "t", harness.Info(err).GetMetadata()["ticket_id"])
	}

	assert.Equal(t, "CAPACITY_BELOW_TAKEN", harness.Reason(refusal(c, fmt.Sprintf(event, fmt.Sprintf(drawing, "capacity: 2")))))
	c.B.Apply(fmt.Sprintf(event, fmt.Sprintf(drawing, "capacity: 4")))
	c.B.AssertBalance("t", harness.Balance{Released: 4, Available: 1, Held: 3})
	c.B.Apply(fmt.Sprintf(event, fmt.Sprintf(drawing, "")))
	c.B.AssertBalance("t", harness.Balance{Released: 5, Available: 2, Held: 3})

	c.Expire("o")
	assert.Equal(t, []string{"remove ticket t", "remove pool p"}, c.B.Apply("tickets: [{ticket_id: stays, capacity: 1}]").GetChanges())
	assert.Equal(t, "TICKET_NOT_FOUND", c.A.Reacquire("o"))
	c.B.Apply(fmt.Sprintf(event, "{ticket_id: t, capacity: 3}"))
	assert.Equal(t, "OK", c.A.Reacquire("o"))
	c.B.AssertBalance("t", harness.Balance{Released: 3, Sold: 3})
	c.B.AssertBalance("p", harness.Balance{Released: 10, Available: 10})
}

func TestALoweredLimitLetsHoldsExpire(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	const event = "per_user_limit: %d\ntickets: [{ticket_id: t, capacity: 10, per_user_limit: %[1]d}]"
	c.B.Apply(fmt.Sprintf(event, 4))
	c.A.MustHold("u", "t=1")
	c.Proxy.Advance(time.Minute)
	require.Equal(t, "OK", c.A.Hold("kept", "u", "t=3"))

	c.B.Apply(fmt.Sprintf(event, 2))
	c.Expire("u")
	assert.Equal(t, "USER_LIMIT", c.A.Buy(c.NewID(), "u", "t=1"))
	assert.Equal(t, "OK", c.A.Confirm("kept"))
	assert.Equal(t, "OK", c.A.Return("kept", "r", "t=2"))
	assert.Equal(t, "USER_LIMIT", c.A.Buy(c.NewID(), "u", "t=2"))
	assert.Equal(t, "OK", c.A.Buy(c.NewID(), "u", "t=1"))
	c.B.AssertBalance("t", harness.Balance{Released: 10, Available: 8, Sold: 2})
}

func TestLimitsAndExemptionsSetInMidSaleCountEarlierOrders(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	const event = `
per_user_limit: %d
tickets:
  - {ticket_id: seat, capacity: 100, per_user_limit: %d}
  - {ticket_id: parking, capacity: 100, exempt_from_event_limit: %t}`
	wins := func(tickets ...string) int {
		answers := harness.Rush(12, func(i int) string {
			return c.Either(i).Buy(c.NewID(), "u", tickets[i%len(tickets)]+"=1")
		})
		assert.Equal(t, 12, answers["OK"]+answers["USER_LIMIT"], answers)
		return answers["OK"]
	}
	c.B.Apply(fmt.Sprintf(event, 0, 0, false))
	require.Equal(t, "OK", c.A.Buy("o", "u", "seat=2 parking=3"))

	c.B.Apply(fmt.Sprintf(event, 0, 3, false))
	assert.Equal(t, 1, wins("seat"))
	c.B.Apply(fmt.Sprintf(event, 7, 0, false))
	assert.Equal(t, 1, wins("seat"))
	c.B.Apply(fmt.Sprintf(event, 7, 0, true))
	assert.Equal(t, 3, wins("seat"))
	assert.Equal(t, 12, wins("parking"))
	c.B.Apply(fmt.Sprintf(event, 24, 0, false))
	assert.Equal(t, 2, wins("seat", "parking"), "the user has 7 and 15")
}

func TestTicketsShareAPool(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	const event = `
pools: [{pool_id: seats, capacity: %d}]
tickets:
  - {ticket_id: normal, draws: [{pool_id: seats, units: 1}]}
  - {ticket_id: student, draws: [{pool_id: seats, units: 1}]}
  - {ticket_id: family, draws: [{pool_id: seats, units: 4}]}`
	c.B.Apply(fmt.Sprintf(event, 100))
	c.A.MustBuy("first", "normal=1")
	assert.Equal(t, "SOLD_OUT", c.A.Buy("big", "u", "family=24 student=4"))
	harness.Rush(3, func(i int) string {
		return fmt.Sprint(c.RushBuyers(60, []string{"normal", "student", "family"}[i]+"=1"))
	})
	c.B.AssertBalance("seats", harness.Balance{Released: 100, Sold: 100})
	assert.Equal(t, map[string]string{"pool_id": "seats", "taken": "100"}, harness.Info(refusal(c, fmt.Sprintf(event, 99))).GetMetadata())

	last := "first"
	for _, ticket := range []string{"student", "normal"} {
		require.Equal(t, "OK", c.A.ReturnAll(last, "r"))
		awaitAvailability(c, ticket, 1, pb.SaleState_SALE_STATE_ON_SALE, time.Time{})
		awaitAvailability(c, "family", 0, pb.SaleState_SALE_STATE_SOLD_OUT, time.Time{})
		assert.Equal(t, "SOLD_OUT", c.A.Buy(c.NewID(), "u", "family=1"))
		c.A.MustBuy(ticket, ticket+"=1")
		last = ticket
	}
	c.B.Apply(fmt.Sprintf(event, 104))
	assert.Equal(t, map[string]int{"OK": 1, "SOLD_OUT": 3}, c.RushBuyers(4, "family=1"))
}

func TestHistorySaysWhoChangedWhatAndWhen(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	_, err := c.A.Admin.ListHistory(t.Context(), &pb.ListHistoryRequest{EventId: c.EventID})
	assert.Equal(t, "EVENT_NOT_FOUND", harness.Reason(err))

	c.B.Apply(harness.OneTicket(10))
	c.Proxy.SetClock(harness.March(1, 5))
	named := metadata.AppendToOutgoingContext(t.Context(), "stockshard-actor-bin", "opérateur?")
	_, err = c.A.Admin.SetPaused(named, &pb.SetPausedRequest{EventId: c.EventID, Paused: true})
	require.NoError(t, err)
	c.B.Pause() // changes nothing
	c.Proxy.SetClock(harness.March(1, 3))
	require.NoError(t, c.B.Reshard("t", 2))
	c.B.Resume()

	var lines []string
	for req := (&pb.ListHistoryRequest{EventId: c.EventID, PageSize: 3}); len(lines) == 0 || req.GetPageToken() != ""; {
		resp, err := c.A.Admin.ListHistory(t.Context(), req)
		require.NoError(t, err)
		for _, e := range resp.GetEntries() {
			lines = append(lines, fmt.Sprintf("%dh %s %s %s", e.GetTime().AsTime().Hour(), e.GetActor(), e.GetAction(), e.GetChanges()[0]))
		}
		req.PageToken = resp.GetNextPageToken()
	}
	assert.Equal(t, []string{
		"0h 127.0.0.1 ADMIN_ACTION_APPLY create event e: hold_ttl 10m, max_hold_ttl 1h",
		"5h opérateur? (127.0.0.1) ADMIN_ACTION_PAUSE paused: false -> true",
		"3h 127.0.0.1 ADMIN_ACTION_RESHARD ticket t: shard_count: 1 -> 2",
		"3h 127.0.0.1 ADMIN_ACTION_RESUME paused: true -> false",
	}, lines)
}
