// Package audit recounts an event from its reservations, and says which counters differ
// from the recount. It is pure: the store feeds it rows, and applies the repair.
package audit

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/sale"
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
	Share                                   int64 // the part of Available on a hot ticket's share
}

// A Report is the result of an audit.
type Report struct {
	Tickets, Pools []Balance
	Problems       []string
	Drift          Drift
}

// Books are an event's counters, as stored.
type Books struct {
	Stock   map[string]StockSummary
	Ledger  []event.Entry // may be summed by resource and kind
	Returns int64         // how many are stored
	Feed    FeedSummary
}

// A StockSummary describes the rows of one resource.
type StockSummary struct {
	Remaining int64
	Share     int64 // the part of Remaining on a hot ticket's share
	Rows      int   // ordinary ones
	Stray     int   // rows with a number or fence that they should not have
}

// An Auditor recounts an event. It is fed all reservations and allowances of one
// snapshot, grouped by user, and needs memory for one user at a time.
type Auditor struct {
	event    *event.Event
	report   Report
	problems int
	// incomplete says that a reservation could not be counted. Nothing is then repaired, because a
	// repair would put that reservation's tickets on sale again.
	incomplete bool

	held, sold, closed map[string]int64 // closed is held or sold from a closed day
	returns            int64
	queue              map[sale.QueueEntry]bool // the entries whose reservations have not been seen yet

	user            string
	counted, stored map[sale.AllowanceKey]int64
}

// NewAuditor starts an audit.
func NewAuditor(e *event.Event) *Auditor {
	return &Auditor{
		event:   e,
		report:  Report{Drift: Drift{Revision: e.Revision, Stock: make(map[string]int64)}},
		held:    make(map[string]int64),
		sold:    make(map[string]int64),
		closed:  make(map[string]int64),
		counted: make(map[sale.AllowanceKey]int64),
		stored:  make(map[sale.AllowanceKey]int64),
	}
}

func (a *Auditor) problem(format string, args ...any) {
	a.problems++
	if a.problems <= maxProblems {
		a.report.Problems = append(a.report.Problems, fmt.Sprintf(format, args...))
	}
}

// Reservation counts a reservation, given its returns.
func (a *Auditor) Reservation(r *sale.Reservation, returns []*sale.Return) {
	a.startUser(r.User)
	a.returns += int64(len(returns))
	if r.Damaged(a.event) {
		a.problem("reservation %q: its items are unreadable, impossible or for an unknown ticket; "+
			"nothing is repaired until they are corrected", r.ID)
		a.incomplete = true
		return
	}
	a.checkState(r, returns)
	if r.State == sale.Queued {
		a.countQueued(r)
	}
	if !r.Live() {
		return
	}
	taken := a.sold
	if r.State == sale.Held {
		taken = a.held
	}
	for _, item := range r.Items.Kept() {
		ticket := a.event.Ticket(item.Ticket)
		taken[ticket.ID] += item.Quantity
		for _, draw := range ticket.Draws {
			taken[draw.Pool] += item.Quantity * draw.Units
		}
		if item.Lapses(a.event) {
			a.closed[ticket.ID] += item.Quantity
		}
		for key := range item.Allowances(r.User) {
			a.counted[key] += item.Quantity
		}
	}
}

func (a *Auditor) checkState(r *sale.Reservation, returns []*sale.Return) {
	sold := r.State == sale.Confirmed || r.State == sale.Returned
	if sold == r.ConfirmTime.IsZero() || (!sold && len(returns) > 0) || (sold && (r.State == sale.Returned) != (len(r.Items.Kept()) == 0)) {
		a.problem("reservation %q: the state %s contradicts its confirm time or its returns", r.ID, r.State)
	}
	foreign := func(item sale.Item) bool { return item.Quantity < 1 || r.Items.Find(item.Ticket) == nil }
	for _, ret := range returns {
		if len(ret.Items) == 0 || slices.ContainsFunc(ret.Items, foreign) {
			a.problem("reservation %q: the items of return %q are unreadable, or not the reservation's", r.ID, ret.ID)
		}
	}
	for _, item := range r.Items {
		var recorded int64
		for _, ret := range returns {
			recorded += cmp.Or(ret.Items.Find(item.Ticket), &sale.Item{}).Quantity
		}
		if recorded != item.Returned {
			a.problem("reservation %q: %d of ticket %s are marked returned, but its returns add up to %d",
				r.ID, item.Returned, item.Ticket, recorded)
		}
	}
}

// Allowance notes a stored allowance.
func (a *Auditor) Allowance(stored sale.Allowance) {
	a.startUser(stored.User)
	if stored.Scope != sale.EventScope { // That scope's count is only a guard, and can't be recounted.
		a.stored[stored.AllowanceKey] = stored.Used
	}
}

func (a *Auditor) startUser(user string) {
	if user != a.user {
		a.closeUser()
		a.user = user
	}
}

func (a *Auditor) closeUser() {
	var wrong []sale.AllowanceKey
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
	slices.SortFunc(wrong, sale.AllowanceKey.Compare)
	for _, key := range wrong {
		scope := "ticket " + key.Scope
		if key.Scope == sale.QueueScope {
			scope = "queued orders"
		} else if key.Period != 0 {
			scope += " on " + key.Period.String()
		}
		a.problem("user %q: the allowance for %s counts %d, but reservations add up to %d", key.User, scope, a.stored[key], a.counted[key])
		if drift := &a.report.Drift; len(drift.Allowances) < maxAllowanceFixes {
			drift.Allowances = append(drift.Allowances, sale.AllowanceChange{AllowanceKey: key, Units: a.counted[key] - a.stored[key]})
		}
	}
	clear(a.counted)
	clear(a.stored)
}

// Finish compares the recount with the books.
func (a *Auditor) Finish(books Books) Report {
	a.closeUser()
	a.checkQueue()
	a.checkFeed(books.Feed)
	if books.Returns != a.returns {
		a.problem("%d returns are stored, but reservations account for %d", books.Returns, a.returns)
	}
	// Problems with stock are listed first, because they matter most and the list may be cut short.
	earlier, count := a.report.Problems, a.problems
	a.report.Problems, a.problems = nil, 0
	a.balanceAll(books)
	a.report.Problems = append(a.report.Problems, earlier...)
	if hidden := count + a.problems - len(a.report.Problems); hidden > 0 {
		a.report.Problems = append(a.report.Problems, fmt.Sprintf("and %d more problems", hidden))
	}
	if a.incomplete {
		a.report.Drift = Drift{}
	}
	return a.report
}
