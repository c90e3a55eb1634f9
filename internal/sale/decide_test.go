package sale_test

import (
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
)

// A trial runs the rules and the model side by side.
type trial struct {
	world *world
	model *model
	seen  map[reason.Reason]int
}

func TestRulesAgreeWithTheModel(t *testing.T) {
	seen := make(map[reason.Reason]int)
	rapid.Check(t, func(t *rapid.T) {
		start := firstRelease.Add(-time.Duration(rapid.IntRange(0, 1).Draw(t, "early")) * time.Hour)
		tr := trial{newWorld(t, start), &model{now: start, orders: make(map[string]*order)}, seen}
		tr.apply(t)
		t.Repeat(map[string]func(*rapid.T){"": tr.compare, "apply": tr.apply, "wait": tr.wait, "call": tr.call, "call more": tr.call})
	})
	assert.Subset(t, slices.Collect(maps.Keys(seen)), []reason.Reason{
		done, replayed, reason.TicketNotFound, reason.ReservationNotFound, reason.IDReused, reason.NotConfirmed, reason.HoldExpired,
		reason.AlreadyConfirmed, reason.AlreadyCancelled, reason.ReturnExceedsSold, reason.SaleNotStarted, reason.SaleEnded,
		reason.SalePaused, reason.OrderLimit, reason.UserLimit, reason.SoldOut, reason.CapacityBelowTaken, reason.TicketHasSales,
	}, "the trials reach every answer")
}

func pick[T any](t *rapid.T, label string, from ...T) T {
	return rapid.SampledFrom(from).Draw(t, label)
}

func rarely(t *rapid.T, label string) bool { return rapid.IntRange(0, 7).Draw(t, label) == 5 }

func drawSettings(t *rapid.T) event.Settings {
	limit := func(label string) int64 { return pick[int64](t, label, 0, 0, 4, 2) }
	capacity := func(label string) *int64 { return new(pick[int64](t, label, 6, 12, 3, 0)) }
	s := event.Settings{
		Pools:        []event.Pool{{ID: poolID, Capacity: 2 * *capacity("pool")}},
		PerUserLimit: limit("event limit"), Paused: rarely(t, "paused"),
		HoldTTL: 10 * time.Minute, MaxHoldTTL: pick(t, "max hold", 30*time.Hour, 15*time.Minute),
	}
	if rarely(t, "ends") {
		s.SaleEnd = firstRelease.AddDate(0, 0, 2)
	}
	for _, ticket := range []event.Ticket{
		{ID: "own", Capacity: capacity("own")},
		{ID: "single", Draws: []event.Draw{{Pool: poolID, Units: 1}}},
		{ID: "double", Draws: []event.Draw{{Pool: poolID, Units: 2}}, Capacity: pick(t, "capped", capacity("double"), nil)},
		{ID: dailyID, Draws: []event.Draw{{Pool: poolID, Units: 1}}, Daily: &event.DailyRelease{
			FirstDay: 20270301, Days: releaseDays, Time: 10 * 3600, Zone: event.Zone{Location: time.UTC},
			Quantity: pick[int64](t, "quantity", 5, 2), CarryOver: rapid.Bool().Draw(t, "carry"), PerUserLimit: limit("daily limit"),
		}},
	} {
		ticket.PerUserLimit, ticket.MaxPerOrder, ticket.Exempt = limit("limit"), limit("per order"), rarely(t, "exempt")
		if ticket.ID == "single" || !rarely(t, "dropped") {
			s.Tickets = append(s.Tickets, ticket)
		}
	}
	return s
}

func drawBasket(t *rapid.T) (basket sale.Basket) {
	tickets := rapid.SampledFrom([]string{dailyID, "own", "double", "single"})
	for _, id := range rapid.SliceOfNDistinct(tickets, 1, 2, rapid.ID).Draw(t, "tickets") {
		basket = append(basket, sale.Item{Ticket: id, Quantity: rapid.Int64Range(1, 3).Draw(t, "quantity")})
	}
	return basket
}

func (tr trial) drawCommand(t *rapid.T) sale.Command {
	// Most commands are about the latest orders, which are the likeliest to be live.
	id := strconv.Itoa(len(tr.model.orders) - rapid.IntRange(0, 5).Draw(t, "age"))
	flag, ttl := rapid.Bool().Draw(t, "flag"), pick(t, "ttl", 0, 48*time.Hour, time.Minute)
	switch kind := pick(t, "kind", "new", "return", "confirm", "new", "cancel", "extend", "expire", "repeat"); kind {
	case "return":
		c := sale.ReturnTickets{ReturnKey: sale.ReturnKey{Reservation: id, ID: pick(t, "return", "x", "y", "z")}}
		if flag {
			c.Items = drawBasket(t)
		}
		return c
	case "confirm":
		return sale.Confirm{ID: id, Reacquire: flag}
	case "cancel":
		return sale.Cancel{ID: id, AllowMissing: flag}
	case "extend":
		return sale.Extend{ID: id, HoldTTL: ttl}
	case "expire":
		return sale.Expire{ID: id}
	case "repeat":
		if r := tr.world.reservations[id]; r != nil && r.User != "" {
			return &sale.Reserve{ID: id, User: r.User, Items: r.Items, SellAtOnce: r.SellAtOnce}
		}
	default:
		id = strconv.Itoa(len(tr.model.orders) + rapid.IntRange(0, 3).Draw(t, "ahead"))
	}
	return &sale.Reserve{ID: id, User: pick(t, "user", "ann", "bob", "cy"), Items: drawBasket(t), SellAtOnce: flag, HoldTTL: ttl}
}

func (tr trial) apply(t *rapid.T) {
	settings := drawSettings(t)
	_, err := tr.world.apply(settings)
	require.Equal(t, tr.model.apply(settings), reason.Of(err), "%v", err)
	tr.seen[reason.Of(err)]++
	if err == nil {
		again, err := tr.world.apply(settings)
		require.NoError(t, err)
		require.False(t, again.Changed(), "applying twice changes %v", again.Changes)
	}
}

func (tr trial) wait(t *rapid.T) {
	now := tr.world.now.Add(pick(t, "wait", 10*time.Minute, time.Minute, time.Hour, 24*time.Hour))
	forecast := event.NewEvent(tr.world.record).Availability(tr.world.stock, now)
	tr.world.moveTo(now)
	tr.model.moveTo(now)
	require.Equal(t, event.NewEvent(tr.world.record).Availability(tr.world.stock, now), forecast, "a read counts the releases that are due")
}

// A call is a command as it was made, and what it has since become.
type call struct{ made, next sale.Command }

// call batches commands by lane until all are answered. The model must give the same
// answers, taking first those that claim to follow from the snapshot alone.
func (tr trial) call(t *rapid.T) {
	var waiting []call
	for _, c := range rapid.SliceOfN(rapid.Custom(tr.drawCommand), 1, 8).Draw(t, "commands") {
		waiting = append(waiting, call{c, c})
	}
	for round := 0; len(waiting) > 0; round++ {
		require.Less(t, round, 100, "every call gets an answer")
		var batch, later []call
		var commands []sale.Command
		for _, c := range waiting {
			if c.next.Lane() == waiting[0].next.Lane() {
				batch, commands = append(batch, c), append(commands, c.next)
			} else {
				later = append(later, c)
			}
		}
		outcomes, writes := tr.world.batch(commands...)
		for _, afterCommit := range []bool{false, true} {
			for i, o := range outcomes {
				switch {
				case o.AfterCommit != afterCommit:
				case o.Next != nil:
					later = append(later, call{batch[i].made, o.Next})
				default:
					tr.check(t, batch[i].made, o)
				}
			}
		}
		for _, r := range writes.Reservations {
			if o := tr.model.orders[r.ID]; r.State == sale.Expired {
				require.True(t, tr.overdue(o), "only an overdue hold expires")
				tr.model.end(o, sale.Expired)
			}
		}
		waiting = later
	}
}

func (tr trial) overdue(o *order) bool {
	return o != nil && o.state == sale.Held && !tr.model.now.Before(o.deadline)
}

func (tr trial) check(t *rapid.T, c sale.Command, got sale.Outcome) {
	require.False(t, tr.overdue(tr.model.orders[c.Keys()[0].ID]), "%#v was answered before its hold's expiry", c)
	answer := reason.Of(got.Err)
	if got.Replayed {
		answer = replayed
	}
	require.Equal(t, tr.model.do(c), answer, "%#v: %v", c, got.Err)
	tr.seen[answer]++
	if r, o := got.Reservation, tr.model.orders[c.Keys()[0].ID]; r != nil {
		require.Equal(t, o.state, r.State)
		if r.State == sale.Held {
			require.Equal(t, o.deadline, r.Deadline)
		}
	}
}

func (tr trial) compare(t *rapid.T) {
	report := tr.world.audit()
	require.Empty(t, report.Problems)
	require.Len(t, report.Tickets, len(tr.model.Tickets))
	for _, got := range append(report.Tickets, report.Pools...) {
		require.Equal(t, tr.model.balance(got.ID), got)
	}
	for _, got := range event.NewEvent(tr.world.record).Availability(tr.world.stock, tr.world.now) {
		want := tr.model.balance(got.Ticket).Available
		for _, draw := range find(tr.model.Settings, got.Ticket).Draws {
			want = min(want, tr.model.balance(poolID).Available/draw.Units)
		}
		require.Equal(t, want, got.Available, got.Ticket)
	}
}
