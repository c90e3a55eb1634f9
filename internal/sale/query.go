package sale

import (
	"maps"
	"slices"

	"github.com/stockshard/stockshard/internal/event"
)

// A Query names what a batch must read. Its lists are sorted and distinct.
type Query struct {
	Event          string
	Format         event.Format // the event's, which says whether its rows may have details
	Reservations   []string
	Users, Holders []string // whose allowances to read
	Codes          []string // to read, with their allowances
	Resources      []string // the resources whose stock rows to read
	Seats          []string // the tickets and pools whose free seats to read
	// Tickets lists every ticket that takes from the same stock as the batch's orders. If it is not empty,
	// the snapshot says which of them are waited for.
	Tickets []string
	// AnyTicket stands in for Tickets if those would be too many.
	AnyTicket bool
	// Adjusted asks for the adjustments of Resources.
	Adjusted bool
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
			case CodeKey:
				q.Codes = append(q.Codes, key.ID)
			case CheckInKey:
				q.CheckIns = append(q.CheckIns, key.ID)
			}
		}
		c.reads(e, &q)
	}
	q.Resources = distinct(q.Resources)
	q.Tickets, q.AnyTicket = ticketsOn(e, q.Resources)
	q.Overdue = q.Overdue || q.Takes()
	var queued []string
	if slices.ContainsFunc(commands, func(c Command) bool { return c.Lane() == ServeLane }) {
		q.Subqueues, queued = true, QueueQuery(e).Resources
	}
	q.addStock(e, queued...)
	q.Reservations, q.Users, q.Holders = distinct(q.Reservations), distinct(q.Users), distinct(q.Holders)
	q.Codes, q.Serials, q.CheckIns = distinct(q.Codes), distinct(q.Serials), distinct(q.CheckIns)
	q.Returns, q.Amendments = distinctBy(q.Returns, RequestKey.compare), distinctBy(q.Amendments, RequestKey.compare)
	return q
}

// StockQuery asks for all of an event's stock.
func StockQuery(e *event.Event) Query { return Query{Event: e.ID, Resources: e.ResourceIDs()} }

// Takes reports whether the batch may take stock, and so must know who else waits for it.
func (q *Query) Takes() bool { return len(q.Tickets) > 0 || q.AnyTicket }

// manyIDs is the most tickets or resources that a query names when it could also do without naming them.
const manyIDs = 64

// QueueQuery asks for the subqueues, and for all stock, which shows whose orders could be served. In a large event it
// asks for no stock, and [WantedStockQuery] must follow.
func QueueQuery(e *event.Event) Query {
	q := Query{Event: e.ID, Subqueues: true}
	if e.CountResources() <= manyIDs {
		q.addStock(e, e.ResourceIDs()...)
	}
	return q
}

// WantedStockQuery asks for the stock that a snapshot's subqueues wait for.
func WantedStockQuery(e *event.Event, s *Snapshot) Query {
	var wanted []string
	for subqueue := range s.Subqueues {
		wanted = slices.AppendSeq(wanted, maps.Keys(demandOf(e, subqueue.basket())))
	}
	q := Query{Event: e.ID}
	q.addStock(e, wanted...)
	return q
}

// AddFront asks for the stock that a front was planned by. front may be nil.
func (q *Query) AddFront(e *event.Event, front *QueueFront) {
	if front != nil {
		q.addStock(e, front.Resources...)
	}
}

// addStock asks for more resources, and for the free seats of all that the query has.
func (q *Query) addStock(e *event.Event, resources ...string) {
	q.Resources = distinct(append(q.Resources, resources...))
	q.Seats = e.PlansAmong(q.Resources)
}

// addTake asks for the stock that an order would take. If the order may be under an allocation, which only its code can
// name, that includes all that is set aside.
func (q *Query) addTake(e *event.Event, items Basket, allocated bool) {
	for _, item := range items {
		t := e.Ticket(item.Ticket)
		if t == nil {
			continue
		}
		for id := range t.Resources {
			if n := len(q.Resources); n == 0 || q.Resources[n-1] != id {
				q.Resources = append(q.Resources, id)
			}
			for _, h := range e.HoldbacksOf(id) {
				if allocated {
					q.Resources = append(q.Resources, h.ID)
				}
			}
		}
	}
}

// addOverride asks for what [decider.checkStalledWaiters] needs.
func (q *Query) addOverride(override bool) {
	if override {
		q.Waiters, q.Users = true, append(q.Users, overrideGuard.Subject.ID)
	}
}

// ticketsOn returns the tickets that take from any of the resources, sorted and distinct. If very many take from
// one of them, it only reports that.
func ticketsOn(e *event.Event, resources []string) (tickets []string, tooMany bool) {
	for _, id := range resources {
		if len(e.TicketsOn(id)) > manyIDs {
			return nil, true
		}
		tickets = append(tickets, e.TicketsOn(id)...)
	}
	return distinct(tickets), false
}

func distinct(ids []string) []string {
	slices.Sort(ids)
	return slices.Compact(ids)
}

func distinctBy[T comparable](list []T, compare func(a, b T) int) []T {
	slices.SortFunc(list, compare)
	return slices.Compact(list)
}
