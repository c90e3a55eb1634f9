package live

import (
	"cmp"
	"slices"
	"time"

	"github.com/stockshard/stockshard/internal/event"
)

// summarize says how many tickets an event can still sell, and could have sold in all.
func summarize(e *event.Event, counts event.Counts, now time.Time) eventJSON {
	left, capacity := make(map[string]int64), make(map[string]int64)
	for id := range e.Resources() {
		left[id], capacity[id] = counts.Left[id], capacityOf(e, id, counts)
		for _, h := range e.HoldbacksOf(id) {
			left[id] += counts.Left[h.ID]
		}
	}
	return eventJSON{ID: e.ID, State: stateOf(e, counts, now).String(), Remaining: sellable(e, left), Capacity: sellable(e, capacity)}
}

// capacityOf returns what a ticket or pool would have left with nothing taken or set aside.
func capacityOf(e *event.Event, id string, counts event.Counts) int64 {
	return e.Released(id, counts.Adjusted[id]) - e.Releases[id].AllClosed()
}

// sellable returns how many tickets some stock is enough for, and uses it up. Tickets that share a pool count its places once,
// and those that take the least of it go first.
func sellable(e *event.Event, stock map[string]int64) (total int64) {
	size := func(t *event.Ticket) (units int64) {
		for _, draw := range t.Draws {
			units += draw.Units
		}
		return units
	}
	tickets := make([]*event.Ticket, len(e.Tickets))
	for i := range tickets {
		tickets[i] = &e.Tickets[i]
	}
	slices.SortStableFunc(tickets, func(a, b *event.Ticket) int { return cmp.Compare(size(a), size(b)) })
	for _, t := range tickets {
		n, _ := t.Available(func(id string) int64 { return stock[id] })
		for id, units := range t.Resources {
			stock[id] -= n * units
		}
		total += n
	}
	return total
}

// stateOf sums up an event by the first of these states that any of its tickets has. So an event with one ticket
// sold out and another not yet on sale shows as sold out.
func stateOf(e *event.Event, counts event.Counts, now time.Time) event.Status {
	if e.Paused && !e.Ended(now) {
		return event.Paused
	}
	tickets := e.Availability(counts, now)
	for _, state := range []event.Status{event.OnSale, event.Paused, event.NoneLeft, event.NotStarted} {
		if slices.ContainsFunc(tickets, func(a event.Availability) bool { return a.State == state }) {
			return state
		}
	}
	return event.Ended
}
