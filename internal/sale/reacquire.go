package sale

import "github.com/stockshard/stockshard/internal/event"

// reacquire follows a [Confirm] that has found its hold expired. It has the reservation that the
// Confirm saw, and so knows which stock and allowances to read.
type reacquire struct{ seen *Reservation }

func (c reacquire) Keys() []Key                    { return orderKeys(c.seen.ID, c.seen.User) }
func (reacquire) Lane() Lane                       { return TakeLane }
func (c reacquire) reads(e *event.Event, q *Query) { q.addTake(e, c.seen.Items) }

func (c reacquire) decide(d *decider) Outcome {
	r := d.Reservations[c.seen.ID]
	if r == nil || r.Version != c.seen.Version || !r.CreateTime.Equal(c.seen.CreateTime) {
		return Confirm{ID: c.seen.ID, Reacquire: true}.decide(d)
	}
	if err := checkTickets(d.event, r.Items); err != nil {
		return refuse(err)
	}
	items, outcome := d.take(r.User, r.Items, positionOf(d.current))
	if items == nil {
		return outcome
	}
	sold := *r
	sold.Items = items
	return d.sell(sold)
}
