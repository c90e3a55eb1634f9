package sale

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stockshard/stockshard/internal/reason"
)

// A Line is a line of a basket as a caller sent it.
type Line struct {
	Ticket                  string
	Quantity                int64
	Holders, Serials, Seats []string
	AllowSplit              bool
}

// Naming says which of holders, serials and seats the lines of a request may name.
type Naming uint8

// The namings, which may be combined.
const (
	ByHolder Naming = 1 << iota
	BySerial
	BySeat

	ByAny = ByHolder | BySerial | BySeat
)

// NewBasket checks a caller's lines, and sums those for the same ticket. field is their path in the request.
func NewBasket(field string, lines []Line, naming Naming) (Basket, error) {
	if len(lines) < 1 || len(lines) > maxBasketLines {
		return nil, reason.Invalid(field, "has %d lines; give 1 to %d", len(lines), maxBasketLines)
	}
	basket := make(Basket, 0, len(lines))
	for n, line := range lines {
		if err := basket.addLine(n, line, naming); err != nil {
			// The path is formatted only for an error, so that a good basket doesn't pay for it.
			return nil, reason.Within(fmt.Sprintf("%s[%d]", field, n), err)
		}
	}
	return basket, basket.checkNames(field)
}

func (b *Basket) addLine(n int, line Line, naming Naming) error {
	named := max(len(line.Holders), len(line.Serials), len(line.Seats))
	item := Item{Ticket: line.Ticket, Quantity: cmp.Or(line.Quantity, int64(named)), AllowSplit: line.AllowSplit}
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
		item.linesMerged = n - len(*b)
		*b = append(*b, item)
	case earlier.Quantity+item.Quantity > maxQuantity:
		return reason.Invalid("quantity", "brings ticket %q to %d; the most is %d",
			item.Ticket, earlier.Quantity+item.Quantity, maxQuantity)
	case earlier.naming() != item.naming():
		return reason.Invalid("ticket_id",
			"%q has another line that names holders, serials or seats differently; name them in all or in none",
			item.Ticket)
	case earlier.AllowSplit != item.AllowSplit:
		return reason.Invalid("allow_split", "differs from that of another line of ticket %q", item.Ticket)
	default:
		earlier.absorb(item)
	}
	return nil
}

// namedTickets returns the tickets that a caller's line names, or nil if it names none.
func namedTickets(line Line, quantity int64, naming Naming) ([]IssuedTicket, error) {
	if len(line.Holders)+len(line.Serials)+len(line.Seats) == 0 {
		return nil, nil
	}
	if err := cmp.Or(
		checkIDs("holder_ids", line.Holders, quantity, naming&ByHolder != 0),
		checkIDs("serials", line.Serials, quantity, naming&BySerial != 0),
		checkIDs("seats", line.Seats, quantity, naming&BySeat != 0),
	); err != nil {
		return nil, err
	}
	named := make([]IssuedTicket, quantity)
	for i, holder := range line.Holders {
		named[i].Holder = holder
	}
	for i, serial := range line.Serials {
		named[i].Serial = Serial(serial)
	}
	for i, seat := range line.Seats {
		named[i].Seat = seat
	}
	return named, nil
}

func checkIDs(field string, ids []string, quantity int64, allowed bool) error {
	switch {
	case len(ids) == 0:
		return nil
	case !allowed:
		return reason.Invalid(field, "can't be given in this request")
	case int64(len(ids)) != quantity:
		return reason.Invalid(field, "has %d for a quantity of %d; give one for each ticket", len(ids), quantity)
	}
	for i, id := range ids {
		if reason.CheckKey("", id) != nil {
			return reason.CheckKey(fmt.Sprintf("%s[%d]", field, i), id)
		}
	}
	return nil
}

// checkNames checks the holders and serials of a caller's basket as a whole.
func (b Basket) checkNames(field string) error {
	if n := b.countIssued(); n > maxIssued {
		return reason.Invalid(field, "names %d tickets by holder, serial or seat; an order has at most %d", n, maxIssued)
	}
	for i, item := range b {
		for j, t := range item.Issued {
			if _, first := b.FindSerial(t.Serial); t.Serial != "" && first != &item.Issued[j] {
				return reason.Invalid(fmt.Sprintf("%s.serials[%d]", b.path(field, i), j), "is named twice")
			}
		}
	}
	return nil
}

// path returns the path in the request of the first line that went into item i.
func (b Basket) path(field string, i int) string {
	return fmt.Sprintf("%s[%d]", field, i+b[i].linesMerged)
}

// naming says what a line of a request names.
func (i Item) naming() (naming Naming) {
	if len(i.Issued) > 0 && i.Issued[0].Holder != "" {
		naming |= ByHolder
	}
	if len(i.Issued) > 0 && i.Issued[0].Serial != "" {
		naming |= BySerial
	}
	if len(i.Issued) > 0 && i.Issued[0].Seat != "" {
		naming |= BySeat
	}
	return naming
}

// names returns what the item says of each of its tickets, sorted, for comparing two requests.
func (i Item) names(naming Naming) (names []string) {
	for _, t := range i.Issued {
		var name string
		if naming&ByHolder != 0 {
			name = t.Holder
		}
		if naming&BySerial != 0 && t.Serial != "" {
			name += "\n" + string(t.Serial) // No id has a line break or a tab.
		}
		if naming&BySeat != 0 && t.Seat != "" {
			name += "\t" + t.Seat
		}
		if name != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
