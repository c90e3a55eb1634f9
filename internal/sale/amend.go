package sale

import (
	"cmp"
	"slices"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
)

// Amend adds tickets to a hold or a sale and removes others, as one change.
type Amend struct {
	RequestKey
	Add, Remove Basket
	Override    bool
}

// An Amendment records an [Amend] that was carried out. Its JSON is a stored format.
type Amendment struct {
	RequestKey `json:"-"`
	Time       time.Time `json:"-"`
	// Add and Remove are as they were asked for.
	Add    Basket `json:"add,omitempty"`
	Remove Basket `json:"remove,omitempty"`
	// Sold says that the order was a sale, and not a hold.
	Sold bool `json:"sold,omitempty"`
}

func (c Amend) Keys() []Key                    { return reservationKeys(c.Reservation) }
func (Amend) Lane() Lane                       { return GiveLane }
func (c Amend) reads(_ *event.Event, q *Query) { q.Amendments = append(q.Amendments, c.RequestKey) }

// decide carries out an amendment that only removes. One that adds needs the allowances of the order's user and its
// code, which are known only now, so it goes on as an amendWithOrder.
func (c Amend) decide(d *decider) Outcome { return amendWithOrder{Amend: c}.decide(d) }

// amendWithOrder is an [Amend] that knows whose order it changes.
type amendWithOrder struct {
	Amend
	user string
	code Code
}

func (c amendWithOrder) Keys() []Key { return orderKeys(c.Reservation, c.user, c.code, c.Add) }
func (amendWithOrder) Lane() Lane    { return TakeLane }

func (c amendWithOrder) reads(e *event.Event, q *Query) {
	c.Amend.reads(e, q)
	q.addTake(e, c.Add, true)
	q.addOverride(c.Override)
}

func (c amendWithOrder) decide(d *decider) Outcome {
	r, earlier := d.Reservations[c.Reservation], d.Amendments[c.RequestKey]
	if r != nil && earlier != nil && earlier.Add.same(c.Add, ByAny) && earlier.Remove.same(c.Remove, ByAny) {
		return replay(r)
	}
	if err := checkTickets(d.event, slices.Concat(c.Add, c.Remove)); err != nil {
		return refuse(err)
	}
	switch {
	case r == nil:
		return refuse(reason.NoSuchReservation(c.Reservation))
	case earlier != nil:
		return refuse(reason.Errorf(reason.IDReused, "amendment %q exists with other items; a new amendment needs a new id", c.ID).
			With("amend_id", c.ID))
	case r.State == Returned:
		return refuse(r.nothingLeft())
	case !r.Live():
		return refuse(r.refusal())
	case d.needFormat2() != nil:
		return refuse(ErrOldFormat)
	case len(c.Add) > 0 && (c.user != r.User || c.code != r.Code):
		return Outcome{Next: amendWithOrder{c.Amend, r.User, r.Code}}
	}
	next, err := c.prepare(d, r)
	if err != nil {
		return refuse(err)
	}
	seats := d.seating.seatOrder(next.Change.Added, next.Change.Removed)
	for _, item := range next.Change.Added {
		next.Items = next.Items.with(item)
	}
	if err := checkAmended(next.Items); err != nil {
		return refuse(err)
	}
	claim := d.claimOf(c.Override, positionOf(d.current), next)
	claim.seats = seats
	return c.finish(d, next, claim)
}

// finish saves the amended order, if the sale allows what it gains.
func (c Amend) finish(d *decider, next *Reservation, claim claim) Outcome {
	if err := c.checkGain(d, next, claim); err != nil {
		return refuse(err)
	}
	if outcome, ok := d.grant(claim); !ok {
		return outcome
	}
	d.writes.LocksFence = true // A swap within one pool may write no stock.
	d.writes.Amendments = append(d.writes.Amendments, &Amendment{c.RequestKey, d.Now, c.Add, c.Remove, next.State == Confirmed})
	return d.save(next)
}

// prepare returns the order without what the amendment removes. What it adds is only in the Change, and may lack seats.
func (c Amend) prepare(d *decider, r *Reservation) (*Reservation, *reason.Error) {
	if err := cmp.Or(checkHolders(d.event, "add", c.Add), checkSeatNames(d.event, "add", c.Add)); err != nil {
		return nil, err
	}
	next, kind := r.next(AmendedChange), returned
	if r.State == Held {
		kind = dropped
	}
	next.Asked, next.Override = r.asked(), r.Override || c.Override
	var err *reason.Error
	if next.Change.Removed, err = remove(next, "remove", c.Remove, kind); err != nil {
		return nil, err
	}
	if err := checkIssuedCount(d.event, next.Items, c.Add); err != nil {
		return nil, err
	}
	next.Change.Added = asTaken(d.event, c.Add.under(d.openAllocation(r)))
	if r.State == Confirmed {
		d.issue(next.Change.Added)
	}
	return next, nil
}

// checkAmended applies the limits on a basket to the result of an amendment.
func checkAmended(items Basket) *reason.Error {
	if len(items.Kept()) == 0 {
		return reason.Invalid("remove", "would leave the order empty; cancel a hold, or return a sale")
	}
	if len(items) > maxBasketLines {
		return reason.Invalid("add", "would give the order %d lines, returned ones included; the most is %d", len(items), maxBasketLines)
	}
	for _, item := range items.Merged() {
		if item.Quantity > maxQuantity {
			return reason.Invalid("add", "would bring ticket %q to %d, returned ones included; the most is %d",
				item.Ticket, item.Quantity, maxQuantity)
		}
	}
	return nil
}

// checkGain applies the sale's hours, the order's code and max_per_order only to the tickets that the order gains. A
// change of holder within one daily release and origin gains none, and so is possible even after the sale.
func (c Amend) checkGain(d *decider, next *Reservation, claim claim) *reason.Error {
	if c.Override {
		return d.checkStalledWaiters(claim)
	}
	before := d.Reservations[next.ID].Items.Kept()
	grown := slices.DeleteFunc(next.Items.Kept().Merged(), func(item Item) bool { return item.Quantity <= before.QuantityOf(item.Ticket) })
	gained := claim.gained().under(d.openAllocation(next))
	if len(gained) > 0 && gained[0].Allocation != "" {
		if next.Code == "" {
			return reason.Errorf(reason.CodeInvalid, "the order has no access code for allocation %q, so only an override can add to it",
				next.Allocation)
		}
		if err := d.checkCode(next.Code); err != nil {
			return err
		}
	}
	return cmp.Or(checkOpen(d.event, gained, d.Now), checkOrderSize(d.event, grown))
}
