package sale

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The line holds an event's queued orders, by position. It is stored as strands: one
// for orders that don't wait, and one per basket for those that do. However long it
// is, finding the waiters that fit then takes one look at each strand.

// A Strand names the orders that wait for the same basket.
type Strand string

// NoWait is the strand of the orders that get a result at their first turn.
const NoWait Strand = ""

func strandOf(items Basket) Strand {
	lines := make([]string, len(items))
	for i, item := range items {
		lines[i] = item.Ticket + "=" + strconv.FormatInt(item.Quantity, 10)
	}
	slices.Sort(lines)
	return Strand(strings.Join(lines, ","))
}

func (s Strand) basket() (items Basket) {
	for line := range strings.SplitSeq(string(s), ",") {
		if ticket, quantity, ok := strings.Cut(line, "="); ok {
			n, _ := strconv.ParseInt(quantity, 10, 64) // an audit finds a damaged strand
			items = append(items, Item{Ticket: ticket, Quantity: max(1, n)})
		}
	}
	return items
}

// A Spot is an order's entry in the line.
type Spot struct {
	Strand      Strand
	Position    int64
	Reservation string
}

func (s Spot) compare(other Spot) int {
	return cmp.Or(cmp.Compare(s.Position, other.Position), strings.Compare(s.Reservation, other.Reservation))
}

// Spot returns the entry that a queued order has.
func (r *Reservation) Spot() Spot {
	spot := Spot{Position: r.Position, Reservation: r.ID}
	if r.Waits() {
		spot.Strand = strandOf(r.Items)
	}
	return spot
}

// Waits reports whether a queued order stays in line until its Deadline.
func (r *Reservation) Waits() bool { return r.State == Queued && !r.Deadline.Equal(noWaitDeadline) }

// noWaitDeadline keeps an order that doesn't wait out of the search for overdue waiters.
var noWaitDeadline = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// A Span is the first and last position of a strand.
type Span struct{ First, Last int64 }

// end returns a position behind everyone in the snapshot's line.
func (s *Snapshot) end() int64 {
	var last int64
	for _, span := range s.Line {
		last = max(last, span.Last)
	}
	return last + 1
}

// servable returns how many orders of a waiting strand could be served from the
// stock that is left.
func (e *Event) servable(items Basket, now time.Time, left func(resource string) int64) int64 {
	if e.checkTickets(items) != nil || e.checkOpen(items, now) != nil {
		return 0
	}
	n := int64(math.MaxInt64)
	for id, units := range e.demand(items) {
		n = min(n, left(id)/units)
	}
	return n
}

// demand returns the units that a basket takes from each resource.
func (e *Event) demand(items Basket) map[string]int64 {
	demand := make(map[string]int64, len(items))
	for _, item := range items {
		if t := e.tickets[item.Ticket]; t != nil {
			for id, units := range t.resources {
				demand[id] += units * item.Quantity
			}
		}
	}
	return demand
}

// competes reports whether orders of a strand may want the same stock as items.
func (e *Event) competes(waiting, items Basket) bool {
	if len(waiting) == 0 {
		return true // NoWait has all kinds
	}
	demand := e.demand(waiting)
	for id := range e.demand(items) {
		if demand[id] > 0 {
			return true
		}
	}
	return false
}

const (
	// maxNominees and maxStrands bound one turn of the line.
	maxNominees = 512
	maxStrands  = 32
)

// A StrandRead asks for the first Limit orders of a strand.
type StrandRead struct {
	Strand Strand
	Limit  int
}

// PlanTurn says which strands can be acted on, given a snapshot with the line and
// all stock.
func PlanTurn(e *Event, s *Snapshot) []StrandRead {
	stock := s.Totals()
	var plan []StrandRead
	for strand := range s.Line {
		n, items := int64(maxNominees), strand.basket()
		if strand != NoWait && !e.hopeless(items, s.Now) {
			n = min(n, e.servable(items, s.Now, func(id string) int64 { return stock[id] }))
		}
		if n > 0 {
			plan = append(plan, StrandRead{strand, int(n) + 1}) // the last shows where reading stopped
		}
	}
	slices.SortFunc(plan, func(a, b StrandRead) int {
		return cmp.Or(cmp.Compare(s.Line[a.Strand].First, s.Line[b.Strand].First), cmp.Compare(a.Strand, b.Strand))
	})
	return plan[:min(len(plan), maxStrands)]
}

// hopeless reports whether waiting for items has become pointless.
func (e *Event) hopeless(items Basket, now time.Time) bool {
	return slices.ContainsFunc(items, func(item Item) bool {
		t := e.tickets[item.Ticket]
		return t == nil || reached(e.saleEnd(t), now)
	})
}

// A Nominee is a queued order that is put forward for a decision.
type Nominee struct {
	Spot
	User  string
	Items Basket
}

// A Turn is the part of the line that one batch serves.
type Turn struct {
	// Commands go before the batch's own.
	Commands []Command
	// unread has, for each strand that was read, the first position that was not.
	unread map[Strand]int64
}

// NewTurn picks the earliest of the orders that plan found, which are in order within
// each strand. If there is room it adds overdue waiters, which need a result even if
// they don't fit.
func NewTurn(plan []StrandRead, found, overdue []Nominee) *Turn {
	turn := &Turn{unread: make(map[Strand]int64, len(plan))}
	left := make(map[Strand]int, len(plan))
	for _, read := range plan {
		turn.unread[read.Strand], left[read.Strand] = math.MaxInt64, read.Limit-1
	}
	byPosition := func(a, b Nominee) int { return a.compare(b.Spot) }
	var chosen []Nominee
	for _, n := range slices.SortedFunc(slices.Values(found), byPosition) {
		if left[n.Strand]--; left[n.Strand] >= 0 && len(chosen) < maxNominees {
			chosen = append(chosen, n)
		} else {
			turn.unread[n.Strand] = min(turn.unread[n.Strand], n.Position)
		}
	}
	chosen = append(chosen, overdue[:min(len(overdue), max(maxNominees/4, maxNominees-len(chosen)))]...)
	slices.SortFunc(chosen, byPosition)
	for _, n := range slices.CompactFunc(chosen, func(a, b Nominee) bool { return a.Reservation == b.Reservation }) {
		turn.Commands = append(turn.Commands, serve{n})
	}
	return turn
}

// A rival is a strand with orders that the batch has not been shown.
type rival struct {
	items Basket
	from  int64
}

func rivals(s *Snapshot) []rival {
	var list []rival
	for strand, span := range s.Line {
		from := span.First
		if s.Turn != nil {
			// Orders that joined since the turn was read came after the batch's calls.
			from = max(from, s.Turn.unread[strand])
		}
		list = append(list, rival{strand.basket(), from})
	}
	return list
}

// behind reports whether an order at position would take stock that an earlier one,
// unseen by this batch, could have.
func (d *decider) behind(items Basket, position int64) bool {
	return slices.ContainsFunc(d.rivals, func(r rival) bool {
		return r.from < position && d.event.competes(r.items, items) &&
			(len(r.items) == 0 || d.event.servable(r.items, d.Now, d.tally.leftOrUnknown) > 0)
	})
}

// Places estimates where orders stand, from one reading of the line.
type Places struct {
	event     *Event
	now       time.Time
	positions map[Strand][]int64
}

// NewPlaces takes each strand's positions in order.
func NewPlaces(e *Event, now time.Time, positions map[Strand][]int64) *Places {
	return &Places{e, now, positions}
}

// Len returns how many were in line.
func (p *Places) Len() (n int) {
	for _, positions := range p.positions {
		n += len(positions)
	}
	return n
}

// Of returns 1 plus the number of earlier orders that may want the same stock, or 0
// for an order that is not queued. Before a shuffled opening all count as earlier:
// a true place would let a buyer cancel and draw again.
func (p *Places) Of(r *Reservation) int64 {
	if r.State != Queued {
		return 0
	}
	hidden := p.event.shuffles(r.Items, p.now)
	var ahead int64
	for strand, positions := range p.positions {
		if !p.event.competes(strand.basket(), r.Items) {
			continue
		}
		n, listed := slices.BinarySearch(positions, r.Position)
		if hidden {
			if n = len(positions); listed {
				n--
			}
		}
		ahead += int64(n)
	}
	return ahead + 1
}
