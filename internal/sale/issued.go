package sale

import (
	"iter"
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
	Serial   Serial      `json:"serial,omitempty"` // empty until it is sold
	Holder   string      `json:"holder,omitempty"`
	Seat     string      `json:"seat,omitempty"`
	Revoked  bool        `json:"revoked,omitempty"`
	Lapsed   bool        `json:"lapsed,omitempty"` // its seat was written off, and so stays taken
	CheckIns []Admission `json:"check_ins,omitempty"`
}

func (t *IssuedTicket) identified() bool { return t.Serial != "" || t.Holder != "" || t.Seat != "" }

// A SerialOwner says which reservation a serial was issued to.
type SerialOwner struct {
	Serial      Serial
	Reservation string
}

// An Admission is one use of an issued ticket. Its JSON is a stored format.
type Admission struct {
	Pool string    `json:"pool,omitempty"` // empty for the whole ticket
	Time time.Time `json:"time"`
}

// Overlaps reports whether two uses are of the same part of a ticket, so that only one of them may happen.
func (u Admission) Overlaps(other Admission) bool {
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
		return reason.Invalid(items.path(field, i)+".holder_ids", problem, item.Ticket).With("ticket_id", item.Ticket)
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
			return reason.Errorf(reason.OrderLimit,
				"an order has at most %d issued tickets, revoked ones included, and ticket %q brings it to %d",
				maxIssued, item.Ticket, n).With("ticket_id", item.Ticket).WithCount("limit", maxIssued)
		}
	}
	return nil
}
