package sale

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stockshard/stockshard/internal/event"
)

// The queue holds an event's QUEUED orders, by position. It is stored as subqueues: one for
// the orders that don't wait for stock, and one for each basket that orders wait for. However
// long the queue is, finding the waiters that fit then takes one look at each subqueue.

// A Subqueue names the orders that wait for the same basket, under the same allocation. Its text is a stored format, in
// the column queue.strand.
type Subqueue string

// NoWait is the subqueue of the orders that don't wait for stock. They get their result the first
// time that they are served.
const NoWait Subqueue = ""

const (
	maxSubqueueBytes = 1500
	// splitMark follows the quantity of a line with allow_split.
	splitMark = "~"
)

func subqueueOf(items Basket) Subqueue {
	lines := make([]string, len(items))
	for i, item := range items {
		lines[i] = item.Ticket + "=" + strconv.FormatInt(item.Quantity, 10)
		if item.AllowSplit {
			lines[i] += splitMark
		}
	}
	slices.Sort(lines)
	if len(items) > 0 && items[0].Allocation != "" {
		lines = append(lines, "@"+items[0].Allocation)
	}
	return Subqueue(strings.Join(lines, ","))
}

func (s Subqueue) basket() (items Basket) {
	for line := range strings.SplitSeq(string(s), ",") {
		if ticket, quantity, ok := strings.Cut(line, "="); ok {
			quantity, split := strings.CutSuffix(quantity, splitMark)
			n, _ := strconv.ParseInt(quantity, 10, 64) // An audit reports a damaged name.
			items = append(items, Item{Ticket: ticket, Quantity: max(1, n), AllowSplit: split})
		}
	}
	_, allocation, _ := strings.Cut(string(s), "@")
	return items.under(allocation)
}

// Tickets returns the tickets that the subqueue's orders wait for.
func (s Subqueue) Tickets() (ids []string) {
	for _, item := range s.basket() {
		ids = append(ids, item.Ticket)
	}
	return ids
}

// A QueueEntry is an order's entry in the queue.
type QueueEntry struct {
	Subqueue    Subqueue
	Position    int64
	Reservation string
}

// Compare orders entries by position, and then by id.
func (e QueueEntry) Compare(other QueueEntry) int {
	return cmp.Or(cmp.Compare(e.Position, other.Position), strings.Compare(e.Reservation, other.Reservation))
}

// QueueEntry returns the entry that a queued order has.
func (r *Reservation) QueueEntry() QueueEntry {
	entry := QueueEntry{Position: r.Position, Reservation: r.ID}
	if r.Waits() {
		entry.Subqueue = subqueueOf(r.Items)
	}
	return entry
}

// Waits reports whether a queued order stays in the queue until its Deadline.
func (r *Reservation) Waits() bool { return r.State == Queued && !r.Deadline.Equal(noWaitDeadline) }

// noWaitDeadline keeps an order that doesn't wait out of the search for overdue waiters.
var noWaitDeadline = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// Waiters counts the orders of a subqueue.
type Waiters struct {
	Subqueue Subqueue
	Orders   int64
}

// A PositionRange is the first and last position of a subqueue.
type PositionRange struct{ First, Last int64 }

// endOfQueue returns a position after every order in the snapshot's queue.
func (s *Snapshot) endOfQueue() int64 {
	last := s.QueueEnd
	for _, positions := range s.Subqueues {
		last = max(last, positions.Last)
	}
	return last + 1
}

// onSale reports whether the items can be ordered now, if there is stock.
func onSale(e *event.Event, items Basket, now time.Time) bool {
	return checkTickets(e, items) == nil && checkOpen(e, items, now) == nil
}

// saleOver reports whether any of the items will never be on sale again.
func saleOver(e *event.Event, items Basket, now time.Time) bool {
	return slices.ContainsFunc(items, func(item Item) bool {
		t := e.Ticket(item.Ticket)
		return t == nil || e.ClosedAt(t, now) || checkAllocation(e, item, now) != nil
	})
}

// CountTurnedAway returns how many of the waiters could be served under one version of an event, but never under the next.
func CountTurnedAway(before, after *event.Event, waiters []Waiters, now time.Time) (orders int64) {
	hopeless := func(e *event.Event, items Basket) bool {
		return saleOver(e, items, now) || checkOrderSize(e, items) != nil || slices.ContainsFunc(items, func(item Item) bool {
			most := TightestUserLimit(e, e.Ticket(item.Ticket))
			return most > 0 && item.Quantity > most || e.NeedsHolders(item.Ticket) && !before.Issues(item.Ticket)
		})
	}
	for _, w := range waiters {
		if items := w.Subqueue.basket(); hopeless(after, items) && !hopeless(before, items) {
			orders += w.Orders
		}
	}
	return orders
}

// dequeue takes an order out of the queue.
func (d *decider) dequeue(r *Reservation) {
	d.writes.Dequeued = append(d.writes.Dequeued, r.QueueEntry())
}
