package sale

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/stockshard/stockshard/internal/event"
)

// Writes are what a batch commits, all or nothing. Each list is sorted by key,
// and the lists are in lock order.
type Writes struct {
	// Seats come first, so that a batch which has lost a race for them fails before it has written much.
	Seats []SeatChange
	// Reservations at version 1 are new. Any other replaces the version before it.
	Reservations []*Reservation
	Returns      []*Return
	Amendments   []*Amendment
	Serials      []SerialOwner
	CheckIns     []CheckInRecord
	// Purged lists those of Reservations that are then deleted.
	Purged []string
	// Enqueued and Dequeued need not be sorted, because their reservations are locked already.
	Enqueued, Dequeued []QueueEntry
	Allowances         []AllowanceChange
	Stock              []StockChange
	Ledger             []event.Entry
	// Stamp is the UpdateTime of all Reservations. It is later than any UpdateTime that they had
	// before, even if the clock goes back, so it puts each reservation's changes in order in the
	// feed.
	Stamp time.Time
	// LocksFence says that the decision rests on the event's settings, although it may write no stock row, which
	// would check the fence. The transaction must then keep the settings from changing until it ends.
	LocksFence bool
	// Weight is a generous estimate of the bytes that Reservations have beyond those of plain orders.
	Weight int
}

// MaxWeight is the Weight at which a batch puts off its other commands. It keeps a transaction's statements, and a
// row of the feed, well within what the database takes.
const MaxWeight = 1 << 20

func (w *Writes) add(r *Reservation) {
	w.Reservations = append(w.Reservations, r)
	w.Stamp = latest(w.Stamp, r.UpdateTime.Add(time.Microsecond))
	w.Weight += 6 * r.Metadata.size() // JSON may need six bytes for one.
	for _, items := range []Basket{r.Items, r.Asked} {
		if len(items) > 1 && !items.Plain() {
			w.Weight += 256 * len(items)
		}
		for _, t := range items.Issued() {
			w.Weight += 64 + 6*len(t.Holder+t.Seat) + 128*len(t.CheckIns)
		}
	}
	sold := r.Added()
	if r.Change.Kind == ConfirmedChange {
		sold = r.Items
	}
	for _, t := range sold.Issued() {
		if t.Serial != "" {
			w.Serials = append(w.Serials, SerialOwner{t.Serial, r.ID})
		}
	}
}

func (w *Writes) sort() {
	slices.SortFunc(w.Reservations, func(a, b *Reservation) int { return strings.Compare(a.ID, b.ID) })
	slices.SortFunc(w.Returns, func(a, b *Return) int { return a.compare(b.RequestKey) })
	slices.SortFunc(w.Amendments, func(a, b *Amendment) int { return a.compare(b.RequestKey) })
	slices.SortFunc(w.Serials, func(a, b SerialOwner) int { return cmp.Compare(a.Serial, b.Serial) })
	slices.SortFunc(w.CheckIns, func(a, b CheckInRecord) int { return strings.Compare(a.ID, b.ID) })
	slices.Sort(w.Purged)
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
