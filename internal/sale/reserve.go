package sale

import (
	"cmp"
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
	Code       Code
	Allocation string // for an override, in place of a code
}

func (c *Reserve) Keys() []Key { return orderKeys(c.ID, c.User, c.Code, c.Items) }
func (*Reserve) Lane() Lane    { return TakeLane }

func (c *Reserve) reads(e *event.Event, q *Query) {
	q.addTake(e, c.Items, c.Code != "" || c.Allocation != "")
	q.addOverride(c.Override)
}

func (c *Reserve) decide(d *decider) Outcome {
	if r := d.Reservations[c.ID]; r != nil {
		return c.repeat(d.event, r)
	}
	order, err := c.newOrder(d)
	if err != nil {
		return refuse(err)
	}
	return d.takeOrder(order, positionOf(d.current))
}

// Plain reports whether the order has nothing that the first release doesn't know.
func (c *Reserve) Plain() bool {
	return !c.Override && len(c.Metadata) == 0 && c.Code == "" && c.Items.Plain()
}

// newOrder returns the order under its allocation, if it has one, and if the event's format can store it.
func (c *Reserve) newOrder(d *decider) (*Reservation, *reason.Error) {
	order := c.reservation()
	if c.Plain() {
		return order, nil
	}
	if err := cmp.Or(checkBasket(d.event, c.Items), d.checkCode(c.Code)); err != nil {
		return nil, err
	}
	if c.Allocation != "" && d.event.Allocation(c.Allocation) == nil {
		return nil, reason.Invalid("allocation_id", "%q is not one of the event's allocations", c.Allocation)
	}
	order.Allocation = cmp.Or(c.Allocation, d.Codes[c.Code].Allocation)
	order.Items = c.Items.under(order.Allocation)
	return order, d.needFormat2()
}

// reservation returns the order as it is before it has a state.
func (c *Reserve) reservation() *Reservation {
	return &Reservation{
		ID: c.ID, User: c.User, Items: c.Items, SellAtOnce: c.SellAtOnce, HoldTTL: c.HoldTTL,
		Details: Details{Override: c.Override, Metadata: c.Metadata, Code: c.Code},
	}
}

// Repeats reports whether c asks for the same as r.
func (c *Reserve) Repeats(r *Reservation) bool {
	return r.User == c.User && r.SellAtOnce == c.SellAtOnce && r.From == "" && r.asked().same(c.Items, ByAny) &&
		r.Code == c.Code && (c.Code != "" || r.Allocation == c.Allocation)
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
		"reservation %q exists with another user, basket, holder, seat, code or confirm; a new order needs a new id", c.ID).
		With("reservation_id", c.ID))
}
