package event

import (
	"cmp"

	"github.com/stockshard/stockshard/internal/reason"
)

// restock changes the stock and the ledger from what the draft's settings give to what next gives. It refuses settings
// that give less than orders have taken.
func (d *Draft) restock(next *Event, usage Usage) error {
	heldBack := make(map[string]int64) // what has been taken from each holdback that stays
	for h := range d.Holdbacks {
		if taken := d.dissolve(h); next.holdbacks[pair{h.Allocation.ID, h.Resource}].Since == h.Since {
			heldBack[h.ID] = taken
		}
	}
	for id := range d.declared() {
		if d.Supply(id).Source != next.Supply(id).Source {
			d.removeStock(id, usage[id])
		}
	}
	newlyDrawn := d.newlyDrawn(next, usage)
	for id := range next.declared() {
		old, supply, use := d.Supply(id), next.Supply(id), newlyDrawn[id]
		if old.Source != supply.Source {
			old = Supply{}
			if supply.Source != FixedPool {
				use = usage[id]
			}
			d.post(Entry{Resource: id, Kind: ReleaseEntry, Units: supply.By(next.Through) - supply.Capacity})
		}
		if supply.Seated() && d.Adjusted[id] != 0 { // Its seats are all that it has.
			d.post(Entry{Resource: id, Kind: CapacityEntry, Units: -d.Adjusted[id]})
			d.unadjust(id)
		}
		d.Stock[id] -= use.Taken
		d.post(Entry{Resource: id, Kind: LapseEntry, Units: use.WrittenOff})
		d.post(Entry{Resource: id, Kind: CapacityEntry, Units: supply.Capacity - old.Capacity})
		if capacity := supply.By(next.Through) + d.Adjusted[id]; d.Stock[id] < 0 && supply.Source != DailyTicket {
			return belowTaken(supply.Source, id, capacity-d.Stock[id], capacity)
		}
	}
	return d.holdBack(next, heldBack)
}

// removeStock brings a resource's ledger to zero, so that its id can start again from nothing. A daily ticket that gets
// here has nothing held, sold or written off.
func (d *Draft) removeStock(id string, use UnitsTaken) {
	p := d.Releases[id]
	d.AppendLedger(Entry{Resource: id, Kind: CapacityEntry, Units: -d.Supply(id).By(d.Through) - p.Released - d.Adjusted[id]})
	d.AppendLedger(Entry{Resource: id, Kind: LapseEntry, Units: -p.AllClosed() - use.WrittenOff})
	d.forget(id)
}

// forget drops all that the draft knows of a resource's stock.
func (d *Draft) forget(id string) {
	d.unadjust(id)
	delete(d.Stock, id)
	delete(d.Releases, id)
}

func (d *Draft) unadjust(id string) {
	if d.Adjusted[id] != 0 {
		d.Unadjusted = append(d.Unadjusted, id)
	}
	delete(d.Adjusted, id)
}

// newlyDrawn returns, by pool, what has been taken of the tickets that begin to draw on it.
func (d *Draft) newlyDrawn(next *Event, usage Usage) Usage {
	drawn := make(Usage)
	for id, use := range usage {
		for _, draw := range cmp.Or(next.Ticket(id), &Ticket{}).Draws {
			if sum := drawn[draw.Pool]; !d.Ticket(id).DrawsOn(draw.Pool) {
				drawn[draw.Pool] = UnitsTaken{sum.Taken + use.Taken*draw.Units, sum.WrittenOff + use.WrittenOff*draw.Units}
			}
		}
	}
	return drawn
}

func belowTaken(from Source, id string, taken, capacity int64) error {
	return reason.Errorf(reason.CapacityBelowTaken,
		"%s %q has %d held and sold, counting any that were written off, so its capacity can't be %d", from.Kind(), id, taken, capacity).
		With(from.Kind()+"_id", id).WithCount("taken", taken)
}
