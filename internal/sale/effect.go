package sale

import (
	"iter"
	"maps"
	"slices"

	"github.com/stockshard/stockshard/internal/event"
)

// An effect is the net result of replacing reservations with their next versions. Every check of stock and limits is
// made on an effect, and every write to stock and allowances follows from one. So a swap is judged as a whole, and
// no command can change an order without the counts following.
type effect struct {
	tickets []ticketChange
	counts  []allowanceDelta
}

// A ticketChange is the effect on the tickets of one id, daily release and origin.
type ticketChange struct {
	ticket     string
	period     event.Day
	origin     event.Origin
	taken      int64 // the rise in those that are held and sold, which is negative for a fall
	writtenOff int64 // the part of a fall that doesn't go back on sale
}

// An allowanceDelta is a number to add to an allowance.
type allowanceDelta struct {
	AllowanceKey
	n int64
}

// effectOf returns the effect of saving reservations in place of the snapshot's.
func (d *decider) effectOf(next ...*Reservation) (ef effect) {
	for _, r := range next {
		ef.add(d.event, r, 1)
		if before := d.Reservations[r.ID]; before != nil {
			ef.add(d.event, before, -1)
		}
	}
	ef.tickets = slices.DeleteFunc(ef.tickets, func(c ticketChange) bool { return c.taken == 0 })
	ef.counts = slices.DeleteFunc(ef.counts, func(c allowanceDelta) bool { return c.n == 0 })
	return ef
}

func (ef *effect) add(e *event.Event, r *Reservation, sign int64) {
	for key, n := range r.Allowances() {
		i := slices.IndexFunc(ef.counts, func(c allowanceDelta) bool { return c.AllowanceKey == key })
		if i < 0 {
			i, ef.counts = len(ef.counts), append(ef.counts, allowanceDelta{AllowanceKey: key})
		}
		ef.counts[i].n += sign * n
	}
	if !r.hasTaken() {
		return
	}
	for _, item := range r.Items {
		var origin event.Origin
		if item.Since != 0 && e.Ticket(item.Ticket) != nil {
			origin = e.LiveOrigin(e.Ticket(item.Ticket), item.Origin)
		}
		i := slices.IndexFunc(ef.tickets, func(c ticketChange) bool {
			return c.ticket == item.Ticket && c.period == item.Period && c.origin == origin
		})
		if i < 0 {
			i, ef.tickets = len(ef.tickets), append(ef.tickets, ticketChange{ticket: item.Ticket, period: item.Period, origin: origin})
		}
		ef.tickets[i].taken += sign * item.Kept()
		ef.tickets[i].writtenOff += sign * item.WrittenOff
	}
}

// gained returns the tickets of which the effect takes more.
func (ef effect) gained() (items Basket) {
	for _, c := range ef.tickets {
		if c.taken > 0 {
			items = append(items, Item{Ticket: c.ticket, Quantity: c.taken})
		}
	}
	return items
}

// lapsed returns how many of the tickets that come back don't go on sale again in a resource.
func (c ticketChange) lapsed(e *event.Event, resource string) int64 {
	if c.taken < 0 && resource == c.ticket && c.closed(e) {
		return -c.taken
	}
	return c.writtenOff
}

func (c ticketChange) closed(e *event.Event) bool {
	return Item{Ticket: c.ticket, Period: c.period}.Lapses(e)
}

// moves yields the units that each change takes from each of its resources. They are negative if it gives them back.
func (ef effect) moves(e *event.Event) iter.Seq2[string, int64] {
	return func(yield func(string, int64) bool) {
		for _, c := range ef.tickets {
			for id, units := range e.Ticket(c.ticket).Resources {
				if !yield(e.StockFor(id, c.origin), units*(c.taken+c.lapsed(e, id))) {
					return
				}
			}
		}
	}
}

// demand returns what the effect needs of each resource, beyond what it gives back itself.
func (ef effect) demand(e *event.Event) demand {
	d := make(demand)
	for id, units := range ef.moves(e) {
		d[id] += units
	}
	maps.DeleteFunc(d, func(_ string, units int64) bool { return units <= 0 })
	return d
}
