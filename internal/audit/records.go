package audit

import (
	"maps"
	"slices"

	"github.com/stockshard/stockshard/internal/sale"
)

// Records are the stored returns and amendments of one reservation.
type Records struct {
	Returns    []*sale.Return
	Amendments []*sale.Amendment
}

// checkRecords checks that a reservation's state, and the tickets that have left it, agree with its records.
func (a *Auditor) checkRecords(r *sale.Reservation, records Records) {
	sold := r.State == sale.Confirmed || r.State == sale.Returned
	if sold == r.ConfirmTime.IsZero() || (!sold && len(records.Returns) > 0) ||
		(sold && (r.State == sale.Returned) != (len(r.Items.Kept()) == 0)) {
		a.problem("reservation %q: the state %s contradicts its confirm time or its returns", r.ID, r.State)
	}
	var gone, writtenOff sale.Basket
	foreign := func(item sale.Item) bool { return item.Quantity < 1 || r.Items.Find(item.Ticket) == nil }
	for _, ret := range records.Returns {
		if len(ret.Items) == 0 || slices.ContainsFunc(ret.Items, foreign) {
			a.problem("reservation %q: the items of return %q are unreadable, or not the reservation's", r.ID, ret.ID)
		}
		gone = append(gone, ret.Items...)
		if ret.WriteOff {
			writtenOff = append(writtenOff, ret.Items...)
		}
	}
	for _, amendment := range records.Amendments {
		if len(amendment.Add)+len(amendment.Remove) == 0 {
			a.problem("reservation %q: amendment %q is unreadable", r.ID, amendment.ID)
		}
		if amendment.Sold {
			gone = append(gone, amendment.Remove...)
		}
	}
	for _, item := range r.Items.Merged() {
		if marked, recorded := item.Returned-item.Transferred, gone.QuantityOf(item.Ticket); marked != recorded {
			a.problem("reservation %q: %d of ticket %s are marked returned, but its returns add up to %d",
				r.ID, marked, item.Ticket, recorded)
		}
		if recorded := writtenOff.QuantityOf(item.Ticket); item.WrittenOff != recorded {
			a.problem("reservation %q: %d of ticket %s are marked written off, but its returns add up to %d",
				r.ID, item.WrittenOff, item.Ticket, recorded)
		}
	}
}

func (a *Auditor) countTransfers(r *sale.Reservation) {
	for _, item := range r.Items {
		a.transferred[item.Ticket] += item.Transferred
	}
	if r.From != "" {
		for _, item := range r.Asked {
			a.received[item.Ticket] += item.Quantity
			a.transferred[item.Ticket] += 0 // This makes the key, so that a ticket which arrived but never left is checked.
		}
	}
}

// checkTransfers checks that every ticket which has left an order by a transfer has arrived in another.
func (a *Auditor) checkTransfers() {
	for _, id := range slices.Sorted(maps.Keys(a.transferred)) {
		if a.transferred[id] != a.received[id] && !a.incomplete {
			a.problem("ticket %s: %d are marked transferred, but orders have received %d", id, a.transferred[id], a.received[id])
		}
	}
}
