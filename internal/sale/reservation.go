package sale

import (
	"slices"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
)

// A State is where a reservation stands.
type State string

// The states, spelled as they are stored.
const (
	Queued    State = "QUEUED"
	Held      State = "HELD"
	Expired   State = "EXPIRED"
	Confirmed State = "CONFIRMED"
	Returned  State = "RETURNED"
	Cancelled State = "CANCELLED"
	Rejected  State = "REJECTED"
)

// Accepted is the state of an order that only Redis knows of. It is never stored.
const Accepted State = "ACCEPTED"

// A Reservation is one order and all that has become of it.
type Reservation struct {
	ID          string
	User        string // empty if it was cancelled before it arrived
	Items       Basket
	SellAtOnce  bool
	State       State
	Version     int64
	CreateTime  time.Time
	UpdateTime  time.Time
	Deadline    time.Time // of its hold or its wait
	ConfirmTime time.Time

	// These are set only for an order that went through the queue.
	Position  int64
	HoldTTL   time.Duration // the length of hold that it asked for
	HoldStart time.Time
	Reason    reason.Reason // why it was rejected

	Details
	// Change is set on a version that a batch has just made, or that comes from the feed.
	Change Change

	// Unreadable marks a stored row whose items or details could not be parsed.
	Unreadable bool
}

// Details are what only some orders have. Their JSON is a stored format.
type Details struct {
	Override bool     `json:"override,omitempty"`
	Metadata Metadata `json:"metadata,omitempty"`
	// Allocation is the one that the order was placed under. Code is empty if an admin named the allocation instead.
	Allocation string `json:"allocation,omitempty"`
	Code       Code   `json:"code,omitempty"`
	// From is the reservation whose transfer made this one.
	From string `json:"from,omitempty"`
	// Asked is the basket of the request that made the order. An amendment or a transfer sets it, because Items may
	// then no longer show it.
	Asked Basket `json:"asked,omitempty"`
}

// Empty reports whether none of the details is set.
func (d Details) Empty() bool {
	return !d.Override && len(d.Metadata) == 0 && d.Allocation == "" && d.From == "" && len(d.Asked) == 0
}

// next returns a copy that can be changed, and saved as the next version.
func (r *Reservation) next(kind ChangeKind) *Reservation {
	next := *r
	next.Items, next.Change = r.Items.clone(), Change{Kind: kind}
	return &next
}

// asked returns the basket of the request that made the order.
func (r *Reservation) asked() Basket {
	if r.Asked != nil {
		return r.Asked
	}
	asked := make(Basket, len(r.Items))
	for i, item := range r.Items {
		asked[i] = Item{Ticket: item.Ticket, Quantity: item.Quantity}
		for _, t := range item.Issued {
			named := IssuedTicket{Holder: t.Holder}
			if !item.Picked {
				named.Seat = t.Seat
			}
			if named.identified() {
				asked[i].Issued = append(asked[i].Issued, named)
			}
		}
	}
	return asked
}

// endIfEmpty makes a sale RETURNED once it has no tickets left.
func (r *Reservation) endIfEmpty() {
	if len(r.Items.Kept()) == 0 {
		r.State = Returned
	}
}

func (r *Reservation) overdue(now time.Time) bool {
	return r.State == Held && !now.Before(r.Deadline)
}

// Damaged reports whether a stored reservation can't be acted on. Only an edit by hand can damage
// one, and a damaged reservation must not fail the rest of its batch.
func (r *Reservation) Damaged(e *event.Event) bool {
	return r.Unreadable || slices.ContainsFunc(r.Items, func(item Item) bool {
		if e.Ticket(item.Ticket) == nil && (reason.CheckName("", item.Ticket) != nil || (r.Live() && item.Kept() > 0)) {
			return true
		}
		return !item.possible()
	})
}

func (i Item) possible() bool {
	var revoked int64
	for _, t := range i.Issued {
		if t.Revoked {
			revoked++
		}
	}
	return i.Quantity >= 1 && i.Kept() >= 0 && min(i.Transferred, i.WrittenOff) >= 0 && i.Transferred+i.WrittenOff <= i.Returned &&
		(len(i.Issued) == 0 || int64(len(i.Issued)) == i.Quantity && revoked == i.Returned)
}

// IsNew reports whether this is the reservation's first version.
func (r *Reservation) IsNew() bool { return r.Version == 1 }

// Final reports whether the reservation can never change again, except by an erasure or a purge.
func (r *Reservation) Final() bool {
	return r.State == Cancelled || r.State == Rejected || r.State == Returned
}

// Live reports whether the reservation's unreturned tickets count as taken.
func (r *Reservation) Live() bool { return r.State == Held || r.State == Confirmed }

// hasTaken reports whether the order took its tickets, and has not given them up unsold.
func (r *Reservation) hasTaken() bool { return r.Live() || r.State == Returned }

// refusal returns the error for a command that needs a hold, when the reservation is in another
// state.
func (r *Reservation) refusal() *reason.Error {
	var err *reason.Error
	switch r.State {
	case Expired:
		err = reason.Errorf(reason.HoldExpired, "the hold of reservation %q expired at %s", r.ID, event.FormatTime(r.Deadline))
	case Confirmed, Returned:
		err = reason.Errorf(reason.AlreadyConfirmed, "reservation %q is already sold", r.ID)
	case Cancelled:
		err = reason.Errorf(reason.AlreadyCancelled, "reservation %q was cancelled; order again with a new id", r.ID)
	default:
		err = reason.Errorf(reason.NotHeld, "reservation %q is %s and holds nothing", r.ID, r.State)
	}
	return err.With("state", string(r.State))
}

// notForReturn returns the error for a return or a transfer, when the reservation is not CONFIRMED.
func (r *Reservation) notForReturn() *reason.Error {
	if r.State == Returned {
		return r.nothingLeft()
	}
	return reason.Errorf(reason.NotConfirmed, "reservation %q is %s; only a sale can be returned or transferred", r.ID, r.State).
		With("state", string(r.State))
}

func (r *Reservation) nothingLeft() *reason.Error {
	return reason.Errorf(reason.ReturnExceedsSold, "every ticket of reservation %q has been returned", r.ID)
}
