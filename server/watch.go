package server

import (
	"cmp"

	"github.com/stockshard/stockshard/internal/feed"
	"github.com/stockshard/stockshard/internal/sale"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func (s *stockService) WatchReservation(req *pb.WatchReservationRequest, stream pb.StockService_WatchReservationServer) error {
	if err := checkIDs(req); err != nil {
		return err
	}
	convert := newConverter(stream.Context(), req.GetEventId())
	return s.reader.Watch(stream.Context(), req.GetEventId(), req.GetReservationId(), func(r *sale.Reservation, place int64) error {
		return stream.Send(&pb.WatchReservationResponse{Reservation: convert.reservation(r), PlaceInLine: place})
	})
}

func (s *stockService) WatchChanges(req *pb.WatchChangesRequest, stream pb.StockService_WatchChangesServer) error {
	eventID := req.GetEventId()
	from, cursorErr := feed.ParseCursor(eventID, req.GetCursor())
	if err := cmp.Or(checkEventID(req), cursorErr); err != nil {
		return err
	}
	convert := newConverter(stream.Context(), eventID)
	return s.stored.ReadChanges(stream.Context(), eventID, from, func(r *sale.Reservation, after feed.Cursor) error {
		change := convert.change(r)
		change.Cursor = after.Text(eventID)
		return stream.Send(change)
	})
}
