package server

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stockshard/stockshard/internal/query"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// stockService checks and converts requests. The rules are in package sale.
type stockService struct {
	pb.UnimplementedStockServiceServer
	commands     commandRunner
	reader       reservationReader
	stored       *query.Reservations // for the calls that the hot layer doesn't wrap
	availability *query.AvailabilityCache
	seats        *query.SeatCache
}

// A reservationRequest is about one reservation.
type reservationRequest interface {
	eventRequest
	GetReservationId() string
}

func checkIDs(req reservationRequest) error {
	return cmp.Or(checkEventID(req), reason.CheckKey("reservation_id", req.GetReservationId()))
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
	filter, filterErr := filterFromProto(req)
	listing := []string{"reservations", req.GetEventId(), filter.User}
	if len(filter.States) > 0 || filter.Ticket != "" {
		listing = append(listing, fmt.Sprint(filter.States), filter.Ticket)
	}
	page, pageErr := newPage(req, listing...)
	if req.GetAllEvents() {
		return s.listInAllEvents(ctx, req, filter, page, cmp.Or(filterErr, pageErr))
	}
	if err := cmp.Or(checkEventID(req), filterErr, pageErr); err != nil {
		return nil, err
	}
	list, err := s.stored.List(ctx, req.GetEventId(), filter, page.after, page.fetch())
	if err != nil {
		return nil, err
	}
	resp, convert := &pb.ListReservationsResponse{}, newConverter(ctx, req.GetEventId())
	resp.Reservations, resp.NextPageToken = fill(page, list, func(r *sale.Reservation) (*pb.Reservation, string) {
		return convert.reservation(r), r.ID
	})
	return resp, nil
}

func (s *stockService) listInAllEvents(
	ctx context.Context, req eventRequest, filter store.Filter, page page, fault error,
) (*pb.ListReservationsResponse, error) {
	switch {
	case req.GetEventId() != "":
		return nil, reason.Invalid("event_id", "must be empty beside all_events")
	case filter.User == "":
		return nil, reason.Invalid("user_id", "is required beside all_events")
	case fault != nil:
		return nil, fault
	}
	afterEvent, after, _ := strings.Cut(page.after, keySeparator)
	list, err := s.stored.ListAll(ctx, filter, afterEvent, after, page.fetch())
	if err != nil {
		return nil, err
	}
	resp := &pb.ListReservationsResponse{}
	resp.Reservations, resp.NextPageToken = fill(page, list, func(o store.EventOrder) (*pb.Reservation, string) {
		return newConverter(ctx, o.EventID).reservation(o.Reservation), o.EventID + keySeparator + o.ID
	})
	return resp, nil
}

func filterFromProto(req *pb.ListReservationsRequest) (store.Filter, error) {
	f := store.Filter{User: req.GetUserId(), Ticket: req.GetTicketId()}
	for i, wanted := range req.GetStates() {
		state := sale.State(strings.TrimPrefix(wanted.String(), "RESERVATION_STATE_"))
		if _, known := reservationStates[state]; !known || state == sale.Accepted {
			return f, reason.Invalid(fmt.Sprintf("states[%d]", i), "is %s, which no stored reservation has", wanted)
		}
		if !slices.Contains(f.States, state) {
			f.States = append(f.States, state)
		}
	}
	return f, cmp.Or(reason.CheckKey("user_id", cmp.Or(f.User, "any")), checkOptionalName("ticket_id", f.Ticket))
}
