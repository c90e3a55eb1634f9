package event

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/stockshard/stockshard/internal/reason"
)

// Usage has an entry for each ticket that has ever been taken, among those that [Draft.Redefined] names.
type Usage map[string]Use

// A Use counts the units of a ticket that orders have taken off sale.
type Use struct {
	Taken      int64 // held and sold
	WrittenOff int64
}

func (u Use) total() int64 { return u.Taken + u.WrittenOff }

func (u Use) String() string {
	if u.WrittenOff == 0 {
		return fmt.Sprintf("%d held and sold", u.Taken)
	}
	return fmt.Sprintf("%d held, sold and written off", u.total())
}

// Redefined returns the existing tickets that want removes, gives another source of stock, or begins or ceases
// to issue. Whether that is allowed depends on their [Usage].
func (d *Draft) Redefined(want *Declaration) []string {
	var ids []string
	reissued := reissued(&d.Settings, &want.Settings)
	for _, old := range d.Tickets {
		if t := want.ticket(old.ID); t == nil || t.source() != old.source() || !sameDraws(t.Draws, old.Draws) || reissued[old.ID] {
			ids = append(ids, old.ID)
		}
	}
	return ids
}

// Apply changes the event to match a declaration, which must be valid.
func (d *Draft) Apply(want *Declaration, usage Usage) error {
	if d.Deleting {
		return d.CheckLive()
	}
	d.ReleaseDue() // This uses the old settings, because an edit applies only to future releases.
	next := d.resolve(want)
	if err := cmp.Or(
		next.checkRows("event.tickets"), d.Upgrade(next.format()), d.checkCapacities(&next, usage), d.checkSales(&next, usage),
	); err != nil {
		return err
	}
	if want.Etag != "" && (d.Revision == 0 || want.Etag != d.Etag()) {
		return reason.Errorf(reason.StaleEtag, "event %q has changed since etag %q; read it again, or omit the etag", d.ID, want.Etag)
	}

	d.describe(&next)
	if len(d.Changes) == 0 {
		return nil
	}
	d.restock(&next, usage)
	for i := range next.Tickets {
		d.skipPastDays(&next.Tickets[i])
	}
	d.Settings, d.Fenced = next, true
	d.ReleaseDue()
	return nil
}

// resolve fills in what the declaration omits.
func (d *Draft) resolve(want *Declaration) Settings {
	next := want.Settings
	next.Tickets, next.Pools = slices.Clone(next.Tickets), slices.Clone(next.Pools)
	next.HoldTTL = cmp.Or(next.HoldTTL, defaultHoldTTL)
	next.MaxHoldTTL = cmp.Or(next.MaxHoldTTL, defaultMaxHoldTTL)
	if want.KeepPaused {
		next.Paused = d.Paused
	}

	var unset []*int64
	keep := func(count *int64, live int64) {
		*count = cmp.Or(*count, live)
		if *count == 0 {
			unset = append(unset, count)
		}
	}
	for i := range next.Tickets {
		t := &next.Tickets[i]
		live := cmp.Or(d.ticket(t.ID), &Ticket{})
		if want.KeepHot[t.ID] {
			t.Hot = live.Hot && t.HasStock()
		}
		if t.HasStock() {
			keep(&t.ShardCount, live.ShardCount)
		}
	}
	for i := range next.Pools {
		p := &next.Pools[i]
		keep(&p.ShardCount, cmp.Or(d.pool(p.ID), &Pool{}).ShardCount)
	}
	// The default shard count shrinks if it would break the limit on an event's rows.
	room := maxStockRows - next.rows()
	for _, count := range unset {
		*count = int64(max(1, min(defaultShardCount, room/len(unset))))
	}
	return next
}

// A Source is where a resource's stock comes from.
type Source uint8

// The sources.
const (
	NoStock Source = iota
	FixedTicket
	DailyTicket
	FixedPool
)

func (t *Ticket) source() Source {
	switch {
	case t.Capacity != nil:
		return FixedTicket
	case t.Daily != nil:
		return DailyTicket
	}
	return NoStock
}

// StockOf returns a resource's source, and its capacity if that is fixed.
func (s *Settings) StockOf(id string) (Source, int64) {
	if t := s.ticket(id); t != nil {
		return t.source(), *cmp.Or(t.Capacity, new(int64))
	}
	if p := s.pool(id); p != nil {
		return FixedPool, p.Capacity
	}
	return NoStock, 0
}

// Kind returns "pool" or "ticket".
func (s Source) Kind() string {
	if s == FixedPool {
		return "pool"
	}
	return "ticket"
}

func sameDraws(a, b []Draw) bool {
	byPool := func(a, b Draw) int { return strings.Compare(a.Pool, b.Pool) }
	return slices.Equal(slices.SortedFunc(slices.Values(a), byPool), slices.SortedFunc(slices.Values(b), byPool))
}

// taken returns the held, sold and written-off units of a resource that is to have a fixed
// capacity from the given source.
func (d *Draft) taken(id string, from Source, usage Usage) int64 {
	if old, capacity := d.StockOf(id); old == from {
		return capacity - d.Stock[id]
	}
	return usage[id].total()
}

func (d *Draft) checkCapacities(next *Settings, usage Usage) error {
	for id := range next.Resources() {
		from, capacity := next.StockOf(id)
		if taken := d.taken(id, from, usage); from != DailyTicket && capacity < taken {
			return belowTaken(from, id, taken, capacity)
		}
	}
	return nil
}

func belowTaken(from Source, id string, taken, capacity int64) error {
	return reason.Errorf(reason.CapacityBelowTaken,
		"%s %q has %d held and sold, counting any that were written off, so its capacity can't be %d", from.Kind(), id, taken, capacity).
		With(from.Kind()+"_id", id).WithCount("taken", taken)
}

// checkSales refuses to remove or redefine a ticket that has sales. That protects pools too,
// because a pool with sales has a ticket with sales, which can neither be removed nor stop drawing
// on it.
func (d *Draft) checkSales(next *Settings, usage Usage) error {
	reissued := reissued(&d.Settings, next)
	for _, old := range d.Tickets {
		use, reserved := usage[old.ID]
		t := next.ticket(old.ID)
		var err *reason.Error
		switch {
		case t == nil && use.total() > 0:
			err = reason.Errorf(reason.TicketHasSales, "ticket %q has %s, so it can't be left out; end its sale instead", old.ID, use)
		case t == nil || !reserved:
		case reissued[old.ID] && use.Taken > 0:
			err = reason.Errorf(reason.TicketHasSales, "ticket %q has %d held and sold, so whether it is issued can't change, "+
				"by its flag or by a holder limit; add a new ticket instead", old.ID, use.Taken)
		case !sameDraws(t.Draws, old.Draws):
			err = reason.Errorf(reason.TicketHasSales,
				"ticket %q has reservations, so its draws are fixed; add a new ticket instead", old.ID)
		case (t.Daily == nil) != (old.Daily == nil):
			err = reason.Errorf(reason.TicketHasSales,
				"ticket %q has reservations, so it can't gain or lose a daily_release; add a new ticket instead", old.ID)
		}
		if err != nil {
			return err.With("ticket_id", old.ID)
		}
	}
	return nil
}

// restock changes the stock and the ledger from what the current settings give to what next gives.
func (d *Draft) restock(next *Settings, usage Usage) {
	for id := range d.Resources() {
		old, capacity := d.StockOf(id)
		if from, _ := next.StockOf(id); from == old {
			continue
		}
		// These entries bring the resource's ledger to zero, so that its id can start again from
		// nothing. A daily ticket that gets here has nothing held, sold or written off.
		p := d.Releases[id]
		d.AppendLedger(Entry{Resource: id, Kind: CapacityEntry, Units: -capacity - p.Released})
		d.AppendLedger(Entry{Resource: id, Kind: LapseEntry, Units: -p.Closed - usage[id].WrittenOff})
		delete(d.Stock, id)
		delete(d.Releases, id)
	}
	for id := range next.Resources() {
		from, capacity := next.StockOf(id)
		if old, oldCapacity := d.StockOf(id); from == old {
			capacity -= oldCapacity
		} else {
			d.Stock[id] = -usage[id].Taken
			d.post(Entry{Resource: id, Kind: LapseEntry, Units: usage[id].WrittenOff})
		}
		d.post(Entry{Resource: id, Kind: CapacityEntry, Units: capacity})
	}
}
