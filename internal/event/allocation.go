package event

import (
	"cmp"
	"fmt"
	"hash/crc64"
	"math"
	"slices"
	"time"

	"github.com/stockshard/stockshard/internal/reason"
)

const maxAllocations = 100

// An Allocation lets orders with its codes buy early, or from stock that the public can't have.
type Allocation struct {
	ID       string     `json:"allocation_id"`
	Tickets  []string   `json:"ticket_ids,omitempty"` // empty for all
	SetAside []SetAside `json:"set_aside,omitempty"`
	Start    time.Time  `json:"start_time,omitzero"`
	End      time.Time  `json:"end_time,omitzero"`
}

// SetAside is part of the stock of a ticket or pool.
type SetAside struct {
	Resource string `json:"id"`
	Quantity int64  `json:"quantity"`
	// Since is the revision of the event that set this stock aside, so a later holdback has a higher one. Apply sets it.
	Since int64 `json:"since"`
}

// A Holdback is stock that is set aside now. It is a resource with rows of its own.
type Holdback struct {
	ID         string
	Allocation *Allocation
	SetAside
}

// A pair is an allocation, and a ticket or pool.
type pair struct{ allocation, id string }

// holdbackID has a slash, which no declared id has.
func holdbackID(allocation, resource string) string {
	const columnBytes = 64
	id := allocation + "/" + resource
	if len(id) > columnBytes {
		return fmt.Sprintf("%.22s/%.23s/%016x", allocation, resource, crc64.Checksum([]byte(id), crc64.MakeTable(crc64.ISO)))
	}
	return id
}

// Holdbacks yields what is set aside by the allocations that have not been ended.
func (r *Record) Holdbacks(yield func(Holdback) bool) {
	for i := range r.Allocations {
		a := &r.Allocations[i]
		for _, aside := range a.SetAside {
			if !reached(a.End, r.Through) && !yield(Holdback{holdbackID(a.ID, aside.Resource), a, aside}) {
				return
			}
		}
	}
}

// An Origin says which stock an order's tickets came from. It is zero for the public's. Its JSON is a stored format.
type Origin struct {
	Allocation string `json:"allocation,omitempty"`
	// Since is that of the newest holdback that they came from, or 0 if they came from none. They also came
	// from the allocation's older holdbacks, but from none that was made after their sale.
	Since int64 `json:"since,omitempty"`
}

// OriginOf returns the origin of a ticket that is taken now, under an allocation or under none.
func (e *Event) OriginOf(t *Ticket, allocation string) Origin {
	if allocation == "" {
		return Origin{}
	}
	return Origin{allocation, e.LiveOrigin(t, Origin{allocation, math.MaxInt64}).Since}
}

// LiveOrigin returns an origin without the holdbacks that have ended, so that tickets which go back to the same stock
// have the same origin.
func (e *Event) LiveOrigin(t *Ticket, o Origin) (live Origin) {
	if o.Since == 0 {
		return Origin{}
	}
	for id := range t.Resources {
		if h, ok := e.holdbacks[pair{o.Allocation, id}]; ok && h.Since <= o.Since {
			live = Origin{o.Allocation, max(live.Since, h.Since)}
		}
	}
	return live
}

// StockFor returns the resource that tickets of an origin use for a ticket or pool. That is a holdback, or the ticket
// or pool itself.
func (e *Event) StockFor(id string, o Origin) string {
	if h, ok := e.holdbacks[pair{o.Allocation, id}]; ok && h.Since <= o.Since {
		return h.ID
	}
	return id
}

// HoldbacksOf returns the holdbacks that were cut from a ticket or pool.
func (e *Event) HoldbacksOf(id string) []Holdback { return e.holdbacksOf[id] }

// Covers reports whether an allocation exists, and its codes may buy a ticket.
func (e *Event) Covers(allocation, ticket string) bool {
	a := e.Allocation(allocation)
	return a != nil && (len(a.Tickets) == 0 || e.covered[pair{allocation, ticket}])
}

// EndedAt reports whether the allocation's codes have stopped working by now.
func (a *Allocation) EndedAt(now time.Time) bool { return reached(a.End, now) }

// endAllocations gives the public what is left of the allocations whose end has come, and reports whether there were any.
func (d *Draft) endAllocations() (ended bool) {
	for h := range d.Holdbacks {
		if h.Allocation.EndedAt(d.Now) {
			d.dissolve(h)
			ended = true
		}
	}
	return ended
}

// dissolve moves what is left of a holdback to the public, and returns how much had been taken from it.
func (d *Draft) dissolve(h Holdback) (taken int64) {
	left := d.Stock[h.ID]
	d.Stock[h.Resource] += left
	delete(d.Stock, h.ID)
	return h.Quantity - left
}

// resolveAllocations returns a copy of declared allocations, in which a holdback that stays has its live Since.
func (d *Draft) resolveAllocations(declared []Allocation) []Allocation {
	live := make(map[pair]int64)
	for _, a := range d.Allocations {
		for _, aside := range a.SetAside {
			live[pair{a.ID, aside.Resource}] = aside.Since
		}
	}
	resolved := slices.Clone(declared)
	for i := range resolved {
		a := &resolved[i]
		reopened := d.Allocation(a.ID) != nil && reached(d.Allocation(a.ID).End, d.Through) && !reached(a.End, latest(d.Through, d.Now))
		a.SetAside = slices.Clone(a.SetAside)
		for j := range a.SetAside {
			a.SetAside[j].Since = live[pair{a.ID, a.SetAside[j].Resource}]
			if a.SetAside[j].Since == 0 || reopened {
				a.SetAside[j].Since = d.Revision + 1
			}
		}
	}
	return resolved
}

// holdBack cuts each of next's holdbacks from the public stock. taken says how much has been sold from each already.
func (d *Draft) holdBack(next *Event, taken map[string]int64) error {
	for h := range next.Holdbacks {
		left, kind := h.Quantity-taken[h.ID], next.Supply(h.Resource).Source.Kind()
		var err *reason.Error
		switch {
		case left < 0:
			err = reason.Errorf(reason.CapacityBelowTaken, "allocation %q has %d of %s %q held and sold, so it can't set aside only %d",
				h.Allocation.ID, taken[h.ID], kind, h.Resource, h.Quantity).WithCount("taken", taken[h.ID])
		case left > d.Stock[h.Resource]:
			err = reason.Errorf(reason.CapacityBelowTaken, "allocation %q needs %d of %s %q, which would have only %d free",
				h.Allocation.ID, left, kind, h.Resource, d.Stock[h.Resource]).WithCount("available", d.Stock[h.Resource])
		default:
			d.Stock[h.ID] = left
			d.Stock[h.Resource] -= left
			continue
		}
		return err.With("allocation_id", h.Allocation.ID).With(kind+"_id", h.Resource)
	}
	return nil
}

func (a *Allocation) validate(path string, x index) error {
	if !a.End.IsZero() && !a.End.After(a.Start) {
		return reason.Invalid(path+".end_time", "%s is not after start_time %s", FormatTime(a.End), FormatTime(a.Start))
	}
	tickets, resources := make(names), make(names)
	for i, id := range a.Tickets {
		field := fmt.Sprintf("%s.ticket_ids[%d]", path, i)
		if err := tickets.add(field, id); err != nil {
			return err
		}
		if x.Ticket(id) == nil {
			return reason.Invalid(field, "%q is not one of the event's tickets", id)
		}
	}
	for i, aside := range a.SetAside {
		path := fmt.Sprintf("%s.set_aside[%d]", path, i)
		if err := cmp.Or(
			resources.add(path+".id", aside.Resource), x.checkHasStock(path+".id", aside.Resource),
			checkCount(path+".quantity", aside.Quantity, 0, maxCapacity),
		); err != nil {
			return err
		}
		if x.Supply(aside.Resource).Source == DailyTicket {
			return reason.Invalid(path+".id", "%q has a daily_release, whose stock changes each day; set aside a pool that it draws on",
				aside.Resource)
		}
	}
	return nil
}

// checkHasStock refuses an id that is not that of a pool, or of a ticket with stock of its own.
func (x index) checkHasStock(field, id string) error {
	switch t := x.Ticket(id); {
	case x.Supply(id).Source != NoStock:
		return nil
	case t != nil && len(t.Draws) > 0:
		return reason.Invalid(field, "%q has no stock of its own; name its pool %q", id, t.Draws[0].Pool)
	}
	return reason.Invalid(field, "%q is not one of the event's tickets or pools", id)
}
