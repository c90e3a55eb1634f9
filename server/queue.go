package server

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/grpc"

	"github.com/stockshard/stockshard/internal/feed"
	"github.com/stockshard/stockshard/internal/sale"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func (s *stockService) Submit(ctx context.Context, req *pb.SubmitRequest) (*pb.SubmitResponse, error) {
	order, orderErr := orderFromProto(req)
	wait, waitErr := ttlFromProto("wait_ttl", req.GetWaitTtl())
	if err := cmp.Or(checkIDs(req), orderErr, waitErr, sale.CheckWaitTTL(wait, order.SellAtOnce)); err != nil {
		return nil, err
	}
	result, err := s.engine.Submit(ctx, req.GetEventId(), &sale.Submit{Reserve: *order, WaitTTL: wait})
	if err != nil {
		return nil, err
	}
	return &pb.SubmitResponse{Reservation: reservationToProto(req.GetEventId(), result.Reservation), Replayed: result.Replayed}, nil
}

func (s *stockService) WatchReservation(req *pb.WatchReservationRequest, stream grpc.ServerStreamingServer[pb.WatchReservationResponse]) error {
	if err := checkIDs(req); err != nil {
		return err
	}
	return s.engine.Watch(stream.Context(), req.GetEventId(), req.GetReservationId(), func(r *sale.Reservation, place int64) error {
		return stream.Send(&pb.WatchReservationResponse{Reservation: reservationToProto(req.GetEventId(), r), PlaceInLine: place})
	})
}

func (s *stockService) WatchChanges(req *pb.WatchChangesRequest, stream grpc.ServerStreamingServer[pb.WatchChangesResponse]) error {
	event := req.GetEventId()
	from, cursorErr := feed.ParseCursor(event, req.GetCursor())
	if err := cmp.Or(checkEventID(req), cursorErr); err != nil {
		return err
	}
	return s.engine.ReadChanges(stream.Context(), event, from, func(r *sale.Reservation, after feed.Cursor) error {
		return stream.Send(&pb.WatchChangesResponse{Reservation: reservationToProto(event, r), Cursor: after.Text(event)})
	})
}

// awaitDrain reports whether a graceful stop ended before ctx did. A stream whose
// reader has stalled can't be sent its end, so once no other call has run for a
// while, the connections that are left are cut.
func (s *Server) awaitDrain(ctx context.Context, drained <-chan struct{}) bool {
	const interval, quietIntervals = 100 * time.Millisecond, 30
	for quiet := 0; ; {
		select {
		case <-drained:
			return true
		case <-ctx.Done():
			return false
		case <-time.After(interval):
		}
		if quiet++; s.finishing.Load() > 0 {
			quiet = 0
		} else if quiet == quietIntervals {
			s.grpc.Stop()
		}
	}
}
