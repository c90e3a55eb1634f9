package sale

import (
	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
)

// serveOrder gives a queued order its tickets, under the same rules as a [Reserve]. If it
// can't have them, it is rejected, unless it may go on waiting.
type serveOrder struct{ QueuedOrder }

func (c serveOrder) Keys() []Key                    { return orderKeys(c.Reservation, c.User, c.Code, c.Items) }
func (serveOrder) Lane() Lane                       { return ServeLane }
func (c serveOrder) reads(e *event.Event, q *Query) { q.addTake(e, c.Items, c.Code != "") }

func (c serveOrder) decide(d *decider) Outcome {
	r := d.Reservations[c.Reservation]
	if r == nil || r.State != Queued {
		return unchanged(r) // Another replica got there first.
	}
	if r.User != c.User || r.Code != c.Code || !r.Items.same(c.Items, ByHolder) {
		// The order was erased since the front was read, so the wrong allowances were read. It keeps its place.
		d.unserved = append(d.unserved, newUnserved(d.event, r.Items, r.Position))
		return unchanged(r)
	}
	order := *r
	order.Deadline = d.Now // A hold replaces this.
	outcome := d.takeOrder(&order, r.Position)
	switch refusal := outcome.refusal(); {
	case outcome.Next != nil: // The order has passed checkBasket.
		if d.tally.check(d.claimOf(false, r.Position, d.holding(r)), withBatch) == nil {
			// There is stock for this order, but an earlier one must be served first. Later orders
			// must not pass it meanwhile.
			d.unserved = append(d.unserved, newUnserved(d.event, r.Items, r.Position))
		}
		return unchanged(r)
	case refusal == nil:
	case r.Waits() && d.Now.Before(r.Deadline) && worthWaitingOut(refusal.Reason) && !saleOver(d.event, r.Items, d.Now):
		return unchanged(r)
	default:
		outcome = d.reject(&order, refusal)
	}
	d.dequeue(r)
	return outcome
}

// worthWaitingOut reports whether a refusal may end by itself, so that a waiter stays queued.
func worthWaitingOut(r reason.Reason) bool {
	return r == reason.SoldOut || r == reason.NoAdjacentSeats || r == reason.SaleNotStarted || r == reason.SalePaused
}
