package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/seat"
	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/shard"
)

// Read answers the queries of a group's batches, which must be about different events.
func (s *Store) Read(ctx context.Context, queries ...sale.Query) ([]*sale.Snapshot, error) {
	snapshots, err := s.snapshots(tag.PurchaseRead.On(ctx), s.write, queries)
	return snapshots, classify(err)
}

// ReadQueue reads the first and last position of each of an event's subqueues, and the stock that they wait for, to plan
// which orders to serve.
func (s *Store) ReadQueue(ctx context.Context, e *event.Event) (*sale.Snapshot, error) {
	ctx = tag.QueuePlan.On(ctx)
	q := sale.QueueQuery(e)
	queue, err := s.snapshot(ctx, s.write, q)
	if err != nil || len(q.Resources) > 0 || len(queue.Subqueues) == 0 {
		return queue, err
	}
	stock, err := s.snapshot(ctx, s.write, sale.WantedStockQuery(e, queue))
	if err == nil {
		queue.Stock, queue.Seats = stock.Stock, stock.Seats
	}
	return queue, err
}

// ReadStock reads the stock and the adjustments of every resource of an event, to answer a request for availability.
func (s *Store) ReadStock(ctx context.Context, e *event.Event) (*sale.Snapshot, error) {
	q := sale.StockQuery(e)
	q.Adjusted = e.Format > event.Format1
	return s.snapshot(tag.AvailabilityRead.On(ctx), s.read, q)
}

// ReadShares is [Store.ReadStock] for resetting Redis's counts, which must not wait behind callers'
// look-ups.
func (s *Store) ReadShares(ctx context.Context, e *event.Event) (*sale.Snapshot, error) {
	return s.snapshot(tag.HotShares.On(ctx), s.watch, sale.StockQuery(e))
}

func (s *Store) snapshot(ctx context.Context, p pool, q sale.Query) (*sale.Snapshot, error) {
	snapshots, err := s.snapshots(ctx, p, []sale.Query{q})
	if err != nil {
		return nil, classify(err)
	}
	return snapshots[0], nil
}

// A unionRow is a row of snapshotSQL's result. After its source and its event, its columns are those of
// a reservation. The other sources use the first few of those for their own values.
type unionRow struct {
	source                            source
	event                             sql.RawBytes
	count, extra                      int64
	id, name                          sql.RawBytes
	time                              sql.NullTime
	items, state                      sql.RawBytes
	updateTime, deadline, confirmTime sql.NullTime
	position, holdTTL                 sql.NullInt64
	holdStart                         sql.NullTime
	reason                            sql.NullString
	details                           sql.RawBytes
}

func (s *Store) snapshots(ctx context.Context, p pool, queries []sale.Query) ([]*sale.Snapshot, error) {
	asked := time.Now()
	rows, err := p.DB.QueryContext(ctx, s.snapshotSQL(queries))
	if err != nil {
		return nil, err
	}
	defer rows.Close()

	snapshots, byEvent := make([]*sale.Snapshot, len(queries)), make(map[string]*sale.Snapshot, len(queries))
	for i, q := range queries {
		snapshots[i] = newSnapshot(q)
		byEvent[q.Event] = snapshots[i]
	}
	var r unionRow
	columns := []any{
		&r.source, &r.event, &r.count, &r.extra, &r.id, &r.name, &r.time, &r.items, &r.state,
		&r.updateTime, &r.deadline, &r.confirmTime, &r.position, &r.holdTTL, &r.holdStart, &r.reason, &r.details,
	}[:2+unionColumns(queries)]
	overdue, nowLong := 0, make(map[string][]string)
	for rows.Next() {
		if err := rows.Scan(columns...); err != nil {
			return nil, err
		}
		if snapshot := byEvent[string(r.event)]; snapshot != nil {
			r.addTo(snapshot)
		}
		if r.source == fromOverdue {
			overdue++
		}
		if r.isLongSubqueue() {
			nowLong[string(r.event)] = append(nowLong[string(r.event)], string(r.id))
		}
	}
	if err := rows.Err(); err != nil {
		return nil, err
	}
	for i, q := range queries {
		snapshots[i].Overdue = snapshots[i].Overdue || overdue == overdueSample
		if q.Subqueues {
			s.long.set(q.Event, nowLong[q.Event], len(snapshots[i].Subqueues), asked)
		}
	}
	return snapshots, nil
}

func newSnapshot(q sale.Query) *sale.Snapshot {
	snapshot := &sale.Snapshot{
		Stock:        make(map[string][]shard.Row, len(q.Resources)),
		Allowances:   make(map[sale.Subject][]sale.Allowance),
		Reservations: make(map[string]*sale.Reservation),
		Returns:      make(map[sale.RequestKey]*sale.Return),
		Amendments:   make(map[sale.RequestKey]*sale.Amendment),
		Serials:      make(map[sale.Serial]string),
		CheckIns:     make(map[string]sale.CheckIn),
		Rand:         Rand,
		NewSerial:    NewSerial,
	}
	if len(q.Codes) > 0 {
		snapshot.Codes = make(map[sale.Code]sale.CodeRecord, len(q.Codes))
	}
	if len(q.Seats) > 0 {
		snapshot.Seats = make(map[string][]seat.Word, len(q.Seats))
	}
	for _, id := range q.Seats {
		snapshot.Seats[id] = nil // A plan with no free seat has no row in the result.
	}
	if q.Adjusted {
		snapshot.Adjusted = make(map[string]int64)
	}
	if q.Subqueues {
		snapshot.Subqueues = make(map[sale.Subqueue]sale.PositionRange)
	}
	return snapshot
}

func (r *unionRow) addTo(s *sale.Snapshot) {
	id := string(r.id)
	switch r.source {
	case fromEvents:
		s.Fence, s.Unlisted, s.Now = r.count, r.extra != 0, r.time.Time
	case fromStock:
		s.Stock[id] = append(s.Stock[id], shard.Row{No: int(r.extra), Units: r.count})
	case fromSeats:
		s.Seats[id] = append(s.Seats[id], seat.Word{No: int(r.extra), Bits: uint64(r.count)})
	case fromAllowances:
		r.addAllowance(s, sale.User(id))
	case fromHolderAllowances:
		r.addAllowance(s, sale.Holder(id))
	case fromCodeAllowances:
		r.addAllowance(s, sale.Subject{Kind: sale.CodeSubject, ID: id})
	case fromCodes:
		s.Codes[sale.Code(id)] = sale.CodeRecord{Allocation: string(r.name), MaxUses: r.count, Revoked: r.extra != 0}
	case fromAdjustments:
		s.Adjusted[id] = r.count
	case fromReservations:
		row := reservationRow{
			ReservationID: id, UserID: string(r.name), State: sale.State(r.state), Version: r.count,
			SellAtOnce: r.extra != 0,
			Items:      r.items,
			CreateTime: r.time.Time, UpdateTime: r.updateTime.Time, Deadline: r.deadline.Time, ConfirmTime: r.confirmTime,
			Position: r.position, HoldTTL: r.holdTTL, HoldStart: r.holdStart, Reason: r.reason, Details: r.details,
		}
		s.Reservations[id] = row.reservation()
	case fromReturns:
		row := returnRow{
			ReservationID: id, ReturnID: string(r.name), ReturnAll: r.extra != 0,
			Items: r.items, ReturnTime: r.time.Time, Details: r.details,
		}
		ret := row.ticketReturn()
		s.Returns[ret.RequestKey] = ret
	case fromAmendments:
		row := amendmentRow{ReservationID: id, AmendID: string(r.name), Details: r.details, AmendTime: r.time.Time}
		amendment := row.amendment()
		s.Amendments[amendment.RequestKey] = amendment
	case fromSerials:
		s.Serials[sale.Serial(id)] = string(r.name)
	case fromCheckIns:
		s.CheckIns[id] = sale.CheckIn{ID: id, Serial: sale.Serial(r.name), Pool: string(r.items)}
	case fromWaiters:
		s.Waiters = append(s.Waiters, sale.Waiters{Subqueue: sale.Subqueue(id), Orders: r.count})
	case fromWaitedFor:
		s.WaitedFor = append(s.WaitedFor, id)
	case fromSubqueues, fromLongSubqueue:
		if r.source == fromSubqueues || r.extra != 0 { // A long subqueue may have emptied.
			s.Subqueues[sale.Subqueue(id)] = sale.PositionRange{First: r.count, Last: r.extra}
		}
	case fromQueueEnd:
		s.QueueEnd = max(s.QueueEnd, r.count)
	case fromQueueLength:
		s.QueueLength = r.count
	case fromOverdue:
		s.Overdue = true
	}
}

func (r *unionRow) addAllowance(s *sale.Snapshot, subject sale.Subject) {
	key := sale.AllowanceKey{Subject: subject, Scope: string(r.name), Period: event.Day(r.extra)}
	s.Allowances[subject] = append(s.Allowances[subject], sale.Allowance{AllowanceKey: key, Used: r.count})
}
