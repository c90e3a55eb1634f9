package sale

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
)

// A Code is the hash of an access code, in hex. The code itself is never stored.
type Code string

// CodeScope is the scope of the allowance that counts a code's orders.
const CodeScope = "~orders"

// A CodeRecord says what a code is good for.
type CodeRecord struct {
	Allocation string
	MaxUses    int64
	Revoked    bool
}

// NewCode hashes a code as a person has typed it. The hash differs from event to event.
func NewCode(field, eventID, typed string) (Code, error) {
	text := strings.TrimSpace(typed)
	if err := reason.CheckKey(field, text); err != nil {
		return "", err
	}
	// Some letters have two small forms, but one capital.
	sum := sha256.Sum256([]byte(eventID + "\n" + strings.ToLower(strings.ToUpper(text))))
	return Code(hex.EncodeToString(sum[:16])), nil
}

func (c Code) subject() Subject { return Subject{CodeSubject, string(c)} }

// checkCode refuses a code that is unknown or revoked, and doesn't say which. It accepts an order with no code.
func (d *decider) checkCode(code Code) *reason.Error {
	if record, known := d.Codes[code]; code != "" && (!known || record.Revoked) {
		return reason.Errorf(reason.CodeInvalid, "the access code is not valid for event %q", d.event.ID)
	}
	return nil
}

// checkAllocation says why an item can't be taken under its allocation at now, if it has one.
func checkAllocation(e *event.Event, item Item, now time.Time) *reason.Error {
	switch a := e.Allocation(item.Allocation); {
	case item.Allocation == "":
	case a == nil || a.EndedAt(now):
		return reason.Errorf(reason.CodeInvalid, "the access code is for allocation %q, which has ended; order without it", item.Allocation)
	case !e.Covers(a.ID, item.Ticket):
		return reason.Errorf(reason.CodeInvalid, "the access code can't buy ticket %q", item.Ticket).With("ticket_id", item.Ticket)
	}
	return nil
}

// openAllocation returns the order's allocation, or "" if that has ended and the order is now like any other.
func (d *decider) openAllocation(r *Reservation) string {
	if a := d.event.Allocation(r.Allocation); a != nil && !a.EndedAt(d.Now) {
		return a.ID
	}
	return ""
}
