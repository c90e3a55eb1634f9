package sale

import (
	"iter"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
)

// limitsOf yields the allowances that taking a ticket now counts in, with their
// limits. They are counted even without a limit, since one may be set later.
func limitsOf(e *event.Event, user string, t *event.Ticket) iter.Seq2[AllowanceKey, int64] {
	return func(yield func(AllowanceKey, int64) bool) {
		if yield(AllowanceKey{User: user, Scope: t.ID}, t.PerUserLimit) && t.Daily != nil {
			yield(AllowanceKey{User: user, Scope: t.ID, Period: e.Releases[t.ID].Day}, t.Daily.PerUserLimit)
		}
	}
}

// Allowances yields the allowances that an item was counted in.
func (i Item) Allowances(user string) iter.Seq[AllowanceKey] {
	return func(yield func(AllowanceKey) bool) {
		if yield(AllowanceKey{User: user, Scope: i.Ticket}) && i.Period != 0 {
			yield(AllowanceKey{User: user, Scope: i.Ticket, Period: i.Period})
		}
	}
}

// Lapses reports whether an item's own units lapse if they come back.
func Lapses(e *event.Event, item Item) bool { return item.Period < e.Releases[item.Ticket].OpenFrom }

func checkTickets(e *event.Event, items Basket) *reason.Error {
	for _, item := range items {
		if e.Ticket(item.Ticket) == nil {
			return e.NoSuchTicket(item.Ticket)
		}
	}
	return nil
}

// checkOpen says why a new order for items, which must exist, can't be placed at
// now. Each cause is checked for every item before the next, to keep precedence.
func checkOpen(e *event.Event, items Basket, now time.Time) *reason.Error {
	for _, item := range items {
		if start := e.Opening(e.Ticket(item.Ticket)); now.Before(start) {
			return reason.Errorf(reason.SaleNotStarted, "the sale of ticket %q starts at %s", item.Ticket, event.FormatTime(start)).
				With("ticket_id", item.Ticket).With("sale_start_time", event.FormatTime(start))
		}
	}
	for _, item := range items {
		if t := e.Ticket(item.Ticket); e.ClosedAt(t, now) {
			end := e.Closing(t)
			return reason.Errorf(reason.SaleEnded, "the sale of ticket %q ended at %s", item.Ticket, event.FormatTime(end)).
				With("ticket_id", item.Ticket).With("sale_end_time", event.FormatTime(end))
		}
	}
	if e.Paused {
		return reason.Errorf(reason.SalePaused, "the sale of event %q is paused; try again later", e.ID)
	}
	return nil
}

func checkOrderSize(e *event.Event, items Basket) *reason.Error {
	for _, item := range items {
		if limit := e.Ticket(item.Ticket).MaxPerOrder; limit > 0 && item.Quantity > limit {
			return reason.Errorf(reason.OrderLimit, "ticket %q is limited to %d per order, and the order asks for %d", item.Ticket, limit, item.Quantity).
				With("ticket_id", item.Ticket).WithCount("limit", limit)
		}
	}
	return nil
}
