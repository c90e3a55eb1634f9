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

// A seatVerdict says why a party can't be seated, in each view. It is zero if the party can be.
type seatVerdict struct{ snapshotOnly, withBatch *reason.Error }

func (v seatVerdict) in(view view) *reason.Error {
	if view == withBatch {
		return v.withBatch
	}
	return v.snapshotOnly
}

// seatParty fills in the seats that items lack, which must come from [asTaken]. They may be among those of freed, which
// the same command gives up. The seats stay free until the command saves its reservation.
func (st *seating) seatParty(items, freed Basket) (v seatVerdict) {
	if !seated(st.event, items) {
		return v
	}
	asked := items.clone()
	if v.withBatch = st.newUsher(st.left, freed).seat(items); v.withBatch != nil {
		v.snapshotOnly = st.newUsher(st.read, freed).seat(asked)
	}
	return v
}

// couldSeat reports whether a waiter's basket could be seated after the batch's takes. It could if its seats were not read.
func (st *seating) couldSeat(items Basket) bool {
	for _, item := range items {
		if slices.ContainsFunc(st.event.SeatsOf(item.Ticket), func(id string) bool { return st.left[id] == nil }) {
			return true
		}
	}
	return !seated(st.event, items) || st.newUsher(st.left, nil).seat(asTaken(st.event, items)) == nil
}

// seated reports whether any of the items takes a seat.
func seated(e *event.Event, items Basket) bool {
	return len(e.SeatPlans()) > 0 && slices.ContainsFunc(items, func(item Item) bool { return len(e.SeatsOf(item.Ticket)) > 0 })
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
		return event.SeatsTaken(gone, "the order asks for %s that can't be had", event.CountAndName("seat", gone)).With("ticket_id", goneTicket)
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
		if plans := u.event.SeatsOf(item.Ticket); len(plans) > 0 && item.naming()&BySeat == 0 {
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

// pick seats a party side by side. If it can't, each line that allows a split is seated by itself, after the others.
func (u usher) pick(party []*Item) *reason.Error {
	if u.place(party, (*seat.Plan).Together) {
		return nil
	}
	together := slices.DeleteFunc(slices.Clone(party), func(item *Item) bool { return item.AllowSplit })
	if len(together) == len(party) || len(together) > 0 && !u.place(together, (*seat.Plan).Together) {
		return noAdjacentSeats(together, "no %d of the free seats are next to each other; ask for fewer, or set allow_split")
	}
	for _, item := range party {
		if line := []*Item{item}; item.AllowSplit && !u.place(line, (*seat.Plan).Split) {
			return noAdjacentSeats(line, "fewer than %d seats are free in every one of its pools")
		}
	}
	return nil
}

// place reports whether choose has found seats for all of a party's lines.
func (u usher) place(party []*Item, choose func(*seat.Plan, seat.Set, int, int) []int) bool {
	plans := u.event.SeatsOf(party[0].Ticket)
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

func noAdjacentSeats(party []*Item, why string) *reason.Error {
	return reason.Errorf(reason.NoAdjacentSeats, "ticket %q can't be seated: "+why, party[0].Ticket, sizeOf(party)).
		With("ticket_id", party[0].Ticket)
}

// checkSeatNames says why items can't ask for the seats that they name. Their tickets must exist.
func checkSeatNames(e *event.Event, field string, items Basket) *reason.Error {
	var named []seatKey
	for i, item := range items {
		for j, t := range item.Issued {
			if t.Seat == "" {
				continue
			}
			keys, plans := slices.Collect(keysOf(e, item.Ticket, t.Seat)), e.SeatsOf(item.Ticket)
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
			return reason.Invalid(fmt.Sprintf("%s.seats[%d]", items.path(field, i), j), problem, t.Seat, item.Ticket).With("ticket_id", item.Ticket)
		}
	}
	return nil
}
