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

// do runs a command, unless its request has a fault.
func (s *stockService) do(
	ctx context.Context, req reservationRequest, command sale.Command, faults ...error,
) (*pb.Reservation, sale.Result, error) {
	if err := cmp.Or(checkIDs(req), cmp.Or(faults...)); err != nil {
		return nil, sale.Result{}, err
	}
	result, err := s.commands.Do(ctx, req.GetEventId(), command)
	if err != nil {
		return nil, result, err
	}
	return reservationToProto(req.GetEventId(), result.Reservation), result, nil
}

func (s *stockService) Reserve(ctx context.Context, req *pb.ReserveRequest) (*pb.ReserveResponse, error) {
	command, fault := orderFromProto(req)
	r, result, err := s.do(ctx, req, command, fault)
	return &pb.ReserveResponse{Reservation: r, Replayed: result.Replayed}, err
}

func (s *stockService) Submit(ctx context.Context, req *pb.SubmitRequest) (*pb.SubmitResponse, error) {
	order, orderErr := orderFromProto(req)
	wait, waitErr := ttlFromProto("wait_ttl", req.GetWaitTtl())
	command := &sale.Submit{Reserve: *order, WaitTTL: wait}
	r, result, err := s.do(ctx, req, command, orderErr, waitErr, sale.CheckWaitTTL(wait, order.SellAtOnce))
	return &pb.SubmitResponse{Reservation: r, Replayed: result.Replayed}, err
}

func (s *stockService) Confirm(ctx context.Context, req *pb.ConfirmRequest) (*pb.ConfirmResponse, error) {
	r, _, err := s.do(ctx, req, sale.Confirm{ID: req.GetReservationId(), Reacquire: req.GetReacquire()})
	return &pb.ConfirmResponse{Reservation: r}, err
}

func (s *stockService) Cancel(ctx context.Context, req *pb.CancelRequest) (*pb.CancelResponse, error) {
	r, _, err := s.do(ctx, req, sale.Cancel{ID: req.GetReservationId(), AllowMissing: req.GetAllowMissing()})
	return &pb.CancelResponse{Reservation: r}, err
}

func (s *stockService) Extend(ctx context.Context, req *pb.ExtendRequest) (*pb.ExtendResponse, error) {
	ttl, ttlErr := ttlFromProto("hold_ttl", req.GetHoldTtl())
	r, _, err := s.do(ctx, req, sale.Extend{ID: req.GetReservationId(), HoldTTL: ttl}, ttlErr)
	return &pb.ExtendResponse{Reservation: r}, err
}

func (s *stockService) ReturnTickets(ctx context.Context, req *pb.ReturnTicketsRequest) (*pb.ReturnTicketsResponse, error) {
	command := sale.ReturnTickets{ReturnKey: sale.ReturnKey{Reservation: req.GetReservationId(), ID: req.GetReturnId()}}
	var itemsErr error
	switch named := len(req.GetItems()) > 0; {
	case named && req.GetAll():
		itemsErr = reason.Invalid("items", "must be empty when all is set")
	case named:
		command.Items, itemsErr = basketFromProto(req.GetItems())
	case !req.GetAll():
		itemsErr = reason.Invalid("items", "is empty; name what to return, or set all")
	}
	r, result, err := s.do(ctx, req, command, reason.CheckKey("return_id", command.ID), itemsErr)
	return &pb.ReturnTicketsResponse{Reservation: r, ReturnedItems: basketToProto(result.Returned), Replayed: result.Replayed}, err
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
	return &pb.GetReservationResponse{Reservation: reservationToProto(req.GetEventId(), r), PlaceInLine: place}, nil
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
	resp := &pb.ListReservationsResponse{}
	resp.Reservations, resp.NextPageToken = fill(page, list, func(r *sale.Reservation) (*pb.Reservation, string) {
		return reservationToProto(eventID, r), r.ID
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
