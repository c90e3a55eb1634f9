package sale

import (
	"fmt"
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

	// These are set only for an order that went through the line.
	Position  int64
	HoldTTL   time.Duration // that it asked for
	HoldStart time.Time
	Reason    reason.Reason // why it was rejected

	// Unreadable marks a stored row whose items could not be parsed.
	Unreadable bool
}

func (r *Reservation) overdue(now time.Time) bool {
	return r.State == Held && !now.Before(r.Deadline)
}

// Final reports whether the reservation can never change again.
func (r *Reservation) Final() bool {
	return r.State == Cancelled || r.State == Rejected || r.State == Returned
}

// Live reports whether the reservation's unreturned tickets count as taken.
func (r *Reservation) Live() bool { return r.State == Held || r.State == Confirmed }

// refusal says why the reservation's state rules out treating it as a hold.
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
	return reason.Errorf(reason.NotConfirmed, "reservation %q is %s; only a sale can be returned", r.ID, r.State).With("state", string(r.State))
}

// An Item is one line of a basket. Its JSON is a stored format.
type Item struct {
	Ticket   string    `json:"ticket"`
	Quantity int64     `json:"quantity"`
	Returned int64     `json:"returned,omitempty"`
	Period   event.Day `json:"period,omitempty"` // the daily release that it was taken in
}

// Kept returns how many have not been returned.
func (i Item) Kept() int64 { return i.Quantity - i.Returned }

// A Basket has one line per ticket.
type Basket []Item

const (
	maxBasketLines = 20
	maxQuantity    = 10_000
)

// NewBasket checks a caller's lines, and sums those for the same ticket.
func NewBasket(lines []Item) (Basket, error) {
	if len(lines) < 1 || len(lines) > maxBasketLines {
		return nil, reason.Invalid("items", "has %d lines; give 1 to %d", len(lines), maxBasketLines)
	}
	basket := make(Basket, 0, len(lines))
	for n, line := range lines {
		// Formatting the field's path is kept off the path of a good basket.
		field := func(name string) string { return fmt.Sprintf("items[%d].%s", n, name) }
		if reason.CheckName("", line.Ticket) != nil {
			return nil, reason.CheckName(field("ticket_id"), line.Ticket)
		}
		if line.Quantity < 1 || line.Quantity > maxQuantity {
			return nil, reason.Invalid(field("quantity"), "is %d; give 1 to %d", line.Quantity, maxQuantity)
		}
		item := basket.Find(line.Ticket)
		if item == nil {
			basket = append(basket, line)
		} else if item.Quantity += line.Quantity; item.Quantity > maxQuantity {
			return nil, reason.Invalid(field("quantity"), "brings ticket %q to %d; the most is %d", line.Ticket, item.Quantity, maxQuantity)
		}
	}
	return basket, nil
}

// Find returns the line of a ticket, or nil.
func (b Basket) Find(ticket string) *Item {
	if i := slices.IndexFunc(b, func(item Item) bool { return item.Ticket == ticket }); i >= 0 {
		return &b[i]
	}
	return nil
}

// sameOrder reports whether two baskets ask for the same tickets, in any order.
func (b Basket) sameOrder(other Basket) bool {
	return len(b) == len(other) && !slices.ContainsFunc(b, func(item Item) bool {
		twin := other.Find(item.Ticket)
		return twin == nil || twin.Quantity != item.Quantity
	})
}

// Kept returns the tickets that have not been returned.
func (b Basket) Kept() Basket {
	var kept Basket
	for _, item := range b {
		if item.Kept() > 0 {
			kept = append(kept, Item{Ticket: item.Ticket, Quantity: item.Kept(), Period: item.Period})
		}
	}
	return kept
}

// A ReturnKey identifies a return within an event.
type ReturnKey struct{ Reservation, ID string }

// A Return records tickets that were put back after their sale.
type Return struct {
	ReturnKey
	All   bool
	Items Basket
	Time  time.Time
}
