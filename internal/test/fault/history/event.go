// Package history holds what the callers of the fault suite asked and were told.
// It is all that the checker gets to see.
package history

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// An Event is the history of one sale, from its creation until it has sold out.
type Event struct {
	ID string
	// Short is set if the history is small enough to search for a linearization.
	Short bool
	// Hot is set if Redis may accept its orders.
	Hot     bool
	Holders Holders
	// Seated is set if each [Seat] ticket is for a place in a plan.
	Seated     bool
	Allocation Allocation
	Release    Release
	// Epoch is what the database's clock read when the run began, in microseconds.
	Epoch int64
	// Promotions are the times of the failovers, up to the end of the sale.
	Promotions []time.Duration
	// Calls are in the order that they ended.
	Calls []Call
	// Feed is what WatchChanges delivered, in that order.
	Feed []Sighting
	// ExpiredCursors are the times at which the feed's reader got CURSOR_EXPIRED.
	ExpiredCursors []time.Duration
	// Pulled is what PullChanges delivered, in that order.
	Pulled []Version
	// PullLosses are the times at which PullChanges said that some of the event's changes were lost.
	PullLosses []time.Duration
	// Listed is what ListReservations gave after the last call that wrote.
	Listed []Version
}

// RunTime converts a reading of the database's clock to a time of the run.
func (e *Event) RunTime(clock int64) time.Duration {
	return time.Duration(clock-e.Epoch) * time.Microsecond
}

// A Release is the schedule of an event's [Pass] tickets. One release was made a day before the sale, and
// the second and last is due during it.
type Release struct {
	// Due is microseconds on the database's clock.
	Due       int64
	Quantity  int64
	CarryOver bool
}

// A Sighting is a version, and when it arrived.
type Sighting struct {
	Version
	At time.Duration
}

// A Ticket is one of the four that every event sells.
type Ticket int

// The tickets.
const (
	Seat  Ticket = iota // has stock of its own, and takes one place in the venue
	Box                 // takes BoxPlaces places in the venue, and nothing else
	Shirt               // has stock of its own, and is exempt from the event's limit
	Pass                // is released daily, and is exempt too

	Tickets = iota
)

// BoxPlaces is what a box draws from the venue's pool.
const BoxPlaces = 2

func (t Ticket) String() string { return [Tickets]string{"seat", "box", "shirt", "pass"}[t] }

// A Basket has a quantity for each ticket.
type Basket [Tickets]int64

// Minus returns what is left of b without other.
func (b Basket) Minus(other Basket) Basket {
	for t := range b {
		b[t] -= other[t]
	}
	return b
}

// Plus returns b with other.
func (b Basket) Plus(other Basket) Basket { return b.Minus(Basket{}.Minus(other)) }

// Covers reports whether b has all that other has.
func (b Basket) Covers(other Basket) bool {
	left := b.Minus(other)
	return slices.Min(left[:]) >= 0
}

func (b Basket) String() string {
	var lines []string
	for t, n := range b {
		if n != 0 {
			lines = append(lines, fmt.Sprintf("%s=%d", Ticket(t), n))
		}
	}
	return strings.Join(lines, ",")
}

// Settings are what an operator can change during a sale. A limit of 0 means none.
type Settings struct {
	// Shirts counts adjustments and waves, but not what is set aside.
	Seats, Venue, Shirts         int64
	SeatsPerUser, TicketsPerUser int64
	// HoldersUnlimited lifts [BoxesPerHolder].
	HoldersUnlimited bool
	Paused           bool
}

// A State is a ReservationState without its prefix.
type State string

// The states.
const (
	Missing   State = ""
	Accepted  State = "ACCEPTED"
	Queued    State = "QUEUED"
	Held      State = "HELD"
	Expired   State = "EXPIRED"
	Confirmed State = "CONFIRMED"
	Returned  State = "RETURNED"
	Cancelled State = "CANCELLED"
	Rejected  State = "REJECTED"
)

// A Version is an order as it stood after one change. Number 0 is one not yet stored.
type Version struct {
	Order    string
	Number   int64
	State    State
	User     string
	Items    Basket
	Returned Basket `json:",omitzero"`
	// Transferred and WrittenOff are parts of Returned.
	Transferred, WrittenOff Basket   `json:",omitzero"`
	Boxes                   Boxes    `json:",omitzero"`
	Seats                   SeatList `json:",omitzero"` // those that have not left it
	From                    string   `json:",omitzero"` // the order whose transfer made this one
	Reason                  Outcome  `json:",omitzero"`
	// Updated and Expires are microseconds on the database's clock.
	Updated int64
	Expires int64 `json:",omitzero"`
}

// Kept returns the tickets that the order holds or owns.
func (v Version) Kept() Basket {
	if v.State != Held && v.State != Confirmed {
		return Basket{}
	}
	return v.Items.Minus(v.Returned)
}

func (v Version) String() string {
	text := fmt.Sprintf("%s v%d %s %s %s %s", v.Order, v.Number, v.State, v.Reason, v.User, v.Items)
	if v.Returned != (Basket{}) {
		text += " returned " + v.Returned.String()
	}
	return strings.Join(strings.Fields(text+" "+string(v.Boxes)+" "+string(v.Seats)), " ")
}
