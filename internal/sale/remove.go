package sale

import (
	"fmt"
	"slices"

	"github.com/stockshard/stockshard/internal/reason"
)

// An exit is a way in which tickets leave an order.
type exit uint8

const (
	dropped     exit = iota // they leave a hold, which keeps no trace of them
	returned                // they leave a sale, and go back on sale
	writtenOff              // they leave a sale, and lapse
	transferred             // they leave a sale for another order
)

// A removal takes tickets out of an order, for an amendment, a return or a transfer.
type removal struct {
	order *Reservation // a clone, which the removal changes
	exit  exit
	// removed has the tickets that have left, with their periods. In a transfer, they have their new holders.
	removed Basket
}

// remove takes what a request names out of an order. If it is refused, the order is left half changed, and must be
// thrown away. field is the path of the request's lines.
func remove(order *Reservation, field string, lines Basket, how exit) (Basket, *reason.Error) {
	rm := removal{order: order, exit: how}
	kept := order.Items.Kept()
	for _, line := range lines {
		if has := kept.QuantityOf(line.Ticket); line.Quantity > has && !rm.namesTickets(line) {
			return nil, exceeds(order, line, has)
		}
	}
	for i, line := range lines {
		if err := rm.removeLine(fmt.Sprintf("%s[%d]", field, i), line, kept.QuantityOf(line.Ticket)); err != nil {
			return nil, err
		}
	}
	order.Items = slices.DeleteFunc(order.Items, func(item Item) bool { return item.Quantity == 0 })
	return rm.removed, nil
}

func exceeds(r *Reservation, line Item, has int64) *reason.Error {
	return reason.Errorf(reason.ReturnExceedsSold, "reservation %q has %d of ticket %q to give up, not %d", r.ID, has, line.Ticket, line.Quantity).
		With("ticket_id", line.Ticket).WithCount("returnable", has)
}

// namesTickets reports whether a line says which tickets to remove. The holders of a transfer are the new ones.
func (rm *removal) namesTickets(line Item) bool {
	return line.naming()&BySerial != 0 || line.naming() == ByHolder && rm.exit != transferred
}

// removeLine removes the tickets of one line. has is how many of them the order had.
func (rm *removal) removeLine(field string, line Item, has int64) *reason.Error {
	if !rm.namesTickets(line) && line.Quantity < has && rm.tellsApart(line.Ticket) {
		list := map[bool]string{true: "holder_ids", false: "serials"}[rm.exit == dropped]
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

// tellsApart reports whether it matters which of the order's units of a ticket are removed.
func (rm *removal) tellsApart(ticket string) bool {
	for id, t := range rm.order.Items.Issued() {
		if id == ticket && !t.Revoked && (t.Serial != "" || t.Holder != "") {
			return true
		}
	}
	return false
}

// removeAny removes n of a ticket, which the order must have. It takes those of the latest release first, because
// they are the likeliest to go back on sale.
func (rm *removal) removeAny(ticket string, n int64, newHolder string) *reason.Error {
	for i := len(rm.order.Items) - 1; n > 0; i-- {
		item := &rm.order.Items[i]
		if item.Ticket != ticket {
			continue
		}
		some := min(n, item.Kept())
		n -= some
		if len(item.Issued) == 0 && some > 0 {
			rm.count(item, Item{Quantity: some})
			continue
		}
		for range some {
			if err := rm.revoke(item, slices.IndexFunc(item.Issued, func(t IssuedTicket) bool { return !t.Revoked }), newHolder); err != nil {
				return err
			}
		}
	}
	return nil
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
	case item == nil && named.Serial == "":
		return reason.Invalid(fmt.Sprintf("%s.holder_ids[%d]", field, n), "has no further ticket %q in reservation %q", ticket, rm.order.ID)
	case item == nil:
		return reason.Errorf(reason.SerialNotFound, "%s.serials[%d] is not one of the tickets %q of reservation %q", field, n, ticket, rm.order.ID)
	case item.Issued[index].Revoked:
		return reason.Errorf(reason.SerialRevoked, "%s.serials[%d] has already left reservation %q", field, n, rm.order.ID)
	}
	return rm.revoke(item, index, named.Holder)
}

func (rm *removal) matches(t, named IssuedTicket) bool {
	sameHolder := named.Holder == "" || rm.exit == transferred || t.Holder == named.Holder
	if named.Serial == "" {
		return sameHolder && !t.Revoked
	}
	return sameHolder && t.Serial == named.Serial
}

// revoke removes one issued ticket of an item.
func (rm *removal) revoke(item *Item, index int, newHolder string) *reason.Error {
	t := item.Issued[index]
	if len(t.CheckIns) > 0 && rm.exit != writtenOff {
		return alreadyUsed(item.Ticket, t.CheckIns[0], "; a used ticket can only be written off")
	}
	item.Issued[index].Revoked = true
	if rm.exit == dropped {
		item.Issued = slices.Delete(item.Issued, index, index+1)
	}
	gone := IssuedTicket{Serial: t.Serial, Holder: t.Holder}
	if rm.exit == transferred {
		gone.Holder = newHolder
	}
	rm.count(item, Item{Quantity: 1, Issued: []IssuedTicket{gone}})
	return nil
}

// count records that some of an item's tickets have left.
func (rm *removal) count(item *Item, gone Item) {
	switch rm.exit {
	case dropped:
		item.Quantity -= gone.Quantity
	case writtenOff:
		item.WrittenOff += gone.Quantity
	case transferred:
		item.Transferred += gone.Quantity
	case returned:
	}
	if rm.exit != dropped {
		item.Returned += gone.Quantity
	}
	gone.Ticket, gone.Period = item.Ticket, item.Period
	rm.removed = rm.removed.with(gone)
}

// with adds an item to the basket, which it changes. The item joins a line of the same ticket and release, if there is
// one. A ticket's lines stay in order of release.
func (b Basket) with(item Item) Basket {
	for i, line := range b {
		switch {
		case line.Ticket != item.Ticket:
		case line.Period > item.Period:
			return slices.Insert(b, i, item)
		case line.Period == item.Period && (len(line.Issued) > 0) == (len(item.Issued) > 0):
			b[i].absorb(item)
			return b
		}
	}
	return append(b, item)
}
