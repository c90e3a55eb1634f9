package sale

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/seat"
)

// A seatClaim is what a command does with seats.
type seatClaim struct {
	taken, freed Basket
	// These say why the seats can't be had, in each view. They are nil if the seats can be.
	snapshotOnly, withBatch *reason.Error
}

func (v seatClaim) in(view view) *reason.Error {
	if view == withBatch {
		return v.withBatch
	}
	return v.snapshotOnly
}

// seatOrder checks the seats that items name, and picks the rest. The items must come from [asTaken]. It may reuse the
// seats of freed, which the same command gives up. The seats stay free until the command saves its reservation.
func (st *seating) seatOrder(items, freed Basket) (v seatClaim) {
	if !seated(st.event, items) {
		return v
	}
	v.taken, v.freed = items, freed
	asked := items.clone()
	if v.withBatch = st.newUsher(st.left, freed).seat(items); v.withBatch != nil {
		v.snapshotOnly = st.newUsher(st.read, freed).seat(asked)
	}
	return v
}

// competes reports whether the claim takes seats in a plan that a basket needs too.
func (v seatClaim) competes(e *event.Event, items Basket) bool {
	for _, taken := range v.taken {
		for _, plan := range e.PlansOf(taken.Ticket) {
			if slices.ContainsFunc(items, func(item Item) bool { return slices.Contains(e.PlansOf(item.Ticket), plan) }) {
				return true
			}
		}
	}
	return false
}

// couldSeat reports whether a waiter's basket could be seated after the batch's takes. If its seats were not read, it
// assumes so.
func (st *seating) couldSeat(items Basket) bool {
	return !st.knows(items) || st.newUsher(st.left, nil).seatMany(items, 1) == 1
}

// knows reports whether a basket needs seats, and all of its plans were read.
func (st *seating) knows(items Basket) bool {
	return seated(st.event, items) && !slices.ContainsFunc(items, func(item Item) bool {
		return slices.ContainsFunc(st.event.PlansOf(item.Ticket), func(id string) bool { return st.left[id] == nil })
	})
}

// usherAfter returns an usher for the seats that the batch's takes and a claim would leave.
func (st *seating) usherAfter(c seatClaim) usher {
	u := st.newUsher(st.left, c.freed)
	for ticket, t := range c.taken.Issued() {
		u.take(ticket, t.Seat)
	}
	return u
}

// seated reports whether any of the items takes a seat.
func seated(e *event.Event, items Basket) bool {
	return len(e.SeatPlans()) > 0 && slices.ContainsFunc(items, func(item Item) bool { return len(e.PlansOf(item.Ticket)) > 0 })
}

// An usher seats one party, on its own copy of the free seats.
type usher struct {
	*seating
	from, free map[string]seat.Set
}

func (st *seating) newUsher(free map[string]seat.Set, freed Basket) usher {
	u := usher{st, free, make(map[string]seat.Set, 1)}
	for ticket, t := range freed.Issued() {
		for key := range keysOf(st.event, ticket, t.Seat) {
			if free[key.resource] != nil {
				u.freeIn(key.resource).Add(key.index)
			}
		}
	}
	return u
}

func (u usher) freeIn(resource string) seat.Set {
	if u.free[resource] == nil {
		u.free[resource] = slices.Clone(u.from[resource])
	}
	return u.free[resource]
}

// take reports whether the seat was free in each of the ticket's plans.
func (u usher) take(ticket, name string) bool {
	wasFree := true
	for key := range keysOf(u.event, ticket, name) {
		wasFree = wasFree && u.freeIn(key.resource).Has(key.index)
		u.freeIn(key.resource).Remove(key.index)
	}
	return wasFree
}

// seatMany seats as many as it can of some orders for one basket, and returns how many those are.
func (u usher) seatMany(items Basket, orders int64) (n int64) {
	for n < orders && u.seat(asTaken(u.event, items)) == nil {
		n++
	}
	return n
}

// seat takes the seats that items name, and then picks the others.
func (u usher) seat(items Basket) *reason.Error {
	var gone []string
	var goneTicket string
	for ticket, t := range items.Issued() {
		if t.Seat != "" && !u.take(ticket, t.Seat) {
			gone, goneTicket = append(gone, t.Seat), cmp.Or(goneTicket, ticket)
		}
	}
	if len(gone) > 0 {
		return event.SeatsTaken(gone, "the order asks for %s that can't be had", event.CountAndName("seat", gone)).
			With("ticket_id", goneTicket)
	}
	for _, party := range u.parties(items) {
		if err := u.pick(party); err != nil {
			return err
		}
	}
	return nil
}

// parties groups the lines that need seats in the same plans, so that an adult's and a child's ticket sit together. The
// lines with the most plans come first, because they have the least choice.
func (u usher) parties(items Basket) [][]*Item {
	byPlans := make(map[string][]*Item, 1)
	for i, item := range items {
		if plans := u.event.PlansOf(item.Ticket); len(plans) > 0 && item.naming()&BySeat == 0 {
			key := strings.Join(slices.Sorted(slices.Values(plans)), ",")
			byPlans[key] = append(byPlans[key], &items[i])
		}
	}
	var parties [][]*Item
	for _, key := range slices.SortedFunc(maps.Keys(byPlans), func(a, b string) int {
		return cmp.Or(strings.Count(b, ",")-strings.Count(a, ","), strings.Compare(a, b))
	}) {
		parties = append(parties, byPlans[key])
	}
	return parties
}

// pick seats a party side by side. If it can't, the lines that allow a split are seated after the others.
func (u usher) pick(party []*Item) *reason.Error {
	if u.place(party, (*seat.Plan).Together) {
		return nil
	}
	together := slices.DeleteFunc(slices.Clone(party), func(item *Item) bool { return item.AllowSplit })
	split := slices.DeleteFunc(slices.Clone(party), func(item *Item) bool { return !item.AllowSplit })
	switch {
	case len(together) > 0 && !u.place(together, (*seat.Plan).Together):
		return u.cannotSeat(together)
	case len(split) > 0 && !u.place(split, (*seat.Plan).Split):
		return u.cannotSeat(split)
	}
	return nil
}

// place reports whether choose has found seats for all of a party's lines.
func (u usher) place(party []*Item, choose func(*seat.Plan, seat.Set, int, int) []int) bool {
	// The lines may list their plans in different orders. The outcome must not depend on which line comes first.
	plans := u.event.PlansOf(slices.MinFunc(party, func(a, b *Item) int { return strings.Compare(a.Ticket, b.Ticket) }).Ticket)
	plan := u.event.SeatPlans()[plans[0]]
	seats := choose(plan.Plan, u.event.InEach(plans, u.freeIn), sizeOf(party), u.starts[plans[0]])
	if seats == nil {
		return false
	}
	for _, item := range party {
		item.Picked = true
		for i := range item.Issued {
			item.Issued[i].Seat, seats = plan.Name(seats[0]), seats[1:]
			u.take(item.Ticket, item.Issued[i].Seat)
		}
	}
	return true
}

func sizeOf(party []*Item) (n int) {
	for _, item := range party {
		n += len(item.Issued)
	}
	return n
}

func (u usher) cannotSeat(party []*Item) *reason.Error {
	ticket, why := party[0].Ticket, "no %d of the free seats are next to each other; ask for fewer, or set allow_split"
	if u.event.InEach(u.event.PlansOf(ticket), u.freeIn).Len() < sizeOf(party) {
		why = "it needs %d free in every one of its pools, and fewer are"
	}
	return reason.Errorf(reason.NoAdjacentSeats, "ticket %q can't be seated: "+why, ticket, sizeOf(party)).With("ticket_id", ticket)
}

// checkSeatsRemain refuses an expired hold whose seats an edit has taken out of the plan. Its tickets must exist.
func checkSeatsRemain(e *event.Event, items Basket) *reason.Error {
	for ticket, t := range items.Issued() {
		if t.Seat != "" && len(slices.Collect(keysOf(e, ticket, t.Seat))) < max(1, len(e.PlansOf(ticket))) {
			return event.SeatsTaken([]string{t.Seat}, "seat %s is no longer in the plan", t.Seat).With("ticket_id", ticket)
		}
	}
	return nil
}

// checkSeatNames says why items can't ask for the seats that they name. Their tickets must exist.
func checkSeatNames(e *event.Event, field string, items Basket) *reason.Error {
	var named []seatKey
	for i, item := range items {
		for j, t := range item.Issued {
			if t.Seat == "" {
				continue
			}
			keys, plans := slices.Collect(keysOf(e, item.Ticket, t.Seat)), e.PlansOf(item.Ticket)
			var problem string
			switch {
			case len(plans) == 0:
				problem = "%q can't be given, because ticket %q has no seats"
			case len(keys) < len(plans):
				problem = "%q is not one of the seats of ticket %q"
			case slices.ContainsFunc(keys, func(key seatKey) bool { return slices.Contains(named, key) }):
				problem = "%q is named twice, the second time for ticket %q"
			default:
				named = append(named, keys...)
				continue
			}
			return reason.Invalid(fmt.Sprintf("%s.seats[%d]", items.path(field, i), j), problem, t.Seat, item.Ticket).
				With("ticket_id", item.Ticket)
		}
	}
	return nil
}
