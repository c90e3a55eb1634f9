package event

import (
	"cmp"

	"github.com/stockshard/stockshard/internal/reason"
)

// restock changes the stock and the ledger from what the draft's settings give to what next gives. It refuses settings
// that give less than orders have taken.
func (d *Draft) restock(next *Event, usage Usage) error {
	takenFromHoldback := make(map[string]int64) // for each one that stays
	for h := range d.Holdbacks {
		if taken := d.dissolve(h); next.holdbacks[pair{h.Allocation.ID, h.Resource}].Since == h.Since {
			takenFromHoldback[h.ID] = taken
		}
	}
	for id := range d.declared() {
		if d.Supply(id).Source != next.Supply(id).Source {
			d.removeStock(id, usage[id])
		}
	}
	newlyDrawn := d.newlyDrawn(next, usage)
	for id := range next.declared() {
		if err := d.restockOne(next, id, usage[id], newlyDrawn[id]); err != nil {
			return err
		}
	}
	return d.holdBack(next, takenFromHoldback)
}

// restockOne restocks a ticket or pool. Its stock loses newlyTaken, which orders took before they drew on it.
func (d *Draft) restockOne(next *Event, id string, ticketUse, newlyTaken UnitsTaken) error {
	old, supply := d.Supply(id), next.Supply(id)
	if old.Source != supply.Source { // The stock starts from nothing.
		old = Supply{}
		if supply.Source != FixedPool {
			newlyTaken = ticketUse
		}
		d.post(Entry{Resource: id, Kind: ReleaseEntry, Units: supply.By(next.Through) - supply.Capacity})
	}
	if supply.Seated() && d.Adjusted[id] != 0 { // Its capacity is its open seats, so earlier adjustments are cancelled.
		d.post(Entry{Resource: id, Kind: CapacityEntry, Units: -d.Adjusted[id]})
		d.unadjust(id)
	}
	d.Stock[id] -= newlyTaken.Taken
	d.post(Entry{Resource: id, Kind: LapseEntry, Units: newlyTaken.WrittenOff})
	d.post(Entry{Resource: id, Kind: CapacityEntry, Units: supply.Capacity - old.Capacity})
	if capacity := supply.By(next.Through) + d.Adjusted[id]; d.Stock[id] < 0 && supply.Source != DailyTicket {
		return belowTaken(supply.Source, id, capacity-d.Stock[id], capacity)
	}
	return nil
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
