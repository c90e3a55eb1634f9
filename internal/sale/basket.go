package sale

import (
	"slices"

	"github.com/stockshard/stockshard/internal/event"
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
	// Issued is empty, or has an entry for each of Quantity. In a request, it has the holders, serials and seats that were named.
	Issued []IssuedTicket `json:"issued,omitempty"`
	// AllowSplit lets seats be picked that are not next to each other. Picked says that the request named none.
	AllowSplit bool `json:"allow_split,omitempty"`
	Picked     bool `json:"picked,omitempty"`
	// Origin is the stock that the tickets came from. Until they are taken, it has only the allocation to take them under.
	event.Origin

	linesMerged int // how many of a request's earlier lines were added to others
}

// Kept returns how many have not been returned.
func (i Item) Kept() int64 { return i.Quantity - i.Returned }

// Lapses reports whether the item is from a daily release that has closed. If such an item comes
// back, its ticket's own units lapse instead of going on sale.
func (i Item) Lapses(e *event.Event) bool { return i.Period < e.Releases[i.Ticket].OpenFrom }

// A Basket is a list of lines. A request has one line per ticket. An order that was amended may have several, one for
// each daily release and origin that it took from.
type Basket []Item

const (
	maxBasketLines = 100
	// MaxPlainLines is the most that the first release can store.
	MaxPlainLines = 20
	maxQuantity   = 10_000
)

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
			kept = append(kept, Item{Ticket: item.Ticket, Quantity: item.Kept(), Period: item.Period, Origin: item.Origin, Issued: issued})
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
	return len(b) <= MaxPlainLines &&
		!slices.ContainsFunc(b, func(i Item) bool {
			return len(i.Issued) > 0 || i.Transferred+i.WrittenOff > 0 || i.Allocation != "" || i.AllowSplit
		})
}

// under returns a request's basket, to be taken under an allocation, or under none.
func (b Basket) under(allocation string) Basket {
	if allocation == "" {
		return b
	}
	b = slices.Clone(b)
	for i := range b {
		b[i].Origin = event.Origin{Allocation: allocation}
	}
	return b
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
// holders, serials and seats only as far as naming says.
func (b Basket) same(other Basket, naming Naming) bool {
	return len(b) == len(other) && !slices.ContainsFunc(b, func(item Item) bool {
		twin := other.Find(item.Ticket)
		return twin == nil || twin.Quantity != item.Quantity || !slices.Equal(item.names(naming), twin.names(naming))
	})
}

// with adds an item to the basket, which it changes. The item joins a line of the same ticket, release and origin,
// if there is one. A ticket's lines stay in order of release.
func (b Basket) with(item Item) Basket {
	for i, line := range b {
		switch {
		case line.Ticket != item.Ticket:
		case line.Period > item.Period:
			return slices.Insert(b, i, item)
		case line.Period == item.Period && line.Origin == item.Origin && (len(line.Issued) > 0) == (len(item.Issued) > 0):
			b[i].absorb(item)
			return b
		}
	}
	return append(b, item)
}
