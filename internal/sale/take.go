package sale

import (
	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/shard"
)

// A claim is an effect that needs stock, or room under limits.
type claim struct {
	effect
	seats    seatClaim
	limits   []limit
	override bool  // it may pass its limits
	position int64 // in the queue
}

// claimOf returns the claim that saving reservations would make.
func (d *decider) claimOf(override bool, position int64, next ...*Reservation) claim {
	ef := d.effectOf(next...)
	return claim{effect: ef, limits: limitsOn(d.event, d.Codes, ef), override: override, position: position}
}

// grant reports whether the limits, the stock, the seats and the queue allow a claim. If they do, the command must go on to
// save its reservations. If not, grant returns the command's outcome.
func (d *decider) grant(c claim) (Outcome, bool) {
	if d.tally.check(c, withBatch) != nil {
		if err := d.tally.check(c, snapshotOnly); err != nil {
			d.noteShortage(c)
			return refuse(err), false
		}
		// Only this batch's winners are in the way. They may yet fail to commit, and stock may come
		// back before they do. A refusal might thus never have been true, so the order is decided
		// again in the next batch.
		return d.later(), false
	}
	switch jumps := d.wouldJumpQueue(c); {
	case jumps && c.position == behindEveryone:
		return Outcome{Next: d.moveBehindQueue()}, false
	case jumps:
		return Outcome{Next: d.current, AfterCommit: !d.writes.Empty()}, false
	case c.position == behindEveryone && d.needsLockedRow(c.effect):
		return d.later(), false // The orders that can do without the row must not wait for it too.
	}
	d.tally.guard(c)
	return Outcome{}, true
}

// needsLockedRow reports whether the rows that are not locked hold too little for an effect.
func (d *decider) needsLockedRow(ef effect) bool {
	return len(d.Locked) > 0 && ef.demand(d.event).times(func(id string) int64 {
		return max(0, shard.Total(d.Unlocked(id))-d.tally.taken[id])
	}) == 0
}

// overrideGuard is an allowance of no user. Each override that waiters could be short of raises it, and lets no other
// batch do so meanwhile. Two such overrides can then not both take the last spare ticket.
var overrideGuard = AllowanceKey{Subject: User(""), Scope: GuardScope}

// checkStalledWaiters refuses an override that would leave too little stock for waiters who can't be served yet, during
// a pause or before their sale opens. An override can, but must never go ahead of the queue.
func (d *decider) checkStalledWaiters(c claim) *reason.Error {
	needs := c.demand(d.event)
	if needs.times(d.tally.leftOrUnknown) == 0 || c.seats.withBatch != nil {
		return nil // The order is refused for its stock or its seats.
	}
	without, with := d.seating.usherAfter(seatClaim{}), d.seating.usherAfter(c.seats)
	for _, w := range d.Waiters {
		items := w.Subqueue.basket()
		if saleOver(d.event, items, d.Now) { // It is if one of the tickets is gone.
			continue
		}
		stall, wanted := checkOpen(d.event, items, d.Now), demandOf(d.event, items)
		if stall == nil {
			continue
		}
		competes, passes := c.seats.competes(d.event, items), false
		if competes && d.seating.knows(items) {
			inStock := min(w.Orders, wanted.times(d.tally.leftOrUnknown))
			passes = with.seatMany(items, inStock) < without.seatMany(items, inStock)
		}
		for id, units := range wanted {
			if needs[id] > 0 {
				needs[id] += units * w.Orders
				competes, passes = true, passes || needs[id] > d.tally.leftOrUnknown(id)
			}
		}
		if passes {
			stall.Message = "queued orders are waiting for this stock, and an override can't pass them: " + stall.Message
			return stall
		}
		if competes {
			guard := d.tally.use(overrideGuard)
			guard.taken, guard.room = 1, 0
		}
	}
	return nil
}

// asTaken returns a copy of items as an order has them once it has taken them: each with its daily release and
// origin, and with an entry for each issued ticket.
func asTaken(e *event.Event, items Basket) Basket {
	taken := make(Basket, len(items))
	for i, item := range items {
		taken[i] = Item{Ticket: item.Ticket, Quantity: item.Quantity, Period: e.Releases[item.Ticket].Day}
		taken[i].Origin = e.OriginOf(e.Ticket(item.Ticket), item.Allocation)
		if e.Issues(item.Ticket) {
			taken[i].Issued = make([]IssuedTicket, item.Quantity)
			copy(taken[i].Issued, item.Issued)
		}
		if seated(e, items[i:i+1]) {
			taken[i].AllowSplit, taken[i].Picked = item.AllowSplit, item.Picked
		}
	}
	return taken
}
