package sale

import (
	"cmp"
	"slices"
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

func (c *Reserve) Reservation() string            { return c.ID }
func (c *Reserve) Buyer() string                  { return c.User }
func (c *Reserve) Lane() Lane                     { return Takes }
func (c *Reserve) reads(e *event.Event, q *Query) { q.addTake(e, c.User, c.Items) }

func (c *Reserve) decide(d *decider, r *Reservation) Outcome {
	if r != nil {
		return c.repeat(d.event, r)
	}
	return d.place(&Reservation{ID: c.ID, User: c.User, Items: c.Items, SellAtOnce: c.SellAtOnce, HoldTTL: c.HoldTTL}, positionOf(d.current))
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
	return refuse(reason.Errorf(reason.IDReused, "reservation %q exists with another user, basket or confirm; a new order needs a new id", c.ID).
		With("reservation_id", c.ID))
}

// Confirm sells a hold.
type Confirm struct {
	ID        string
	Reacquire bool
}

func (c Confirm) Reservation() string      { return c.ID }
func (Confirm) Buyer() string              { return "" }
func (Confirm) Lane() Lane                 { return Keeps }
func (Confirm) reads(*event.Event, *Query) {}

func (c Confirm) decide(d *decider, r *Reservation) Outcome {
	switch {
	case r == nil:
		return refuse(reason.NoSuchReservation(c.ID))
	case r.State == Held:
		return d.sell(*r)
	case r.State == Confirmed, r.State == Returned:
		return unchanged(r)
	case r.State == Expired && c.Reacquire:
		return Outcome{Next: reacquire{r}}
	}
	return refuse(r.refusal())
}

// reacquire is a [Confirm] that has found its hold expired, and now knows which
// stock and allowances to read.
type reacquire struct{ seen *Reservation }

func (c reacquire) Reservation() string            { return c.seen.ID }
func (c reacquire) Buyer() string                  { return c.seen.User }
func (reacquire) Lane() Lane                       { return Takes }
func (c reacquire) reads(e *event.Event, q *Query) { q.addTake(e, c.seen.User, c.seen.Items) }

func (c reacquire) decide(d *decider, r *Reservation) Outcome {
	if r == nil || r.Version != c.seen.Version || !r.CreateTime.Equal(c.seen.CreateTime) {
		return Confirm{ID: c.seen.ID, Reacquire: true}.decide(d, r)
	}
	if err := checkTickets(d.event, r.Items); err != nil {
		return refuse(err)
	}
	items, refusal := d.take(r.User, r.Items, positionOf(d.current))
	if items == nil {
		return refusal
	}
	sold := *r
	sold.Items = items
	return d.sell(sold)
}

// Cancel ends an order that has not been sold.
type Cancel struct {
	ID           string
	AllowMissing bool
}

func (c Cancel) Reservation() string      { return c.ID }
func (Cancel) Buyer() string              { return "" }
func (Cancel) Lane() Lane                 { return Gives }
func (Cancel) reads(*event.Event, *Query) {}

func (c Cancel) decide(d *decider, r *Reservation) Outcome {
	switch {
	case r == nil && c.AllowMissing:
		return d.save(&Reservation{ID: c.ID, State: Cancelled})
	case r == nil:
		return refuse(reason.NoSuchReservation(c.ID))
	case r.State == Cancelled, r.State == Rejected:
		return unchanged(r)
	case r.State == Confirmed, r.State == Returned:
		return refuse(r.refusal())
	}
	cancelled := *r
	switch r.State {
	case Held:
		d.tally.give(r.User, r.Items)
	case Queued:
		d.leave(r)
		cancelled.Deadline = d.Now
	default:
	}
	cancelled.State = Cancelled
	return d.save(&cancelled)
}

// Extend moves a hold's deadline later.
type Extend struct {
	ID      string
	HoldTTL time.Duration // 0 means the event's
}

func (c Extend) Reservation() string      { return c.ID }
func (Extend) Buyer() string              { return "" }
func (Extend) Lane() Lane                 { return Keeps }
func (Extend) reads(*event.Event, *Query) {}

func (c Extend) decide(d *decider, r *Reservation) Outcome {
	switch {
	case r == nil:
		return refuse(reason.NoSuchReservation(c.ID))
	case r.State != Held:
		return refuse(r.refusal())
	}
	extended := *r
	extended.Deadline = d.event.HoldUntil(latest(r.CreateTime, r.HoldStart), d.Now, c.HoldTTL)
	if !extended.Deadline.After(r.Deadline) {
		return unchanged(r)
	}
	return d.save(&extended)
}

// Expire ends a hold if it is overdue. Any command does that before its own work,
// so this one has none.
type Expire struct{ ID string }

func (c Expire) Reservation() string                     { return c.ID }
func (Expire) Buyer() string                             { return "" }
func (Expire) Lane() Lane                                { return Gives }
func (Expire) reads(*event.Event, *Query)                {}
func (Expire) decide(_ *decider, r *Reservation) Outcome { return unchanged(r) }

// expireFirst carries a command through a lane that may expire its hold.
type expireFirst struct{ Command }

func (expireFirst) Lane() Lane                              { return Gives }
func (c expireFirst) decide(*decider, *Reservation) Outcome { return Outcome{Next: c.Command} }

// ReturnTickets puts sold tickets back.
type ReturnTickets struct {
	ReturnKey
	Items Basket // nil means all that the buyer still has
}

func (c ReturnTickets) Reservation() string            { return c.ReturnKey.Reservation }
func (ReturnTickets) Buyer() string                    { return "" }
func (ReturnTickets) Lane() Lane                       { return Gives }
func (c ReturnTickets) reads(_ *event.Event, q *Query) { q.Returns = append(q.Returns, c.ReturnKey) }

func (c ReturnTickets) decide(d *decider, r *Reservation) Outcome {
	all, earlier := c.Items == nil, d.Returns[c.ReturnKey]
	if r != nil && earlier != nil && earlier.All == all && (all || earlier.Items.sameOrder(c.Items)) {
		return Outcome{Result: Result{Reservation: r, Returned: earlier.Items, Replayed: true}}
	}
	if err := checkTickets(d.event, c.Items); err != nil {
		return refuse(err)
	}
	switch {
	case r == nil:
		return refuse(reason.NoSuchReservation(c.Reservation()))
	case earlier != nil:
		return refuse(reason.Errorf(reason.IDReused, "return %q exists with other items; a new return needs a new id", c.ID).With("return_id", c.ID))
	case r.State == Returned:
		return refuse(reason.Errorf(reason.ReturnExceedsSold, "every ticket of reservation %q has been returned", r.ID))
	case r.State != Confirmed:
		return refuse(r.notConfirmed())
	}

	items := slices.Clone(c.Items)
	if all {
		items = r.Items.Kept()
	}
	after := *r
	after.Items = slices.Clone(r.Items)
	for i, item := range items {
		sold := cmp.Or(after.Items.Find(item.Ticket), &Item{})
		if item.Quantity > sold.Kept() {
			return refuse(reason.Errorf(reason.ReturnExceedsSold, "reservation %q has %d of ticket %q to return, not %d", r.ID, sold.Kept(), item.Ticket, item.Quantity).
				With("ticket_id", item.Ticket).WithCount("returnable", sold.Kept()))
		}
		sold.Returned += item.Quantity
		items[i].Period = sold.Period
	}
	if len(after.Items.Kept()) == 0 {
		after.State = Returned
	}
	d.tally.give(r.User, items)
	d.writes.Returns = append(d.writes.Returns, &Return{ReturnKey: c.ReturnKey, All: all, Items: items, Time: d.Now})
	outcome := d.save(&after)
	outcome.Returned = items
	return outcome
}
