package migrations_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// This is the sale that the next fixture records. Extend it with whatever a release
// stores anew. Older fixtures hold their own calls, and don't depend on it.

// firstDay is an hour after the first daily release.
var firstDay = time.Date(2026, 3, 1, 3, 0, 0, 0, time.UTC)

const (
	gig = `
event_id: gig
sale_start_time: 2026-02-01T00:00:00.000001Z
sale_end_time: 2026-04-01T00:00:00+08:00
per_user_limit: 5
hold_ttl: 15m
max_hold_ttl: 2h
pools: [{pool_id: hall, capacity: 12, shard_count: 3}]
tickets:
  - {ticket_id: floor, capacity: 30, shard_count: 4, per_user_limit: 4, max_per_order: 3}
  - {ticket_id: box, draws: [{pool_id: hall, units: 2}]}
  - {ticket_id: vip, capacity: 1, shard_count: 1, draws: [{pool_id: hall, units: 1}], exempt_from_event_limit: true}`
	daily = `
event_id: daily
tickets:
  - ticket_id: lapsing
    shard_count: 2
    daily_release: {first_day: 2026-03-01, days: 5, time: "10:00", time_zone: Asia/Shanghai, quantity: 10, per_user_limit: 2}
  - ticket_id: carried
    shard_count: 2
    daily_release: {first_day: 2026-02-28, days: 5, time: "20:30:15", time_zone: America/Chicago, quantity: 7, carry_over: true}`
	line = `
event_id: line
max_queued: 50
max_queued_per_user: 1
shuffle_before_opening: true
tickets:
  - {ticket_id: seat, capacity: 1, shard_count: 1}
  - {ticket_id: later, capacity: 5, shard_count: 1, sale_start_time: 2026-03-03T00:00:00Z}`
	con = `
event_id: con
pools:
  - {pool_id: sat, capacity: 10, shard_count: 1, per_holder_limit: 1, per_user_limit: 4}
  - {pool_id: sun, capacity: 10, shard_count: 1}
tickets:
  - {ticket_id: saturday, draws: [{pool_id: sat, units: 1}]}
  - {ticket_id: sunday, issued: true, draws: [{pool_id: sun, units: 1}]}
  - {ticket_id: weekend, per_holder_limit: 1, draws: [{pool_id: sat, units: 1}, {pool_id: sun, units: 1}]}
  - {ticket_id: shirt, capacity: 5, shard_count: 1}`
	fair = `
event_id: fair
tickets:
  - ticket_id: entry
    capacity: 10
    releases: [{time: 2026-03-02T00:00:00Z, quantity: 2}, {time: 2026-03-03T00:00:00Z, quantity: 3}]
  - {ticket_id: tour, capacity: 5, paused: true}
allocations:
  - {allocation_id: club, ticket_ids: [entry], set_aside: [{id: entry, quantity: 4}], end_time: 2026-03-03T01:00:00Z}`
	play = `
event_id: play
pools: [{pool_id: night, blocked_seats: [A-1], seat_rows: [{name: A, first: 1, last: 4}, {name: B, first: 1, last: 64}]}]
tickets: [{ticket_id: adult, draws: [{pool_id: night}]}]`
	hot    = `{event_id: hot, tickets: [{ticket_id: general, capacity: 10, shard_count: 2, hot: true, hot_share_percent: 80}]}`
	paused = `{event_id: paused, paused: true, tickets: [{ticket_id: general, capacity: 0, shard_count: 1}]}`
)

var events = []string{"con", "daily", "fair", "gig", "hot", "line", "paused", "play"}

const (
	ok = harness.OK

	reserve  = "StockService.Reserve"
	confirm  = "StockService.Confirm"
	cancel   = "StockService.Cancel"
	submit   = "StockService.Submit"
	refund   = "StockService.ReturnTickets"
	amend    = "StockService.Amend"
	transfer = "StockService.Transfer"
	checkIn  = "StockService.CheckIn"

	atOnce  = `"confirm": true`
	waiting = `"wait_ttl": "604800s"`

	held      = pb.ReservationState_RESERVATION_STATE_HELD
	expired   = pb.ReservationState_RESERVATION_STATE_EXPIRED
	confirmed = pb.ReservationState_RESERVATION_STATE_CONFIRMED
	rejected  = pb.ReservationState_RESERVATION_STATE_REJECTED
)

// bookmarks are what a caller keeps from before an upgrade.
type bookmarks struct{ cursor, pageToken, usedSerial, revokedSerial string }

// sell fills the database.
func (r *recorder) sell() bookmarks {
	deleted := strings.Replace(paused, "id: paused", "id: deleted", 1)
	for _, event := range []string{con, fair, play, gig, daily, line, hot, deleted, paused} {
		r.apply(event)
	}
	r.write(ok, "AdminService.DeleteEvent", `{"event_id": "deleted"}`)
	r.write(ok, reserve, order("daily", "day-1", "ann", "lapsing=2 carried=3", atOnce))
	var pulled pb.PullChangesResponse // Only one event has changes yet, so their order is not random.
	r.read(&pulled, 1, "StockService.PullChanges", `{"consumer": "crm"}`)
	r.read(&pulled, 1, "StockService.PullChanges", fmt.Sprintf(`{"consumer": "crm", "ack": %q}`, pulled.GetAck()))
	r.write(ok, reserve, order("gig", "expired", "eve", "floor=1 box=1"))
	r.advance(24 * time.Hour)
	r.await("gig", "expired", expired)
	r.write(ok, reserve, order("daily", "day-2", "ann", "lapsing=2", atOnce))

	r.write(ok, reserve, order("gig", "sold", "ann", "floor=3 vip=1", atOnce))
	r.write(ok, reserve, order("gig", "SOLD", `票 o'\`, "floor=1", atOnce))
	var change pb.WatchChangesResponse
	r.read(&change, 3, "StockService.WatchChanges", `{"event_id": "gig"}`)
	r.write(ok, reserve, order("gig", "held", "bob", "floor=2 box=1"))
	r.write(ok, "StockService.Extend", about("gig", "held", `"hold_ttl": "3600s"`))
	r.write(ok, reserve, order("gig", "forgotten", "fay", "box=1"))
	r.write(ok, reserve, order("gig", "cancelled", "cy", "floor=1"))
	r.write(ok, cancel, about("gig", "cancelled"))
	r.write(ok, cancel, about("gig", "never-came", `"allow_missing": true`))
	r.write(ok, reserve, order("gig", "part-returned", "dee", "floor=3 box=2"))
	r.write(ok, confirm, about("gig", "part-returned"))
	r.write(ok, refund, about("gig", "part-returned", `"return_id": "r1"`, items("floor=1 box=1")))
	r.write(ok, reserve, order("gig", "returned", "eve", "floor=2", atOnce))
	r.write(ok, refund, about("gig", "returned", `"return_id": "r1", "all": true`))
	var page pb.ListReservationsResponse
	r.read(&page, 1, "StockService.ListReservations", `{"event_id": "gig", "page_size": 3}`)

	r.write(ok, submit, order("line", "served", "ann", "seat=1", `"hold_ttl": "1800s"`))
	r.await("line", "served", held)
	r.write(ok, submit, order("line", "rejected", "bob", "seat=1", atOnce))
	r.await("line", "rejected", rejected)
	r.write(ok, submit, order("line", "waits-first", "cy", "seat=1", waiting, `"hold_ttl": "120s"`))
	r.write(ok, submit, order("line", "waits-after", "dee", "seat=1", waiting))
	r.write(ok, submit, order("line", "waits-for-opening", "eve", "later=2", waiting))
	r.write(ok, submit, order("hot", "accepted", "ann", "general=2", atOnce))
	r.await("hot", "accepted", confirmed)

	r.apply(strings.Replace(gig, "capacity: 30", "capacity: 25", 1))
	r.write(ok, "AdminService.SetShardCount", `{"event_id": "gig", "ticket_id": "floor", "shard_count": 5}`)
	r.write(ok, "AdminService.SetPaused", `{"event_id": "daily", "paused": true}`)
	r.write(ok, "AdminService.SetPaused", `{"event_id": "daily", "paused": false}`)
	r.write(ok, "AdminService.SetRateLimit",
		`{"limit": {"limit_id": "bot", "methods": ["Reserve", "Submit"], "user_id": "bot", "calls": 1, "period": "3600s"}}`)
	r.write(ok, "AdminService.SetRateLimit",
		`{"limit": {"limit_id": "each", "service": "shop", "per_user": true, "calls": 9, "burst": 20, "warm_up": "5s", "fleet": true}}`)
	r.write(ok, "AdminService.SetRateLimit", `{"limit": {"limit_id": "removed", "per_service": true, "calls": 1000}}`)
	r.write(ok, "AdminService.RemoveRateLimit", `{"limit_id": "removed"}`)
	r.sellWithCodes()
	r.sellSeats()
	used, revoked := r.sellNamed()
	return bookmarks{change.GetCursor(), page.GetNextPageToken(), used, revoked}
}

const (
	swap = `"amend_id": "swap", "add": [{"ticket_id": "sunday", "holder_ids": ["h2"]}], ` +
		`"remove": [{"ticket_id": "saturday", "holder_ids": ["h2"]}]`
	gift = `"to_reservation_id": "gift", "to_user_id": "bob", "items": [{"ticket_id": "sunday", "holder_ids": ["h3"]}]`
)

func scan(serial, id, pool string) string {
	return fmt.Sprintf(`{"event_id": "con", "serial": %q, "check_in_id": %q, "pool_id": %q}`, serial, id, pool)
}

// sellNamed stores issued tickets, and changes to them. It returns a serial that was used, and one that was revoked.
func (r *recorder) sellNamed() (used, revoked string) {
	r.write(ok, reserve, order("con", "named", "ann", "weekend@h1 saturday@h2 shirt=2", atOnce, `"metadata": {"note": "\u7968 'a'"}`))
	r.write(ok, amend, about("con", "named", swap))
	r.write(ok, transfer, about("con", "named", gift))
	r.write(ok, refund, about("con", "named", `"return_id": "torn", "write_off": true`, items("shirt=1")))
	r.write(ok, reserve, order("con", "staff", "cy", "saturday@h1", `"override": true, "hold_ttl": "3600s"`))
	r.write(ok, reserve, order("con", "erased", "dee", "saturday@h4", atOnce))
	r.write(ok, "AdminService.EraseUser", `{"holder_id": "h4"}`)
	var named pb.GetReservationResponse
	r.read(&named, 1, "StockService.GetReservation", about("con", "named"))
	issued := named.GetReservation().GetIssued()
	r.write(ok, checkIn, scan(issued[0].GetSerial(), "gate-1", "sat"))
	return issued[0].GetSerial(), issued[1].GetSerial()
}

// sellNamedOn issues no serial, because that would differ in each replay.
func (r *recorder) sellNamedOn(kept bookmarks) {
	r.write(ok, reserve, order("con", "named", "ann", "weekend@h1 saturday@h2 shirt=2", atOnce))
	r.write(ok, amend, about("con", "named", swap))
	r.write(ok, transfer, about("con", "named", gift))
	r.write(ok, checkIn, scan(kept.usedSerial, "gate-1", "sat"))
	r.write("ALREADY_CHECKED_IN", checkIn, scan(kept.usedSerial, "gate-2", "sat"))
	r.write("SERIAL_REVOKED", checkIn, scan(kept.revokedSerial, "gate-2", ""))
	r.write(ok, checkIn, scan(kept.usedSerial, "gate-2", "sun"))
	r.write("HOLDER_LIMIT", reserve, order("con", "new", "eve", "saturday@h1"))
	r.write("SOLD_OUT", reserve, order("con", "new", "eve", "shirt=4"))
	r.write(ok, reserve, order("con", "new", "eve", "saturday@h4"))
	r.write(ok, cancel, about("con", "new"))
	r.write(ok, cancel, about("con", "staff"))
}

// readAll reads back everything that the API shows.
func (r *recorder) readAll(kept bookmarks) {
	r.read(new(pb.ListEventsResponse), 1, "AdminService.ListEvents", `{}`)
	r.read(new(pb.ListRateLimitsResponse), 1, "AdminService.ListRateLimits", `{"show_removed": true}`)
	r.read(new(pb.ListHistoryResponse), 1, "AdminService.ListHistory", `{"event_id": "deleted"}`)
	for _, event := range events {
		request := fmt.Sprintf(`{"event_id": %q}`, event)
		r.read(new(pb.GetEventResponse), 1, "AdminService.GetEvent", request)
		r.read(new(pb.ListHistoryResponse), 1, "AdminService.ListHistory", request)
		r.read(new(pb.GetAvailabilityResponse), 1, "StockService.GetAvailability", request)
		if changes := r.countChanges(event); changes > 0 {
			r.read(new(pb.WatchChangesResponse), changes, "StockService.WatchChanges", request)
		}
	}
	r.read(new(pb.ListConsumersResponse), 1, "AdminService.ListConsumers", `{}`)
	r.read(new(pb.ListReservationsResponse), 1, "StockService.ListReservations", `{"event_id": "gig", "user_id": "eve"}`)
	r.read(new(pb.ListReservationsResponse), 1, "StockService.ListReservations",
		fmt.Sprintf(`{"event_id": "gig", "page_token": %q}`, kept.pageToken))
	r.audit()

	// The old cursor leads through the old changes to a new one.
	r.write(ok, confirm, about("gig", "held"))
	r.read(new(pb.WatchChangesResponse), r.countChanges("gig")-3, "StockService.WatchChanges",
		fmt.Sprintf(`{"event_id": "gig", "cursor": %q}`, kept.cursor))
}

// sellOn makes the calls whose answers depend on what was stored.
func (r *recorder) sellOn() {
	r.apply(daily) // no changes
	r.sellWithCodesOn()
	r.sellSeatsOn()
	r.write(ok, reserve, order("gig", "sold", "ann", "floor=3 vip=1", atOnce))
	r.write(ok, submit, order("line", "rejected", "bob", "seat=1", atOnce))
	r.write(ok, refund, about("gig", "part-returned", `"return_id": "r1"`, items("floor=1 box=1")))
	r.write(ok, refund, about("gig", "returned", `"return_id": "r1", "all": true`))
	r.write("ID_REUSED", reserve, order("gig", "sold", "ann", "floor=3 vip=1"))
	r.write("ALREADY_CANCELLED", reserve, order("gig", "never-came", "cy", "floor=1"))
	r.write("USER_LIMIT", reserve, order("gig", "new", "ann", "floor=2"))
	r.write("USER_LIMIT", reserve, order("gig", "new", "ann", "box=3"))
	r.write("USER_LIMIT", reserve, order("daily", "new", "ann", "lapsing=1"))
	r.write("QUEUE_FULL", submit, order("line", "new", "cy", "seat=1", waiting))
	r.write("SALE_PAUSED", reserve, order("paused", "new", "cy", "general=1"))
	r.write("SOLD_OUT", reserve, order("gig", "new", "bot", "vip=1"))
	r.write("RATE_LIMITED", reserve, order("gig", "new", "bot", "vip=1"))

	r.write(ok, confirm, about("gig", "expired", `"reacquire": true`))
	r.write(ok, refund, about("gig", "part-returned", `"return_id": "r2", "all": true`))
	r.write(ok, refund, about("daily", "day-1", `"return_id": "r1", "all": true`))
	r.write(ok, reserve, order("gig", "new", "gus", "floor=3 box=1", atOnce))
	r.write(ok, reserve, order("hot", "the-rest", "bob", "general=8", atOnce))
	r.write(ok, cancel, about("line", "served"))
	r.await("line", "waits-first", held)

	r.advance(24 * time.Hour)
	r.await("gig", "forgotten", expired)
	r.await("line", "waits-after", held)
	r.await("line", "waits-for-opening", held)
	r.write(ok, reserve, order("daily", "day-3", "ann", "lapsing=2 carried=20", atOnce))
	r.write(ok, reserve, order("fair", "after-the-club", "dee", "entry=14", atOnce))
	r.audit()
}

func (r *recorder) apply(yaml string) {
	r.t.Helper()
	request, err := protojson.Marshal(&pb.ApplyEventRequest{Event: harness.Event(r.t, yaml)})
	require.NoError(r.t, err)
	r.write(ok, "AdminService.ApplyEvent", string(request))
}

func (r *recorder) audit() {
	r.t.Helper()
	for _, event := range events {
		var audit pb.AuditResponse
		r.read(&audit, 1, "AdminService.Audit", fmt.Sprintf(`{"event_id": %q}`, event))
		require.Empty(r.t, audit.GetProblems())
	}
}

// countChanges lists an event's reservations. Each of their versions is in the feed.
func (r *recorder) countChanges(event string) (n int) {
	r.t.Helper()
	var list pb.ListReservationsResponse
	r.read(&list, 1, "StockService.ListReservations", fmt.Sprintf(`{"event_id": %q}`, event))
	for _, reservation := range list.GetReservations() {
		n += int(reservation.GetVersion())
	}
	return n
}

// about returns a request about one reservation, with any more fields in JSON.
func about(event, id string, fields ...string) string {
	return "{" + strings.Join(append([]string{fmt.Sprintf(`"event_id": %q, "reservation_id": %q`, event, id)}, fields...), ", ") + "}"
}

func order(event, id, user, basket string, fields ...string) string {
	return about(event, id, append([]string{fmt.Sprintf(`"user_id": %q`, user), items(basket)}, fields...)...)
}

// items turns "a=1 b@holder" into a field.
func items(basket string) string {
	var lines []string
	for item := range strings.FieldsSeq(basket) {
		if ticket, holder, named := strings.Cut(item, "@"); named {
			lines = append(lines, fmt.Sprintf(`{"ticket_id": %q, "holder_ids": [%q]}`, ticket, holder))
			continue
		}
		ticket, quantity, _ := strings.Cut(item, "=")
		lines = append(lines, fmt.Sprintf(`{"ticket_id": %q, "quantity": %s}`, ticket, quantity))
	}
	return `"items": [` + strings.Join(lines, ", ") + "]"
}
