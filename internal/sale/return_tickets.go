package sale

import (
	"slices"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
)

// ReturnTickets puts sold tickets back.
type ReturnTickets struct {
	RequestKey
	Items    Basket // nil means all that the buyer still has
	WriteOff bool   // the tickets lapse, and don't go back on sale
}

// A Return records tickets that were put back after their sale.
type Return struct {
	RequestKey
	All, WriteOff bool
	Items         Basket // with serials, but no holders, so that an erasure need not look here
	Time          time.Time
}

func (c ReturnTickets) Keys() []Key                    { return reservationKeys(c.Reservation) }
func (ReturnTickets) Lane() Lane                       { return GiveLane }
func (c ReturnTickets) reads(_ *event.Event, q *Query) { q.Returns = append(q.Returns, c.RequestKey) }

func (c ReturnTickets) decide(d *decider) Outcome {
	r, earlier := d.Reservations[c.Reservation], d.Returns[c.RequestKey]
	if r != nil && earlier != nil && c.repeats(earlier) {
		return Outcome{Result: Result{Reservation: r, Returned: earlier.Items, Replayed: true}}
	}
	if err := checkTickets(d.event, c.Items); err != nil {
		return refuse(err)
	}
	switch {
	case r == nil:
		return refuse(reason.NoSuchReservation(c.Reservation))
	case earlier != nil:
		return refuse(reason.Errorf(reason.IDReused, "return %q exists with other items or write_off; a new return needs a new id", c.ID).
			With("return_id", c.ID))
	case r.State != Confirmed:
		return refuse(r.notForReturn())
	case c.WriteOff && d.needFormat2() != nil:
		return refuse(ErrOldFormat)
	}
	return c.putBack(d, r)
}

// repeats reports whether c asks for what a return did. A line that names no serials or seats stands for any.
func (c ReturnTickets) repeats(earlier *Return) bool {
	if earlier.All != (c.Items == nil) || earlier.WriteOff != c.WriteOff {
		return false
	}
	done := earlier.Items.Merged()
	return earlier.All || done.same(c.Items, 0) && !slices.ContainsFunc(c.Items, func(line Item) bool {
		return line.naming() != 0 && !slices.Equal(line.names(line.naming()), done.Find(line.Ticket).names(line.naming()))
	})
}

// putBack returns tickets of a confirmed reservation, if it still has them.
func (c ReturnTickets) putBack(d *decider, r *Reservation) Outcome {
	next, kind, lines := r.next(ReturnedChange), returned, c.Items
	if c.WriteOff {
		next.Change.Kind, kind = WrittenOffChange, writtenOff
	}
	if c.Items == nil {
		for _, item := range r.Items.Kept().Merged() {
			lines = append(lines, Item{Ticket: item.Ticket, Quantity: item.Quantity})
		}
	}
	var err *reason.Error
	if next.Change.Removed, err = remove(next, "items", lines, kind); err != nil {
		return refuse(err)
	}
	next.endIfEmpty()
	record := &Return{RequestKey: c.RequestKey, All: c.Items == nil, WriteOff: c.WriteOff, Items: next.Change.Removed.clone(), Time: d.Now}
	for _, t := range record.Items.Issued() {
		t.Holder = ""
	}
	d.writes.Returns = append(d.writes.Returns, record)
	outcome := d.save(next)
	outcome.Returned = record.Items
	return outcome
}
