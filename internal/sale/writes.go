package sale

import (
	"time"

	"github.com/stockshard/stockshard/internal/event"
)

// Writes are what a batch commits, all or nothing. Each list is sorted by key,
// and the lists are in lock order.
type Writes struct {
	// Reservations are new at version 1. Any other replaces the version before it.
	Reservations []*Reservation
	Returns      []*Return
	// Enqueued and Dequeued need no order, because their reservations are locked already.
	Enqueued, Dequeued []QueueEntry
	Allowances         []AllowanceChange
	Stock              []StockChange
	Ledger             []event.Entry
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
