package event

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/stockshard/stockshard/internal/reason"
)

// Damage says what can't be read of a stored event. The damaged parts of its [Record] are empty.
type Damage struct {
	Settings, Releases bool
	// TooNew says that the settings are sound, but in a format that only a newer server knows.
	TooNew bool
	// Cause is for people.
	Cause string
}

// Books are what the other tables know of an event, from which a damaged one is mended.
type Books struct {
	// Ledger has each resource's entries, summed by kind and period.
	Ledger map[string][]Entry
	// Taken counts what is held and sold.
	Taken, WrittenOff TicketCounts
	// HeldBack counts, by origin, the tickets that were taken from holdbacks and have not gone back.
	HeldBack map[Origin]TicketCounts
	// Seats lists, by ticket, the seats that orders have.
	Seats map[string][]string
}

// TicketCounts counts tickets by id and daily release. Day 0 has a ticket's total.
type TicketCounts map[string]map[Day]int64

// Add adds n to one count.
func (c TicketCounts) Add(ticket string, day Day, n int64) {
	if c[ticket] == nil {
		c[ticket] = make(map[Day]int64)
	}
	c[ticket][day] += n
}

// before returns how many of a ticket are from the daily releases before a day.
func (c TicketCounts) before(ticket string, day Day) (n int64) {
	for period, count := range c[ticket] {
		if period != 0 && period < day {
			n += count
		}
	}
	return n
}

// Mend replaces the damaged parts of an event, so that want can be applied to it. Lost settings
// become those of want, and lost releases are worked out from the ledger. Mend refuses settings that
// would put on sale again anything that is held or sold.
func (d *Draft) Mend(want *Declaration, books Books) error {
	damage := d.Damage
	d.Damage, d.Fenced = nil, true
	if damage.Settings {
		d.Paused = true // The sale may have been paused, so only the organiser may let it go on.
		d.adopt(d.resolve(want))
		d.Through = d.Now
		for _, a := range d.Allocations {
			for i := range a.SetAside {
				a.SetAside[i].Since = 1 // Every order that took from a holdback of this allocation counts against it.
			}
		}
		d.Format = max(d.Format, d.Unlocked) // The format was stored with the settings, and its orders may need the newest.
		if err := cmp.Or(d.checkSalesKept(books), d.reseatFromBooks(books)); err != nil {
			return err
		}
		d.Note("mend event %s: replaced its damaged settings", d.ID)
		if want.KeepPaused {
			d.Note("paused: true, because the old value is lost; resume the sale when you are ready")
		}
	}
	if damage.Releases {
		for _, t := range d.Tickets {
			if p := books.progress(t.ID, t.Daily); p.Day != 0 {
				d.Releases[t.ID] = p
			}
		}
		d.Note("mend event %s: rebuilt its damaged releases from the ledger", d.ID)
	}
	maps.DeleteFunc(d.Releases, func(id string, _ Progress) bool { return cmp.Or(d.Ticket(id), &Ticket{}).Daily == nil })
	return d.restockFromBooks(books)
}

// checkSalesKept is [Draft.checkSales] for when the old settings are lost.
func (d *Draft) checkSalesKept(books Books) error {
	for _, id := range slices.Sorted(maps.Keys(books.Taken)) {
		t, use := d.Ticket(id), UnitsTaken{books.Taken[id][0], books.WrittenOff[id][0]}
		wasDaily := books.Taken.before(id, math.MaxInt32)+books.WrittenOff.before(id, math.MaxInt32) > 0
		switch {
		case use.total() == 0:
		case t == nil:
			return reason.Errorf(reason.TicketHasSales, "ticket %q has %s, so it can't be left out", id, use).
				With("ticket_id", id)
		case (t.Daily != nil) != wasDaily:
			return reason.Errorf(reason.TicketHasSales, "ticket %q has reservations, so it can't gain or lose a daily_release", id).
				With("ticket_id", id)
		}
	}
	e := NewEvent(d.Record)
	free := d.freeStock(e)
	for _, id := range slices.Sorted(maps.Keys(free)) {
		if gone, drawn := books.onSale(id)-free[id], e.drawn(id, books.Taken); d.Ticket(id) == nil && gone > drawn {
			return reason.Errorf(reason.TicketHasSales,
				"%q has %d units held and sold, but the declared tickets account for %d; declare it, and the draws on it, as they were",
				id, gone, drawn)
		}
	}
	return nil
}

// freeStock returns what is left of each ticket and pool, with its holdbacks. If a holdback is no longer declared,
// its id may still say where it was cut from.
func (d *Draft) freeStock(e *Event) map[string]int64 {
	free := make(map[string]int64, len(d.Stock))
	for id, left := range d.Stock {
		_, resource, _ := strings.Cut(id, "/")
		free[cmp.Or(e.cutFrom[id], resource, id)] += left
	}
	return free
}

// drawn returns how many units of a resource the counted tickets take.
func (e *Event) drawn(resource string, tickets TicketCounts) (sum int64) {
	for _, ticket := range e.TicketsOn(resource) {
		for id, units := range e.Ticket(ticket).Resources {
			if id == resource {
				sum += units * tickets[ticket][0]
			}
		}
	}
	return sum
}

// restockFromBooks makes the stock and the ledger agree with the mended settings and releases. Where
// the stock rows and the allowances differ on what is taken, it believes the higher count.
func (d *Draft) restockFromBooks(books Books) error {
	e := NewEvent(d.Record)
	d.Stock = d.freeStock(e)
	for id := range d.declared() {
		d.Stock[id] += 0
	}
	for _, id := range slices.Sorted(maps.Keys(d.Stock)) {
		from, p, left := d.Supply(id).Source, d.Releases[id], d.Stock[id]
		if from == NoStock {
			d.forget(id)
		}
		// What was written off from a closed day is already among that day's lapsed units.
		writtenOff := e.drawn(id, books.WrittenOff) - books.WrittenOff.before(id, p.OpenFrom)
		released, lapsed := e.Released(id, d.Adjusted[id]), p.AllClosed()-books.Taken.before(id, p.OpenFrom)+writtenOff
		taken := max(e.drawn(id, books.Taken), books.onSale(id)-left)
		switch {
		case from == NoStock:
		case from != DailyTicket && released < taken+writtenOff:
			return belowTaken(from, id, taken+writtenOff, released)
		default:
			d.Stock[id] = max(0, released-lapsed-taken)
		}
		d.AppendLedger(Entry{Resource: id, Kind: CapacityEntry, Units: released - books.released(id)})
		d.AppendLedger(Entry{Resource: id, Kind: LapseEntry, Units: lapsed - books.sum(id, LapseEntry)})
	}
	heldBack := make(map[string]int64)
	for h := range d.Holdbacks {
		for origin, tickets := range books.HeldBack {
			if e.StockFor(h.Resource, origin) == h.ID {
				heldBack[h.ID] += e.drawn(h.Resource, tickets)
			}
		}
	}
	return d.holdBack(e, heldBack)
}

func (b Books) sum(resource string, kind EntryKind) (units int64) {
	for _, e := range b.Ledger[resource] {
		if e.Kind == kind {
			units += e.Units
		}
	}
	return units
}

func (b Books) released(resource string) int64 {
	return b.sum(resource, CapacityEntry) + b.sum(resource, ReleaseEntry) + b.sum(resource, AdjustEntry)
}

// onSale returns the units of a resource that are available, held or sold.
func (b Books) onSale(resource string) int64 {
	return b.released(resource) - b.sum(resource, LapseEntry)
}

// progress works out how far a ticket's daily releases have come. It is zero if there has been none.
func (b Books) progress(ticket string, daily *DailyRelease) (p Progress) {
	if daily == nil {
		return p
	}
	released, lastClosed := make(map[Day]int64), Day(0)
	for _, e := range b.Ledger[ticket] {
		switch e.Kind {
		case ReleaseEntry:
			released[e.Period] += e.Units
			p.Day = max(p.Day, e.Period)
		case LapseEntry:
			lastClosed = max(lastClosed, e.Period)
		default:
		}
	}
	// A day that sold out closed without a line in the ledger.
	if !daily.CarryOver {
		for day := range released {
			if day < p.Day {
				lastClosed = max(lastClosed, day)
			}
		}
	}
	// Capacity entries have cancelled the releases of any earlier ticket with this id.
	p.Released = min(b.sum(ticket, ReleaseEntry), b.released(ticket)-b.sum(ticket, AdjustEntry))
	if lastClosed != 0 {
		p.OpenFrom, p.Closed = lastClosed.add(1), p.Released
		for day, units := range released {
			if day > lastClosed {
				p.Closed = max(0, p.Closed-units)
			}
		}
		for _, e := range b.Ledger[ticket] {
			if e.Kind == AdjustEntry && e.Period <= lastClosed {
				p.ClosedAdjusted += e.Units
			}
		}
	}
	return p
}
