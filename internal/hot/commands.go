package hot

import (
	"context"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
)

// Do carries out a command. Redis may accept a Submit, and any other command may be about
// an order that only Redis knows of.
func (l *Layer) Do(ctx context.Context, eventID string, command sale.Command) (sale.Result, error) {
	e, err := l.catalog.Get(ctx, eventID)
	if err != nil {
		return sale.Result{}, err
	}
	if !e.WasHot {
		return l.purchases.Do(ctx, eventID, command)
	}
	if submit, ok := command.(*sale.Submit); ok {
		return l.submit(ctx, e, submit)
	}
	result, err := l.purchases.Do(ctx, eventID, command)
	if reason.Of(err) == reason.ReservationNotFound {
		return l.doAccepted(ctx, e, command, err)
	}
	return result, err
}

// submit offers an order to Redis. If Redis neither accepts the order nor has it in the log
// already, the order goes to MySQL.
func (l *Layer) submit(ctx context.Context, e *event.Event, c *sale.Submit) (sale.Result, error) {
	now := l.catalog.Now()
	if acceptable(e, c, now) {
		o := newOrder(c, now)
		verdict := l.redis.offer(e, o, sale.TightestUserLimit(e, e.Ticket(o.Ticket)))
		l.metrics.HotOffers.WithLabelValues(verdict.String()).Inc()
		switch verdict {
		case accepted:
			l.wakeWriter(e.ID)
			return sale.Result{Reservation: o.reservation()}, nil
		case declined:
			return l.purchases.Do(ctx, e.ID, c)
		case seen:
		}
	}
	if earlier := l.find(e, c.ID).logged; earlier != nil {
		if r := earlier.reservation(); c.Repeats(r) {
			return sale.Result{Reservation: r, Replayed: true}, nil
		}
		// A different order with this id is in the log. Storing it now lets MySQL refuse the new
		// one.
		if _, err := l.purchases.Do(ctx, e.ID, earlier.storeCommand(e)); !decided(err) {
			return sale.Result{}, err
		}
	}
	return l.purchases.Do(ctx, e.ID, c)
}

// acceptable reports whether Redis may be asked to take an order. Any other order goes to
// MySQL, which alone may refuse one.
func acceptable(e *event.Event, c *sale.Submit, now time.Time) bool {
	if len(c.Items) != 1 || !c.Plain() || sale.CheckOrder(e, c.Items, now) != nil {
		return false
	}
	ticket := c.Items[0].Ticket
	return e.Ticket(ticket).Hot && !e.Issues(ticket)
}

// doAccepted handles a command for which MySQL has found no reservation, in case the order is only
// in Redis.
func (l *Layer) doAccepted(ctx context.Context, e *event.Event, c sale.Command, notFound error) (sale.Result, error) {
	found := l.find(e, c.Keys()[0].ID)
	cancel, isCancel := c.(sale.Cancel)
	switch {
	case found.logged != nil && isCancel:
		return l.purchases.Do(ctx, e.ID, sale.CancelAccepted{Cancel: cancel, Order: found.logged.reserve()})
	case found.logged != nil:
		return sale.Result{}, sale.RefuseAccepted(c, found.logged.reservation())
	case found.seen: // The order has left the log, so it was stored after MySQL looked.
		return l.purchases.Do(ctx, e.ID, c)
	}
	return sale.Result{}, notFound
}

// decided reports whether a command has succeeded, or has been refused by the rules.
func decided(err error) bool {
	switch reason.Of(err) {
	case "", reason.Overloaded, reason.DatabaseUnavailable, reason.Internal, reason.EventNotFound:
		return err == nil
	default:
		return true
	}
}
