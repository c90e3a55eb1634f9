package sale

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
)

// maxIssued bounds an order's issued tickets, revoked ones included, because each change writes all of them.
const maxIssued = 100

// A Serial identifies an issued ticket within its event. Whoever knows it can be admitted.
type Serial string

// An IssuedTicket is one unit of a ticket that has an identity. Its JSON is a stored format.
type IssuedTicket struct {
	Serial   Serial `json:"serial,omitempty"` // empty until it is sold
	Holder   string `json:"holder,omitempty"`
	Revoked  bool   `json:"revoked,omitempty"`
	CheckIns []Use  `json:"check_ins,omitempty"`
}

// A SerialOwner says which reservation a serial was issued to.
type SerialOwner struct {
	Serial      Serial
	Reservation string
}

// A Use is one admission of an issued ticket. Its JSON is a stored format.
type Use struct {
	Pool string    `json:"pool,omitempty"` // empty for the whole ticket
	Time time.Time `json:"time"`
}

// Overlaps reports whether two uses are of the same part of a ticket, so that only one of them may happen.
func (u Use) Overlaps(other Use) bool {
	return u.Pool == other.Pool || u.Pool == "" || other.Pool == ""
}

// Issued yields each of the basket's issued tickets, after the id of its ticket.
func (b Basket) Issued() iter.Seq2[string, *IssuedTicket] {
	return func(yield func(string, *IssuedTicket) bool) {
		for _, item := range b {
			for i := range item.Issued {
				if !yield(item.Ticket, &item.Issued[i]) {
					return
				}
			}
		}
	}
}

// FindSerial returns the issued ticket that has a serial, and the id of its ticket. It returns nil if there is none.
func (b Basket) FindSerial(serial Serial) (string, *IssuedTicket) {
	for ticket, t := range b.Issued() {
		if t.Serial == serial {
			return ticket, t
		}
	}
	return "", nil
}

func (b Basket) countIssued() (n int64) {
	for _, item := range b {
		n += int64(len(item.Issued))
	}
	return n
}

// issue gives a serial to each of the basket's issued tickets that has none.
func (d *decider) issue(items Basket) {
	for _, t := range items.Issued() {
		if t.Serial == "" {
			t.Serial = d.NewSerial()
		}
	}
}

// namedTickets returns the tickets that a caller's line names, or nil if it names none.
func namedTickets(line Line, quantity int64, naming Naming) ([]IssuedTicket, error) {
	if len(line.Holders)+len(line.Serials) == 0 {
		return nil, nil
	}
	if err := cmp.Or(
		checkIDs("holder_ids", line.Holders, quantity, naming&ByHolder != 0),
		checkIDs("serials", line.Serials, quantity, naming&BySerial != 0),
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
		return reason.Invalid(field, "names %d tickets by holder or serial; an order has at most %d", n, maxIssued)
	}
	for i, item := range b {
		for j, t := range item.Issued {
			if _, first := b.FindSerial(t.Serial); t.Serial != "" && first != &item.Issued[j] {
				return reason.Invalid(fmt.Sprintf("%s[%d].serials[%d]", field, i, j), "is named twice")
			}
		}
	}
	return nil
}

// naming says what a line of a request names.
func (i Item) naming() (naming Naming) {
	if len(i.Issued) > 0 && i.Issued[0].Holder != "" {
		naming |= ByHolder
	}
	if len(i.Issued) > 0 && i.Issued[0].Serial != "" {
		naming |= BySerial
	}
	return naming
}

// names returns the item's holders, serials or pairs of both, sorted, for comparing two requests.
func (i Item) names(naming Naming) (names []string) {
	for _, t := range i.Issued {
		var name string
		if naming&ByHolder != 0 {
			name = t.Holder
		}
		if naming&BySerial != 0 && t.Serial != "" {
			name += "\n" + string(t.Serial) // No id has a line break.
		}
		if name != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// checkHolders says why the holders of items don't suit their tickets, which must exist. field is the items' path.
func checkHolders(e *event.Event, field string, items Basket) *reason.Error {
	for i, item := range items {
		var problem string
		switch named := item.naming()&ByHolder != 0; {
		case named && !e.Issues(item.Ticket):
			problem = "can't be given, because ticket %q is not issued"
		case !named && e.NeedsHolders(item.Ticket):
			problem = "is required, because ticket %q is limited per holder; name one for each ticket"
		default:
			continue
		}
		return reason.Invalid(fmt.Sprintf("%s[%d].holder_ids", field, i), problem, item.Ticket).With("ticket_id", item.Ticket)
	}
	return nil
}

// checkIssuedCount refuses to add items to an order that would then have too many issued tickets.
func checkIssuedCount(e *event.Event, order, items Basket) *reason.Error {
	n := order.countIssued()
	for _, item := range items {
		if !e.Issues(item.Ticket) {
			continue
		}
		if n += item.Quantity; n > maxIssued {
			return reason.Errorf(reason.OrderLimit, "an order has at most %d issued tickets, revoked ones included, and ticket %q brings it to %d",
				maxIssued, item.Ticket, n).With("ticket_id", item.Ticket).WithCount("limit", maxIssued)
		}
	}
	return nil
}
