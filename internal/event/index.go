package event

import "cmp"

// An index finds the parts of some settings by their ids.
type index struct {
	tickets     map[string]*Ticket
	pools       map[string]*Pool
	allocations map[string]*Allocation
}

func newIndex(s *Settings) index {
	x := index{make(map[string]*Ticket, len(s.Tickets)), make(map[string]*Pool, len(s.Pools)), make(map[string]*Allocation)}
	for i, t := range s.Tickets {
		x.tickets[t.ID] = &s.Tickets[i]
	}
	for i, p := range s.Pools {
		x.pools[p.ID] = &s.Pools[i]
	}
	for i, a := range s.Allocations {
		x.allocations[a.ID] = &s.Allocations[i]
	}
	return x
}

// Ticket returns a ticket, or nil if the event has none with the id.
func (x index) Ticket(id string) *Ticket { return x.tickets[id] }

// Pool returns a pool, or nil if the event has none with the id.
func (x index) Pool(id string) *Pool { return x.pools[id] }

// Allocation returns an allocation, or nil if the event has none with the id.
func (x index) Allocation(id string) *Allocation { return x.allocations[id] }

// A Source is where the stock of a ticket or pool comes from.
type Source uint8

// The sources.
const (
	NoStock Source = iota
	FixedTicket
	DailyTicket
	FixedPool
)

// Kind returns "pool" or "ticket".
func (s Source) Kind() string {
	if s == FixedPool {
		return "pool"
	}
	return "ticket"
}

func (t *Ticket) source() Source {
	switch {
	case t.Capacity != nil:
		return FixedTicket
	case t.Daily != nil:
		return DailyTicket
	}
	return NoStock
}

// A Supply is the stock that the settings give a ticket or pool.
type Supply struct {
	Source   Source
	Capacity int64
	Waves    []Wave
	Seating
}

// Supply returns the zero value for an id that has no stock.
func (x index) Supply(id string) Supply {
	if t := x.tickets[id]; t != nil {
		return Supply{t.source(), *cmp.Or(t.Capacity, new(int64)), t.Waves, t.Seating}
	}
	if p := x.pools[id]; p != nil {
		return Supply{FixedPool, p.Capacity, p.Waves, p.Seating}
	}
	return Supply{}
}
