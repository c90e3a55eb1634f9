package sale

import (
	"iter"
	"math"
	"time"
)

// limits yields the allowances that taking a ticket now counts in, with their
// limits. They are counted even without a limit, since one may be set later.
func (e *Event) limits(user string, t *Ticket) iter.Seq2[AllowanceKey, int64] {
	return func(yield func(AllowanceKey, int64) bool) {
		if yield(AllowanceKey{User: user, Scope: t.ID}, t.PerUserLimit) && t.Daily != nil {
			yield(AllowanceKey{User: user, Scope: t.ID, Period: e.Releases[t.ID].Day}, t.Daily.PerUserLimit)
		}
	}
}

// allowances yields the allowances that an item was counted in.
func (i Item) allowances(user string) iter.Seq[AllowanceKey] {
	return func(yield func(AllowanceKey) bool) {
		if yield(AllowanceKey{User: user, Scope: i.Ticket}) && i.Period != 0 {
			yield(AllowanceKey{User: user, Scope: i.Ticket, Period: i.Period})
		}
	}
}

// countsTowardLimit reports whether an allowance is part of the event's limit.
func (e *Event) countsTowardLimit(k AllowanceKey) bool {
	t := e.tickets[k.Scope]
	return t != nil && !t.Exempt && k.Period == 0
}

// closed reports whether an item's own units lapse if they come back.
func (e *Event) closed(item Item) bool { return item.Period < e.Releases[item.Ticket].OpenFrom }

// available returns how many of the ticket its stock and pools allow, and which
// of them allows least.
func (t *Ticket) available(left func(resource string) int64) (n int64, scarcest string) {
	n = math.MaxInt64
	for id, units := range t.resources {
		if allows := left(id) / units; allows < n {
			n, scarcest = allows, id
		}
	}
	return n, scarcest
}

func (e *Event) checkTickets(items Basket) *Error {
	for _, item := range items {
		if e.tickets[item.Ticket] == nil {
			return e.noSuchTicket(item.Ticket)
		}
	}
	return nil
}

func (r *Record) noSuchTicket(id string) *Error {
	return Errorf(TicketNotFound, "event %q has no ticket %q", r.ID, id).with("ticket_id", id)
}

// checkOpen says why a new order for items, which must exist, can't be placed at
// now. Each cause is checked for every item before the next, to keep precedence.
func (e *Event) checkOpen(items Basket, now time.Time) *Error {
	for _, item := range items {
		if start := e.openings[item.Ticket]; now.Before(start) {
			return Errorf(SaleNotStarted, "the sale of ticket %q starts at %s", item.Ticket, formatTime(start)).
				with("ticket_id", item.Ticket).with("sale_start_time", formatTime(start))
		}
	}
	for _, item := range items {
		if end := e.saleEnd(e.tickets[item.Ticket]); reached(end, now) {
			return Errorf(SaleEnded, "the sale of ticket %q ended at %s", item.Ticket, formatTime(end)).
				with("ticket_id", item.Ticket).with("sale_end_time", formatTime(end))
		}
	}
	if e.Paused {
		return Errorf(SalePaused, "the sale of event %q is paused; try again later", e.ID)
	}
	return nil
}

func (e *Event) checkOrderSize(items Basket) *Error {
	for _, item := range items {
		if limit := e.tickets[item.Ticket].MaxPerOrder; limit > 0 && item.Quantity > limit {
			return Errorf(OrderLimit, "ticket %q is limited to %d per order, and the order asks for %d", item.Ticket, limit, item.Quantity).
				with("ticket_id", item.Ticket).withCount("limit", limit)
		}
	}
	return nil
}

// holdUntil returns the deadline of a hold that began at start and is to last for
// ttl from now. A zero ttl means the event's.
func (e *Event) holdUntil(start, now time.Time, ttl time.Duration) time.Time {
	if ttl == 0 {
		ttl = e.HoldTTL
	}
	return earliest(now.Add(ttl), start.Add(e.MaxHoldTTL)).Truncate(time.Microsecond)
}
