package sale

import (
	"cmp"
	"strings"
	"time"

	"github.com/stockshard/stockshard/internal/event"
)

// Writes are what a batch commits, all or nothing. Each list is sorted by key,
// and the lists are in lock order.
type Writes struct {
	// Reservations are new at version 1. Any other replaces the version before it.
	Reservations []*Reservation
	Returns      []*Return
	Joined, Left []Spot // in no order: their reservations are locked already
	Allowances   []AllowanceChange
	Stock        []StockChange
	Ledger       []event.Entry
	// Stamp is the UpdateTime of all Reservations. It is later than any that they had
	// before, whatever the clock does, so it orders each one's changes in the feed.
	Stamp time.Time
}

// Empty reports whether there is nothing to commit.
func (w *Writes) Empty() bool { return len(w.Reservations) == 0 }

// A StockChange is a batch's net change to one resource. It is zero if takes and
// give-backs cancel out, and the event's fence must hold even then.
type StockChange struct {
	Resource string
	Units    int64 // negative takes
	// FromShare is how much of a take should come from a hot ticket's share first.
	FromShare int64
}

// EventScope is the scope of the allowance that guards the event's limit.
//
// That limit is judged on the sum of the user's ticket allowances, so that it can
// be set, and tickets exempted, during a sale. This row only catches concurrent
// orders: its count never falls, and each order sets its cap to the count that
// was read plus the room that the user had left.
const EventScope = "~event"

// An AllowanceKey names one count of a user's tickets.
type AllowanceKey struct {
	User   string
	Scope  string    // a ticket, or EventScope
	Period event.Day // a daily release, or 0 for the whole event
}

// An Allowance counts the tickets that a user holds and owns.
type Allowance struct {
	AllowanceKey
	Used int64
}

// An AllowanceChange adds Units to a count. If that raises the count, the database
// must refuse to pass Cap.
type AllowanceChange struct {
	AllowanceKey
	Units int64
	Cap   int64 // 0 means none
}

func (k AllowanceKey) Compare(other AllowanceKey) int {
	if c := strings.Compare(k.User, other.User); c != 0 {
		return c
	}
	return cmp.Or(strings.Compare(k.Scope, other.Scope), cmp.Compare(k.Period, other.Period))
}

func (k ReturnKey) Compare(other ReturnKey) int {
	return cmp.Or(strings.Compare(k.Reservation, other.Reservation), strings.Compare(k.ID, other.ID))
}
