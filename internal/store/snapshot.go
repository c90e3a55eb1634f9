package store

import (
	"context"
	"database/sql"
	"math/rand/v2"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/shard"
)

// Read answers a batch's query.
func (s *Store) Read(ctx context.Context, eventID string, q sale.Query) (*sale.Snapshot, error) {
	snapshot, err := s.write.snapshot(tag.PurchaseRead.On(ctx), eventID, q, &s.long)
	return snapshot, classify(err)
}

// ReadQueue reads an event's stock and the extent of its queue, to plan which orders to serve.
func (s *Store) ReadQueue(ctx context.Context, e *event.Event) (*sale.Snapshot, error) {
	q := sale.StockQuery(e)
	q.Line = true
	snapshot, err := s.write.snapshot(tag.QueuePlan.On(ctx), e.ID, q, &s.long)
	return snapshot, classify(err)
}

// ReadStock reads the stock of every resource of an event, for a reader.
func (s *Store) ReadStock(ctx context.Context, e *event.Event) (*sale.Snapshot, error) {
	snapshot, err := s.read.snapshot(tag.AvailabilityRead.On(ctx), e.ID, sale.StockQuery(e), &s.long)
	return snapshot, classify(err)
}

// ReadShares is ReadStock for a calibration, which must not wait behind readers.
func (s *Store) ReadShares(ctx context.Context, e *event.Event) (*sale.Snapshot, error) {
	snapshot, err := s.watch.snapshot(tag.HotShares.On(ctx), e.ID, sale.StockQuery(e), &s.long)
	return snapshot, classify(err)
}

// The tables that a snapshot's rows come from.
const (
	fromEvents = iota
	fromStock
	fromAllowances
	fromReservations
	fromReturns
	fromQueue
	fromLongStrand
	fromQueueCount
)

// snapshotSQL reads all tables in one statement, which at READ COMMITTED is one
// instant. Across two, an order could miss its twin from another replica, see the
// stock that the twin took, and be refused.
//
// Indexes are forced because a young event misleads the optimizer in a large table.
func snapshotSQL(eventID string, q sale.Query, long ...string) string {
	s := &statement{text: make([]byte, 0, 1024+48*(len(q.Reservations)+len(q.Users)))}
	// from starts a branch: its first columns, then NULL for the rest.
	from := func(source int64, table fragment, columns ...fragment) *statement {
		if source != fromEvents {
			s.sql(" UNION ALL ")
		}
		s.sql("SELECT ").int(source)
		for i := range unionColumns(q) {
			if s.sql(", "); i < len(columns) {
				s.sql(columns[i])
			} else {
				s.sql("NULL")
			}
		}
		return s.sql(" FROM ").sql(table).sql(" FORCE INDEX (PRIMARY) WHERE event_id = ").str(eventID)
	}

	from(fromEvents, "events", "fence", "0", "NULL", "NULL", "UTC_TIMESTAMP(6)")
	if len(q.Resources) > 0 {
		from(fromStock, "stock", "CAST(remaining AS SIGNED)", "row_no", "resource_id").sql(" AND resource_id IN (").strs(q.Resources).sql(")")
	}
	if len(q.Users) > 0 {
		from(fromAllowances, "allowances", "used", "period", "user_id", "scope").sql(" AND user_id IN (").strs(q.Users).sql(")")
	}
	if len(q.Reservations) > 0 {
		from(fromReservations, "reservations", "version", "sell_at_once", "reservation_id", "user_id", "create_time", "items", "state",
			"update_time", "deadline", "confirm_time", "position", "hold_ttl_us", "hold_start", "reason").
			sql(" AND reservation_id IN (").strs(q.Reservations).sql(")")
	}
	if q.Line {
		from(fromQueue, "queue", "MIN(position)", "MAX(position)", "strand", isLongSQL).exceptStrands(long).sql(" GROUP BY event_id, strand")
		for i := range long {
			from(fromLongStrand, "queue", "COALESCE(MIN(position), 0)", "COALESCE(MAX(position), 0)", hexLiteral(long[i])).sql(" AND strand = ").str(long[i])
		}
	}
	if q.Depth {
		from(fromQueueCount, "queue", "COUNT(*)", "0")
	}
	if len(q.Returns) > 0 {
		from(fromReturns, "ticket_returns", "0", "return_all", "reservation_id", "return_id", "return_time", "items")
		s.in("reservation_id", len(q.Returns), func(i int) { s.str(q.Returns[i].Reservation) })
		s.in("CONCAT(return_id)", len(q.Returns), func(i int) { s.str(q.Returns[i].ID) })
	}
	return s.String()
}

// A unionRow is a row of snapshotSQL. Its columns are a reservation's, and other
// tables borrow the first few.
type unionRow struct {
	table                             int
	count, extra                      int64
	id, name                          sql.RawBytes
	time                              sql.NullTime
	items, state                      sql.RawBytes
	updateTime, deadline, confirmTime sql.NullTime
	position, holdTTL                 sql.NullInt64
	holdStart                         sql.NullTime
	reason                            sql.NullString
}

// unionColumns returns how many columns follow the table. For a small batch, MySQL spends
// longer on a statement's columns than on its rows.
func unionColumns(q sale.Query) int {
	if len(q.Reservations)+len(q.Returns) == 0 {
		return 5
	}
	return 14
}

func (p pool) snapshot(ctx context.Context, eventID string, q sale.Query, long *longStrands) (*sale.Snapshot, error) {
	asked := time.Now()
	rows, err := p.DB.QueryContext(ctx, snapshotSQL(eventID, q, long.of(eventID)...))
	if err != nil {
		return nil, err
	}
	defer rows.Close()

	snapshot := &sale.Snapshot{
		Stock:        make(map[string][]shard.Row, len(q.Resources)),
		Allowances:   make(map[string][]sale.Allowance),
		Reservations: make(map[string]*sale.Reservation),
		Returns:      make(map[sale.ReturnKey]*sale.Return),
		Line:         make(map[sale.Strand]sale.Span),
		Rand:         rand.New(globalSource{}),
	}
	var r unionRow
	columns := []any{
		&r.table, &r.count, &r.extra, &r.id, &r.name, &r.time, &r.items, &r.state,
		&r.updateTime, &r.deadline, &r.confirmTime, &r.position, &r.holdTTL, &r.holdStart, &r.reason,
	}[:1+unionColumns(q)]
	var nowLong []string
	for rows.Next() {
		if err := rows.Scan(columns...); err != nil {
			return nil, err
		}
		r.addTo(snapshot)
		if r.isLongStrand() {
			nowLong = append(nowLong, string(r.id))
		}
	}
	if err := rows.Err(); err != nil {
		return nil, err
	}
	if q.Line {
		long.set(eventID, nowLong, asked)
	}
	return snapshot, nil
}

func (r *unionRow) addTo(s *sale.Snapshot) {
	id := string(r.id)
	switch r.table {
	case fromEvents:
		s.Fence, s.Now = r.count, r.time.Time
	case fromStock:
		s.Stock[id] = append(s.Stock[id], shard.Row{No: int(r.extra), Units: r.count})
	case fromAllowances:
		row := allowanceRow{UserID: id, Scope: string(r.name), Period: event.Day(r.extra), Used: r.count}
		s.Allowances[id] = append(s.Allowances[id], row.allowance())
	case fromReservations:
		row := reservationRow{
			ReservationID: id, UserID: string(r.name), State: sale.State(r.state), Version: r.count, SellAtOnce: r.extra != 0, Items: r.items,
			CreateTime: r.time.Time, UpdateTime: r.updateTime.Time, Deadline: r.deadline.Time, ConfirmTime: r.confirmTime,
			Position: r.position, HoldTTL: r.holdTTL, HoldStart: r.holdStart, Reason: r.reason,
		}
		s.Reservations[id] = row.reservation()
	case fromQueue, fromLongStrand:
		if r.table == fromQueue || r.extra != 0 { // a long strand may have emptied
			s.Line[sale.Strand(id)] = sale.Span{First: r.count, Last: r.extra}
		}
	case fromQueueCount:
		s.Depth = r.count
	case fromReturns:
		row := returnRow{ReservationID: id, ReturnID: string(r.name), ReturnAll: r.extra != 0, Items: r.items, ReturnTime: r.time.Time}
		ret := row.ticketReturn()
		s.Returns[ret.ReturnKey] = ret
	}
}
