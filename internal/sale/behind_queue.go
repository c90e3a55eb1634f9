package sale

import (
	"math"
	"slices"

	"github.com/stockshard/stockshard/internal/event"
)

// behindQueue is a direct order that found queued orders ahead of it, and has moved to the serve
// lane. It starts with no position, because its own lane doesn't read where the queue ends. If the
// first batch in the serve lane can't decide it, it gets the position of the end of the queue, so
// that orders which are queued later can't hold it back.
type behindQueue struct {
	Command
	position int64
}

func (behindQueue) Lane() Lane { return ServeLane }

// behindEveryone is the position of a direct order that has not been given one.
const behindEveryone = math.MaxInt64

func positionOf(c Command) int64 {
	if c, ok := c.(behindQueue); ok {
		return c.position
	}
	return behindEveryone
}

// moveBehindQueue returns the command that follows a direct order which would jump the queue.
func (d *decider) moveBehindQueue() behindQueue {
	if c, ok := d.current.(behindQueue); ok {
		return behindQueue{c.Command, d.endOfQueue()}
	}
	return behindQueue{d.current, behindEveryone}
}

// An unserved stands for queued orders that the batch leaves undecided. They have the same basket,
// and the first of them is at position from.
type unserved struct {
	items  Basket
	demand demand
	from   int64
}

func newUnserved(e *event.Event, items Basket, from int64) unserved {
	return unserved{items, demandOf(e, items), from}
}

// unservedOrders returns the part of each subqueue that is not in the batch's front.
func unservedOrders(e *event.Event, s *Snapshot) []unserved {
	if s.Subqueues == nil {
		return possibleOrders(e, s)
	}
	var list []unserved
	for subqueue, positions := range s.Subqueues {
		from := positions.First
		if s.Front != nil {
			// Orders that joined since the front was read came after the batch's own calls.
			from = max(from, s.Front.firstUnread[subqueue])
		}
		if items := subqueue.basket(); subqueue == NoWait || onSale(e, items, s.Now) {
			list = append(list, newUnserved(e, items, from))
		}
	}
	return list
}

// possibleOrders returns the queued orders that a batch must allow for if it has not read the queue. For each
// ticket that is waited for, it assumes orders for one unit, since any stock at all could serve those.
func possibleOrders(e *event.Event, s *Snapshot) (list []unserved) {
	if s.Unlisted {
		return []unserved{{}}
	}
	assume := func(one Basket) {
		if onSale(e, one, s.Now) {
			list = append(list, newUnserved(e, one, 0))
		}
	}
	for _, ticket := range s.WaitedFor {
		one := Basket{{Ticket: ticket, Quantity: 1}}
		assume(one)
		for _, a := range e.Allocations {
			assume(one.under(a.ID))
		}
	}
	return list
}

// wouldJumpQueue reports whether a claim would take stock or seats that an earlier, unserved order could have.
func (d *decider) wouldJumpQueue(c claim) bool {
	if len(d.unserved) == 0 {
		return false
	}
	needs := c.demand(d.event)
	if len(needs) == 0 && c.seats.taken == nil {
		return false
	}
	return slices.ContainsFunc(d.unserved, func(u unserved) bool {
		if u.from >= c.position {
			return false
		}
		// A move to another seat needs no stock, and stock that is set aside shares its seats with the public's.
		competes := u.demand.competes(needs) || c.seats.competes(d.event, u.items)
		return competes && u.demand.times(d.tally.leftOrUnknown) > 0 && d.seating.couldSeat(u.items)
	})
}
