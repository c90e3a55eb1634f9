package sale

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/seat"
)

// A seating tracks the seats that one batch takes and gives back. As with stock, what it gives back is offered only to
// later batches.
type seating struct {
	event *event.Event
	// These are by ticket or pool, and have those that were read.
	read, left map[string]seat.Set
	starts     map[string]int // where picking begins
	// net is 1 for a seat that the batch takes, and -1 for one that it gives back.
	net map[seatKey]int
}

// A seatKey names a seat in the plan of a ticket or pool.
type seatKey struct {
	resource string
	index    int
}

// seatsPerOrder is a generous guess at what the orders of a rival batch take.
const seatsPerOrder = 3

func newSeating(e *event.Event, s *Snapshot, commands int) *seating {
	if len(e.SeatPlans()) == 0 {
		return &seating{event: e}
	}
	st := &seating{e, make(map[string]seat.Set), make(map[string]seat.Set), make(map[string]int), make(map[seatKey]int)}
	for id, words := range s.Seats {
		plan := e.SeatPlans()[id]
		st.read[id] = plan.SetOf(words)
		st.left[id], st.starts[id] = slices.Clone(st.read[id]), plan.Behind(st.read[id], s.SeatRivals, seatsPerOrder*commands)
	}
	return st
}

// Seats yields the ticket id and name of each seat that the reservation has held, sold or written off.
func (r *Reservation) Seats(yield func(ticket, name string) bool) {
	if !r.hasTaken() {
		return
	}
	for ticket, t := range r.Items.Issued() {
		if t.Seat != "" && (!t.Revoked || t.Lapsed) && !yield(ticket, t.Seat) {
			return
		}
	}
}

// keysOf yields a ticket's seat in each of its plans that has it.
func keysOf(e *event.Event, ticket, name string) iter.Seq[seatKey] {
	return func(yield func(seatKey) bool) {
		for _, id := range e.PlansOf(ticket) {
			if i, exists := e.SeatPlans()[id].Index(name); exists && !yield(seatKey{id, i}) {
				return
			}
		}
	}
}

// count records that a version of a reservation is saved, with a sign of 1, or replaced, with -1.
func (st *seating) count(r *Reservation, sign int) {
	if r == nil || st.net == nil {
		return
	}
	for ticket, name := range r.Seats {
		for key := range keysOf(st.event, ticket, name) {
			if st.net[key] += sign; sign > 0 && st.left[key.resource] != nil {
				st.left[key.resource].Remove(key.index)
			}
		}
	}
}

// A SeatChange is a batch's net change to the seats of one ticket or pool.
type SeatChange struct {
	Resource     string
	Taken, Given seat.Set
}

// changes returns the batch's changes, sorted by resource.
func (st *seating) changes() []SeatChange {
	byResource := make(map[string]SeatChange)
	for key, n := range st.net {
		c, found := byResource[key.resource]
		if size := st.event.SeatPlans()[key.resource].Len(); !found && n != 0 {
			c = SeatChange{key.resource, seat.NewSet(size), seat.NewSet(size)}
			byResource[key.resource] = c
		}
		if n > 0 {
			c.Taken.Add(key.index)
		} else if n < 0 {
			c.Given.Add(key.index)
		}
	}
	return slices.SortedFunc(maps.Values(byResource), func(a, b SeatChange) int { return strings.Compare(a.Resource, b.Resource) })
}

// AddSeatsTo adds the reservation's seats to a set for each of the event's plans.
func (r *Reservation) AddSeatsTo(e *event.Event, sets map[string]seat.Set) {
	for ticket, name := range r.Seats {
		for key := range keysOf(e, ticket, name) {
			sets[key.resource].Add(key.index)
		}
	}
}
