package server

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/stockshard/stockshard/internal/admission"
	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/query"
	"github.com/stockshard/stockshard/internal/reason"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const (
	maxAvailabilityEvents  = 200
	maxAvailabilityTickets = 1000
	// availabilityLoaders is how many events of one call are read at once, if they are not cached.
	availabilityLoaders = 4
)

func (s *stockService) GetAvailability(ctx context.Context, req *pb.GetAvailabilityRequest) (*pb.GetAvailabilityResponse, error) {
	wanted := req.GetTicketIds()
	if err := cmp.Or(checkEventID(req), checkList("ticket_ids", wanted, maxAvailabilityTickets, reason.CheckName)); err != nil {
		return nil, err
	}
	a, err := s.availability.Get(ctx, req.GetEventId(), wanted...)
	if err != nil {
		return nil, err
	}
	if len(a.Tickets) < len(wanted) {
		for _, id := range wanted {
			if !slices.ContainsFunc(a.Tickets, func(t event.Availability) bool { return t.Ticket == id }) {
				return nil, (&event.Record{ID: req.GetEventId()}).NoSuchTicket(id)
			}
		}
	}
	if a.Stale() {
		admission.MarkStale(ctx)
	}
	return &pb.GetAvailabilityResponse{Tickets: convertAll(a.Tickets, availabilityToProto), ReadTime: timeToProto(a.ReadTime)}, nil
}

func (s batchService) BatchGetAvailability(
	ctx context.Context, req *pb.BatchGetAvailabilityRequest,
) (*pb.BatchGetAvailabilityResponse, error) {
	ids := req.GetEventIds()
	if len(ids) == 0 {
		return nil, reason.Invalid("event_ids", "is empty; give 1 to %d", maxAvailabilityEvents)
	}
	if err := cmp.Or(
		checkList("event_ids", ids, maxAvailabilityEvents, reason.CheckName),
		checkList("ticket_ids", req.GetTicketIds(), maxAvailabilityTickets, reason.CheckName),
	); err != nil {
		return nil, err
	}
	found, errs := make([]*query.Availability, len(ids)), make([]error, len(ids))
	var loaders errgroup.Group
	loaders.SetLimit(availabilityLoaders)
	for i, id := range ids {
		loaders.Go(func() error {
			found[i], errs[i] = s.availability.Get(ctx, id, req.GetTicketIds()...)
			return nil
		})
	}
	_ = loaders.Wait() // Each event has an error of its own.

	resp, room := &pb.BatchGetAvailabilityResponse{}, maxReplyBytes
	for i, id := range ids {
		result := &pb.EventAvailability{EventId: id}
		if errs[i] == nil {
			result.Tickets, result.ReadTime = convertAll(found[i].Tickets, availabilityToProto), timeToProto(found[i].ReadTime)
			if found[i].Stale() {
				admission.MarkStale(ctx)
			}
		}
		if size := proto.Size(result); size <= room {
			room -= size
		} else {
			errs[i] = reason.Errorf(reason.ResultTooLarge,
				"this event's tickets didn't fit in the reply; name some, or ask for it by itself")
		}
		if errs[i] != nil {
			failure := s.server.toFailure(ctx, pb.StockService_BatchGetAvailability_FullMethodName, errs[i])
			result = &pb.EventAvailability{EventId: id, Error: failure.status.Proto()}
		}
		resp.Events = append(resp.Events, result)
	}
	return resp, nil
}
