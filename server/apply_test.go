package server_test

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

	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/servertest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const eventOfCapacity = "tickets: [{ticket_id: t, capacity: %d}]"

func TestCapacityStopsAtWhatIsHeldAndSold(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	v.apply(eventOfCapacity, 64)
	v.sell("sold", "t", 44)
	v.hold("held", "t", 2)

	err := v.refusal(eventOfCapacity, 16)
	assert.Equal(t, "CAPACITY_BELOW_TAKEN", servertest.Reason(err))
	assert.Equal(t, map[string]string{"ticket_id": "t", "taken": "46"}, servertest.Info(err).GetMetadata())
	require.ErrorContains(t, err, "46 held and sold")

	assert.Equal(t, []string{"ticket t: capacity: 64 -> 46"}, v.apply(eventOfCapacity, 46).GetChanges())
	assert.Equal(t, map[string]int{"SOLD_OUT": 2}, v.rush(2, "t", 1))
	v.apply(eventOfCapacity, 50)
	assert.Equal(t, map[string]int{servertest.OK: 4}, v.rush(4, "t", 1))
	v.assertBalance("t", servertest.Balance{Released: 50, Held: 2, Sold: 48})
}

func TestApplyingAnEventBackKeepsItsSales(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	v.apply(dailyEvent+"\n  - {ticket_id: fixed, capacity: 100}", 2, "10:00", 10, true)
	read := v.get().GetEvent()
	v.Proxy.SetClock(venueTime(1, 10))
	v.sell("o", "fixed", 5)
	v.sell("p", "t", 1)

	resp, err := v.try(read)
	require.NoError(t, err, "sales and releases leave the etag alone")
	assert.Empty(t, resp.GetChanges())
	read.PerUserLimit = 9
	_, err = v.try(read)
	require.NoError(t, err)
	v.assertBalance("fixed", servertest.Balance{Released: 100, Available: 95, Sold: 5})
	v.assertBalance("t", servertest.Balance{Released: 10, Available: 9, Sold: 1})
}

// applyAtOnce sends n events to both replicas, and counts the refusals and changes.
func (v *venue) applyAtOnce(n int, event func(i int) *pb.Event) map[string]int {
	return servertest.Rush(n, func(i int) string {
		resp, err := v.on(i).Admin.ApplyEvent(v.t.Context(), &pb.ApplyEventRequest{Event: event(i)})
		return fmt.Sprintf("%s, %d changes", servertest.Reason(err), len(resp.GetChanges()))
	})
}

func TestTheSameChangeOnTwoReplicasIsMadeOnce(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	create, raise := v.event(eventOfCapacity, 100), v.event(eventOfCapacity, 150)
	assert.Equal(t, map[string]int{"OK, 2 changes": 1, "OK, 0 changes": 7}, v.applyAtOnce(8, func(int) *pb.Event { return create }))
	assert.Equal(t, map[string]int{"OK, 1 changes": 1, "OK, 0 changes": 7}, v.applyAtOnce(8, func(int) *pb.Event { return raise }))
	v.assertBalance("t", servertest.Balance{Released: 150, Available: 150})
	assert.Len(t, v.history(), 2)
}

func TestACreationThatLosesTheRaceBecomesAnUpdate(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	late := v.event("tickets: [{ticket_id: t, capacity: 7, shard_count: 2}]")
	inFlight := v.snare("INSERT INTO `events`").during(func() string {
		resp, err := v.try(late)
		return fmt.Sprint(resp.GetChanges(), err)
	})
	v.apply(eventOfCapacity, 100)
	v.sell("o", "t", 5)
	assert.Equal(t, "[ticket t: capacity: 100 -> 7 ticket t: shard_count: 16 -> 2] <nil>", inFlight())
	v.assertBalance("t", servertest.Balance{Released: 7, Available: 2, Sold: 5})
}

func TestAnApplyWithALostReplyIsSafeToRepeat(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	v.apply(eventOfCapacity, 100)
	raise := v.event(eventOfCapacity, 150)
	inFlight := v.snare("INSERT INTO `history`").during(func() string {
		_, err := v.try(raise)
		return servertest.Reason(err)
	})
	v.snare("^COMMIT$").fate <- dbtest.DropReply
	assert.Equal(t, "DATABASE_UNAVAILABLE", inFlight())
	assert.Empty(t, v.apply(eventOfCapacity, 150).GetChanges())
	v.assertBalance("t", servertest.Balance{Released: 150, Available: 150})
}

func TestAnEtagLetsOneOfSeveralEditsThrough(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	assert.Equal(t, "STALE_ETAG", servertest.Reason(v.refusal("etag: abc\n"+eventOfCapacity, 1)), "there is no event yet")
	read := v.apply(eventOfCapacity, 100).GetEvent()

	assert.Equal(t, map[string]int{"OK, 1 changes": 1, "STALE_ETAG, 0 changes": 5}, v.applyAtOnce(6, func(i int) *pb.Event {
		edit := proto.CloneOf(read)
		edit.PerUserLimit = int64(1 + i)
		return edit
	}))
	_, err := v.try(read)
	assert.Equal(t, codes.Aborted, status.Code(err))
}

func TestADryRunChangesNothing(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	dryRun := func(capacity int) ([]string, string) {
		resp, err := v.a.Admin.ApplyEvent(t.Context(), &pb.ApplyEventRequest{Event: v.event(eventOfCapacity, capacity), ValidateOnly: true})
		return resp.GetChanges(), servertest.Reason(err)
	}
	changes, _ := dryRun(10)
	assert.Equal(t, []string{"create event e: hold_ttl 10m, max_hold_ttl 1h", "add ticket t: capacity 10, shard_count 16"}, changes)
	assert.Equal(t, "EVENT_NOT_FOUND", v.buy("u", "t", 1))
	assert.Equal(t, changes, v.apply(eventOfCapacity, 10).GetChanges())

	changes, _ = dryRun(20)
	assert.Equal(t, []string{"ticket t: capacity: 10 -> 20"}, changes)
	assert.Equal(t, map[string]int{servertest.OK: 10, "SOLD_OUT": 2}, v.rush(12, "t", 1))
	_, reason := dryRun(9)
	assert.Equal(t, "CAPACITY_BELOW_TAKEN", reason)
	assert.Len(t, v.history(), 1)
}

func TestOmittedFieldsResetExceptThoseSetLive(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	v.apply("paused: true\nhold_ttl: 90s\ntickets: [{ticket_id: t, capacity: 9, shard_count: 3, hot: true, max_per_order: 2}]")
	assert.Equal(t, []string{"hold_ttl: 1m30s -> 10m", "ticket t: max_per_order: 2 -> none"}, v.apply(eventOfCapacity, 9).GetChanges())
	assert.Equal(t, []string{"paused: true -> false", "ticket t: hot: true -> false"},
		v.apply("paused: false\ntickets: [{ticket_id: t, capacity: 9, hot: false}]").GetChanges())
}

func TestATicketWithSalesKeepsItsPlaceAndItsSource(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	const event = "pools: [{pool_id: p, capacity: 10}]\ntickets: [{ticket_id: stays, capacity: 1}, %s]"
	const drawing = "{ticket_id: t, draws: [{pool_id: p, units: 2}], %s}"
	v.apply(event, fmt.Sprintf(drawing, ""))
	v.hold("o", "t", 3)

	for _, ticket := range []string{
		"",
		"{ticket_id: T, draws: [{pool_id: p, units: 2}]}",
		"{ticket_id: t, draws: [{pool_id: p, units: 1}]}",
		"{ticket_id: t, capacity: 10}",
		fmt.Sprintf(drawing, "daily_release: {first_day: 2027-03-01, days: 1, time: '00:00', time_zone: UTC, quantity: 9}"),
	} {
		err := v.refusal(event, ticket)
		assert.Equal(t, "TICKET_HAS_SALES", servertest.Reason(err), ticket)
		assert.Equal(t, "t", servertest.Info(err).GetMetadata()["ticket_id"])
	}

	assert.Equal(t, "CAPACITY_BELOW_TAKEN", servertest.Reason(v.refusal(event, fmt.Sprintf(drawing, "capacity: 2"))))
	v.apply(event, fmt.Sprintf(drawing, "capacity: 4"))
	v.assertBalance("t", servertest.Balance{Released: 4, Available: 1, Held: 3})
	v.apply(event, fmt.Sprintf(drawing, ""))
	v.assertBalance("t", servertest.Balance{Released: 5, Available: 2, Held: 3})

	v.expire("o")
	assert.Equal(t, []string{"remove ticket t", "remove pool p"}, v.apply("tickets: [{ticket_id: stays, capacity: 1}]").GetChanges())
	assert.Equal(t, "TICKET_NOT_FOUND", v.confirm("o", true))
	v.apply(event, "{ticket_id: t, capacity: 3}")
	assert.Equal(t, servertest.OK, v.confirm("o", true))
	v.assertBalance("t", servertest.Balance{Released: 3, Sold: 3})
	v.assertBalance("p", servertest.Balance{Released: 10, Available: 10})
}

func TestALoweredLimitLetsHoldsExpire(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	const event = "per_user_limit: %d\ntickets: [{ticket_id: t, capacity: 10, per_user_limit: %[1]d}]"
	v.apply(event, 4)
	v.hold("u", "t", 1)
	v.Proxy.Advance(time.Minute)
	require.Equal(t, servertest.OK, v.a.Hold(v.id, "kept", "u", servertest.Item("t", 3)))

	v.apply(event, 2)
	v.expire("u")
	assert.Equal(t, "USER_LIMIT", v.buy("u", "t", 1))
	assert.Equal(t, servertest.OK, v.confirm("kept", false))
	assert.Equal(t, servertest.OK, v.giveBack("kept", "r", servertest.Item("t", 2)))
	assert.Equal(t, "USER_LIMIT", v.buy("u", "t", 2))
	assert.Equal(t, servertest.OK, v.buy("u", "t", 1))
	v.assertBalance("t", servertest.Balance{Released: 10, Available: 8, Sold: 2})
}

func TestLimitsAndExemptionsSetInMidSaleCountEarlierOrders(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	const event = `
per_user_limit: %d
tickets:
  - {ticket_id: seat, capacity: 100, per_user_limit: %d}
  - {ticket_id: parking, capacity: 100, exempt_from_event_limit: %t}`
	wins := func(tickets ...string) int {
		answers := servertest.Rush(12, func(i int) string {
			return v.on(i).Buy(v.id, v.newID(), "u", servertest.Item(tickets[i%len(tickets)], 1))
		})
		assert.Equal(t, 12, answers[servertest.OK]+answers["USER_LIMIT"], answers)
		return answers[servertest.OK]
	}
	v.apply(event, 0, 0, false)
	require.Equal(t, servertest.OK, v.a.Buy(v.id, "o", "u", servertest.Item("seat", 2), servertest.Item("parking", 3)))

	v.apply(event, 0, 3, false)
	assert.Equal(t, 1, wins("seat"))
	v.apply(event, 7, 0, false)
	assert.Equal(t, 1, wins("seat"))
	v.apply(event, 7, 0, true)
	assert.Equal(t, 3, wins("seat"))
	assert.Equal(t, 12, wins("parking"))
	v.apply(event, 24, 0, false)
	assert.Equal(t, 2, wins("seat", "parking"), "the user has 7 and 15")
}

func TestTicketsShareAPool(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	const event = `
pools: [{pool_id: seats, capacity: %d}]
tickets:
  - {ticket_id: normal, draws: [{pool_id: seats, units: 1}]}
  - {ticket_id: student, draws: [{pool_id: seats, units: 1}]}
  - {ticket_id: family, draws: [{pool_id: seats, units: 4}]}`
	v.apply(event, 100)
	v.sell("first", "normal", 1)
	assert.Equal(t, "SOLD_OUT", v.a.Buy(v.id, "big", "u", servertest.Item("family", 24), servertest.Item("student", 4)))
	servertest.Rush(3, func(i int) string { return fmt.Sprint(v.rush(60, []string{"normal", "student", "family"}[i], 1)) })
	v.assertBalance("seats", servertest.Balance{Released: 100, Sold: 100})
	assert.Equal(t, map[string]string{"pool_id": "seats", "taken": "100"}, servertest.Info(v.refusal(event, 99)).GetMetadata())

	last := "first"
	for _, ticket := range []string{"student", "normal"} {
		require.Equal(t, servertest.OK, v.giveBack(last, "r"))
		v.awaitAvailability(ticket, 1, pb.SaleState_SALE_STATE_ON_SALE, time.Time{})
		v.awaitAvailability("family", 0, pb.SaleState_SALE_STATE_SOLD_OUT, time.Time{})
		assert.Equal(t, "SOLD_OUT", v.buy("u", "family", 1))
		v.sell(ticket, ticket, 1)
		last = ticket
	}
	v.apply(event, 104)
	assert.Equal(t, map[string]int{servertest.OK: 1, "SOLD_OUT": 3}, v.rush(4, "family", 1))
}

func TestHistorySaysWhoChangedWhatAndWhen(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	_, err := v.a.Admin.ListHistory(t.Context(), &pb.ListHistoryRequest{EventId: v.id})
	assert.Equal(t, "EVENT_NOT_FOUND", servertest.Reason(err))

	v.apply(eventOfCapacity, 10)
	v.Proxy.SetClock(venueTime(1, 5))
	named := metadata.AppendToOutgoingContext(t.Context(), "stockshard-actor-bin", "opérateur?")
	_, err = v.a.Admin.SetPaused(named, &pb.SetPausedRequest{EventId: v.id, Paused: true})
	require.NoError(t, err)
	v.pause(true) // changes nothing
	v.Proxy.SetClock(venueTime(1, 3))
	require.NoError(t, v.reshard("t", 2))
	v.pause(false)

	var lines []string
	for req := (&pb.ListHistoryRequest{EventId: v.id, PageSize: 3}); len(lines) == 0 || req.GetPageToken() != ""; {
		resp, err := v.a.Admin.ListHistory(t.Context(), req)
		require.NoError(t, err)
		for _, e := range resp.GetEntries() {
			lines = append(lines, fmt.Sprintf("%dh %s %s %s", e.GetTime().AsTime().Hour(), e.GetActor(), e.GetAction(), e.GetChanges()[0]))
		}
		req.PageToken = resp.GetNextPageToken()
	}
	assert.Equal(t, []string{
		"0h 127.0.0.1 ADMIN_ACTION_APPLY create event e: hold_ttl 10m, max_hold_ttl 1h",
		"5h opérateur? (127.0.0.1) ADMIN_ACTION_PAUSE paused: false -> true",
		"3h 127.0.0.1 ADMIN_ACTION_RESHARD ticket t: shard_count: 16 -> 2",
		"3h 127.0.0.1 ADMIN_ACTION_RESUME paused: true -> false",
	}, lines)
}
