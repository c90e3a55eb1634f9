package sale

import "github.com/stockshard/stockshard/internal/event"

// An Erasure replaces the id of a user or a holder with another.
type Erasure struct {
	Subject Subject
	Alias   string
}

// Erase applies an erasure to one reservation, whose counts then move to the alias.
type Erase struct {
	Erasure
	ID string
}

func (c Erase) Keys() []Key {
	return append(reservationKeys(c.ID), Subject{c.Subject.Kind, c.Alias}.key())
}
func (Erase) Lane() Lane                 { return KeepLane }
func (Erase) reads(*event.Event, *Query) {}

// decide answers with no reservation if there was nothing to erase.
func (c Erase) decide(d *decider) Outcome {
	if r := d.Reservations[c.ID]; r != nil {
		if next := r.next(ErasedChange); c.Reservation(next) {
			return d.save(next)
		}
	}
	return Outcome{}
}

// Reservation erases the subject from r, and drops its metadata if the subject was in it. It reports whether it was.
// The reservation's Items and Change must be its own.
func (x Erasure) Reservation(r *Reservation) bool {
	r.Asked = r.Asked.clone()
	found := x.Baskets(r.Items, r.Asked, r.Change.Added, r.Change.Removed)
	if User(r.User) == x.Subject {
		r.User, found = x.Alias, true
	}
	if found {
		r.Metadata = nil
	}
	return found
}

// Baskets erases the subject from the holders of baskets, and reports whether it was among them.
func (x Erasure) Baskets(baskets ...Basket) (found bool) {
	for _, items := range baskets {
		for _, t := range items.Issued() {
			if Holder(t.Holder) == x.Subject {
				t.Holder, found = x.Alias, true
			}
		}
	}
	return found
}
