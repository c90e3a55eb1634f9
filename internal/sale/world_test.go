package sale_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/audit"
	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/seat"
	"github.com/stockshard/stockshard/shard"
)

// A world stores what the rules write, and shows them only what they ask to read.
// It has one writer, so it fails the test wherever a guard of the database would trip.
type world struct {
	t   require.TestingT
	now time.Time

	record       event.Record
	stock        map[string]int64
	adjusted     map[string]int64
	codes        map[sale.Code]sale.CodeRecord
	seats        map[string][]seat.Word
	ledger       []event.Entry
	allowances   map[sale.AllowanceKey]int64
	reservations map[string]*sale.Reservation
	returns      map[sale.RequestKey]*sale.Return
	amendments   map[sale.RequestKey]*sale.Amendment
	serials      map[sale.Serial]string
	checkIns     map[string]sale.CheckIn
	lastSerial   int
}

func newWorld(t require.TestingT, now time.Time) *world {
	return &world{
		t: t, now: now, record: event.Record{ID: "e"},
		adjusted:     make(map[string]int64),
		codes:        make(map[sale.Code]sale.CodeRecord),
		allowances:   make(map[sale.AllowanceKey]int64),
		reservations: make(map[string]*sale.Reservation),
		returns:      make(map[sale.RequestKey]*sale.Return),
		amendments:   make(map[sale.RequestKey]*sale.Amendment),
		serials:      make(map[sale.Serial]string),
		checkIns:     make(map[string]sale.CheckIn),
	}
}

func (w *world) counts() event.Counts { return event.Counts{Left: w.stock, Adjusted: w.adjusted} }

func (w *world) availability(now time.Time) []event.Availability {
	return event.NewEvent(w.record).Availability(w.counts(), now)
}

func (w *world) edit(change func(*event.Draft) error) (*event.Draft, error) {
	d := event.NewDraft(w.record, w.counts(), w.now)
	d.Unlocked = event.NewestFormat
	maps.Copy(d.Seats, w.seats)
	if err := change(d); err != nil || !d.Changed() {
		return d, err
	}
	d.Revision++
	w.record, w.stock, w.ledger = d.Record, d.Stock, append(w.ledger, d.Ledger...)
	w.seats = d.Seats
	for _, id := range d.Unadjusted {
		delete(w.adjusted, id)
	}
	for _, entry := range d.Ledger {
		if entry.Kind == event.AdjustEntry {
			w.adjusted[entry.Resource] += entry.Units
		}
	}
	return d, nil
}

func (w *world) apply(settings event.Settings) (*event.Draft, error) {
	want := &event.Declaration{ID: "e", Settings: settings}
	require.NoError(w.t, want.Validate())
	return w.edit(func(d *event.Draft) error {
		usage := make(event.Usage)
		for _, r := range w.reservations {
			for _, item := range r.Items {
				if use := usage[item.Ticket]; slices.Contains(d.Redefined(want), item.Ticket) {
					if r.Live() {
						use.Taken += item.Kept()
					}
					use.WrittenOff += item.WrittenOff
					usage[item.Ticket] = use
				}
			}
		}
		return cmp.Or(d.Apply(want, usage), d.Upgrade(event.NewestFormat))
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
			kind := []sale.KeyKind{
				sale.UserSubject: sale.UserKey, sale.HolderSubject: sale.HolderKey, sale.CodeSubject: sale.CodeKey,
			}[c.Subject.Kind]
			require.Contains(w.t, keys, sale.Key{Kind: kind, ID: c.Subject.ID})
		}
	}
}

func (w *world) read(q sale.Query) *sale.Snapshot {
	s := &sale.Snapshot{
		Now: w.now, Stock: make(map[string][]shard.Row), Allowances: make(map[sale.Subject][]sale.Allowance),
		Reservations: only(w.reservations, q.Reservations), Returns: only(w.returns,
			q.Returns), Amendments: only(w.amendments, q.Amendments),
		Serials: make(map[sale.Serial]string), CheckIns: only(w.checkIns, q.CheckIns),
		NewSerial: func() sale.Serial {
			w.lastSerial++
			return sale.Serial(fmt.Sprint("S", w.lastSerial))
		},
	}
	for _, id := range q.Resources {
		s.Stock[id] = shard.Split(w.stock[id], 3)
	}
	for key, used := range w.allowances {
		ids := [][]string{sale.UserSubject: q.Users, sale.HolderSubject: q.Holders, sale.CodeSubject: q.Codes}[key.Subject.Kind]
		if slices.Contains(ids, key.Subject.ID) {
			s.Allowances[key.Subject] = append(s.Allowances[key.Subject], sale.Allowance{AllowanceKey: key, Used: used})
		}
	}
	s.Seats = only(w.seats, q.Seats)
	s.Codes = maps.Clone(w.codes)
	maps.DeleteFunc(s.Codes, func(code sale.Code, _ sale.CodeRecord) bool { return !slices.Contains(q.Codes, string(code)) })
	for serial, owner := range w.serials {
		if slices.Contains(q.Serials, string(serial)) {
			s.Serials[serial] = owner
		}
	}
	return s
}

func only[K comparable, V any](all map[K]V, keys []K) map[K]V {
	some := maps.Clone(all)
	maps.DeleteFunc(some, func(key K, _ V) bool { return !slices.Contains(keys, key) })
	return some
}

// insert stands in for a table's primary key.
func insert[K comparable, V any](t require.TestingT, table map[K]V, key K, row V) {
	require.NotContains(t, table, key)
	table[key] = row
}

func (w *world) commit(writes sale.Writes) {
	require.True(w.t, slices.IsSortedFunc(writes.Reservations, func(a, b *sale.Reservation) int { return cmp.Compare(a.ID, b.ID) }))
	require.True(w.t, slices.IsSortedFunc(writes.Stock, func(a, b sale.StockChange) int { return cmp.Compare(a.Resource, b.Resource) }))
	require.True(w.t, slices.IsSortedFunc(writes.Allowances, func(a, b sale.AllowanceChange) int { return a.Compare(b.AllowanceKey) }))
	for _, r := range writes.Reservations {
		require.Equal(w.t, cmp.Or(w.reservations[r.ID], &sale.Reservation{}).Version+1, r.Version)
		w.reservations[r.ID] = r
	}
	w.commitRecords(writes)
	for _, c := range writes.Seats {
		free := event.NewEvent(w.record).SeatPlans()[c.Resource].SetOf(w.seats[c.Resource])
		require.Zero(w.t, c.Taken.Without(free).Len()+c.Given.And(free).Len())
		w.seats[c.Resource] = free.Without(c.Taken).Or(c.Given).Words()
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

func (w *world) commitRecords(writes sale.Writes) {
	for _, r := range writes.Returns {
		insert(w.t, w.returns, r.RequestKey, r)
	}
	for _, a := range writes.Amendments {
		insert(w.t, w.amendments, a.RequestKey, a)
	}
	for _, owner := range writes.Serials {
		insert(w.t, w.serials, owner.Serial, owner.Reservation)
	}
	for _, c := range writes.CheckIns {
		insert(w.t, w.checkIns, c.ID, c.CheckIn)
	}
	for _, id := range writes.Purged {
		delete(w.reservations, id)
		maps.DeleteFunc(w.amendments, func(key sale.RequestKey, _ *sale.Amendment) bool { return key.Reservation == id })
	}
}

func (w *world) audit() audit.Report {
	e := event.NewEvent(w.record)
	auditor, users := audit.NewAuditor(e), make(map[string]bool)
	for _, r := range w.reservations {
		users[r.User] = true
	}
	for _, user := range slices.Sorted(maps.Keys(users)) {
		for key, used := range w.allowances {
			if key.Subject == sale.User(user) {
				auditor.Allowance(sale.Allowance{AllowanceKey: key, Used: used})
			}
		}
		for _, r := range w.reservations {
			if r.User == user {
				auditor.Reservation(r, audit.Records{Returns: recordsOf(w.returns, r.ID), Amendments: recordsOf(w.amendments, r.ID)})
			}
		}
	}
	for key, used := range w.allowances {
		if key.Subject.Kind != sale.UserSubject {
			auditor.OtherAllowance(sale.Allowance{AllowanceKey: key, Used: used})
		}
	}
	for serial, owner := range w.serials {
		auditor.Serial(sale.SerialOwner{Serial: serial, Reservation: owner})
	}
	books := audit.Books{
		Stock: make(map[string]audit.StockSummary), Ledger: w.ledger, Adjusted: w.adjusted, Seats: w.seats,
		Returns: int64(len(w.returns)), Amendments: int64(len(w.amendments)), CheckIns: int64(len(w.checkIns)),
	}
	books.Feed.Heads = 1
	for id, rows := range e.Resources() {
		books.Stock[id] = audit.StockSummary{Remaining: w.stock[id], Rows: rows}
	}
	return auditor.Finish(books)
}

func recordsOf[V any](table map[sale.RequestKey]V, reservation string) (records []V) {
	for key, record := range table {
		if key.Reservation == reservation {
			records = append(records, record)
		}
	}
	return records
}
