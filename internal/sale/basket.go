package sale

import (
	"fmt"
	"slices"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
)

// An Item is one line of a basket. Its JSON is a stored format.
type Item struct {
	Ticket   string    `json:"ticket"`
	Quantity int64     `json:"quantity"`
	Returned int64     `json:"returned,omitempty"`
	Period   event.Day `json:"period,omitempty"` // the daily release that it was taken in
}

// Kept returns how many have not been returned.
func (i Item) Kept() int64 { return i.Quantity - i.Returned }

// A Basket has one line per ticket.
type Basket []Item

const (
	maxBasketLines = 20
	maxQuantity    = 10_000
)

// NewBasket checks a caller's lines, and sums those for the same ticket.
func NewBasket(lines []Item) (Basket, error) {
	if len(lines) < 1 || len(lines) > maxBasketLines {
		return nil, reason.Invalid("items", "has %d lines; give 1 to %d", len(lines), maxBasketLines)
	}
	basket := make(Basket, 0, len(lines))
	for n, line := range lines {
		// The field's path is formatted only for an error, so that a good basket doesn't pay for it.
		field := func(name string) string { return fmt.Sprintf("items[%d].%s", n, name) }
		if reason.CheckName("", line.Ticket) != nil {
			return nil, reason.CheckName(field("ticket_id"), line.Ticket)
		}
		if line.Quantity < 1 || line.Quantity > maxQuantity {
			return nil, reason.Invalid(field("quantity"), "is %d; give 1 to %d", line.Quantity, maxQuantity)
		}
		item := basket.Find(line.Ticket)
		if item == nil {
			basket = append(basket, line)
			continue
		}
		item.Quantity += line.Quantity
		if item.Quantity > maxQuantity {
			return nil, reason.Invalid(field("quantity"), "brings ticket %q to %d; the most is %d", line.Ticket, item.Quantity, maxQuantity)
		}
	}
	return basket, nil
}

// Find returns the line of a ticket, or nil.
func (b Basket) Find(ticket string) *Item {
	if i := slices.IndexFunc(b, func(item Item) bool { return item.Ticket == ticket }); i >= 0 {
		return &b[i]
	}
	return nil
}

// sameOrder reports whether two baskets ask for the same tickets, in any order.
func (b Basket) sameOrder(other Basket) bool {
	return len(b) == len(other) && !slices.ContainsFunc(b, func(item Item) bool {
		same := other.Find(item.Ticket)
		return same == nil || same.Quantity != item.Quantity
	})
}

// Kept returns the tickets that have not been returned.
func (b Basket) Kept() Basket {
	var kept Basket
	for _, item := range b {
		if item.Kept() > 0 {
			kept = append(kept, Item{Ticket: item.Ticket, Quantity: item.Kept(), Period: item.Period})
		}
	}
	return kept
}

// Lapses reports whether the item is from a daily release that has closed. If such an item comes
// back, its ticket's own units lapse instead of going on sale.
func (i Item) Lapses(e *event.Event) bool { return i.Period < e.Releases[i.Ticket].OpenFrom }
