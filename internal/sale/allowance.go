package sale

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/stockshard/stockshard/internal/event"
)

// A Subject is someone whose tickets are counted, or a code whose orders are, so that limits can apply.
type Subject struct {
	Kind SubjectKind
	ID   string
}

// A SubjectKind says what a [Subject] is.
type SubjectKind uint8

// The kinds, in lock order.
const (
	UserSubject   SubjectKind = iota // the account that an order belongs to
	HolderSubject                    // the person that an issued ticket names
	CodeSubject                      // an access code
)

func (k SubjectKind) String() string { return [...]string{"user", "holder", "code"}[k] }

// User returns the subject that a user is.
func User(id string) Subject { return Subject{UserSubject, id} }

// Holder returns the subject that a holder is.
func Holder(id string) Subject { return Subject{HolderSubject, id} }

// Compare orders subjects as their allowances are locked.
func (s Subject) Compare(other Subject) int {
	return cmp.Or(cmp.Compare(s.Kind, other.Kind), strings.Compare(s.ID, other.ID))
}

// Subjects returns the user and the holders that the reservation names. A subject may come more than once.
func (r *Reservation) Subjects() []Subject {
	subjects := []Subject{User(r.User)}
	for _, t := range slices.Concat(r.Items, r.Asked).Issued() {
		subjects = append(subjects, Holder(t.Holder))
	}
	return subjects
}

// An AllowanceKey names one count of a subject's tickets.
type AllowanceKey struct {
	Subject Subject
	Scope   string    // a ticket, GuardScope, QueueScope or CodeScope
	Period  event.Day // a daily release, or 0 for the whole event
}

const (
	// GuardScope is the scope of the allowance that guards a subject's limits over several tickets, which are
	// those of the event and of pools.
	//
	// Such a limit is judged on the sum of the subject's ticket allowances, so that it can be set, and tickets
	// exempted, during a sale. This row exists only to catch concurrent orders. No order lowers its count, and each
	// batch sets its cap to the new count plus the least room that the subject has left under any of those limits.
	GuardScope = "~event"
	// QueueScope is the scope of the allowance that counts a user's queued orders.
	QueueScope = "~queue"
)

// QueueAllowance names the count of a user's queued orders.
func QueueAllowance(user string) AllowanceKey {
	return AllowanceKey{Subject: User(user), Scope: QueueScope}
}

// Compare orders keys as the database does, which is the order in which they are locked.
func (k AllowanceKey) Compare(other AllowanceKey) int {
	if c := k.Subject.Compare(other.Subject); c != 0 {
		return c
	}
	return cmp.Or(strings.Compare(k.Scope, other.Scope), cmp.Compare(k.Period, other.Period))
}

// An Allowance counts the tickets that a subject holds and owns, and those that a user has transferred away.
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

// Allowances yields what the reservation adds to each allowance. A key may come more than once. An allowance is
// counted even if it has no limit, because one may be set later.
//
// A transferred ticket goes on counting against the user and the code that bought it, or buying and passing on would
// have no end.
func (r *Reservation) Allowances() iter.Seq2[AllowanceKey, int64] {
	return func(yield func(AllowanceKey, int64) bool) {
		if r.State == Queued {
			yield(QueueAllowance(r.User), 1)
		}
		if !r.hasTaken() {
			return
		}
		if r.Code != "" && (r.Live() || slices.ContainsFunc(r.Items, func(i Item) bool { return i.Transferred > 0 })) &&
			!yield(AllowanceKey{r.Code.subject(), CodeScope, 0}, 1) {
			return
		}
		for _, item := range r.Items {
			n := item.Kept() + item.Transferred
			if !yield(AllowanceKey{User(r.User), item.Ticket, 0}, n) ||
				item.Period != 0 && !yield(AllowanceKey{User(r.User), item.Ticket, item.Period}, n) {
				return
			}
		}
		for ticket, t := range r.Items.Issued() {
			if t.Holder != "" && !t.Revoked && !yield(AllowanceKey{Holder(t.Holder), ticket, 0}, 1) {
				return
			}
		}
	}
}
