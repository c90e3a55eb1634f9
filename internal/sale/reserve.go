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
	Override   bool
	Metadata   Metadata
}

func (c *Reserve) Keys() []Key { return orderKeys(c.ID, c.User, c.Items) }
func (*Reserve) Lane() Lane    { return TakeLane }

func (c *Reserve) reads(e *event.Event, q *Query) {
	q.addTake(e, c.Items)
	q.Waiters = q.Waiters || c.Override
}

func (c *Reserve) decide(d *decider) Outcome {
	if r := d.Reservations[c.ID]; r != nil {
		return c.repeat(d.event, r)
	}
	if err := c.checkFormat(d); err != nil {
		return refuse(err)
	}
	return d.takeOrder(c.reservation(), positionOf(d.current))
}

// Plain reports whether the order has nothing that the first release doesn't know.
func (c *Reserve) Plain() bool { return !c.Override && len(c.Metadata) == 0 && c.Items.Plain() }

// checkFormat ignores holders, because an event with an issued ticket has been upgraded, and no other takes them.
func (c *Reserve) checkFormat(d *decider) *reason.Error {
	if c.Override || len(c.Metadata) > 0 {
		return d.needFormat2()
	}
	return nil
}

// reservation returns the order as it is before it has a state.
func (c *Reserve) reservation() *Reservation {
	return &Reservation{
		ID: c.ID, User: c.User, Items: c.Items, SellAtOnce: c.SellAtOnce, HoldTTL: c.HoldTTL,
		Details: Details{Override: c.Override, Metadata: c.Metadata},
	}
}

// Repeats reports whether c asks for the same as r.
func (c *Reserve) Repeats(r *Reservation) bool {
	return r.User == c.User && r.SellAtOnce == c.SellAtOnce && r.From == "" && r.asked().same(c.Items, ByHolder)
}

// repeat answers an order whose id is already stored as r.
func (c *Reserve) repeat(e *event.Event, r *Reservation) Outcome {
	if c.Repeats(r) {
		return replay(r)
	}
	if err := checkTickets(e, c.Items); err != nil {
		return refuse(err)
	}
	if r.User == "" {
		return refuse(r.refusal())
	}
	return refuse(reason.Errorf(reason.IDReused,
		"reservation %q exists with another user, basket, holder or confirm; a new order needs a new id", c.ID).
		With("reservation_id", c.ID))
}
