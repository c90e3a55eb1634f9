package event

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/stockshard/stockshard/internal/reason"
)

const maxDeltas = 1000

// An Adjustment adds or removes stock, beside what the settings declare.
type Adjustment struct {
	ID     string
	Deltas []Delta
	Reason string
}

// A Delta is the units that an adjustment adds to one ticket or pool.
type Delta struct {
	Resource string
	Units    int64
}

// Validate checks all that doesn't depend on the event. Errors name fields by their path in AdjustStockRequest.
func (a *Adjustment) Validate() error {
	if err := reason.CheckKey("adjustment_id", a.ID); err != nil {
		return err
	}
	if n := len(a.Deltas); n < 1 || n > maxDeltas {
		return reason.Invalid("deltas", "has %d; give 1 to %d", n, maxDeltas)
	}
	ids := make(names)
	for i, delta := range a.Deltas {
		path := fmt.Sprintf("deltas[%d]", i)
		err := cmp.Or(ids.add(path+".id", delta.Resource), checkCount(path+".quantity", delta.Units, -maxCapacity, maxCapacity))
		if err != nil {
			return err
		}
		if delta.Units == 0 {
			return reason.Invalid(path+".quantity", "is 0; give how many to add, or a negative number to remove")
		}
	}
	return CheckReason(a.Reason)
}

// Resources returns the tickets and pools that the adjustment names.
func (a *Adjustment) Resources() []string {
	ids := make([]string, len(a.Deltas))
	for i, delta := range a.Deltas {
		ids[i] = delta.Resource
	}
	return ids
}

// CheckRepeats refuses an adjustment whose id was first used for other deltas.
func (a *Adjustment) CheckRepeats(first []Delta) error {
	if len(first) == len(a.Deltas) && !slices.ContainsFunc(first, func(d Delta) bool { return !slices.Contains(a.Deltas, d) }) {
		return nil
	}
	return reason.Errorf(reason.IDReused, "adjustment %q exists with other deltas; a new adjustment needs a new id", a.ID).
		With("adjustment_id", a.ID)
}

// Adjust carries out an adjustment. The draft need only have the tickets and pools that it names.
func (d *Draft) Adjust(a *Adjustment) error {
	for i, delta := range a.Deltas {
		if err := d.checkDelta(fmt.Sprintf("deltas[%d]", i), delta); err != nil {
			return err
		}
		id, before := delta.Resource, d.Stock[delta.Resource]
		d.post(Entry{Resource: id, Kind: AdjustEntry, Period: d.Releases[id].Day, Units: delta.Units})
		d.Note("%s %s: %+d, so %d -> %d available", d.Supply(id).Source.Kind(), id, delta.Units, before, d.Stock[id])
	}
	d.Note("%s", strings.TrimSuffix(fmt.Sprintf("adjustment %q: %s", a.ID, a.Reason), ": "))
	return nil
}

func (d *Draft) checkDelta(path string, delta Delta) error {
	id := delta.Resource
	if d.Ticket(id) == nil && d.Pool(id) == nil {
		return d.NoSuchTicket(id)
	}
	if err := d.checkHasStock(path+".id", id); err != nil {
		return err
	}
	switch kind, p, free := d.Supply(id).Source.Kind(), d.Releases[id], d.Stock[id]; {
	case d.Supply(id).Seated():
		return reason.Invalid(path+".id", "%q has seats; apply other seat_rows or blocked_seats instead", id)
	case d.Supply(id).Source == DailyTicket && p.Day == 0:
		return reason.Invalid(path+".id", "%q has not had its first daily release; change the release's quantity instead", id)
	case p.Day != 0 && p.OpenFrom > p.Day:
		return reason.Invalid(path+".id", "%q has had its last daily release, and that has lapsed; add days instead", id)
	case free+delta.Units > maxCapacity:
		return reason.Invalid(path+".quantity", "would bring %s %q to %d; the most is %d", kind, id, free+delta.Units, maxCapacity)
	case free+delta.Units < 0:
		return reason.Errorf(reason.CapacityBelowTaken, "%s %q has %d free, so %d can't be removed", kind, id, free, -delta.Units).
			With(kind+"_id", id).WithCount("available", free)
	}
	return nil
}
