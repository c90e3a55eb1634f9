package sale

import (
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
)

// Reserve holds a basket, or sells it at once.
type Reserve struct {
	ID, User   string
	Items      Basket
	SellAtOnce bool
	HoldTTL    time.Duration // 0 means the event's
}

func (c *Reserve) Keys() []Key                    { return orderKeys(c.ID, c.User) }
func (*Reserve) Lane() Lane                       { return TakeLane }
func (c *Reserve) reads(e *event.Event, q *Query) { q.addTake(e, c.Items) }

func (c *Reserve) decide(d *decider) Outcome {
	if r := d.Reservations[c.ID]; r != nil {
		return c.repeat(d.event, r)
	}
	return d.takeOrder(c.reservation(), positionOf(d.current))
}

// reservation returns the order as it is before it has a state.
func (c *Reserve) reservation() *Reservation {
	return &Reservation{ID: c.ID, User: c.User, Items: c.Items, SellAtOnce: c.SellAtOnce, HoldTTL: c.HoldTTL}
}

// Repeats reports whether c asks for the same as r.
func (c *Reserve) Repeats(r *Reservation) bool {
	return r.User == c.User && r.SellAtOnce == c.SellAtOnce && r.Items.sameOrder(c.Items)
}

// repeat answers an order whose id is already stored as r.
func (c *Reserve) repeat(e *event.Event, r *Reservation) Outcome {
	if c.Repeats(r) {
		return Outcome{Result: Result{Reservation: r, Replayed: true}}
	}
	if err := checkTickets(e, c.Items); err != nil {
		return refuse(err)
	}
	if r.User == "" {
		return refuse(r.refusal())
	}
	return refuse(reason.Errorf(reason.IDReused,
		"reservation %q exists with another user, basket or confirm; a new order needs a new id", c.ID).
		With("reservation_id", c.ID))
}
