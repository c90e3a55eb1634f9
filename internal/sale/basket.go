package sale

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
)

// An Item is one line of a basket. Its JSON is a stored format.
type Item struct {
	Ticket   string `json:"ticket"`
	Quantity int64  `json:"quantity"`
	// Returned counts the tickets that have left the order since their sale. Transferred and WrittenOff are parts of it.
	Returned    int64     `json:"returned,omitempty"`
	Transferred int64     `json:"transferred,omitempty"`
	WrittenOff  int64     `json:"written_off,omitempty"`
	Period      event.Day `json:"period,omitempty"` // the daily release that it was taken in
	// Issued is empty, or has an entry for each of Quantity. In a request, it has the holders and serials that were named.
	Issued []IssuedTicket `json:"issued,omitempty"`
}

// Kept returns how many have not been returned.
func (i Item) Kept() int64 { return i.Quantity - i.Returned }

// Lapses reports whether the item is from a daily release that has closed. If such an item comes
// back, its ticket's own units lapse instead of going on sale.
func (i Item) Lapses(e *event.Event) bool { return i.Period < e.Releases[i.Ticket].OpenFrom }

// A Basket is a list of lines. A request has one line per ticket. An order that was amended may have several, one for
// each daily release that it took from.
type Basket []Item

const (
	maxBasketLines = 20
	maxQuantity    = 10_000
)

// A Line is a line of a basket as a caller sent it.
type Line struct {
	Ticket           string
	Quantity         int64
	Holders, Serials []string
}

// Naming says which of holders and serials the lines of a request may name.
type Naming uint8

// The namings, which may be combined.
const (
	ByHolder Naming = 1 << iota
	BySerial
)

// NewBasket checks a caller's lines, and sums those for the same ticket. field is their path in the request.
func NewBasket(field string, lines []Line, naming Naming) (Basket, error) {
	if len(lines) < 1 || len(lines) > maxBasketLines {
		return nil, reason.Invalid(field, "has %d lines; give 1 to %d", len(lines), maxBasketLines)
	}
	basket := make(Basket, 0, len(lines))
	for n, line := range lines {
		if err := basket.addLine(line, naming); err != nil {
			// The path is formatted only for an error, so that a good basket doesn't pay for it.
			return nil, reason.Within(fmt.Sprintf("%s[%d]", field, n), err)
		}
	}
	return basket, basket.checkNames(field)
}

func (b *Basket) addLine(line Line, naming Naming) error {
	item := Item{Ticket: line.Ticket, Quantity: cmp.Or(line.Quantity, int64(max(len(line.Holders), len(line.Serials))))}
	if err := reason.CheckName("ticket_id", item.Ticket); err != nil {
		return err
	}
	if item.Quantity < 1 || item.Quantity > maxQuantity {
		return reason.Invalid("quantity", "is %d; give 1 to %d", item.Quantity, maxQuantity)
	}
	var err error
	if item.Issued, err = namedTickets(line, item.Quantity, naming); err != nil {
		return err
	}
	earlier := b.Find(item.Ticket)
	switch {
	case earlier == nil:
		*b = append(*b, item)
	case earlier.Quantity+item.Quantity > maxQuantity:
		return reason.Invalid("quantity", "brings ticket %q to %d; the most is %d", item.Ticket, earlier.Quantity+item.Quantity, maxQuantity)
	case earlier.naming() != item.naming():
		return reason.Invalid("ticket_id", "%q has another line that names holders or serials differently; name them in all or in none",
			item.Ticket)
	default:
		earlier.absorb(item)
	}
	return nil
}

// absorb adds another line's tickets to the item.
func (i *Item) absorb(other Item) {
	i.Quantity += other.Quantity
	i.Returned += other.Returned
	i.Transferred += other.Transferred
	i.WrittenOff += other.WrittenOff
	i.Issued = slices.Concat(i.Issued, other.Issued)
}

// Find returns the first line of a ticket, or nil.
func (b Basket) Find(ticket string) *Item {
	if i := slices.IndexFunc(b, func(item Item) bool { return item.Ticket == ticket }); i >= 0 {
		return &b[i]
	}
	return nil
}

// Merged returns the basket with one line for each ticket, as callers see it.
func (b Basket) Merged() Basket {
	if len(b) < 2 {
		return b
	}
	merged := make(Basket, 0, len(b))
	for _, item := range b {
		if line := merged.Find(item.Ticket); line != nil {
			line.absorb(item)
		} else {
			merged = append(merged, item)
		}
	}
	return merged
}

// Kept returns the tickets that have not been returned.
func (b Basket) Kept() Basket {
	var kept Basket
	for _, item := range b {
		if item.Kept() > 0 {
			issued := slices.DeleteFunc(slices.Clone(item.Issued), func(t IssuedTicket) bool { return t.Revoked })
			kept = append(kept, Item{Ticket: item.Ticket, Quantity: item.Kept(), Period: item.Period, Issued: issued})
		}
	}
	return kept
}

// Total returns the sum of the quantities.
func (b Basket) Total() (n int64) {
	for _, item := range b {
		n += item.Quantity
	}
	return n
}

// QuantityOf returns the sum of a ticket's quantities.
func (b Basket) QuantityOf(ticket string) (n int64) {
	for _, item := range b {
		if item.Ticket == ticket {
			n += item.Quantity
		}
	}
	return n
}

// Plain reports whether the basket has only what the first release can store.
func (b Basket) Plain() bool {
	return !slices.ContainsFunc(b, func(i Item) bool { return len(i.Issued) > 0 || i.Transferred+i.WrittenOff > 0 })
}

// clone returns a basket whose lines and issued tickets can be changed. Those of a snapshot or a command must not be,
// because a batch may be decided again.
func (b Basket) clone() Basket {
	cloned := slices.Clone(b)
	for i := range cloned {
		cloned[i].Issued = slices.Clone(b[i].Issued)
	}
	return cloned
}

// same reports whether two baskets with one line per ticket ask for the same, in any order. It compares
// holders and serials only as far as naming says.
func (b Basket) same(other Basket, naming Naming) bool {
	return len(b) == len(other) && !slices.ContainsFunc(b, func(item Item) bool {
		twin := other.Find(item.Ticket)
		return twin == nil || twin.Quantity != item.Quantity || !slices.Equal(item.names(naming), twin.names(naming))
	})
}
