package sale

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/shard"
)

// A Query names what a batch must read. Its lists are sorted and distinct.
type Query struct {
	Reservations []string
	Users        []string // the users whose allowances to read
	Resources    []string // the resources whose stock rows to read
	Returns      []ReturnKey
	Queue        bool // the first and last position of each subqueue
	QueueLength  bool
}

// QueryFor returns what [Decide] needs to know to decide commands.
func QueryFor(e *event.Event, commands []Command) Query {
	q := Query{Reservations: make([]string, 0, len(commands))}
	for _, c := range commands {
		for _, key := range c.Keys() {
			switch key.Kind {
			case ReservationKey:
				q.Reservations = append(q.Reservations, key.ID)
			case UserKey:
				q.Users = append(q.Users, key.ID)
			}
		}
		c.reads(e, &q)
	}
	if slices.ContainsFunc(commands, func(c Command) bool { return c.Lane() == ServeLane }) {
		q.Resources = StockQuery(e).Resources // This shows which of the queue's other orders fit.
	}
	for _, list := range []*[]string{&q.Reservations, &q.Users, &q.Resources} {
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
	slices.SortFunc(q.Returns, ReturnKey.compare)
	q.Returns = slices.Compact(q.Returns)
	return q
}

// GuardsSuffice reports whether the commands may be decided without reading their keys. They may if
// the database's guards would catch any command that won only because that read was skipped. A
// limit for the whole event rules this out, because its guard is set from the allowances that were
// read.
func GuardsSuffice(e *event.Event, commands []Command) bool {
	return e.PerUserLimit == 0 && !slices.ContainsFunc(commands, func(c Command) bool {
		_, isOrder := c.(*Reserve)
		return !isOrder
	})
}

// StockQuery asks for all of an event's stock.
func StockQuery(e *event.Event) Query { return Query{Resources: e.ResourceIDs()} }

// addTake asks for the stock that an order would take, and for the queue that it must not jump.
func (q *Query) addTake(e *event.Event, items Basket) {
	q.Queue = true
	for _, item := range items {
		if t := e.Ticket(item.Ticket); t != nil {
			for id := range t.Resources {
				if n := len(q.Resources); n == 0 || q.Resources[n-1] != id {
					q.Resources = append(q.Resources, id)
				}
			}
		}
	}
}

// A Snapshot answers a [Query] with the database's state at one instant.
type Snapshot struct {
	Now          time.Time
	Fence        int64                  // the event's, or 0 if it is gone
	Stock        map[string][]shard.Row // by resource, in row order
	Allowances   map[string][]Allowance // by user
	Reservations map[string]*Reservation
	Returns      map[ReturnKey]*Return
	Queue        map[Subqueue]PositionRange
	QueueLength  int64

	// Front is the part of the queue that the batch serves, if any.
	Front *QueueFront
	// Rand is the rules' only source of randomness.
	Rand *rand.Rand
}

// Totals returns what is left of each resource that was read.
func (s *Snapshot) Totals() map[string]int64 {
	totals := make(map[string]int64, len(s.Stock))
	for id, rows := range s.Stock {
		totals[id] = shard.Total(rows)
	}
	return totals
}
