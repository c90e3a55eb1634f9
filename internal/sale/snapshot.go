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
	Users        []string // whose allowances
	Resources    []string // whose stock rows, all of them
	Returns      []ReturnKey
	Line         bool // the span of each strand
	Depth        bool // how many are in line
}

// QueryFor returns what [Decide] needs to know to decide commands.
func QueryFor(e *event.Event, commands []Command) Query {
	q := Query{Reservations: make([]string, len(commands))}
	for i, c := range commands {
		q.Reservations[i] = c.Reservation()
		c.reads(e, &q)
	}
	if slices.ContainsFunc(commands, func(c Command) bool { return c.Lane() == Serves }) {
		q.Resources = StockQuery(e).Resources // to tell which of the line's other orders fit
	}
	for _, list := range []*[]string{&q.Reservations, &q.Users, &q.Resources} {
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
	slices.SortFunc(q.Returns, ReturnKey.Compare)
	q.Returns = slices.Compact(q.Returns)
	return q
}

// GuardsSuffice reports whether the database would refuse any of the commands that won
// only because their reservations and allowances were not read. The guard of an event's
// limit is set from what was read, so it doesn't.
func GuardsSuffice(e *event.Event, commands []Command) bool {
	return e.PerUserLimit == 0 && !slices.ContainsFunc(commands, func(c Command) bool {
		_, isOrder := c.(*Reserve)
		return !isOrder
	})
}

// StockQuery asks for all of an event's stock.
func StockQuery(e *event.Event) Query { return Query{Resources: e.ResourceIDs()} }

// addTake asks for what it takes to judge an order.
func (q *Query) addTake(e *event.Event, user string, items Basket) {
	q.Users, q.Line = append(q.Users, user), true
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
	Line         map[Strand]Span
	Depth        int64

	// Turn is the part of the line that the batch serves, if any.
	Turn *Turn
	// Rand is the rules' only source of chance.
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
