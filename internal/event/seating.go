package event

import (
	"cmp"
	"slices"

	"github.com/stockshard/stockshard/internal/seat"
)

const (
	maxSeats        = 100_000 // of an event
	maxSeatNumber   = 1_000_000
	maxRowNameBytes = 32
)

// Seating is the seats of a ticket or pool. Its capacity is then the number of those that are not blocked. So the stock
// rows still say how many can be sold, and the seats only say which.
type Seating struct {
	SeatRows []seat.Row `json:"seat_rows,omitempty"`
	Blocked  []string   `json:"blocked_seats,omitempty"`
}

// Seated reports whether there are any seats.
func (s Seating) Seated() bool { return len(s.SeatRows) > 0 }

// OpenSeats returns how many seats are not blocked.
func (s Seating) OpenSeats() (n int64) {
	for _, row := range s.SeatRows {
		n += int64(row.Len())
	}
	return n - int64(len(s.Blocked))
}

func (s Seating) equal(other Seating) bool {
	return slices.Equal(s.SeatRows, other.SeatRows) && slices.Equal(s.Blocked, other.Blocked)
}

// A SeatPlan is a [Seating] that is ready to sell from.
type SeatPlan struct {
	*seat.Plan
	Open seat.Set // the seats that are not blocked
}

func (s Seating) plan() *SeatPlan {
	p := &SeatPlan{Plan: seat.NewPlan(s.SeatRows)}
	p.Open = p.All()
	for _, name := range s.Blocked {
		if i, ok := p.Index(name); ok {
			p.Open.Remove(i)
		}
	}
	return p
}

// Names returns the names of a set's seats.
func (p *SeatPlan) Names(set seat.Set) (names []string) {
	for i := range set.Each {
		names = append(names, p.Name(i))
	}
	return names
}

// seatPlans returns the plan of each ticket and pool that has seats.
func (s *Settings) seatPlans() map[string]*SeatPlan {
	plans := make(map[string]*SeatPlan)
	for i := range s.Tickets {
		if t := &s.Tickets[i]; t.Seated() {
			plans[t.ID] = t.plan()
		}
	}
	for _, p := range s.Pools {
		if p.Seated() {
			plans[p.ID] = p.plan()
		}
	}
	return plans
}

// SeatPlans returns the plan of each ticket and pool that has seats. The caller must not change them.
func (e *Event) SeatPlans() map[string]*SeatPlan { return e.seatPlans }

// PlansOf returns the tickets and pools in each of which a ticket takes the same seat. A pool stands for itself.
func (x index) PlansOf(id string) (seated []string) {
	if x.Supply(id).Seated() {
		seated = append(seated, id)
	}
	if t := x.Ticket(id); t != nil {
		for _, draw := range t.Draws {
			if x.Supply(draw.Pool).Seated() {
				seated = append(seated, draw.Pool)
			}
		}
	}
	return seated
}

// PlansAmong returns those of the resources that have seats. A holdback counts as the ticket or pool that it was cut from.
func (e *Event) PlansAmong(resources []string) (seated []string) {
	for _, id := range resources {
		if id = cmp.Or(e.cutFrom[id], id); e.seatPlans[id] != nil {
			seated = append(seated, id)
		}
	}
	slices.Sort(seated)
	return slices.Compact(seated)
}

// InEach returns the seats that are in setOf(id) for every one of some plans. It matches seats by name, and numbers them
// as the first plan does.
func (e *Event) InEach(seated []string, setOf func(id string) seat.Set) seat.Set {
	first, all := e.seatPlans[seated[0]], setOf(seated[0])
	for _, id := range seated[1:] {
		all = all.And(first.Project(e.seatPlans[id].Plan, setOf(id)))
	}
	return all
}

// A SeatMap shows the seats of a ticket or pool. Those that are in none of its sets are sold.
type SeatMap struct {
	*seat.Plan
	Free, Held, Blocked seat.Set
}

// SeatMap returns the seats of an id that has some, given the free and held ones of each plan. A season ticket's seat
// is free if it is on every night, and blocked or held if it is on any.
func (e *Event) SeatMap(id string, free, held map[string]seat.Set) SeatMap {
	seated := e.PlansOf(id)
	plan := e.seatPlans[seated[0]]
	open := e.InEach(seated, func(id string) seat.Set { return e.seatPlans[id].Open })
	m := SeatMap{Plan: plan.Plan, Blocked: plan.All().Without(open), Free: e.InEach(seated, func(id string) seat.Set { return free[id] })}
	notHeld := e.InEach(seated, func(id string) seat.Set { return e.seatPlans[id].All().Without(held[id]) })
	m.Held = open.Without(notHeld).Without(m.Free)
	return m
}
