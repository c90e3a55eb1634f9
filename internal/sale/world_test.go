package sale_test

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/audit"
	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/shard"
)

// A world stores what the rules write, and shows them only what they ask to read.
// It has one writer, so it fails the test wherever a guard of the database would trip.
type world struct {
	t   require.TestingT
	now time.Time

	record       event.Record
	stock        map[string]int64
	ledger       []event.Entry
	allowances   map[sale.AllowanceKey]int64
	reservations map[string]*sale.Reservation
	returns      map[sale.ReturnKey]*sale.Return
}

func newWorld(t require.TestingT, now time.Time) *world {
	return &world{
		t: t, now: now, record: event.Record{ID: "e"},
		allowances:   make(map[sale.AllowanceKey]int64),
		reservations: make(map[string]*sale.Reservation),
		returns:      make(map[sale.ReturnKey]*sale.Return),
	}
}

func (w *world) edit(change func(*event.Draft) error) (*event.Draft, error) {
	d := event.NewDraft(w.record, w.stock, w.now)
	if err := change(d); err != nil || !d.Changed() {
		return d, err
	}
	d.Revision++
	w.record, w.stock, w.ledger = d.Record, d.Stock, append(w.ledger, d.Ledger...)
	return d, nil
}

func (w *world) apply(settings event.Settings) (*event.Draft, error) {
	want := &event.Declaration{ID: "e", Settings: settings}
	require.NoError(w.t, want.Validate())
	return w.edit(func(d *event.Draft) error {
		usage, redefined := make(event.Usage), d.Redefined(want)
		for key, used := range w.allowances {
			if key.Period == 0 && slices.Contains(redefined, key.Scope) {
				usage[key.Scope] += used
			}
		}
		return d.Apply(want, usage)
	})
}

// moveTo sets the clock, and performs the releases that are then due.
func (w *world) moveTo(now time.Time) {
	w.now = now
	due := event.NewEvent(w.record).ReleaseDue(now)
	d, _ := w.edit(func(d *event.Draft) error {
		d.ReleaseDue()
		return nil
	})
	require.Equal(w.t, due, d.Fenced, "the event and its draft agree on what is due")
}

// batch decides and commits commands once.
func (w *world) batch(commands ...sale.Command) ([]sale.Outcome, sale.Writes) {
	e := event.NewEvent(w.record)
	d := sale.Decide(e, w.read(sale.QueryFor(e, commands)), commands)
	w.requireDeclared(commands, d.Writes)
	w.commit(d.Writes)
	return d.Outcomes, d.Writes
}

// requireDeclared fails if a batch changes a reservation, or raises an allowance, that is not
// among its commands' keys. The scheduler could not keep such a change from conflicting.
func (w *world) requireDeclared(commands []sale.Command, writes sale.Writes) {
	var keys []sale.Key
	for _, c := range commands {
		keys = append(keys, c.Keys()...)
	}
	for _, r := range writes.Reservations {
		require.Contains(w.t, keys, sale.Key{Kind: sale.ReservationKey, ID: r.ID})
	}
	for _, c := range writes.Allowances {
		if c.Units > 0 {
			require.Contains(w.t, keys, sale.Key{Kind: sale.UserKey, ID: c.User})
		}
	}
}

func (w *world) read(q sale.Query) *sale.Snapshot {
	s := &sale.Snapshot{
		Now: w.now, Stock: make(map[string][]shard.Row), Allowances: make(map[string][]sale.Allowance),
		Reservations: make(map[string]*sale.Reservation), Returns: make(map[sale.ReturnKey]*sale.Return),
	}
	for _, id := range q.Resources {
		s.Stock[id] = shard.Split(w.stock[id], 3)
	}
	for key, used := range w.allowances {
		if slices.Contains(q.Users, key.User) {
			s.Allowances[key.User] = append(s.Allowances[key.User], sale.Allowance{AllowanceKey: key, Used: used})
		}
	}
	for _, id := range q.Reservations {
		s.Reservations[id] = w.reservations[id]
	}
	for _, key := range q.Returns {
		s.Returns[key] = w.returns[key]
	}
	return s
}

func (w *world) commit(writes sale.Writes) {
	require.True(w.t, slices.IsSortedFunc(writes.Reservations, func(a, b *sale.Reservation) int { return cmp.Compare(a.ID, b.ID) }))
	require.True(w.t, slices.IsSortedFunc(writes.Stock, func(a, b sale.StockChange) int { return cmp.Compare(a.Resource, b.Resource) }))
	require.True(w.t, slices.IsSortedFunc(writes.Allowances, func(a, b sale.AllowanceChange) int {
		return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.Scope, b.Scope), cmp.Compare(a.Period, b.Period))
	}))
	for _, r := range writes.Reservations {
		require.Equal(w.t, cmp.Or(w.reservations[r.ID], &sale.Reservation{}).Version+1, r.Version)
		w.reservations[r.ID] = r
	}
	for _, r := range writes.Returns {
		require.NotContains(w.t, w.returns, r.ReturnKey)
		w.returns[r.ReturnKey] = r
	}
	for _, c := range writes.Allowances {
		w.allowances[c.AllowanceKey] += c.Units
		if c.Units > 0 && c.Cap != 0 {
			require.LessOrEqual(w.t, w.allowances[c.AllowanceKey], c.Cap)
		}
	}
	for _, c := range writes.Stock {
		w.stock[c.Resource] += c.Units
		require.GreaterOrEqual(w.t, w.stock[c.Resource], int64(0))
	}
	w.ledger = append(w.ledger, writes.Ledger...)
}

func (w *world) audit() audit.Report {
	e := event.NewEvent(w.record)
	auditor, users := audit.NewAuditor(e), make(map[string]bool)
	for _, r := range w.reservations {
		users[r.User] = true
	}
	for _, user := range slices.Sorted(maps.Keys(users)) {
		for key, used := range w.allowances {
			if key.User == user {
				auditor.Allowance(sale.Allowance{AllowanceKey: key, Used: used})
			}
		}
		for _, r := range w.reservations {
			if r.User == user {
				returns := slices.Collect(maps.Values(w.returns))
				auditor.Reservation(r, slices.DeleteFunc(returns, func(ret *sale.Return) bool { return ret.Reservation != r.ID }))
			}
		}
	}
	books := audit.Books{Stock: make(map[string]audit.StockSummary), Ledger: w.ledger, Returns: int64(len(w.returns))}
	books.Feed.Heads = 1
	for id, rows := range e.Resources() {
		books.Stock[id] = audit.StockSummary{Remaining: w.stock[id], Rows: rows}
	}
	return auditor.Finish(books)
}
