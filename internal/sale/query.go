package sale

import (
	"slices"

	"github.com/stockshard/stockshard/internal/event"
)

// A Query names what a batch must read. Its lists are sorted and distinct.
type Query struct {
	Event          string
	Format         event.Format // the event's, which says whether its rows may have details
	Reservations   []string
	Users, Holders []string // whose allowances to read
	Resources      []string // the resources whose stock rows to read
	// Tickets lists every ticket that takes from the same stock as the batch's orders. If it is not empty,
	// the snapshot says which of them are waited for.
	Tickets []string
	// Overdue asks whether any hold is overdue.
	Overdue             bool
	Returns, Amendments []RequestKey
	Serials, CheckIns   []string
	// Waiters asks how many orders wait for each basket, which reads all of the queue.
	Waiters bool
	// Subqueues asks for the first and last position of each subqueue. Only a batch that serves the
	// queue sets it, because the cost grows with the number of different baskets.
	Subqueues             bool
	QueueEnd, QueueLength bool
}

// QueryFor returns what [Decide] needs to know to decide commands.
func QueryFor(e *event.Event, commands []Command) Query {
	q := Query{Event: e.ID, Format: e.Format, Reservations: make([]string, 0, len(commands))}
	for _, c := range commands {
		for _, key := range c.Keys() {
			switch key.Kind {
			case ReservationKey:
				q.Reservations = append(q.Reservations, key.ID)
			case UserKey:
				q.Users = append(q.Users, key.ID)
			case HolderKey:
				q.Holders = append(q.Holders, key.ID)
			case CheckInKey:
				q.CheckIns = append(q.CheckIns, key.ID)
			}
		}
		c.reads(e, &q)
	}
	q.Resources = distinct(q.Resources)
	q.Tickets = ticketsOn(e, q.Resources)
	q.Overdue = q.Overdue || len(q.Tickets) > 0
	if slices.ContainsFunc(commands, func(c Command) bool { return c.Lane() == ServeLane }) {
		q.Resources, q.Subqueues = e.ResourceIDs(), true // All stock is read, to show which other queued orders could be served.
	}
	q.Reservations, q.Users, q.Holders = distinct(q.Reservations), distinct(q.Users), distinct(q.Holders)
	q.Serials, q.CheckIns = distinct(q.Serials), distinct(q.CheckIns)
	q.Returns, q.Amendments = distinctBy(q.Returns, RequestKey.compare), distinctBy(q.Amendments, RequestKey.compare)
	return q
}

// StockQuery asks for all of an event's stock.
func StockQuery(e *event.Event) Query { return Query{Event: e.ID, Resources: e.ResourceIDs()} }

// addTake asks for the stock that an order would take.
func (q *Query) addTake(e *event.Event, items Basket) {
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

// ticketsOn returns the tickets that take from any of the resources, sorted and distinct.
func ticketsOn(e *event.Event, resources []string) (tickets []string) {
	for _, id := range resources {
		tickets = append(tickets, e.TicketsOn(id)...)
	}
	return distinct(tickets)
}

func distinct(ids []string) []string {
	slices.Sort(ids)
	return slices.Compact(ids)
}

func distinctBy[T comparable](list []T, compare func(a, b T) int) []T {
	slices.SortFunc(list, compare)
	return slices.Compact(list)
}
