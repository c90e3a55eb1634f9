package audit

import (
	"maps"
	"slices"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/seat"
)

// SeatDrift is the seats of one plan that are marked wrongly.
type SeatDrift struct{ Take, Give seat.Set }

func (a *Auditor) countSeats(r *sale.Reservation) {
	for ticket, name := range r.Seats {
		plans := a.event.PlansOf(ticket)
		if len(plans) == 0 {
			a.problem("reservation %q: it has seat %s, but ticket %s has no seats", r.ID, name, ticket)
		}
		for _, id := range plans {
			plan := a.event.SeatPlans()[id]
			switch i, exists := plan.Index(name); {
			case !exists || !plan.Open.Has(i):
				a.problem("reservation %q: its seat %s of %s is blocked, or not in the plan", r.ID, name, id)
			case !a.freeSeats[id].Has(i):
				a.problem("reservation %q: its seat %s of %s is another order's too; move one of them", r.ID, name, id)
			default:
				a.freeSeats[id].Remove(i)
			}
		}
	}
}

// checkSeats compares the stored seats with those that no reservation has.
func (a *Auditor) checkSeats(stored map[string][]seat.Word) {
	for _, id := range slices.Sorted(maps.Keys(a.freeSeats)) {
		plan, want := a.event.SeatPlans()[id], a.freeSeats[id]
		if slices.Equal(stored[id], want.Words()) {
			continue
		}
		drift := SeatDrift{Take: plan.SetOf(stored[id]).Without(want), Give: want.Without(plan.SetOf(stored[id]))}
		a.report.Drift.Seats[id] = drift
		if drift.Take.Len() > 0 {
			a.problem("seats of %s: marked free, but sold, held or blocked: %s", id, event.CountAndName("seat", plan.Names(drift.Take)))
		}
		if drift.Give.Len() > 0 {
			a.problem("seats of %s: marked taken, but in no order: %s", id, event.CountAndName("seat", plan.Names(drift.Give)))
		}
		if drift.Take.Len()+drift.Give.Len() == 0 {
			a.problem("seats of %s: its rows don't match the size of its plan", id)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(stored)) {
		if a.freeSeats[id] == nil {
			a.report.Drift.Seats[id] = SeatDrift{}
			a.problem("seats of %s: there are rows, but no plan", id)
		}
	}
}

// repairSeats may take a seat that has been given back since the audit. The next round of the repair frees it again.
func (drift *Drift) repairSeats(d *event.Draft) {
	plans := event.NewEvent(d.Record).SeatPlans()
	for _, id := range slices.Sorted(maps.Keys(drift.Seats)) {
		if fix := drift.Seats[id]; plans[id] != nil {
			d.Seats[id] = plans[id].SetOf(d.Seats[id]).Or(fix.Give).Without(fix.Take).Words()
			d.Note("seats of %s: took %d and freed %d", id, fix.Take.Len(), fix.Give.Len())
		} else {
			delete(d.Seats, id)
			d.Note("seats of %s: removed its rows", id)
		}
	}
}
