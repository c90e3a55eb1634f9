package sale_test

import (
	"cmp"
	"fmt"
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
	"github.com/stockshard/stockshard/internal/seat"
)

var house = []seat.Row{{Name: "A", First: 1, Last: 4}, {Name: "B", First: 1, Last: 3}, {Name: "B", First: 4, Last: 5}}

func theatre(rows []seat.Row) event.Settings {
	night := func(id string) event.Pool {
		seating := event.Seating{SeatRows: rows}
		return event.Pool{ID: id, Capacity: seating.OpenSeats(), Seating: seating}
	}
	fri, sat := event.Draw{Pool: "friday", Units: 1}, event.Draw{Pool: "saturday", Units: 1}
	return event.Settings{
		Pools: []event.Pool{night("friday"), night("saturday")}, HoldTTL: time.Hour, MaxHoldTTL: time.Hour,
		Tickets: []event.Ticket{
			{ID: "fri", Draws: []event.Draw{fri}}, {ID: "sat", Draws: []event.Draw{sat}}, {ID: "season", Draws: []event.Draw{fri, sat}},
		},
	}
}

func drawSeat(t *rapid.T) []sale.IssuedTicket {
	row := pick(t, "row", house...)
	return []sale.IssuedTicket{{Seat: fmt.Sprintf("%s-%d", row.Name, rapid.IntRange(row.First, row.Last).Draw(t, "number"))}}
}

func drawSeated(t *rapid.T) sale.Basket {
	item := sale.Item{Ticket: pick(t, "ticket", "fri", "season", "sat"), Quantity: 1}
	if rapid.Bool().Draw(t, "chosen") {
		item.Issued = drawSeat(t)
	} else {
		item.Quantity, item.AllowSplit = pick[int64](t, "party", 2, 1, 3), rarely(t, "split")
	}
	return sale.Basket{item}
}

func (w *world) drawSeatCommand(t *rapid.T) sale.Command {
	id, newID := strconv.Itoa(rapid.IntRange(0, 7).Draw(t, "id")), strconv.Itoa(rapid.IntRange(8, 40).Draw(t, "new id"))
	key, own := sale.RequestKey{Reservation: id, ID: newID}, drawSeated(t)
	for ticket, name := range cmp.Or(w.reservations[id], &sale.Reservation{}).Seats {
		own = sale.Basket{{Ticket: ticket, Quantity: 1, Issued: []sale.IssuedTicket{{Seat: name}}}}
	}
	return pick[sale.Command](t, "command",
		&sale.Reserve{ID: id, User: "ann", Items: drawSeated(t), SellAtOnce: rapid.Bool().Draw(t, "at once")},
		&sale.Reserve{ID: newID, User: "bob", Items: drawSeated(t)},
		sale.Amend{RequestKey: key, Add: drawSeated(t), Remove: own},
		sale.Confirm{ID: id, Reacquire: true},
		sale.ReturnTickets{RequestKey: key, Items: own, WriteOff: rarely(t, "write off")},
		sale.Transfer{From: id, To: newID, ToUser: "cy", Items: own},
		sale.Expire{ID: newID},
	)
}

// freeFor returns the seats that no reservation keeps from a ticket.
func (w *world) freeFor(wanted string) map[string]bool {
	free := make(map[string]bool)
	for _, row := range house {
		for n := row.First; n <= row.Last; n++ {
			free[fmt.Sprintf("%s-%d", row.Name, n)] = true
		}
	}
	for _, r := range w.reservations {
		for ticket, name := range r.Seats {
			if ticket == wanted || ticket == "season" || wanted == "season" {
				delete(free, name)
			}
		}
	}
	return free
}

// canSeat tries every place for an item.
func canSeat(free map[string]bool, item sale.Item) bool {
	if len(item.Issued) > 0 {
		return free[item.Issued[0].Seat]
	}
	for _, row := range house {
		for n, run := row.First, int64(0); n <= row.Last; n++ {
			if run++; !free[fmt.Sprintf("%s-%d", row.Name, n)] {
				run = 0
			}
			if run == item.Quantity {
				return true
			}
		}
	}
	return item.AllowSplit && int64(len(free)) >= item.Quantity
}

// seatAll runs commands until each has an answer, and checks every refusal of a new order for want of seats.
func (w *world) seatAll(t *rapid.T, commands []sale.Command, seen map[reason.Reason]bool) {
	for len(commands) > 0 {
		lane, free := commands[0].Lane(), map[string]map[string]bool{
			"fri": w.freeFor("fri"), "sat": w.freeFor("sat"), "season": w.freeFor("season"),
		}
		batch := slices.DeleteFunc(slices.Clone(commands), func(c sale.Command) bool { return c.Lane() != lane })
		commands = slices.DeleteFunc(commands, func(c sale.Command) bool { return c.Lane() == lane })
		outcomes, _ := w.batch(batch...)
		for i, o := range outcomes {
			if o.Next != nil {
				commands = append(commands, o.Next)
			}
			refusal := reason.Of(o.Err)
			seen[refusal] = true
			if order, isNew := batch[i].(*sale.Reserve); isNew && o.Err != nil && refusal != reason.IDReused {
				require.False(t, canSeat(free[order.Items[0].Ticket], order.Items[0]), "%v", o.Err)
			}
		}
	}
}

// The world refuses a seat that is taken twice, and the audit recounts every seat from the orders.
func TestEachSeatHasOneOwnerAndEachRefusalIsTrue(t *testing.T) {
	seen := make(map[reason.Reason]bool)
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t, firstRelease)
		rearrange := func(t *rapid.T) {
			_, err := w.apply(theatre(rapid.Permutation(house).Draw(t, "rows")))
			require.NoError(t, err)
		}
		rearrange(t)
		call := func(t *rapid.T) {
			w.seatAll(t, rapid.SliceOfN(rapid.Custom(w.drawSeatCommand), 1, 6).Draw(t, "commands"), seen)
		}
		t.Repeat(map[string]func(*rapid.T){
			"":     func(t *rapid.T) { require.Empty(t, w.audit().Problems) },
			"wait": func(*rapid.T) { w.moveTo(w.now.Add(30 * time.Minute)) },
			"call": call, "call more": call, "rearrange": rearrange,
		})
	})
	assert.Subset(t, slices.Collect(maps.Keys(seen)), []reason.Reason{reason.SeatTaken, reason.NoAdjacentSeats, reason.SoldOut})
}
