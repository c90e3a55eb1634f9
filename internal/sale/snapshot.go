package sale

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/seat"
	"github.com/stockshard/stockshard/shard"
)

// A Snapshot answers a [Query] with the database's state at one instant.
type Snapshot struct {
	Now          time.Time
	Fence        int64                  // the event's, or 0 if it is gone
	Stock        map[string][]shard.Row // by resource, in row order
	Adjusted     map[string]int64       // by resource: the sum of its adjustments, if the query asked for that
	Seats        map[string][]seat.Word // by ticket or pool: its free seats
	Codes        map[Code]CodeRecord
	Allowances   map[Subject][]Allowance
	Reservations map[string]*Reservation
	Returns      map[RequestKey]*Return
	Amendments   map[RequestKey]*Amendment
	Serials      map[Serial]string  // each one's reservation
	CheckIns     map[string]CheckIn // by id
	// Overdue says that the event may have holds that are well past their deadline, and not yet expired.
	Overdue bool

	// WaitedFor lists those of the query's tickets that waiters may want. Unlisted says that the queue
	// has orders that WaitedFor doesn't cover, which may therefore want any ticket.
	WaitedFor []string
	Unlisted  bool
	// Subqueues is nil unless the query asked for it.
	Subqueues             map[Subqueue]PositionRange
	Waiters               []Waiters
	QueueEnd, QueueLength int64 // the last position, and the number of orders

	// Front is the part of the queue that the batch serves, if any.
	Front *QueueFront
	// SeatRivals is how many batches of other replicas to leave the best seats to.
	SeatRivals int
	// Locked has the stock rows that another transaction is keeping locked.
	Locked map[StockRow]bool
	// These are the rules' only sources of randomness. Nobody must be able to guess a serial.
	Rand      *rand.Rand
	NewSerial func() Serial
}

// A StockRow names one row of an event's stock.
type StockRow struct {
	Resource string
	No       int
}

// Totals returns what is left of each resource that was read.
func (s *Snapshot) Totals() map[string]int64 {
	totals := make(map[string]int64, len(s.Stock))
	for id, rows := range s.Stock {
		totals[id] = shard.Total(rows)
	}
	return totals
}

// Unlocked returns the rows of a resource that are not Locked.
func (s *Snapshot) Unlocked(resource string) []shard.Row {
	if len(s.Locked) == 0 {
		return s.Stock[resource]
	}
	return slices.DeleteFunc(slices.Clone(s.Stock[resource]), func(row shard.Row) bool { return s.Locked[StockRow{resource, row.No}] })
}

// ClockSlack is how far the database's clock may be ahead of the time that a batch has assumed.
const ClockSlack = time.Second

// GuardsSuffice reports whether the commands may be decided on a snapshot that was assumed instead
// of read. They may if the database's guards would stop every order that succeeded only because an
// assumption was wrong. until is the latest time at which the batch may be written. Only Reserve
// qualifies, so a new kind of command reads first unless it is added here.
func GuardsSuffice(e *event.Event, commands []Command, until time.Time) bool {
	// The guard of a limit over several tickets is worked out from the subject's allowances, so it needs the read.
	// No guard notices that a release has fallen due, or that a sale has ended.
	if e.PerUserLimit > 0 || e.ReleaseDue(until) {
		return false
	}
	return !slices.ContainsFunc(commands, func(c Command) bool {
		order, ok := c.(*Reserve)
		return !ok || order.Override || order.Code != "" || saleOver(e, order.Items, until) ||
			underPoolLimit(e, order.Items) || seated(e, order.Items)
	})
}

// underPoolLimit reports whether a pool's limit covers any of the items, which must exist.
func underPoolLimit(e *event.Event, items Basket) bool {
	return slices.ContainsFunc(items, func(item Item) bool {
		return slices.ContainsFunc(e.Ticket(item.Ticket).Draws, func(d event.Draw) bool { return e.Pool(d.Pool).Limited() })
	})
}
