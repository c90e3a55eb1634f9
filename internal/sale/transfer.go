package sale

import (
	"cmp"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
)

// Transfer moves sold tickets to a new order of another user. That order is also the record of the request.
type Transfer struct {
	From, To string // reservations
	ToUser   string
	Items    Basket // with the serials to move, and their new holders
	Override bool
}

func (c Transfer) Keys() []Key {
	return append(reservationKeys(c.From), orderKeys(c.To, c.ToUser, "", c.Items)...)
}

// Lane is the give lane, although no stock moves, because the batch may have to expire holds that keep the receiver
// at a limit.
func (Transfer) Lane() Lane                     { return GiveLane }
func (Transfer) reads(_ *event.Event, q *Query) { q.Overdue = true }

func (c Transfer) decide(d *decider) Outcome {
	from, to := d.Reservations[c.From], d.Reservations[c.To]
	if from != nil && to != nil && to.From == c.From && to.User == c.ToUser && to.Asked.same(c.Items, ByAny) {
		return Outcome{Result: Result{Reservation: from, To: to, Replayed: true}}
	}
	if err := checkTickets(d.event, c.Items); err != nil {
		return refuse(err)
	}
	switch {
	case from == nil:
		return refuse(reason.NoSuchReservation(c.From))
	case to != nil && to.User == "":
		return refuse(to.refusal())
	case to != nil:
		return refuse(reason.Errorf(reason.IDReused, "reservation %q exists, and not from this transfer; a new order needs a new id", c.To).
			With("to_reservation_id", c.To))
	case from.State != Confirmed:
		return refuse(from.notForReturn())
	case from.User == c.ToUser:
		return refuse(reason.Invalid("to_user_id", "is the order's own user; to change a ticket's holder, amend the order"))
	}
	if err := cmp.Or(checkHolders(d.event, "items", c.Items), d.needFormat2()); err != nil {
		return refuse(err)
	}
	return c.move(d, from)
}

func (c Transfer) move(d *decider, before *Reservation) Outcome {
	from := before.next(TransferredOutChange)
	moved, err := remove(from, "items", c.Items, transferred)
	if err != nil {
		return refuse(err)
	}
	from.endIfEmpty()
	from.Change.Removed = moved.clone()
	// moved has the old serials and the new holders. The giver's change must show the old holders, and the receiver
	// gets new serials.
	for _, t := range from.Change.Removed.Issued() {
		_, old := from.Items.FindSerial(t.Serial)
		t.Holder = old.Holder
	}
	for _, t := range moved.Issued() {
		t.Serial = d.NewSerial()
	}
	to := &Reservation{
		ID: c.To, User: c.ToUser, Items: moved, State: Confirmed, ConfirmTime: d.Now, SellAtOnce: true,
		Details: Details{From: c.From, Asked: c.Items, Override: c.Override}, Change: Change{Kind: TransferredInChange},
	}
	if outcome, ok := d.grant(d.claimOf(c.Override, behindEveryone, from, to)); !ok {
		return outcome
	}
	d.writes.LocksFence = true
	outcome := d.save(from, to)
	outcome.To = to
	return outcome
}
