package sale

import (
	"cmp"
	"math"
	"slices"

	"github.com/stockshard/stockshard/internal/event"
)

const (
	// These bound the part of the queue that one batch serves.
	maxFrontOrders    = 512
	maxFrontSubqueues = 128
	// At least this many orders of a subqueue are read, even if fewer fit, because the first ones
	// may be refused or damaged.
	minSubqueueRead = 8
)

// A SubqueueRead asks for the first Limit orders of a subqueue.
type SubqueueRead struct {
	Subqueue Subqueue
	Limit    int
}

// PlanFront says how far to read each subqueue whose orders can be served or must be rejected. The
// snapshot must have the queue, and the stock and seats that it waits for.
func PlanFront(e *event.Event, s *Snapshot) []SubqueueRead {
	stock, seats := s.Totals(), newSeating(e, s, 0)
	var plan []SubqueueRead
	for subqueue := range s.Subqueues {
		n, items := int64(maxFrontOrders), subqueue.basket()
		if subqueue != NoWait && !saleOver(e, items, s.Now) {
			n = min(n, demandOf(e, items).times(func(id string) int64 { return stock[id] }))
			if n == 0 || !onSale(e, items, s.Now) || !seats.couldSeat(items) {
				continue
			}
		}
		plan = append(plan, SubqueueRead{subqueue, int(n)})
	}
	slices.SortFunc(plan, func(a, b SubqueueRead) int {
		return cmp.Or(cmp.Compare(s.Subqueues[a.Subqueue].First, s.Subqueues[b.Subqueue].First), cmp.Compare(a.Subqueue, b.Subqueue))
	})
	plan = plan[:min(len(plan), maxFrontSubqueues)]
	for i := range plan {
		// The front is divided between a subqueue and those that start before it. One extra order
		// is read, to show where the unread part of the subqueue begins.
		plan[i].Limit = max(minSubqueueRead, min(plan[i].Limit, maxFrontOrders/(i+1))) + 1
	}
	return plan
}

// A QueuedOrder is an order as it was read from the queue. The batch that serves it reads
// it again, so it may be out of date.
type QueuedOrder struct {
	QueueEntry
	User  string
	Code  Code
	Items Basket
}

// A QueueFront is the part of the queue that one batch serves.
type QueueFront struct {
	// Commands go before the batch's own.
	Commands []Command
	// Resources are those that waiters wanted. The batch reads them, to see who else could be served.
	Resources []string
	// firstUnread has, for each subqueue that was read, the first position that is not in the
	// front.
	firstUnread map[Subqueue]int64
}

// NewQueueFront picks the earliest of the orders that were found for plan. If there is room it adds
// overdue waiters, which need a result even if there is no stock for them.
func NewQueueFront(plan []SubqueueRead, found, overdue []QueuedOrder) *QueueFront {
	front := &QueueFront{firstUnread: make(map[Subqueue]int64, len(plan))}
	left := make(map[Subqueue]int, len(plan))
	for _, read := range plan {
		front.firstUnread[read.Subqueue], left[read.Subqueue] = math.MaxInt64, read.Limit-1
	}
	byPosition := func(a, b QueuedOrder) int { return a.Compare(b.QueueEntry) }
	var chosen []QueuedOrder
	for _, order := range slices.SortedFunc(slices.Values(found), byPosition) {
		left[order.Subqueue]--
		if left[order.Subqueue] >= 0 && len(chosen) < maxFrontOrders {
			chosen = append(chosen, order)
		} else {
			front.firstUnread[order.Subqueue] = min(front.firstUnread[order.Subqueue], order.Position)
		}
	}
	chosen = append(chosen, overdue[:min(len(overdue), max(maxFrontOrders/4, maxFrontOrders-len(chosen)))]...)
	slices.SortFunc(chosen, byPosition)
	for _, order := range slices.CompactFunc(chosen, func(a, b QueuedOrder) bool { return a.Reservation == b.Reservation }) {
		front.Commands = append(front.Commands, serveOrder{order})
	}
	return front
}
