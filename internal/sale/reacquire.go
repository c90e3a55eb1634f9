package sale

import (
	"cmp"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
)

// reacquire follows a [Confirm] that has found its hold expired. It has the reservation that the
// Confirm saw, and so knows which stock and allowances to read.
type reacquire struct{ seen *Reservation }

func (c reacquire) Keys() []Key { return orderKeys(c.seen.ID, c.seen.User, c.seen.Code, c.seen.Items) }
func (reacquire) Lane() Lane    { return TakeLane }
func (c reacquire) reads(e *event.Event, q *Query) {
	q.addTake(e, c.seen.Items, c.seen.Allocation != "")
}

func (c reacquire) decide(d *decider) Outcome {
	r := d.Reservations[c.seen.ID]
	if r == nil || r.Version != c.seen.Version || !r.CreateTime.Equal(c.seen.CreateTime) {
		return Confirm{ID: c.seen.ID, Reacquire: true}.decide(d)
	}
	items := r.Items.Merged()                // All are taken from today's release.
	override := r.Override && r.Asked == nil // An amendment may have added what no admin has allowed.
	if err := checkReacquire(d, r, items, override); err != nil {
		return refuse(err)
	}
	sold := r.next(ConfirmedChange)
	sold.State, sold.Items = Confirmed, asTaken(d.event, items)
	claim := d.claimOf(override, positionOf(d.current), sold)
	claim.seats = d.seating.seatOrder(sold.Items, nil)
	if outcome, ok := d.grant(claim); !ok {
		return outcome
	}
	sold.Change.Added = sold.Items
	return d.sell(sold)
}

// checkReacquire says why the event's present settings no longer allow an expired hold's items.
func checkReacquire(d *decider, r *Reservation, items Basket, override bool) *reason.Error {
	if err := checkTickets(d.event, items); err != nil {
		return err
	}
	err := cmp.Or(checkSeatsRemain(d.event, items), checkIssuable(d.event, items), d.checkCode(r.Code))
	if !override && d.openAllocation(r) != "" { // Once its allocation has ended, the order takes the public's stock.
		for _, item := range items {
			err = cmp.Or(err, checkAllocation(d.event, item, d.Now))
		}
	}
	return err
}
