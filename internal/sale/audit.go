package sale

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

const (
	maxProblems = 100
	// maxAllowanceFixes keeps a repair's transaction short. Repairs go in rounds.
	maxAllowanceFixes = 2000
)

// A Balance accounts for every unit of a ticket or pool.
type Balance struct {
	ID                                      string
	Released, Available, Held, Sold, Lapsed int64
}

// A Report is the result of an audit.
type Report struct {
	Tickets, Pools []Balance
	Problems       []string
	Drift          Drift
}

// Drift is what must be added to each counter to make it agree with the
// reservations. Orders don't change it, so it can be applied during a sale.
type Drift struct {
	Revision     int64            // of the event that was audited
	Stock        map[string]int64 // has an entry, maybe 0, for each resource whose rows are wrong
	Ledger       []Entry
	Allowances   []AllowanceChange // sorted
	Joined, Left []Spot
	Feed         FeedDrift
}

// Empty reports whether a repair has nothing to do.
func (d *Drift) Empty() bool {
	return len(d.Stock)+len(d.Ledger)+len(d.Allowances)+len(d.Joined)+len(d.Left) == 0 && !d.Feed.Wrong
}

// Books are an event's counters, as stored.
type Books struct {
	Stock   map[string]StockSummary
	Ledger  []Entry // may be summed by resource and kind
	Returns int64   // how many are stored
	Feed    FeedSummary
}

// A StockSummary describes the rows of one resource.
type StockSummary struct {
	Remaining int64
	Rows      int
	Stray     int // rows with a number or fence that they should not have
}

// An Auditor recounts an event. It is fed all reservations and allowances of one
// snapshot, grouped by user, and needs memory for one user at a time.
type Auditor struct {
	event    *Event
	report   Report
	problems int

	held, sold, closed map[string]int64 // closed is held or sold from a closed day
	returns            int64
	line               map[Spot]bool // entries whose reservations have not come yet

	user            string
	counted, stored map[AllowanceKey]int64
}

// NewAuditor starts an audit.
func NewAuditor(e *Event) *Auditor {
	return &Auditor{
		event:   e,
		report:  Report{Drift: Drift{Revision: e.Revision, Stock: make(map[string]int64)}},
		held:    make(map[string]int64),
		sold:    make(map[string]int64),
		closed:  make(map[string]int64),
		counted: make(map[AllowanceKey]int64),
		stored:  make(map[AllowanceKey]int64),
	}
}

func (a *Auditor) problem(format string, args ...any) {
	if a.problems++; a.problems <= maxProblems {
		a.report.Problems = append(a.report.Problems, fmt.Sprintf(format, args...))
	}
}

// Reservation counts a reservation, given its returns.
func (a *Auditor) Reservation(r *Reservation, returns []*Return) {
	a.turnTo(r.User)
	a.returns += int64(len(returns))
	if !a.event.sound(r) {
		a.problem("reservation %q: its items are unreadable, impossible or for an unknown ticket", r.ID)
		return
	}
	a.checkState(r, returns)
	if r.State == Queued {
		a.countQueued(r)
	}
	if !r.live() {
		return
	}
	taken := a.sold
	if r.State == Held {
		taken = a.held
	}
	for _, item := range r.Items.kept() {
		ticket := a.event.tickets[item.Ticket]
		taken[ticket.ID] += item.Quantity
		for _, draw := range ticket.Draws {
			taken[draw.Pool] += item.Quantity * draw.Units
		}
		if a.event.closed(item) {
			a.closed[ticket.ID] += item.Quantity
		}
		for key := range item.allowances(r.User) {
			a.counted[key] += item.Quantity
		}
	}
}

func (a *Auditor) checkState(r *Reservation, returns []*Return) {
	sold := r.State == Confirmed || r.State == Returned
	if sold == r.ConfirmTime.IsZero() || (!sold && len(returns) > 0) || (sold && (r.State == Returned) != (len(r.Items.kept()) == 0)) {
		a.problem("reservation %q: the state %s contradicts its confirm time or its returns", r.ID, r.State)
	}
	for _, item := range r.Items {
		var recorded int64
		for _, ret := range returns {
			recorded += cmp.Or(ret.Items.find(item.Ticket), &Item{}).Quantity
		}
		if recorded != item.Returned {
			a.problem("reservation %q: %d of ticket %s are marked returned, but its returns add up to %d", r.ID, item.Returned, item.Ticket, recorded)
		}
	}
}

// Allowance notes a stored allowance.
func (a *Auditor) Allowance(stored Allowance) {
	a.turnTo(stored.User)
	if stored.Scope != EventScope { // whose count means nothing by itself
		a.stored[stored.AllowanceKey] = stored.Used
	}
}

func (a *Auditor) turnTo(user string) {
	if user != a.user {
		a.closeUser()
		a.user = user
	}
}

func (a *Auditor) closeUser() {
	var wrong []AllowanceKey
	for key, n := range a.stored {
		if _, ok := a.counted[key]; !ok && n != 0 {
			wrong = append(wrong, key)
		}
	}
	for key, n := range a.counted {
		if n != a.stored[key] {
			wrong = append(wrong, key)
		}
	}
	slices.SortFunc(wrong, AllowanceKey.compare)
	for _, key := range wrong {
		scope := "ticket " + key.Scope
		if key.Scope == QueueScope {
			scope = "queued orders"
		} else if key.Period != 0 {
			scope += " on " + key.Period.String()
		}
		a.problem("user %q: the allowance for %s counts %d, but reservations add up to %d", key.User, scope, a.stored[key], a.counted[key])
		if drift := &a.report.Drift; len(drift.Allowances) < maxAllowanceFixes {
			drift.Allowances = append(drift.Allowances, AllowanceChange{AllowanceKey: key, Units: a.counted[key] - a.stored[key]})
		}
	}
	clear(a.counted)
	clear(a.stored)
}

// Finish compares the recount with the books.
func (a *Auditor) Finish(books Books) Report {
	a.closeUser()
	a.checkLineAndFeed(books.Feed)
	if books.Returns != a.returns {
		a.problem("%d returns are stored, but reservations account for %d", books.Returns, a.returns)
	}
	// Stock comes first in the list: it matters most, and the list may be cut.
	earlier, count := a.report.Problems, a.problems
	a.report.Problems, a.problems = nil, 0
	a.balanceAll(books)
	a.report.Problems = append(a.report.Problems, earlier...)
	if hidden := count + a.problems - len(a.report.Problems); hidden > 0 {
		a.report.Problems = append(a.report.Problems, fmt.Sprintf("and %d more problems", hidden))
	}
	return a.report
}

func (a *Auditor) balanceAll(books Books) {
	ledger := make(map[string]Balance)
	for _, e := range books.Ledger {
		b := ledger[e.Resource]
		if e.Kind == LapseEntry {
			b.Lapsed += e.Units
		} else {
			b.Released += e.Units
		}
		ledger[e.Resource] = b
	}
	for _, t := range a.event.Tickets {
		if t.HasStock() {
			a.report.Tickets = append(a.report.Tickets, a.balance(t.ID, books.Stock[t.ID], ledger[t.ID]))
			continue
		}
		b := Balance{ID: t.ID, Held: a.held[t.ID], Sold: a.sold[t.ID]}
		b.Available, _ = t.available(func(id string) int64 { return books.Stock[id].Remaining })
		b.Released = b.Available + b.Held + b.Sold
		a.report.Tickets = append(a.report.Tickets, b)
	}
	for _, p := range a.event.Pools {
		a.report.Pools = append(a.report.Pools, a.balance(p.ID, books.Stock[p.ID], ledger[p.ID]))
	}

	ids := slices.AppendSeq(slices.Collect(maps.Keys(ledger)), maps.Keys(books.Stock))
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		if a.event.ShardCount(id) == 0 {
			a.checkRows(id, id, books.Stock[id])
			a.checkLedger(id, ledger[id], Balance{ID: id})
		}
	}
}

// balance checks a resource's stock and ledger, each against what the settings and
// the reservations imply, so that a repair knows which of them is wrong.
func (a *Auditor) balance(id string, stock StockSummary, ledger Balance) Balance {
	from, capacity := a.event.stockOf(id)
	name, progress := from.kind()+" "+id, a.event.Releases[id]
	want := Balance{
		ID: id, Released: capacity + progress.Released,
		Held: a.held[id], Sold: a.sold[id], Lapsed: progress.Closed - a.closed[id],
	}
	want.Available = want.Released - want.Held - want.Sold - want.Lapsed
	if over := -min(want.Available, want.Lapsed); over > 0 {
		a.problem("%s: oversold by %d", name, over)
	}
	if left := max(0, want.Available); stock.Remaining != left {
		a.problem("%s: stock rows hold %d, but %d released - %d held - %d sold - %d lapsed leaves %d",
			name, stock.Remaining, want.Released, want.Held, want.Sold, want.Lapsed, want.Available)
		a.report.Drift.Stock[id] = want.Available - stock.Remaining // a repair stops at zero
	}
	a.checkRows(name, id, stock)
	a.checkLedger(name, ledger, want)
	return Balance{ID: id, Released: ledger.Released, Available: stock.Remaining, Held: want.Held, Sold: want.Sold, Lapsed: ledger.Lapsed}
}

func (a *Auditor) checkRows(name, id string, stock StockSummary) {
	if want := a.event.ShardCount(id); stock.Rows != want || stock.Stray > 0 {
		a.problem("%s: expected %d stock rows, found %d, of which %d have a wrong number or fence", name, want, stock.Rows, stock.Stray)
		a.report.Drift.Stock[id] += 0
	}
}

func (a *Auditor) checkLedger(name string, got, want Balance) {
	drift := &a.report.Drift
	if got.Released != want.Released {
		a.problem("%s: the ledger has %d released, but the settings give %d", name, got.Released, want.Released)
		drift.Ledger = append(drift.Ledger, Entry{Resource: want.ID, Kind: CapacityEntry, Units: want.Released - got.Released})
	}
	if got.Lapsed != want.Lapsed {
		a.problem("%s: the ledger has %d lapsed, but closed days leave %d", name, got.Lapsed, want.Lapsed)
		drift.Ledger = append(drift.Ledger, Entry{Resource: want.ID, Kind: LapseEntry, Units: want.Lapsed - got.Lapsed})
	}
}

// Repair corrects the stock and the ledger, and notes the allowances that are
// corrected beside it. The draft must be at the drift's revision.
func (d *Draft) Repair(drift Drift) {
	for _, id := range slices.Sorted(maps.Keys(drift.Stock)) {
		before := d.Stock[id]
		d.Stock[id] = max(0, before+drift.Stock[id])
		if from, _ := d.stockOf(id); from == noStock {
			d.note("stock of %s: removed its rows", id)
		} else {
			d.note("stock of %s: rewrote its rows, %d -> %d", id, before, d.Stock[id])
		}
	}
	for _, e := range drift.Ledger {
		d.record(e)
		d.note("ledger of %s: appended %s %+d", e.Resource, e.Kind, e.Units)
	}
	if n := len(drift.Allowances); n > 0 {
		d.note("allowances: recounted %d", n)
	}
	if len(drift.Joined)+len(drift.Left) > 0 {
		d.note("line: added %d entries and removed %d", len(drift.Joined), len(drift.Left))
	}
	if drift.Feed.Wrong {
		d.note("change feed: kept the changes after %d, and rewrote its row in feeds", drift.Feed.Damaged)
	}
	d.Fenced = true
}
