package rig

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// Buyers make a sale's calls, spread over its servers, and keep a book of what they
// are told. They are safe for concurrent use.
type Buyers struct {
	// Deadline bounds each call. It may be changed while none is being made.
	Deadline time.Duration

	clients []pb.StockServiceClient
	events  []string
	orders  atomic.Uint64
	book    *book
}

func newBuyers(servers []*Server, events []string) *Buyers {
	b := &Buyers{Deadline: 20 * time.Second, events: events, book: newBook()}
	for _, server := range servers {
		for _, conn := range server.conns {
			b.clients = append(b.clients, pb.NewStockServiceClient(conn))
		}
	}
	return b
}

// An Order is 1 to 3 tickets, for a user who places no other.
type Order struct {
	Event, Ticket, ID, User string
	Units                   int64
	// Named gives each ticket a holder who has no other.
	Named bool
}

// NewOrder returns an order that has not been placed.
func (b *Buyers) NewOrder() Order {
	// An odd multiplier keeps the ids distinct, and scatters them over the indexes like
	// real ids. Sequential ids would make inserts unrealistically cheap.
	n := b.orders.Add(1)
	return Order{
		Event:  b.events[n%uint64(len(b.events))],
		Ticket: Ticket,
		ID:     "order-" + strconv.FormatUint(n*0x9e3779b97f4a7c15, 16),
		User:   "user-" + strconv.FormatUint(n*0xc2b2ae3d27d4eb4f, 16),
		Units:  int64(1 + n%3),
	}
}

// OverLimit returns a new order that would take the buyer of o one past their limit.
func (b *Buyers) OverLimit(o Order) Order {
	o.ID, o.Units = b.NewOrder().ID, userLimit+1-o.Units
	return o
}

// Hold holds a new order.
func (b *Buyers) Hold(ctx context.Context) error { return b.HoldOrder(ctx, b.NewOrder()) }

// HoldOrder holds an order for longer than any benchmark runs.
func (b *Buyers) HoldOrder(ctx context.Context, o Order) error {
	return b.reserve(ctx, o, &pb.ReserveRequest{}, held)
}

// HoldFor holds a new order, and lets it expire.
func (b *Buyers) HoldFor(ctx context.Context, ttl time.Duration) error {
	return b.reserve(ctx, b.NewOrder(), &pb.ReserveRequest{HoldTtl: durationpb.New(ttl)}, held|expired)
}

// Buy buys a new order in one step.
func (b *Buyers) Buy(ctx context.Context) error {
	return b.reserve(ctx, b.NewOrder(), &pb.ReserveRequest{Confirm: true}, sold)
}

// BuyNamed buys a new order whose tickets each have a holder, and returns their serials.
func (b *Buyers) BuyNamed(ctx context.Context) (serials []string, _ error) {
	o := b.NewOrder()
	o.Named = true
	r, err := b.place(ctx, o, &pb.ReserveRequest{Confirm: true}, sold)
	for _, ticket := range r.GetIssued() {
		serials = append(serials, ticket.GetSerial())
	}
	return serials, err
}

// HoldSeats holds the best seats for a party, and returns them.
func (b *Buyers) HoldSeats(ctx context.Context, event string, party int64) (seats []string, _ error) {
	o := b.NewOrder()
	o.Event, o.Units = event, party
	r, err := b.place(ctx, o, &pb.ReserveRequest{}, held)
	for _, ticket := range r.GetIssued() {
		seats = append(seats, ticket.GetSeat())
	}
	return seats, err
}

// Events returns the ids of the sale's events.
func (b *Buyers) Events() []string { return b.events }

// CheckIn admits a ticket.
func (b *Buyers) CheckIn(ctx context.Context, serial string) error {
	_, err := send(ctx, b, pb.StockServiceClient.CheckIn, &pb.CheckInRequest{EventId: Event, Serial: serial, CheckInId: "scan-" + serial})
	return err
}

func (b *Buyers) reserve(ctx context.Context, o Order, req *pb.ReserveRequest, onSuccess fates) error {
	_, err := b.place(ctx, o, req, onSuccess)
	return err
}

func (b *Buyers) place(ctx context.Context, o Order, req *pb.ReserveRequest, onSuccess fates) (*pb.Reservation, error) {
	item := &pb.Item{TicketId: o.Ticket, Quantity: o.Units}
	for i := int64(0); o.Named && i < o.Units; i++ {
		digest := sha256.Sum256(strconv.AppendInt([]byte(o.ID), i, 10)) // A holder's id is usually a hash.
		item.HolderIds = append(item.HolderIds, hex.EncodeToString(digest[:16]))
	}
	req.EventId, req.ReservationId, req.UserId, req.Items = o.Event, o.ID, o.User, []*pb.Item{item}
	resp, err := send(ctx, b, pb.StockServiceClient.Reserve, req)
	b.book.record(o, onSuccess, err)
	return resp.GetReservation(), err
}

// Confirm sells an order that is held.
func (b *Buyers) Confirm(ctx context.Context, o Order) error {
	_, err := send(ctx, b, pb.StockServiceClient.Confirm, &pb.ConfirmRequest{EventId: o.Event, ReservationId: o.ID})
	b.book.record(o, sold, err)
	return err
}

// LookUp finds an order, by its id or by its user with equal odds.
func (b *Buyers) LookUp(ctx context.Context, o Order) (err error) {
	if rand.IntN(2) == 0 {
		_, err = send(ctx, b, pb.StockServiceClient.GetReservation, &pb.GetReservationRequest{EventId: o.Event, ReservationId: o.ID})
	} else {
		_, err = send(ctx, b, pb.StockServiceClient.ListReservations, &pb.ListReservationsRequest{EventId: o.Event, UserId: o.User})
	}
	return err
}

// Available returns how much is left of some tickets of an event, or of all.
func (b *Buyers) Available(ctx context.Context, event string, tickets ...string) (n int64, err error) {
	resp, err := send(ctx, b, pb.StockServiceClient.GetAvailability, &pb.GetAvailabilityRequest{EventId: event, TicketIds: tickets})
	for _, ticket := range resp.GetTickets() {
		n += ticket.GetAvailable()
	}
	return n, err
}

// Placed returns how many orders have been generated.
func (b *Buyers) Placed() uint64 { return b.orders.Load() }

// Acknowledged returns the units that buyers were told they hold or own.
func (b *Buyers) Acknowledged() int64 { return b.book.acknowledged() }

// send makes a call on a random connection, within the deadline.
func send[Req, Resp any](
	ctx context.Context, b *Buyers, method func(pb.StockServiceClient, context.Context, Req, ...grpc.CallOption) (Resp, error), req Req,
) (Resp, error) {
	ctx, cancel := context.WithTimeout(ctx, b.Deadline)
	defer cancel()
	return method(b.client(), ctx, req)
}

func (b *Buyers) client() pb.StockServiceClient { return b.clients[rand.IntN(len(b.clients))] }
