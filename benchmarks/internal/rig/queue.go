package rig

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// Submit submits a new order, which the queue will turn into a hold.
func (b *Buyers) Submit(ctx context.Context) error {
	return b.submit(ctx, b.NewOrder(), &pb.SubmitRequest{}, held)
}

// Join submits an order that waits in the queue for longer than any benchmark runs.
func (b *Buyers) Join(ctx context.Context, o Order) error {
	return b.submit(ctx, o, &pb.SubmitRequest{WaitTtl: durationpb.New(time.Hour)}, queued)
}

func (b *Buyers) submit(ctx context.Context, o Order, req *pb.SubmitRequest, onSuccess fates) error {
	req.EventId, req.ReservationId, req.UserId = o.Event, o.ID, o.User
	req.Items = []*pb.Item{{TicketId: Ticket, Quantity: o.Units}}
	_, err := send(ctx, b, pb.StockServiceClient.Submit, req)
	b.book.record(o, onSuccess, err)
	return err
}

// soldOutTickets is how many tickets [Sale.AddSoldOut] adds. Three of them at a time, in quantities of up
// to 3, make about 100,000 different baskets.
const soldOutTickets = 30

// AddSoldOut gives an event the settings of the sale's own event, plus tickets that have no stock. It creates the event if need be.
func (s *Sale) AddSoldOut(ctx context.Context, event string) error {
	found, err := s.Servers[0].Admin.GetEvent(ctx, &pb.GetEventRequest{EventId: Event})
	if err != nil {
		return err
	}
	e := found.GetEvent()
	e.EventId, e.Etag = event, ""
	for i := range soldOutTickets {
		e.Tickets = append(e.Tickets, &pb.Ticket{TicketId: fmt.Sprint("sold-out-", i), Capacity: new(int64(0))})
	}
	_, err = s.Servers[0].Admin.ApplyEvent(ctx, &pb.ApplyEventRequest{Event: e})
	return err
}

// JoinForSoldOut submits a new order that waits for a random basket of the tickets that [Sale.AddSoldOut] has added.
func (b *Buyers) JoinForSoldOut(ctx context.Context, event string) (Order, error) {
	o := b.NewOrder()
	o.Event, o.Units = event, 0
	req := &pb.SubmitRequest{EventId: event, ReservationId: o.ID, UserId: o.User, WaitTtl: durationpb.New(time.Hour)}
	for _, i := range rand.Perm(soldOutTickets)[:3] {
		item := &pb.Item{TicketId: fmt.Sprint("sold-out-", i), Quantity: 1 + rand.Int64N(3)}
		req.Items, o.Units = append(req.Items, item), o.Units+item.GetQuantity()
	}
	_, err := send(ctx, b, pb.StockServiceClient.Submit, req)
	if slices.Contains(b.events, event) {
		b.book.record(o, queued, err)
	}
	return o, err
}

// SubmitAndWatch submits a new order, and watches it until it is held.
func (b *Buyers) SubmitAndWatch(ctx context.Context) error {
	o := b.NewOrder()
	if err := b.submit(ctx, o, &pb.SubmitRequest{}, held); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, b.Deadline)
	defer cancel()
	stream, err := b.client().WatchReservation(ctx, &pb.WatchReservationRequest{EventId: o.Event, ReservationId: o.ID})
	if err != nil {
		return err
	}
	for {
		resp, err := stream.Recv()
		if err != nil || fateOf[resp.GetReservation().GetState()] == held {
			return err
		}
	}
}

// WatchQueued returns once a watch has shown an order's place in the queue. follow then
// reads the stream until the stream or ctx ends.
func (b *Buyers) WatchQueued(ctx context.Context, o Order) (follow func(), err error) {
	stream, err := b.client().WatchReservation(ctx, &pb.WatchReservationRequest{EventId: o.Event, ReservationId: o.ID})
	if err != nil {
		return nil, err
	}
	first, err := stream.Recv()
	if err != nil {
		return nil, err
	}
	if first.GetPlaceInLine() == 0 {
		return nil, fmt.Errorf("%s is %s, with no place in line", o.ID, first.GetReservation().GetState())
	}
	return func() {
		for stream.RecvMsg(first) == nil {
			continue
		}
	}, nil
}

// ReadChanges reads the event's feed from its start, and calls seen for each change,
// until ctx ends.
func (b *Buyers) ReadChanges(ctx context.Context, seen func()) error {
	stream, err := b.client().WatchChanges(ctx, &pb.WatchChangesRequest{EventId: Event})
	for err == nil {
		if _, err = stream.Recv(); err == nil {
			seen()
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf("read the feed: %w", err)
}
