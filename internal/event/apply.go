package event

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stockshard/stockshard/internal/reason"
)

// Usage has an entry for each ticket that has ever been taken, among those that [Draft.Redefined] names.
type Usage map[string]UnitsTaken

// UnitsTaken counts the units of a ticket or pool that orders have taken off sale.
type UnitsTaken struct {
	Taken      int64 // held and sold
	WrittenOff int64
}

func (u UnitsTaken) total() int64 { return u.Taken + u.WrittenOff }

func (u UnitsTaken) String() string {
	if u.WrittenOff == 0 {
		return fmt.Sprintf("%d held and sold", u.Taken)
	}
	return fmt.Sprintf("%d held, sold and written off", u.total())
}

// Redefined returns the existing tickets that want removes, gives another source of stock or seats, or begins or ceases
// to issue. Whether that is allowed depends on their [Usage].
func (d *Draft) Redefined(want *Declaration) []string {
	var ids []string
	issuedChanges, next := issuedDiffers(&d.Settings, &want.Settings), newIndex(&want.Settings)
	for _, old := range d.Tickets {
		t := next.Ticket(old.ID)
		if t == nil || t.source() != old.source() || len(t.Draws) != len(old.Draws) || !t.keepsDraws(&old) ||
			issuedChanges[old.ID] || !d.keepsSeats(next, old.ID) {
			ids = append(ids, old.ID)
		}
	}
	return ids
}

func (d *Draft) keepsSeats(next index, ticket string) bool {
	before, after := d.PlansOf(ticket), next.PlansOf(ticket)
	slices.Sort(before)
	slices.Sort(after)
	return slices.Equal(before, after)
}

func (t *Ticket) keepsDraws(old *Ticket) bool {
	return !slices.ContainsFunc(old.Draws, func(d Draw) bool { return !slices.Contains(t.Draws, d) })
}

// Apply changes the event to match a declaration, which must be valid. If it fails, the draft must be thrown away.
func (d *Draft) Apply(want *Declaration, usage Usage) error {
	if d.Deleting {
		return d.CheckLive()
	}
	d.ReleaseDue() // This uses the old settings, because an edit applies only to future releases.
	next := NewEvent(Record{Settings: d.resolve(want), Releases: d.Releases, Through: latest(d.Through, d.Now)})
	if err := cmp.Or(
		next.checkRows("event.tickets"), d.checkPastWaves(next), d.Upgrade(next.format()),
		d.reseat(next), d.restock(next, usage), d.checkSales(next, usage),
	); err != nil {
		return err
	}
	if want.Etag != "" && (d.Revision == 0 || want.Etag != d.Etag()) {
		return reason.Errorf(reason.StaleEtag, "event %q has changed since etag %q; read it again, or omit the etag", d.ID, want.Etag)
	}

	d.describe(next)
	if len(d.Changes) == 0 {
		return nil
	}
	d.warnOf(next)
	for i := range next.Tickets {
		d.skipPastDays(&next.Tickets[i])
	}
	d.adopt(next.Settings)
	d.Through, d.Fenced = next.Through, true
	d.ReleaseDue()
	return nil
}

// resolve fills in what the declaration omits.
func (d *Draft) resolve(want *Declaration) Settings {
	next := want.Settings
	next.Tickets, next.Pools = slices.Clone(next.Tickets), slices.Clone(next.Pools)
	next.Allocations = d.resolveAllocations(next.Allocations)
	next.HoldTTL = cmp.Or(next.HoldTTL, defaultHoldTTL)
	next.MaxHoldTTL = cmp.Or(next.MaxHoldTTL, defaultMaxHoldTTL)
	if want.KeepPaused {
		next.Paused = d.Paused
	}
	for i := range next.Tickets {
		t := &next.Tickets[i]
		live := cmp.Or(d.Ticket(t.ID), &Ticket{})
		if want.KeepHot[t.ID] {
			t.Hot = live.Hot && t.HasStock()
		}
		if want.KeepTicketPaused[t.ID] {
			t.Paused = live.Paused
		}
	}
	d.resolveShardCounts(&next)
	return next
}

// checkSales refuses to remove or redefine a ticket that has sales. That protects pools too,
// because a pool with sales has a ticket with sales, which can neither be removed nor stop drawing
// on it.
func (d *Draft) checkSales(next *Event, usage Usage) error {
	issuedChanges := issuedDiffers(&d.Settings, &next.Settings)
	for _, old := range d.Tickets {
		use, reserved := usage[old.ID]
		t := next.Ticket(old.ID)
		var err *reason.Error
		switch {
		case t == nil && use.total() > 0:
			err = reason.Errorf(reason.TicketHasSales, "ticket %q has %s, so it can't be left out; end its sale instead", old.ID, use)
		case t == nil || !reserved:
		case use.total() > 0 && !d.keepsSeats(next.index, old.ID):
			err = seatsAreFixed(old.ID)
		case issuedChanges[old.ID] && use.Taken > 0:
			err = reason.Errorf(reason.TicketHasSales, "ticket %q has %d held and sold, so whether it is issued can't change, "+
				"by its flag or by a holder limit; add a new ticket instead", old.ID, use.Taken)
		case !t.keepsDraws(&old):
			err = reason.Errorf(reason.TicketHasSales,
				"ticket %q has reservations, so the draws that it has are fixed; add a new ticket instead", old.ID)
		case (t.Daily == nil) != (old.Daily == nil):
			err = reason.Errorf(reason.TicketHasSales,
				"ticket %q has reservations, so it can't gain or lose a daily_release; add a new ticket instead", old.ID)
		case use.total() > 0:
			err = d.checkNewDraws(next, &old)
		}
		if err != nil {
			return err.With("ticket_id", old.ID)
		}
	}
	return nil
}

// checkNewDraws refuses to put a ticket with sales on a pool that already has a holdback. Its orders don't say whether
// they should count against that.
func (d *Draft) checkNewDraws(next *Event, old *Ticket) *reason.Error {
	for _, draw := range next.Ticket(old.ID).Draws {
		for _, a := range next.Allocations {
			if h, ok := next.holdbacks[pair{a.ID, draw.Pool}]; ok && h.Since <= d.Revision && !old.DrawsOn(draw.Pool) {
				return reason.Errorf(reason.TicketHasSales, "ticket %q has sales, so it can't begin to draw on pool %q while "+
					"allocation %q has part of that set aside; remove the set_aside, and add it again with the draw",
					old.ID, draw.Pool, a.ID)
			}
		}
	}
	return nil
}
