package rival

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store"
	"github.com/stockshard/stockshard/internal/store/connect"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const (
	maxEvents = 10_000
	// When an order rolls back, concurrent repeats of it can deadlock on its key.
	maxAttempts = 20
)

var (
	errSoldOut     = refusal(codes.FailedPrecondition, reason.SoldOut, "too few tickets are left")
	errUserLimit   = refusal(codes.FailedPrecondition, reason.UserLimit, "the order would pass the user's limit")
	errIDReused    = refusal(codes.AlreadyExists, reason.IDReused, "the reservation exists with another user, basket or confirm")
	errNoTicket    = refusal(codes.NotFound, reason.TicketNotFound, "no such event and ticket existed when the rival started")
	errUnsupported = refusal(codes.InvalidArgument, reason.InvalidField, "a rival takes one item, of a positive quantity, and no hold_ttl")
)

func refusal(code codes.Code, reason reason.Reason, message string) error {
	st, err := status.New(code, message).WithDetails(&errdetails.ErrorInfo{Domain: "stockshard", Reason: string(reason)})
	if err != nil {
		panic(err) // only for the code OK
	}
	return st.Err()
}

// Serve sells the database's events on listener until ctx ends. Like stockshard,
// it logs "serving" with its address once it is ready.
func (d *Design) Serve(ctx context.Context, listener net.Listener, cfg Config, log *slog.Logger) error {
	defer listener.Close()
	books, err := store.Open(ctx, connect.Source{DSN: cfg.DSN}, connect.DefaultConnections, log)
	if err != nil {
		return err
	}
	defer books.Close()
	db, err := openDB(cfg.DSN, cfg.Connections)
	if err != nil {
		return err
	}
	defer db.pool.Close()

	s := &service{store: books}
	if s.events, err = books.Events(ctx, "", maxEvents); err != nil {
		return err
	}
	cfg.events = s.events
	if s.seller, err = d.open(ctx, db, cfg); err != nil {
		return err
	}
	server := grpc.NewServer()
	pb.RegisterStockServiceServer(server, s)
	reflection.Register(server)                               // for ghz
	healthpb.RegisterHealthServer(server, health.NewServer()) // for the Go client
	defer context.AfterFunc(ctx, server.GracefulStop)()
	log.Info("serving", "grpc", listener.Addr().String())
	return errors.Join(server.Serve(listener), s.seller.close(context.WithoutCancel(ctx)))
}

type service struct {
	pb.UnimplementedStockServiceServer
	store  *store.Store   // reads what a repeated order did before
	events []event.Record // sorted by id
	seller seller
}

func (s *service) Reserve(ctx context.Context, req *pb.ReserveRequest) (*pb.ReserveResponse, error) {
	o, err := s.order(req)
	if err != nil {
		return nil, err
	}
	for range maxAttempts {
		if err = s.seller.sell(ctx, o); errorNumber(err) != erDeadlock {
			break
		}
	}
	switch n := errorNumber(err); {
	case n == erDuplicateKey:
		return s.replay(ctx, o)
	case n == erCheckMySQL, n == erCheckMariaDB:
		return nil, errUserLimit
	case err != nil:
		return nil, err
	}
	return &pb.ReserveResponse{Reservation: toProto(o.Event, &o.Reservation)}, nil
}

// Batch runs its orders side by side, as it would separate calls.
func (s *service) Batch(ctx context.Context, req *pb.BatchRequest) (*pb.BatchResponse, error) {
	resp := &pb.BatchResponse{Results: make([]*pb.BatchResult, len(req.GetCommands()))}
	var orders sync.WaitGroup
	for i, command := range req.GetCommands() {
		orders.Go(func() {
			reserved, err := s.Reserve(ctx, command.GetReserve())
			resp.Results[i] = &pb.BatchResult{Result: &pb.BatchResult_Reserve{Reserve: reserved}}
			if err != nil {
				resp.Results[i].Result = &pb.BatchResult_Error{Error: status.Convert(err).Proto()}
			}
		})
	}
	orders.Wait()
	return resp, nil
}

func (s *service) order(req *pb.ReserveRequest) (*Order, error) {
	if len(req.GetItems()) != 1 || req.GetItems()[0].GetQuantity() < 1 || req.GetHoldTtl() != nil {
		return nil, errUnsupported
	}
	item := sale.Item{Ticket: req.GetItems()[0].GetTicketId(), Quantity: req.GetItems()[0].GetQuantity()}
	e, found := slices.BinarySearchFunc(s.events, req.GetEventId(), func(r event.Record, id string) int { return cmp.Compare(r.ID, id) })
	if !found {
		return nil, errNoTicket
	}
	record := &s.events[e]
	t := slices.IndexFunc(record.Tickets, func(t event.Ticket) bool { return t.ID == item.Ticket && t.Capacity != nil })
	if t < 0 {
		return nil, errNoTicket
	}

	now := time.Now().Truncate(time.Microsecond)
	r := sale.Reservation{
		ID: req.GetReservationId(), User: req.GetUserId(), Items: sale.Basket{item}, SellAtOnce: req.GetConfirm(),
		State: sale.Held, Version: 1, CreateTime: now, UpdateTime: now, Deadline: now.Add(record.HoldTTL),
	}
	if r.SellAtOnce {
		r.State, r.Deadline, r.ConfirmTime = sale.Confirmed, now, now
	}
	return &Order{
		Reservation: r, Event: record.ID, Ticket: item.Ticket, Units: item.Quantity,
		Rows: int(record.Tickets[t].ShardCount), Limit: record.Tickets[t].PerUserLimit,
	}, nil
}

func (s *service) replay(ctx context.Context, o *Order) (*pb.ReserveResponse, error) {
	r, err := s.store.Reservation(ctx, o.Event, o.ID)
	if err != nil {
		return nil, err
	}
	if order := (sale.Reserve{User: o.User, SellAtOnce: o.SellAtOnce, Items: o.Items}); !order.Repeats(r) {
		return nil, errIDReused
	}
	return &pb.ReserveResponse{Reservation: toProto(o.Event, r), Replayed: true}, nil
}

// toProto builds the reply that stockshard would, for an order that is held or sold.
func toProto(event string, r *sale.Reservation) *pb.Reservation {
	p := &pb.Reservation{
		EventId: event, ReservationId: r.ID, UserId: r.User, Version: r.Version,
		Items:      []*pb.ReservationItem{{TicketId: r.Items[0].Ticket, Quantity: r.Items[0].Quantity}},
		CreateTime: timestamppb.New(r.CreateTime), UpdateTime: timestamppb.New(r.UpdateTime),
	}
	for ticket, t := range r.Items.Issued() {
		p.Issued = append(p.Issued, &pb.IssuedTicket{TicketId: ticket, Seat: t.Seat})
	}
	if r.State == sale.Confirmed {
		p.State, p.ConfirmTime = pb.ReservationState_RESERVATION_STATE_CONFIRMED, timestamppb.New(r.ConfirmTime)
	} else {
		p.State, p.ExpireTime = pb.ReservationState_RESERVATION_STATE_HELD, timestamppb.New(r.Deadline)
	}
	return p
}
