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

// ReadQueue reads an event's stock, and the first and last position of each subqueue, to plan which
// orders to serve.
func (s *Store) ReadQueue(ctx context.Context, e *event.Event) (*sale.Snapshot, error) {
	q := sale.StockQuery(e)
	q.Queue = true
	snapshot, err := s.write.snapshot(tag.QueuePlan.On(ctx), e.ID, q, &s.long)
	return snapshot, classify(err)
}

// ReadStock reads the stock of every resource of an event, to answer a request for availability.
func (s *Store) ReadStock(ctx context.Context, e *event.Event) (*sale.Snapshot, error) {
	snapshot, err := s.read.snapshot(tag.AvailabilityRead.On(ctx), e.ID, sale.StockQuery(e), &s.long)
	return snapshot, classify(err)
}

// ReadShares is [Store.ReadStock] for resetting Redis's counts, which must not wait behind callers'
// look-ups.
func (s *Store) ReadShares(ctx context.Context, e *event.Event) (*sale.Snapshot, error) {
	snapshot, err := s.watch.snapshot(tag.HotShares.On(ctx), e.ID, sale.StockQuery(e), &s.long)
	return snapshot, classify(err)
}

// A unionRow is a row of snapshotSQL's result. Its columns are those of a reservation, and the
// other tables use the first few for their own values.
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

func (p pool) snapshot(ctx context.Context, eventID string, q sale.Query, long *longSubqueues) (*sale.Snapshot, error) {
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
		Queue:        make(map[sale.Subqueue]sale.PositionRange),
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
		if r.isLongSubqueue() {
			nowLong = append(nowLong, string(r.id))
		}
	}
	if err := rows.Err(); err != nil {
		return nil, err
	}
	if q.Queue {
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
			ReservationID: id, UserID: string(r.name), State: sale.State(r.state), Version: r.count,
			SellAtOnce: r.extra != 0, Items: r.items,
			CreateTime: r.time.Time, UpdateTime: r.updateTime.Time, Deadline: r.deadline.Time, ConfirmTime: r.confirmTime,
			Position: r.position, HoldTTL: r.holdTTL, HoldStart: r.holdStart, Reason: r.reason,
		}
		s.Reservations[id] = row.reservation()
	case fromQueue, fromLongSubqueue:
		if r.table == fromQueue || r.extra != 0 { // A long subqueue may have emptied.
			s.Queue[sale.Subqueue(id)] = sale.PositionRange{First: r.count, Last: r.extra}
		}
	case fromQueueLength:
		s.QueueLength = r.count
	case fromReturns:
		row := returnRow{ReservationID: id, ReturnID: string(r.name), ReturnAll: r.extra != 0, Items: r.items, ReturnTime: r.time.Time}
		ret := row.ticketReturn()
		s.Returns[ret.ReturnKey] = ret
	}
}

// globalSource is the runtime's generator, which is safe for concurrent use.
type globalSource struct{}

func (globalSource) Uint64() uint64 { return rand.Uint64() }
