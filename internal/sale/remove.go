package sale

import (
	"fmt"
	"slices"

	"github.com/stockshard/stockshard/internal/reason"
)

// A removalKind is a way in which tickets leave an order.
type removalKind uint8

const (
	dropped     removalKind = iota // they leave a hold, which keeps no trace of them
	returned                       // they leave a sale, and go back on sale
	writtenOff                     // they leave a sale, and lapse
	transferred                    // they leave a sale for another order
)

// A removal takes tickets out of an order, for an amendment, a return or a transfer.
type removal struct {
	order *Reservation // a clone, which the removal changes
	kind  removalKind
	// removed has the tickets that have left, with their periods. In a transfer, they have their new holders.
	removed Basket
	// anonymousOnly says that the current line names no tickets and leaves some, so it must mean ones that have no name.
	anonymousOnly bool
}

// remove takes what a request names out of an order. If it is refused, the order is left half changed, and must be
// thrown away. field is the path of the request's lines.
func remove(order *Reservation, field string, lines Basket, kind removalKind) (Basket, *reason.Error) {
	rm := removal{order: order, kind: kind}
	kept := order.Items.Kept()
	for _, line := range lines {
		if has := kept.QuantityOf(line.Ticket); line.Quantity > has && !rm.namesTickets(line) {
			return nil, exceeds(order, line, has)
		}
	}
	for i, line := range lines {
		if err := rm.removeLine(lines.path(field, i), line, kept.QuantityOf(line.Ticket)); err != nil {
			return nil, err
		}
	}
	order.Items = slices.DeleteFunc(order.Items, func(item Item) bool { return item.Quantity == 0 })
	return rm.removed, nil
}

func exceeds(r *Reservation, line Item, has int64) *reason.Error {
	return reason.Errorf(reason.ReturnExceedsSold, "reservation %q has %d of ticket %q to give up, not %d",
		r.ID, has, line.Ticket, line.Quantity).
		With("ticket_id", line.Ticket).WithCount("returnable", has)
}

// namesTickets reports whether a line says which tickets to remove. The holders of a transfer are the new ones.
func (rm *removal) namesTickets(line Item) bool {
	return line.naming()&(BySerial|BySeat) != 0 || line.naming() == ByHolder && rm.kind != transferred
}

// removeLine removes the tickets of one line. has is how many of them the order had.
func (rm *removal) removeLine(field string, line Item, has int64) *reason.Error {
	rm.anonymousOnly = !rm.namesTickets(line) && line.Quantity < has
	if rm.anonymousOnly && line.Quantity > has-rm.countIdentified(line.Ticket) {
		list := "serials"
		if rm.order.Items.Find(line.Ticket).naming()&BySeat != 0 {
			list = "seats"
		} else if rm.kind == dropped { // A hold has no serials yet.
			list = "holder_ids"
		}
		return reason.Invalid(field+"."+list, "is required, to say which %d of the order's %d tickets %q are meant",
			line.Quantity, has, line.Ticket).With("ticket_id", line.Ticket)
	}
	if len(line.Issued) == 0 {
		return rm.removeAny(line.Ticket, line.Quantity, "")
	}
	for i, named := range line.Issued {
		var err *reason.Error
		if rm.namesTickets(line) {
			err = rm.removeNamed(field, i, line.Ticket, named)
		} else {
			err = rm.removeAny(line.Ticket, 1, named.Holder)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// countIdentified returns how many of the order's units of a ticket can be told from the others.
func (rm *removal) countIdentified(ticket string) (n int64) {
	for id, t := range rm.order.Items.Issued() {
		if id == ticket && !t.Revoked && t.identified() {
			n++
		}
	}
	return n
}

// removeAny removes n of a ticket, which the order must have. It takes those of the latest release first, because
// they are the likeliest to go back on sale.
func (rm *removal) removeAny(ticket string, n int64, newHolder string) *reason.Error {
	for i := len(rm.order.Items) - 1; n > 0; i-- {
		item := &rm.order.Items[i]
		if item.Ticket != ticket {
			continue
		}
		if some := min(n, item.Kept()); len(item.Issued) == 0 && some > 0 {
			rm.recordRemoved(item, Item{Quantity: some})
			n -= some
		}
		for ; n > 0 && slices.ContainsFunc(item.Issued, rm.mayPick); n-- {
			if err := rm.removeIssued(item, slices.IndexFunc(item.Issued, rm.mayPick), newHolder); err != nil {
				return err
			}
		}
	}
	return nil
}

func (rm *removal) mayPick(t IssuedTicket) bool {
	return !t.Revoked && (!rm.anonymousOnly || !t.identified())
}

// removeNamed removes the ticket that entry n of a line names. Of a holder's several tickets, it prefers one that is unused.
func (rm *removal) removeNamed(field string, n int, ticket string, named IssuedTicket) *reason.Error {
	var (
		item  *Item
		index int
	)
	for i := range rm.order.Items {
		for j, t := range rm.order.Items[i].Issued {
			if rm.order.Items[i].Ticket == ticket && rm.matches(t, named) && (item == nil || len(item.Issued[index].CheckIns) > 0) {
				item, index = &rm.order.Items[i], j
			}
		}
	}
	switch {
	case item == nil && named.Serial == "" && named.Seat != "":
		return reason.Invalid(fmt.Sprintf("%s.seats[%d]", field, n), "%q is not one of the seats of ticket %q that reservation %q has",
			named.Seat, ticket, rm.order.ID).With("ticket_id", ticket)
	case item == nil && named.Serial == "":
		return reason.Invalid(fmt.Sprintf("%s.holder_ids[%d]", field, n), "has no further ticket %q in reservation %q", ticket, rm.order.ID)
	case item == nil:
		return reason.Errorf(reason.SerialNotFound, "%s.serials[%d] is not one of the tickets %q of reservation %q",
			field, n, ticket, rm.order.ID)
	case item.Issued[index].Revoked:
		return reason.Errorf(reason.SerialRevoked, "%s.serials[%d] has already left reservation %q", field, n, rm.order.ID)
	}
	return rm.removeIssued(item, index, named.Holder)
}

func (rm *removal) matches(t, named IssuedTicket) bool {
	same := (named.Holder == "" || rm.kind == transferred || t.Holder == named.Holder) && (named.Seat == "" || t.Seat == named.Seat)
	if named.Serial == "" {
		return same && !t.Revoked
	}
	return same && t.Serial == named.Serial
}

// removeIssued removes one issued ticket of an item.
func (rm *removal) removeIssued(item *Item, index int, newHolder string) *reason.Error {
	t := item.Issued[index]
	if len(t.CheckIns) > 0 && rm.kind != writtenOff {
		return alreadyUsed(item.Ticket, t.CheckIns[0], "; a used ticket can only be written off")
	}
	item.Issued[index].Revoked, item.Issued[index].Lapsed = true, rm.kind == writtenOff && t.Seat != ""
	if rm.kind == dropped {
		item.Issued = slices.Delete(item.Issued, index, index+1)
	}
	gone := IssuedTicket{Serial: t.Serial, Holder: t.Holder, Seat: t.Seat}
	if rm.kind == transferred {
		gone.Holder = newHolder
	}
	rm.recordRemoved(item, Item{Quantity: 1, Issued: []IssuedTicket{gone}})
	return nil
}

// recordRemoved records that some of an item's tickets have left.
func (rm *removal) recordRemoved(item *Item, gone Item) {
	switch rm.kind {
	case dropped:
		item.Quantity -= gone.Quantity
	case writtenOff:
		item.WrittenOff += gone.Quantity
	case transferred:
		item.Transferred += gone.Quantity
	case returned:
	}
	if rm.kind != dropped {
		item.Returned += gone.Quantity
	}
	gone.Ticket, gone.Period, gone.Origin = item.Ticket, item.Period, item.Origin
	rm.removed = rm.removed.with(gone)
}
