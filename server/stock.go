package server

import (
	"cmp"
	"context"

	"github.com/stockshard/stockshard/internal/admission"
	"github.com/stockshard/stockshard/internal/query"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// stockService checks and converts requests. The rules are in package sale.
type stockService struct {
	pb.UnimplementedStockServiceServer
	commands     commandRunner
	reader       reservationReader
	stored       *query.Reservations // for the calls that the hot layer doesn't wrap
	availability *query.AvailabilityCache
}

// A reservationRequest is about one reservation.
type reservationRequest interface {
	GetEventId() string
	GetReservationId() string
}

func checkIDs(req reservationRequest) error {
	return cmp.Or(reason.CheckName("event_id", req.GetEventId()), reason.CheckKey("reservation_id", req.GetReservationId()))
}

func (s *stockService) GetReservation(ctx context.Context, req *pb.GetReservationRequest) (*pb.GetReservationResponse, error) {
	if err := checkIDs(req); err != nil {
		return nil, err
	}
	r, err := s.reader.Get(ctx, req.GetEventId(), req.GetReservationId())
	if err != nil {
		return nil, err
	}
	place := s.stored.Place(ctx, req.GetEventId(), r)
	return &pb.GetReservationResponse{Reservation: newConverter(ctx, req.GetEventId()).reservation(r), PlaceInLine: place}, nil
}

func (s *stockService) ListReservations(ctx context.Context, req *pb.ListReservationsRequest) (*pb.ListReservationsResponse, error) {
	eventID, user := req.GetEventId(), req.GetUserId()
	page, pageErr := newPage(req, "reservations", eventID, user)
	if err := cmp.Or(reason.CheckName("event_id", eventID), reason.CheckKey("user_id", cmp.Or(user, "any")), pageErr); err != nil {
		return nil, err
	}
	list, err := s.stored.List(ctx, eventID, user, page.after, page.fetch())
	if err != nil {
		return nil, err
	}
	resp, convert := &pb.ListReservationsResponse{}, newConverter(ctx, eventID)
	resp.Reservations, resp.NextPageToken = fill(page, list, func(r *sale.Reservation) (*pb.Reservation, string) {
		return convert.reservation(r), r.ID
	})
	return resp, nil
}

func (s *stockService) GetAvailability(ctx context.Context, req *pb.GetAvailabilityRequest) (*pb.GetAvailabilityResponse, error) {
	if err := reason.CheckName("event_id", req.GetEventId()); err != nil {
		return nil, err
	}
	a, err := s.availability.Get(ctx, req.GetEventId())
	if err != nil {
		return nil, err
	}
	if a.Stale() {
		admission.MarkStale(ctx)
	}
	return &pb.GetAvailabilityResponse{Tickets: convertAll(a.Tickets, availabilityToProto), ReadTime: timeToProto(a.ReadTime)}, nil
}
