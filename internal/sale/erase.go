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
		if next := r.next(ErasedChange); c.EraseFrom(next) {
			return d.save(next)
		}
	}
	return Outcome{}
}

// EraseFrom erases the subject from r, and drops its metadata if the subject was in it. It reports whether it was.
// It changes r.Items and r.Change in place, so they must not be shared with a snapshot.
func (x Erasure) EraseFrom(r *Reservation) bool {
	r.Asked = r.Asked.clone()
	found := x.eraseFromBaskets(r.Items, r.Asked, r.Change.Added, r.Change.Removed)
	if User(r.User) == x.Subject {
		r.User, found = x.Alias, true
	}
	if found {
		r.Metadata = nil
	}
	return found
}

// eraseFromBaskets erases the subject from the holders of baskets, and reports whether it was among them.
func (x Erasure) eraseFromBaskets(baskets ...Basket) (found bool) {
	for _, items := range baskets {
		for _, t := range items.Issued() {
			if Holder(t.Holder) == x.Subject {
				t.Holder, found = x.Alias, true
			}
		}
	}
	return found
}
