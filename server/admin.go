package server

import (
	"cmp"
	"context"
	"log/slog"
	"strconv"
	"time"

	"github.com/stockshard/stockshard/internal/admin"
	"github.com/stockshard/stockshard/internal/admission"
	"github.com/stockshard/stockshard/internal/audit"
	"github.com/stockshard/stockshard/internal/erase"
	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/hot"
	"github.com/stockshard/stockshard/internal/query"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store"
	"github.com/stockshard/stockshard/internal/store/schema"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const (
	defaultExportStallTimeout = time.Minute
	maxExportBytes            = 1 << 20 // in one message
)

type adminService struct {
	pb.UnimplementedAdminServiceServer
	editor eventEditor
	admin  *admin.Service // for the calls that the hot layer doesn't wrap
	hot    *hot.Layer     // nil without Redis
	eraser *erase.Service
	store  *store.Store
	gate   *admission.Gate
	log    *slog.Logger

	run          admin.Runner
	availability *query.AvailabilityCache

	exportStallTimeout time.Duration
}

// An eventRequest is about one event.
type eventRequest interface{ GetEventId() string }

func checkEventID(req eventRequest) error {
	return reason.CheckName("event_id", req.GetEventId())
}

func checkOptionalName(field, id string) error { return reason.CheckName(field, cmp.Or(id, "any")) }

func (s *adminService) ApplyEvent(ctx context.Context, req *pb.ApplyEventRequest) (*pb.ApplyEventResponse, error) {
	want, err := declarationFromProto(req.GetEvent())
	if err != nil {
		return nil, err
	}
	want.FailOnWarning = req.GetFailOnWarning()
	d, err := s.editor.Apply(ctx, want, actorOf(ctx), req.GetValidateOnly())
	if err != nil {
		return nil, err
	}
	return &pb.ApplyEventResponse{Event: eventToProto(&d.Record), Changes: d.Changes, Warnings: d.Warnings}, nil
}

func (s *adminService) GetEvent(ctx context.Context, req *pb.GetEventRequest) (*pb.GetEventResponse, error) {
	if err := checkEventID(req); err != nil {
		return nil, err
	}
	e, stock, err := s.admin.Event(ctx, req.GetEventId())
	if err != nil {
		return nil, err
	}
	resp := &pb.GetEventResponse{Event: eventToProto(&e.Record)}
	counts := s.redisCounts(ctx, e.ID)
	allocations := make(map[string]string)
	for h := range e.Holdbacks {
		allocations[h.ID] = h.Allocation.ID
	}
	for id := range e.Resources() {
		rows := stockToProto(id, stock[id], counts.Of(id))
		rows.AllocationId = allocations[id]
		resp.Stock = append(resp.Stock, rows)
	}
	return resp, nil
}

// redisCounts returns what Redis holds for an event, which is nothing if there is no Redis.
func (s *adminService) redisCounts(ctx context.Context, eventID string) hot.Counts {
	if s.hot == nil {
		return nil
	}
	return s.hot.Counts(ctx, eventID)
}

func redisCountToProto(c hot.Count) *pb.RedisCount {
	if !c.Loaded {
		return nil
	}
	return &pb.RedisCount{Remaining: c.Left, Logged: c.Logged, LastDrift: c.LastDrift}
}

func stockToProto(id string, rows []event.RowStats, count hot.Count) *pb.Stock {
	stock := &pb.Stock{ResourceId: id}
	if last := len(rows) - 1; last >= 0 && rows[last].No == event.ShareRow {
		stock.HotShare, rows = &pb.HotShare{Remaining: rows[last].Remaining, Redis: redisCountToProto(count)}, rows[:last]
	}
	advised, advice := event.AdviseShards(rows)
	stock.AdvisedShardCount, stock.Advice = int64(advised), advice
	stock.Rows = convertAll(rows, func(r event.RowStats) *pb.StockRow {
		return &pb.StockRow{Row: int64(r.No), Remaining: r.Remaining, Takes: r.Takes, Conflicts: r.Conflicts, Fallbacks: r.Fallbacks}
	})
	return stock
}

func (s *adminService) ListEvents(ctx context.Context, req *pb.ListEventsRequest) (*pb.ListEventsResponse, error) {
	page, err := newPage(req, "events")
	if err != nil {
		return nil, err
	}
	records, err := s.store.Events(ctx, page.after, page.fetch())
	if err != nil {
		return nil, err
	}
	resp := &pb.ListEventsResponse{}
	var events []*pb.Event
	events, resp.NextPageToken = fill(page, records, func(r event.Record) (*pb.Event, string) { return eventToProto(&r), r.ID })
	for i, e := range events {
		if damage := records[i].Damage; damage != nil {
			resp.DamagedEvents = append(resp.DamagedEvents, &pb.DamagedEvent{EventId: e.GetEventId(), Problem: damage.Cause})
		} else {
			resp.Events = append(resp.Events, e)
		}
	}
	return resp, nil
}

func (s *adminService) SetShardCount(ctx context.Context, req *pb.SetShardCountRequest) (*pb.SetShardCountResponse, error) {
	if err := cmp.Or(
		checkEventID(req), reason.CheckName("ticket_id", req.GetTicketId()), event.CheckShardCount("shard_count", req.GetShardCount()),
	); err != nil {
		return nil, err
	}
	d, err := s.admin.SetShardCount(ctx, req.GetEventId(), req.GetTicketId(), req.GetShardCount(), actorOf(ctx))
	if err != nil {
		return nil, err
	}
	return &pb.SetShardCountResponse{Event: eventToProto(&d.Record), Changes: d.Changes}, nil
}

func (s *adminService) SetPaused(ctx context.Context, req *pb.SetPausedRequest) (*pb.SetPausedResponse, error) {
	if err := cmp.Or(checkEventID(req), checkOptionalName("ticket_id", req.GetTicketId())); err != nil {
		return nil, err
	}
	d, err := s.admin.SetPaused(ctx, req.GetEventId(), req.GetTicketId(), req.GetPaused(), actorOf(ctx))
	if err != nil {
		return nil, err
	}
	return &pb.SetPausedResponse{Event: eventToProto(&d.Record), Changes: d.Changes}, nil
}

func (s *adminService) Audit(ctx context.Context, req *pb.AuditRequest) (*pb.AuditResponse, error) {
	var report audit.Report
	var repairs []string
	err := checkEventID(req)
	switch {
	case err != nil:
	case req.GetRepair():
		report, repairs, err = s.admin.Repair(ctx, req.GetEventId(), actorOf(ctx))
	default:
		report, err = s.admin.Audit(ctx, req.GetEventId())
	}
	if err != nil {
		return nil, err
	}
	counts := s.redisCounts(ctx, req.GetEventId())
	return &pb.AuditResponse{
		Ok: len(report.Problems) == 0, Problems: report.Problems, Repairs: repairs,
		Tickets: convertAll(report.Tickets, func(b audit.Balance) *pb.TicketAudit {
			return &pb.TicketAudit{
				TicketId: b.ID, Released: b.Released, Available: b.Available,
				Held: b.Held, Sold: b.Sold, Lapsed: b.Lapsed, SetAside: b.SetAside, PoolsAllow: b.PoolsAllow,
				HotShare: b.Share, Redis: redisCountToProto(counts.Of(b.ID)),
			}
		}),
		Pools: convertAll(report.Pools, func(b audit.Balance) *pb.PoolAudit {
			return &pb.PoolAudit{
				PoolId: b.ID, Released: b.Released, Available: b.Available,
				Held: b.Held, Sold: b.Sold, Lapsed: b.Lapsed, SetAside: b.SetAside,
			}
		}),
	}, nil
}

func (s *adminService) ListHistory(ctx context.Context, req *pb.ListHistoryRequest) (*pb.ListHistoryResponse, error) {
	page, pageErr := newPage(req, "history", req.GetEventId())
	if err := cmp.Or(checkEventID(req), pageErr); err != nil {
		return nil, err
	}
	after, _ := strconv.ParseInt(page.after, 10, 64) // 0 on the first page
	entries, err := s.store.History(ctx, req.GetEventId(), after, page.fetch())
	if err != nil {
		return nil, err
	}
	resp := &pb.ListHistoryResponse{}
	resp.Entries, resp.NextPageToken = fill(page, entries, func(e event.HistoryEntry) (*pb.HistoryEntry, string) {
		action := pb.AdminAction(pb.AdminAction_value["ADMIN_ACTION_"+string(e.Action)])
		entry := &pb.HistoryEntry{Time: timeToProto(e.Time), Actor: e.Actor, Action: action, Changes: e.Changes}
		return entry, strconv.FormatInt(e.Revision, 10)
	})
	return resp, nil
}

func (s *adminService) ExportReservations(req *pb.ExportReservationsRequest, stream pb.AdminService_ExportReservationsServer) error {
	if err := checkEventID(req); err != nil {
		return err
	}
	stallTimeout := cmp.Or(s.exportStallTimeout, defaultExportStallTimeout)
	convert := newConverter(stream.Context(), req.GetEventId())
	return s.admin.Export(stream.Context(), req.GetEventId(), stallTimeout, func(page []*sale.Reservation) error {
		for rest := convertAll(page, convert.reservation); len(rest) > 0; {
			n := fitting(rest, maxExportBytes)
			if err := stream.Send(&pb.ExportReservationsResponse{Reservations: rest[:n]}); err != nil {
				return err
			}
			rest = rest[n:]
		}
		return nil
	})
}

func (s *adminService) DeleteEvent(ctx context.Context, req *pb.DeleteEventRequest) (*pb.DeleteEventResponse, error) {
	if err := checkEventID(req); err != nil {
		return nil, err
	}
	d, err := s.editor.BeginDelete(ctx, req.GetEventId(), actorOf(ctx))
	if err != nil {
		return nil, err
	}
	deleted, err := s.admin.Purge(ctx, &d.Record)
	return &pb.DeleteEventResponse{DeletedReservations: deleted}, err
}

func (s *adminService) EraseUser(ctx context.Context, req *pb.EraseUserRequest) (*pb.EraseUserResponse, error) {
	subject, field := sale.User(req.GetUserId()), "user_id"
	switch {
	case req.GetUserId() != "" && req.GetHolderId() != "":
		return nil, reason.Invalid("holder_id", "can't be given beside user_id; erase one at a time")
	case req.GetUserId() == "" && req.GetHolderId() == "":
		return nil, reason.Invalid("user_id", "or holder_id is required")
	case req.GetHolderId() != "":
		subject, field = sale.Holder(req.GetHolderId()), "holder_id"
	}
	if err := reason.CheckKey(field, subject.ID); err != nil {
		return nil, err
	}
	erased, err := s.eraser.Erase(ctx, subject, actorOf(ctx))
	if err != nil {
		return nil, err
	}
	return &pb.EraseUserResponse{ErasedReservations: erased}, s.gate.Limiter.Refresh(ctx)
}

var checkResults = map[schema.CheckResult]pb.CheckResult{
	schema.CheckOK:      pb.CheckResult_CHECK_RESULT_OK,
	schema.CheckWarning: pb.CheckResult_CHECK_RESULT_WARNING,
	schema.CheckFailure: pb.CheckResult_CHECK_RESULT_FAILURE,
}

func (s *adminService) CheckDatabase(ctx context.Context, _ *pb.CheckDatabaseRequest) (*pb.CheckDatabaseResponse, error) {
	checks, err := s.store.Diagnose(ctx)
	return &pb.CheckDatabaseResponse{Checks: convertAll(checks, func(c schema.Check) *pb.DatabaseCheck {
		return &pb.DatabaseCheck{Name: c.Name, Result: checkResults[c.Result], Found: c.Found, Advice: c.Advice}
	})}, err
}
