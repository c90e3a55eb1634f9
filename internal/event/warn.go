package event

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stockshard/stockshard/internal/reason"
)

// A flaw is a reason why settings may not be what the organiser meant. The text follows a list of ids.
type flaw struct{ noun, text string }

var (
	neverOpen    = flaw{"ticket", "can never be on sale, with hours outside the event's"}
	cutShort     = flaw{"ticket", "will be on sale for only part of the hours given, since the rest are outside the event's"}
	tooLarge     = flaw{"ticket", "can never be sold, because one ticket needs more than its pool's capacity"}
	lateRelease  = flaw{"ticket", "will have releases after the sale has ended"}
	earlyRelease = flaw{"ticket", "will have daily releases that lapse before the sale starts"}
	latePool     = flaw{"pool", "will have releases after the sale has ended"}
	neverUsable  = flaw{"allocation", "can never be used, with hours outside the event's"}

	flaws = []flaw{neverOpen, cutShort, tooLarge, lateRelease, earlyRelease, latePool, neverUsable}
)

// Warn describes a consequence of the change that may be unintended.
func (d *Draft) Warn(format string, args ...any) {
	d.Warnings = append(d.Warnings, fmt.Sprintf(format, args...))
}

// CheckWarnings refuses a change that has warnings.
func (d *Draft) CheckWarnings() error {
	if len(d.Warnings) == 0 {
		return nil
	}
	return reason.Errorf(reason.EditHasWarnings, "event %q was not changed, because of warnings: %s", d.ID, strings.Join(d.Warnings, "; "))
}

// warnOf warns of the tickets and open allocations that next drops, and of the flaws that it has and the live
// settings don't.
func (d *Draft) warnOf(next *Event) {
	dropped := make(map[string][]string)
	for _, t := range d.Tickets {
		if next.Ticket(t.ID) == nil {
			dropped["ticket"] = append(dropped["ticket"], t.ID)
		}
	}
	for _, a := range d.Allocations {
		if next.Allocation(a.ID) == nil && !a.EndedAt(d.Now) {
			dropped["allocation"] = append(dropped["allocation"], a.ID)
		}
	}
	for _, noun := range []string{"ticket", "allocation"} {
		if len(dropped[noun]) > 0 {
			d.Warn("%s will be dropped", CountAndName(noun, dropped[noun]))
		}
	}
	before, after := d.findFlaws(NewEvent(d.Record)), d.findFlaws(next)
	for _, f := range flaws {
		maps.DeleteFunc(after[f], func(id string, _ bool) bool { return before[f][id] })
		if len(after[f]) > 0 {
			d.Warn("%s %s", CountAndName(f.noun, slices.Sorted(maps.Keys(after[f]))), f.text)
		}
	}
}

// findFlaws returns the ids that have each flaw.
func (d *Draft) findFlaws(e *Event) map[flaw]map[string]bool {
	found := make(map[flaw]map[string]bool)
	note := func(f flaw, id string, has bool) {
		if found[f] == nil {
			found[f] = make(map[string]bool)
		}
		if has {
			found[f][id] = true
		}
	}
	for i := range e.Tickets {
		t := &e.Tickets[i]
		opening := latest(e.SaleStart, t.SaleStart)
		closed := e.ClosedAt(t, opening)
		note(neverOpen, t.ID, closed)
		note(cutShort, t.ID, !closed && (!t.SaleStart.IsZero() && t.SaleStart.Before(opening) || t.SaleEnd.After(e.Closing(t))))
		note(tooLarge, t.ID, slices.ContainsFunc(t.Draws, func(draw Draw) bool {
			return e.Supply(draw.Pool).By(endOfTime)+d.Adjusted[draw.Pool] < draw.Units
		}))
		last := lastWave(t.Waves)
		if r := t.Daily; r != nil {
			last = r.instant(r.lastDay())
			note(earlyRelease, t.ID, !r.CarryOver && reached(r.instant(r.FirstDay.add(1)), opening))
		}
		note(lateRelease, t.ID, e.ClosedAt(t, last))
	}
	for _, p := range e.Pools {
		note(latePool, p.ID, reached(e.SaleEnd, lastWave(p.Waves)))
	}
	for _, a := range e.Allocations {
		note(neverUsable, a.ID, reached(e.SaleEnd, a.Start) || a.Start.IsZero() && reached(a.End, e.SaleStart))
	}
	return found
}

// CountAndName writes a list of any length in a few words, such as "7 tickets (a, b, c, d, e and 2 more)".
func CountAndName(noun string, ids []string) string {
	const named = 5
	text := strings.Join(ids[:min(len(ids), named)], ", ")
	if len(ids) > named {
		text += fmt.Sprintf(" and %d more", len(ids)-named)
	}
	if len(ids) != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s (%s)", len(ids), noun, text)
}
