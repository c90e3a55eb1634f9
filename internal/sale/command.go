package sale

import (
	"cmp"
	"strings"

	"github.com/stockshard/stockshard/internal/event"
)

// A Command asks for a change to reservations.
type Command interface {
	// Keys names every reservation that the command may change, and every limit that it may
	// count against. If it answers with a reservation, that one comes first.
	//
	// A batch reads all of its commands' keys, and the scheduler keeps two commands with a
	// key in common out of concurrent batches of one lane.
	Keys() []Key
	// Lane says which commands it is batched with.
	Lane() Lane

	// reads adds to q what the command must read apart from its keys.
	reads(e *event.Event, q *Query)
	// decide judges the command. By then none of its reservations is damaged or overdue,
	// and no earlier command of the batch has changed any of them.
	decide(d *decider) Outcome
}

// A Key names a reservation, a subject's limits or a check-in, within one event.
type Key struct {
	Kind KeyKind
	ID   string
}

// A KeyKind says what a [Key] names.
type KeyKind uint8

const (
	// ReservationKey names a reservation, which need not exist yet.
	ReservationKey KeyKind = iota
	// UserKey names a user whose allowances may rise. A command that only lowers them needs no such
	// key, because that can break no limit.
	UserKey
	// HolderKey does the same for a holder.
	HolderKey
	// CodeKey names an access code that is checked, and whose allowance may rise.
	CodeKey
	// CheckInKey names a check-in, which need not exist yet.
	CheckInKey
)

func (s Subject) key() Key {
	return Key{[...]KeyKind{UserSubject: UserKey, HolderSubject: HolderKey, CodeSubject: CodeKey}[s.Kind], s.ID}
}

// reservationKeys are the keys of a command that takes nothing new.
func reservationKeys(id string) []Key { return []Key{{ReservationKey, id}} }

// orderKeys are the keys of a command that takes items, or a place in the queue, for a user.
func orderKeys(id, user string, code Code, items Basket) []Key {
	keys := []Key{{ReservationKey, id}, {UserKey, user}}
	if code != "" {
		keys = append(keys, code.subject().key())
	}
	for _, t := range items.Issued() {
		if t.Holder != "" {
			keys = append(keys, Key{HolderKey, t.Holder})
		}
	}
	return keys
}

// A RequestKey identifies a return or an amendment within an event.
type RequestKey struct{ Reservation, ID string }

func (k RequestKey) compare(other RequestKey) int {
	return cmp.Or(strings.Compare(k.Reservation, other.Reservation), strings.Compare(k.ID, other.ID))
}

// A Lane groups commands by what they do to stock, so that those which need no
// stock row never wait for one.
type Lane uint8

// The lanes.
const (
	KeepLane  Lane = iota // touches no stock
	GiveLane              // may put stock back
	TakeLane              // may take stock
	QueueLane             // joins the queue, and touches no stock
	ServeLane             // takes stock for the queue first, one batch at a time
	PurgeLane             // deletes orders, and touches no stock
)

// MovesStock reports whether the lane's batches may write stock rows.
func (l Lane) MovesStock() bool { return l == GiveLane || l == TakeLane || l == ServeLane }

func (l Lane) String() string {
	return [...]string{"keep", "give", "take", "queue", "serve", "purge"}[l]
}

// An Outcome is what became of a command in one batch.
type Outcome struct {
	Result
	Err error
	// Next, if set, means that there is no answer yet. It is the command to run in a later batch.
	Next Command
	// AfterCommit means that the outcome holds only once the batch has committed.
	// Otherwise it follows from the snapshot alone, whether the batch commits or not.
	AfterCommit bool
}

// A Result is a command's answer when it succeeds.
type Result struct {
	Reservation *Reservation
	Replayed    bool
	Returned    Basket       // by a return
	To          *Reservation // the order that a transfer made
	CutShort    bool         // an extension ends sooner than was asked
}
