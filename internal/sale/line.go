package sale

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stockshard/stockshard/internal/event"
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

func (s Spot) Compare(other Spot) int {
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

// onSale reports whether nothing but stock keeps a strand waiting.
func onSale(e *event.Event, items Basket, now time.Time) bool {
	return checkTickets(e, items) == nil && checkOpen(e, items, now) == nil
}

// A demand is the units that a basket takes from each resource. That of the NoWait
// strand is nil, as its orders may want anything.
type demand map[string]int64

func demandOf(e *event.Event, items Basket) demand {
	if len(items) == 0 {
		return nil
	}
	d := make(demand, len(items))
	for _, item := range items {
		if t := e.Ticket(item.Ticket); t != nil {
			for id, units := range t.Resources {
				d[id] += units * item.Quantity
			}
		}
	}
	return d
}

// times returns how often the demand could be met from the stock that is left.
func (d demand) times(left func(resource string) int64) int64 {
	n := int64(math.MaxInt64)
	for id, units := range d {
		n = min(n, left(id)/units)
	}
	return n
}

// competes reports whether a strand's demand may be for the same stock as an order's.
func (d demand) competes(order demand) bool {
	for id := range d {
		if order[id] > 0 {
			return true
		}
	}
	return d == nil
}

const (
	// maxNominees and maxStrands bound one turn of the line.
	maxNominees = 512
	maxStrands  = 128
	// A strand is read this far even if fewer fit, as the first may be refused or damaged.
	minNominees = 8
)

// A StrandRead asks for the first Limit orders of a strand.
type StrandRead struct {
	Strand Strand
	Limit  int
}

// PlanTurn says which strands can be acted on, given a snapshot with the line and
// all stock.
func PlanTurn(e *event.Event, s *Snapshot) []StrandRead {
	stock := s.Totals()
	var plan []StrandRead
	for strand := range s.Line {
		n, items := int64(maxNominees), strand.basket()
		if strand != NoWait && !hopeless(e, items, s.Now) {
			n = min(n, demandOf(e, items).times(func(id string) int64 { return stock[id] }))
			if n == 0 || !onSale(e, items, s.Now) {
				continue
			}
		}
		plan = append(plan, StrandRead{strand, int(n)})
	}
	slices.SortFunc(plan, func(a, b StrandRead) int {
		return cmp.Or(cmp.Compare(s.Line[a.Strand].First, s.Line[b.Strand].First), cmp.Compare(a.Strand, b.Strand))
	})
	plan = plan[:min(len(plan), maxStrands)]
	for i := range plan {
		// A strand shares the turn with those that start before it. One more order
		// shows where reading stopped.
		plan[i].Limit = max(minNominees, min(plan[i].Limit, maxNominees/(i+1))) + 1
	}
	return plan
}

// hopeless reports whether waiting for items has become pointless.
func hopeless(e *event.Event, items Basket, now time.Time) bool {
	return slices.ContainsFunc(items, func(item Item) bool {
		t := e.Ticket(item.Ticket)
		return t == nil || e.ClosedAt(t, now)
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
	byPosition := func(a, b Nominee) int { return a.Compare(b.Spot) }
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

// A rival stands for orders, from a position on, that the batch leaves undecided.
type rival struct {
	demand demand
	from   int64
}

// rivals returns the strands with orders that the batch has not been shown.
func rivals(e *event.Event, s *Snapshot) []rival {
	var list []rival
	for strand, span := range s.Line {
		from := span.First
		if s.Turn != nil {
			// Orders that joined since the turn was read came after the batch's calls.
			from = max(from, s.Turn.unread[strand])
		}
		if items := strand.basket(); strand == NoWait || onSale(e, items, s.Now) {
			list = append(list, rival{demandOf(e, items), from})
		}
	}
	return list
}

// behind reports whether an order at position would take stock that an earlier one,
// undecided by this batch, could have.
func (d *decider) behind(items Basket, position int64) bool {
	if len(d.rivals) == 0 {
		return false
	}
	order := demandOf(d.event, items)
	return slices.ContainsFunc(d.rivals, func(r rival) bool {
		return r.from < position && r.demand.competes(order) && r.demand.times(d.tally.leftOrUnknown) > 0
	})
}

// Places estimates where orders stand, from one reading of the line.
type Places struct {
	event   *event.Event
	now     time.Time
	strands []strandPlaces
}

type strandPlaces struct {
	demand    demand
	positions []int64
}

// NewPlaces takes each strand's positions in order.
func NewPlaces(e *event.Event, now time.Time, positions map[Strand][]int64) *Places {
	p := &Places{event: e, now: now}
	for strand, list := range positions {
		p.strands = append(p.strands, strandPlaces{demandOf(e, strand.basket()), list})
	}
	return p
}

// Len returns how many were in line.
func (p *Places) Len() (n int) {
	for _, strand := range p.strands {
		n += len(strand.positions)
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
	hidden, order := shuffles(p.event, r.Items, p.now), demandOf(p.event, r.Items)
	var ahead int64
	for _, strand := range p.strands {
		if !strand.demand.competes(order) {
			continue
		}
		n, listed := slices.BinarySearch(strand.positions, r.Position)
		if hidden {
			if n = len(strand.positions); listed {
				n--
			}
		}
		ahead += int64(n)
	}
	return ahead + 1
}
