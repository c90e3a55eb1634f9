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

	// Unreadable marks a stored row whose items could not be parsed.
	Unreadable bool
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
		return item.Quantity < 1 || item.Returned < 0 || item.Kept() < 0
	})
}

// IsNew reports whether this is the reservation's first version.
func (r *Reservation) IsNew() bool { return r.Version == 1 }

// Final reports whether the reservation can never change again.
func (r *Reservation) Final() bool {
	return r.State == Cancelled || r.State == Rejected || r.State == Returned
}

// Live reports whether the reservation's unreturned tickets count as taken.
func (r *Reservation) Live() bool { return r.State == Held || r.State == Confirmed }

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

func (r *Reservation) notConfirmed() *reason.Error {
	return reason.Errorf(reason.NotConfirmed, "reservation %q is %s; only a sale can be returned", r.ID, r.State).
		With("state", string(r.State))
}
