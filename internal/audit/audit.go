// Package audit recounts an event from its reservations, and says which counters differ
// from the recount. It is pure: the store feeds it rows, and applies the repair.
package audit

import (
	"fmt"
	"slices"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/seat"
)

const (
	maxProblems = 100
	// maxFixes bounds each kind of row in a repair, which keeps its transaction short. Repairs go in rounds.
	maxFixes = 2000
)

// A Balance accounts for every unit of a ticket or pool.
type Balance struct {
	ID                                      string
	Released, Available, Held, Sold, Lapsed int64
	Share                                   int64 // the part of Available on a hot ticket's share
	SetAside                                int64 // the part of Available that is in holdbacks
	// PoolsAllow is nil unless a ticket has no stock of its own. It is then the most that its pools have released room for.
	PoolsAllow *int64
}

// A Report is the result of an audit.
type Report struct {
	Tickets, Pools []Balance
	Problems       []string
	Drift          Drift
}

// Books are an event's counters, as stored.
type Books struct {
	Stock    map[string]StockSummary
	Ledger   []event.Entry // may be summed by resource and kind
	Adjusted map[string]int64
	Seats    map[string][]seat.Word // in order
	Feed     FeedSummary
	// These count the stored rows.
	Returns, Amendments, CheckIns int64
}

// A StockSummary describes the rows of one resource.
type StockSummary struct {
	Remaining int64
	Share     int64 // the part of Remaining on a hot ticket's share
	Rows      int   // ordinary ones
	Stray     int   // rows with a number or fence that they should not have
}

// An Auditor recounts an event. It is fed all reservations and users' allowances of one snapshot, grouped
// by user, and then the serials and the other allowances. It needs memory for one user at a time, and for
// each issued ticket and used code.
type Auditor struct {
	event    *event.Event
	report   Report
	problems int
	// incomplete says that a reservation could not be counted. Nothing is then repaired, because a
	// repair would put that reservation's tickets on sale again.
	incomplete bool

	// These are by ticket or pool.
	held, sold, writtenOff map[string]int64
	closed                 map[string]int64 // held or sold from a closed day
	heldBack               map[string]int64 // by holdback: what has been taken from it, and has not gone back
	transferred, received  map[string]int64
	freeSeats              map[string]seat.Set

	returns, amendments, checkIns int64
	queue                         map[sale.QueueEntry]bool // the entries whose reservations have not been seen yet
	serials                       map[sale.Serial]string   // the owners of those whose rows have not been seen yet

	user          string
	users, others allowances
}

// NewAuditor starts an audit.
func NewAuditor(e *event.Event) *Auditor {
	freeSeats := make(map[string]seat.Set)
	for id, plan := range e.SeatPlans() {
		freeSeats[id] = slices.Clone(plan.Open)
	}
	return &Auditor{
		freeSeats:   freeSeats,
		event:       e,
		report:      Report{Drift: Drift{Revision: e.Revision, Stock: make(map[string]int64), Seats: make(map[string]SeatDrift)}},
		held:        make(map[string]int64),
		sold:        make(map[string]int64),
		writtenOff:  make(map[string]int64),
		heldBack:    make(map[string]int64),
		closed:      make(map[string]int64),
		transferred: make(map[string]int64),
		received:    make(map[string]int64),
		serials:     make(map[sale.Serial]string),
		users:       make(allowances),
		others:      make(allowances),
	}
}

func (a *Auditor) problem(format string, args ...any) {
	a.problems++
	if a.problems <= maxProblems {
		a.report.Problems = append(a.report.Problems, fmt.Sprintf(format, args...))
	}
}

// Reservation counts a reservation.
func (a *Auditor) Reservation(r *sale.Reservation, records Records) {
	a.startUser(r.User)
	a.returns += int64(len(records.Returns))
	a.amendments += int64(len(records.Amendments))
	if r.Damaged(a.event) {
		a.problem("reservation %q: its items are unreadable, impossible or for an unknown ticket; "+
			"nothing is repaired until they are corrected", r.ID)
		a.incomplete = true
		return
	}
	a.checkRecords(r, records)
	a.countAllowances(r)
	a.countTransfers(r)
	a.countIssued(r)
	a.countSeats(r)
	if r.State == sale.Queued {
		a.countQueued(r)
	}
	for _, item := range r.Items {
		if ticket := a.event.Ticket(item.Ticket); ticket != nil {
			a.countItem(r, ticket, item)
		}
	}
}

func (a *Auditor) countItem(r *sale.Reservation, ticket *event.Ticket, item sale.Item) {
	taken, kept := a.sold, item.Kept()
	if r.State == sale.Held {
		taken = a.held
	} else if !r.Live() {
		kept = 0
	}
	taken[ticket.ID] += kept
	if item.Lapses(a.event) {
		a.closed[ticket.ID] += kept // All else of a closed day has lapsed, whether it was written off or not.
	} else {
		a.writtenOff[ticket.ID] += item.WrittenOff
	}
	for id, units := range ticket.Resources {
		if from := a.event.StockFor(id, item.Origin); from != id {
			a.heldBack[from] += (kept + item.WrittenOff) * units
		}
	}
	for _, draw := range ticket.Draws {
		taken[draw.Pool] += kept * draw.Units
		a.writtenOff[draw.Pool] += item.WrittenOff * draw.Units
	}
}

// Finish compares the recount with the books.
func (a *Auditor) Finish(books Books) Report {
	a.checkAllowances(a.users)
	a.checkAllowances(a.others)
	a.checkQueue()
	a.checkSerials()
	a.checkSeats(books.Seats)
	a.checkTransfers()
	a.checkFeed(books.Feed)
	a.checkCount("returns", books.Returns, a.returns)
	a.checkCount("amendments", books.Amendments, a.amendments)
	a.checkCount("check-ins", books.CheckIns, a.checkIns)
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

func (a *Auditor) checkCount(what string, stored, counted int64) {
	if stored != counted {
		a.problem("%d %s are stored, but reservations account for %d", stored, what, counted)
	}
}
