package store

import (
	"context"
	"database/sql"

	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/shard"
)

// Read answers a batch's query.
func (s *Store) Read(ctx context.Context, eventID string, q sale.Query) (*sale.Snapshot, error) {
	snapshot, err := s.write.snapshot(ctx, eventID, q)
	return snapshot, classify(err)
}

// ReadStock reads the stock of every resource of an event, for a reader.
func (s *Store) ReadStock(ctx context.Context, e *sale.Event) (*sale.Snapshot, error) {
	var q sale.Query
	for id := range e.Resources() {
		q.Resources = append(q.Resources, id)
	}
	snapshot, err := s.read.snapshot(ctx, e.ID, q)
	return snapshot, classify(err)
}

// The tables that a snapshot's rows come from.
const (
	fromEvents = iota
	fromStock
	fromAllowances
	fromReservations
	fromReturns
)

// snapshotSQL reads all tables in one statement, which at READ COMMITTED is one
// instant. Across two, an order could miss its twin from another replica, see the
// stock that the twin took, and be refused.
//
// Indexes are forced because a young event misleads the optimizer in a large table.
func snapshotSQL(eventID string, q sale.Query) string {
	s := &statement{text: make([]byte, 0, 1024+48*(len(q.Reservations)+len(q.Users)))}
	branch := func(table int64, rest fragment) *statement {
		return s.sql("SELECT ").int(table).sql(rest).sql(" FORCE INDEX (PRIMARY) WHERE event_id = ").str(eventID)
	}
	const union = " UNION ALL "

	branch(fromEvents, ", NULL, NULL, fence, 0, NULL, NULL, UTC_TIMESTAMP(6), NULL, NULL, NULL FROM events")
	if len(q.Resources) > 0 {
		s.sql(union)
		branch(fromStock, ", resource_id, NULL, CAST(remaining AS SIGNED), row_no, NULL, NULL, NULL, NULL, NULL, NULL FROM stock").
			sql(" AND resource_id IN (").strs(q.Resources).sql(")")
	}
	if len(q.Users) > 0 {
		s.sql(union)
		branch(fromAllowances, ", user_id, scope, used, period, NULL, NULL, NULL, NULL, NULL, NULL FROM allowances").
			sql(" AND user_id IN (").strs(q.Users).sql(")")
	}
	if len(q.Reservations) > 0 {
		s.sql(union)
		branch(fromReservations, ", reservation_id, user_id, version, sell_at_once, state, items, "+
			"create_time, update_time, deadline, confirm_time FROM reservations").
			sql(" AND reservation_id IN (").strs(q.Reservations).sql(")")
	}
	if len(q.Returns) > 0 {
		s.sql(union)
		branch(fromReturns, ", reservation_id, return_id, 0, return_all, NULL, items, return_time, NULL, NULL, NULL FROM ticket_returns").
			sql(" AND (")
		for i, key := range q.Returns {
			if i > 0 {
				s.sql(" OR ")
			}
			s.sql("reservation_id = ").str(key.Reservation).sql(" AND return_id = ").str(key.ID)
		}
		s.sql(")")
	}
	return s.String()
}

// A unionRow is a row of snapshotSQL. What its columns mean depends on its table.
type unionRow struct {
	table        int
	id, name     sql.RawBytes
	count, extra int64
	state, items sql.RawBytes
	times        [4]sql.NullTime
}

func (p pool) snapshot(ctx context.Context, eventID string, q sale.Query) (*sale.Snapshot, error) {
	rows, err := p.db.QueryContext(ctx, snapshotSQL(eventID, q))
	if err != nil {
		return nil, err
	}
	defer rows.Close()

	snapshot := &sale.Snapshot{
		Stock:        make(map[string][]shard.Row, len(q.Resources)),
		Allowances:   make(map[string][]sale.Allowance),
		Reservations: make(map[string]*sale.Reservation),
		Returns:      make(map[sale.ReturnKey]*sale.Return),
	}
	var r unionRow
	columns := []any{&r.table, &r.id, &r.name, &r.count, &r.extra, &r.state, &r.items, &r.times[0], &r.times[1], &r.times[2], &r.times[3]}
	for rows.Next() {
		if err := rows.Scan(columns...); err != nil {
			return nil, err
		}
		r.addTo(snapshot)
	}
	return snapshot, rows.Err()
}

func (r *unionRow) addTo(s *sale.Snapshot) {
	id := string(r.id)
	switch r.table {
	case fromEvents:
		s.Fence, s.Now = r.count, r.times[0].Time
	case fromStock:
		s.Stock[id] = append(s.Stock[id], shard.Row{No: int(r.extra), Units: r.count})
	case fromAllowances:
		row := allowanceRow{UserID: id, Scope: string(r.name), Period: sale.Day(r.extra), Used: r.count}
		s.Allowances[id] = append(s.Allowances[id], row.allowance())
	case fromReservations:
		row := reservationRow{
			ReservationID: id, UserID: string(r.name), State: sale.State(r.state), Version: r.count, SellAtOnce: r.extra != 0, Items: r.items,
			CreateTime: r.times[0].Time, UpdateTime: r.times[1].Time, Deadline: r.times[2].Time, ConfirmTime: r.times[3],
		}
		s.Reservations[id] = row.reservation()
	case fromReturns:
		row := returnRow{ReservationID: id, ReturnID: string(r.name), ReturnAll: r.extra != 0, Items: r.items, ReturnTime: r.times[0].Time}
		ret := row.ticketReturn()
		s.Returns[ret.ReturnKey] = ret
	}
}
