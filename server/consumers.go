package server

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stockshard/stockshard/internal/feed"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func (s *stockService) PullChanges(ctx context.Context, req *pb.PullChangesRequest) (*pb.PullChangesResponse, error) {
	size, sizeErr := pageSize(req.GetPageSize())
	if err := cmp.Or(reason.CheckName("consumer", req.GetConsumer()), sizeErr); err != nil {
		return nil, err
	}
	resp, room := &pb.PullChangesResponse{}, maxReplyBytes
	page, err := s.stored.PullChanges(ctx, feed.Pull{
		Consumer: req.GetConsumer(), Ack: req.GetAck(), Size: size,
		Emit: func(eventID string, r *sale.Reservation) bool {
			c := newConverter(ctx, eventID).change(r)
			change := &pb.Change{Reservation: c.GetReservation(), Kind: c.GetKind(), Added: c.GetAdded(), Removed: c.GetRemoved()}
			if room -= proto.Size(change); room >= 0 {
				resp.Changes = append(resp.Changes, change)
			}
			return room >= 0
		},
	})
	resp.Ack, resp.LostEventIds = page.Ack, page.Lost
	return resp, err
}

func (s *adminService) ListConsumers(ctx context.Context, _ *pb.ListConsumersRequest) (*pb.ListConsumersResponse, error) {
	lags, err := s.store.ConsumerLags(ctx)
	return &pb.ListConsumersResponse{Consumers: convertAll(slices.Sorted(maps.Keys(lags)), func(name string) *pb.Consumer {
		return &pb.Consumer{Name: name, Lag: durationpb.New(lags[name])}
	})}, err
}

func (s *adminService) DeleteConsumer(ctx context.Context, req *pb.DeleteConsumerRequest) (*pb.DeleteConsumerResponse, error) {
	if err := reason.CheckName("consumer", req.GetConsumer()); err != nil {
		return nil, err
	}
	return &pb.DeleteConsumerResponse{}, s.store.DeleteConsumer(ctx, req.GetConsumer())
}
