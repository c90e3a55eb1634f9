package server

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"google.golang.org/grpc"

	"github.com/stockshard/stockshard/internal/audit"
	"github.com/stockshard/stockshard/internal/engine"
	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/hot"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store"
	"github.com/stockshard/stockshard/internal/store/schema"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

type adminService struct {
	pb.UnimplementedAdminServiceServer
	engine  *engine.Engine
	store   *store.Store
	limiter *limiter
}

func checkEventID(req interface{ GetEventId() string }) error {
	return reason.CheckName("event_id", req.GetEventId())
}

func (s *adminService) ApplyEvent(ctx context.Context, req *pb.ApplyEventRequest) (*pb.ApplyEventResponse, error) {
	want, err := declarationFromProto(req.GetEvent())
	if err != nil {
		return nil, err
	}
	d, err := s.engine.Apply(ctx, want, actorOf(ctx), req.GetValidateOnly())
	if err != nil {
		return nil, err
	}
	return &pb.ApplyEventResponse{Event: eventToProto(&d.Record), Changes: d.Changes}, nil
}

func (s *adminService) GetEvent(ctx context.Context, req *pb.GetEventRequest) (*pb.GetEventResponse, error) {
	if err := checkEventID(req); err != nil {
		return nil, err
	}
	ev, stock, err := s.engine.Event(ctx, req.GetEventId())
	if err != nil {
		return nil, err
	}
	resp := &pb.GetEventResponse{Event: eventToProto(&ev.Record)}
	counts := s.engine.HotCounts(ctx, ev.ID)
	for id := range ev.Resources() {
		resp.Stock = append(resp.Stock, stockToProto(id, stock[id], counts.Of(id)))
	}
	return resp, nil
}

func stockToProto(id string, rows []event.RowStats, count hot.Count) *pb.Stock {
	stock := &pb.Stock{ResourceId: id}
	if last := len(rows) - 1; last >= 0 && rows[last].No == event.ShareRow {
		stock.HotShare, rows = &pb.HotShare{Remaining: rows[last].Remaining, Redis: hotCountToProto(count)}, rows[:last]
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
	records, err := s.engine.Events(ctx, page.after, page.fetch())
	if err != nil {
		return nil, err
	}
	resp := &pb.ListEventsResponse{}
	resp.Events, resp.NextPageToken = fill(page, records, func(r event.Record) (*pb.Event, string) { return eventToProto(&r), r.ID })
	return resp, nil
}

func (s *adminService) SetShardCount(ctx context.Context, req *pb.SetShardCountRequest) (*pb.SetShardCountResponse, error) {
	if err := cmp.Or(
		checkEventID(req), reason.CheckName("ticket_id", req.GetTicketId()), event.CheckShardCount("shard_count", req.GetShardCount()),
	); err != nil {
		return nil, err
	}
	d, err := s.engine.SetShardCount(ctx, req.GetEventId(), req.GetTicketId(), req.GetShardCount(), actorOf(ctx))
	if err != nil {
		return nil, err
	}
	return &pb.SetShardCountResponse{Event: eventToProto(&d.Record), Changes: d.Changes}, nil
}

func (s *adminService) SetPaused(ctx context.Context, req *pb.SetPausedRequest) (*pb.SetPausedResponse, error) {
	if err := checkEventID(req); err != nil {
		return nil, err
	}
	d, err := s.engine.SetPaused(ctx, req.GetEventId(), req.GetPaused(), actorOf(ctx))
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
		report, repairs, err = s.engine.Repair(ctx, req.GetEventId(), actorOf(ctx))
	default:
		report, err = s.engine.Audit(ctx, req.GetEventId())
	}
	if err != nil {
		return nil, err
	}
	counts := s.engine.HotCounts(ctx, req.GetEventId())
	return &pb.AuditResponse{
		Ok: len(report.Problems) == 0, Problems: report.Problems, Repairs: repairs,
		Tickets: convertAll(report.Tickets, func(b audit.Balance) *pb.TicketAudit {
			return &pb.TicketAudit{
				TicketId: b.ID, Released: b.Released, Available: b.Available, Held: b.Held, Sold: b.Sold, Lapsed: b.Lapsed, HotShare: b.Share,
				Redis: hotCountToProto(counts.Of(b.ID)),
			}
		}),
		Pools: convertAll(report.Pools, func(b audit.Balance) *pb.PoolAudit {
			return &pb.PoolAudit{PoolId: b.ID, Released: b.Released, Available: b.Available, Held: b.Held, Sold: b.Sold, Lapsed: b.Lapsed}
		}),
	}, nil
}

func (s *adminService) ListHistory(ctx context.Context, req *pb.ListHistoryRequest) (*pb.ListHistoryResponse, error) {
	page, pageErr := newPage(req, "history", req.GetEventId())
	if err := cmp.Or(checkEventID(req), pageErr); err != nil {
		return nil, err
	}
	after, _ := strconv.ParseInt(page.after, 10, 64) // 0 on the first page
	entries, err := s.engine.History(ctx, req.GetEventId(), after, page.fetch())
	if err != nil {
		return nil, err
	}
	resp := &pb.ListHistoryResponse{}
	resp.Entries, resp.NextPageToken = fill(page, entries, func(e event.HistoryEntry) (*pb.HistoryEntry, string) {
		action := pb.AdminAction(pb.AdminAction_value["ADMIN_ACTION_"+string(e.Action)])
		return &pb.HistoryEntry{Time: timeToProto(e.Time), Actor: e.Actor, Action: action, Changes: e.Changes}, strconv.FormatInt(e.Revision, 10)
	})
	return resp, nil
}

func (s *adminService) ExportReservations(req *pb.ExportReservationsRequest, stream grpc.ServerStreamingServer[pb.ExportReservationsResponse]) error {
	if err := checkEventID(req); err != nil {
		return err
	}
	const perMessage = 500 // of at most 2 KiB each
	return s.engine.Export(stream.Context(), req.GetEventId(), func(page []*sale.Reservation) error {
		for part := range slices.Chunk(page, perMessage) {
			list := convertAll(part, func(r *sale.Reservation) *pb.Reservation { return reservationToProto(req.GetEventId(), r) })
			if err := stream.Send(&pb.ExportReservationsResponse{Reservations: list}); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *adminService) DeleteEvent(ctx context.Context, req *pb.DeleteEventRequest) (*pb.DeleteEventResponse, error) {
	if err := checkEventID(req); err != nil {
		return nil, err
	}
	deleted, err := s.engine.Delete(ctx, req.GetEventId(), actorOf(ctx))
	return &pb.DeleteEventResponse{DeletedReservations: deleted}, err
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
