package sale

import (
	"cmp"
	"iter"
	"strings"

	"github.com/stockshard/stockshard/internal/event"
)

// limitsOf yields the allowances that a ticket counts toward if it is taken now, each with its
// limit. An allowance is counted even if it has no limit, because one may be set later.
func limitsOf(e *event.Event, user string, t *event.Ticket) iter.Seq2[AllowanceKey, int64] {
	return func(yield func(AllowanceKey, int64) bool) {
		if yield(AllowanceKey{User: user, Scope: t.ID}, t.PerUserLimit) && t.Daily != nil {
			yield(AllowanceKey{User: user, Scope: t.ID, Period: e.Releases[t.ID].Day}, t.Daily.PerUserLimit)
		}
	}
}

// Allowances yields the allowances that an item was counted in.
func (i Item) Allowances(user string) iter.Seq[AllowanceKey] {
	return func(yield func(AllowanceKey) bool) {
		if yield(AllowanceKey{User: user, Scope: i.Ticket}) && i.Period != 0 {
			yield(AllowanceKey{User: user, Scope: i.Ticket, Period: i.Period})
		}
	}
}

// EventScope is the scope of the allowance that guards the event's limit.
//
// That limit is judged on the sum of the user's ticket allowances, so that it can be set, and
// tickets exempted, during a sale. This row exists only to catch concurrent orders. Its count never
// falls, and each order sets its cap to the count that it read plus the room that the user had
// left.
const EventScope = "~event"

// An AllowanceKey names one count of a user's tickets.
type AllowanceKey struct {
	User   string
	Scope  string    // a ticket, EventScope or QueueScope
	Period event.Day // a daily release, or 0 for the whole event
}

// An Allowance counts the tickets that a user holds and owns.
type Allowance struct {
	AllowanceKey
	Used int64
}

// An AllowanceChange adds Units to a count. If that raises the count, the database
// must refuse to pass Cap.
type AllowanceChange struct {
	AllowanceKey
	Units int64
	Cap   int64 // 0 means none
}

// Compare orders keys as the database does, which is the order in which they are locked.
func (k AllowanceKey) Compare(other AllowanceKey) int {
	if c := strings.Compare(k.User, other.User); c != 0 {
		return c
	}
	return cmp.Or(strings.Compare(k.Scope, other.Scope), cmp.Compare(k.Period, other.Period))
}

// QueueScope is the scope of the allowance that counts a user's queued orders.
const QueueScope = "~queue"

// QueueAllowance names the count of a user's queued orders.
func QueueAllowance(user string) AllowanceKey { return AllowanceKey{User: user, Scope: QueueScope} }
