package event

import (
	"maps"
	"slices"
	"strings"

	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/seat"
)

// reseat carries the taken seats over to next's plans, by their names. It refuses a plan that lacks or blocks any.
func (d *Draft) reseat(next *Event) error {
	maps.DeleteFunc(d.Seats, func(id string, _ []seat.Word) bool { return next.seatPlans[id] == nil })
	for _, id := range slices.Sorted(maps.Keys(next.seatPlans)) {
		if old := d.Supply(id).Seating; !old.equal(next.Supply(id).Seating) {
			plan := old.plan()
			if err := d.seatAgain(next, id, plan.Names(plan.Open.Without(plan.SetOf(d.Seats[id])))); err != nil {
				return err
			}
		}
	}
	return nil
}

// seatAgain frees all open seats of a ticket or pool in e, except the taken ones.
func (d *Draft) seatAgain(e *Event, id string, taken []string) error {
	plan := e.seatPlans[id]
	free := slices.Clone(plan.Open)
	var lost []string
	for _, name := range taken {
		if i, exists := plan.Index(name); exists && plan.Open.Has(i) {
			free.Remove(i)
		} else {
			lost = append(lost, name)
		}
	}
	if kind := e.Supply(id).Source.Kind(); len(lost) > 0 {
		return SeatsTaken(lost, "%s %q can't lose or block %s, which orders have; move or return them, unless they are written off",
			kind, id,
			CountAndName("seat", lost)).With(kind+"_id", id)
	}
	d.Seats[id] = free.Words()
	return nil
}

// SeatsTaken returns the refusal that names some seats.
func SeatsTaken(seats []string, format string, args ...any) *reason.Error {
	const named = 100 // An order has no more, and gRPC limits the size of an error.
	return reason.Errorf(reason.SeatTaken, format, args...).With("seats", strings.Join(seats[:min(len(seats), named)], ","))
}

// reseatFromBooks works out which seats are free from those that orders have, when the old plans are lost.
func (d *Draft) reseatFromBooks(books Books) error {
	e, taken := NewEvent(d.Record), make(map[string][]string)
	for _, t := range d.Tickets {
		seated, seats := d.PlansOf(t.ID), books.Seats[t.ID]
		if (len(seated) > 0) != (len(seats) > 0) && books.Taken[t.ID][0]+books.WrittenOff[t.ID][0] > 0 {
			return seatsAreFixed(t.ID).With("ticket_id", t.ID)
		}
		for _, id := range seated {
			taken[id] = append(taken[id], seats...)
		}
	}
	clear(d.Seats)
	for _, id := range slices.Sorted(maps.Keys(e.seatPlans)) {
		if err := d.seatAgain(e, id, taken[id]); err != nil {
			return err
		}
	}
	return nil
}

func seatsAreFixed(ticket string) *reason.Error {
	return reason.Errorf(reason.TicketHasSales,
		"ticket %q has sales, so it can't begin or cease to take a seat of a ticket or pool; add a new ticket instead", ticket)
}
