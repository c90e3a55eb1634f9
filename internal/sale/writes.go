package sale

import (
	"time"

	"github.com/stockshard/stockshard/internal/event"
)

// Writes are what a batch commits, all or nothing. Each list is sorted by key,
// and the lists are in lock order.
type Writes struct {
	// Reservations at version 1 are new. Any other replaces the version before it.
	Reservations []*Reservation
	Returns      []*Return
	// Enqueued and Dequeued need not be sorted, because their reservations are locked already.
	Enqueued, Dequeued []QueueEntry
	Allowances         []AllowanceChange
	Stock              []StockChange
	Ledger             []event.Entry
	// Stamp is the UpdateTime of all Reservations. It is later than any UpdateTime that they had
	// before, even if the clock goes back, so it puts each reservation's changes in order in the
	// feed.
	Stamp time.Time
}

// Empty reports whether there is nothing to commit.
func (w *Writes) Empty() bool { return len(w.Reservations) == 0 }

// A StockChange is a batch's net change to one resource. It is zero if the batch takes as much as
// it gives back. A row is written even then, so that the database checks the event's fence.
type StockChange struct {
	Resource string
	Units    int64 // negative for a take
	// FromShare is how much of a take should come from a hot ticket's share first.
	FromShare int64
}
