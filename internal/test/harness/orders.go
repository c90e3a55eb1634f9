package harness

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// Item returns one item of a basket.
func Item(ticket string, quantity int64) *pb.Item {
	return &pb.Item{TicketId: ticket, Quantity: quantity}
}

// Items reads a basket such as "day=2 coupon=1". One issued ticket is "day/SERIAL" or "day:SEAT", or either or just
// "day" followed by "@HOLDER". A quantity that ends in "~" allows a split.
func Items(basket string) (items []*pb.Item) {
	for item := range strings.FieldsSeq(basket) {
		ticket, digits, counted := strings.Cut(item, "=")
		if !counted {
			rest, holder, _ := strings.Cut(item, "@")
			rest, seat, _ := strings.Cut(rest, ":")
			ticket, serial, _ := strings.Cut(rest, "/")
			items = append(items, &pb.Item{
				TicketId: ticket, HolderIds: strings.Fields(holder), Serials: strings.Fields(serial), Seats: strings.Fields(seat),
			})
			continue
		}
		digits, split := strings.CutSuffix(digits, "~")
		quantity, err := strconv.ParseInt(digits, 10, 64)
		if err != nil {
			panic(fmt.Sprintf("the basket %q is malformed: %v", basket, err))
		}
		items = append(items, &pb.Item{TicketId: ticket, Quantity: quantity, AllowSplit: split})
	}
	return items
}

func (r *Replica) reserveRequest(id, user, basket string, confirm bool) *pb.ReserveRequest {
	return &pb.ReserveRequest{EventId: r.event(), ReservationId: id, UserId: user, Items: Items(basket), Confirm: confirm}
}

// Place sends an order that a test has adjusted.
func (r *Replica) Place(id, user, basket string, adjust func(*pb.ReserveRequest)) (*pb.Reservation, error) {
	req := r.reserveRequest(id, user, basket, true)
	adjust(req)
	resp, err := r.Stock.Reserve(r.T.Context(), req)
	return resp.GetReservation(), err
}

// Override buys as an admin, past hours and limits.
func (r *Replica) Override(id, user, basket string) string {
	_, err := r.Place(id, user, basket, func(req *pb.ReserveRequest) { req.Override = true })
	return Reason(err)
}

// Hold asks for a hold.
func (r *Replica) Hold(id, user, basket string) string {
	_, err := r.Stock.Reserve(r.T.Context(), r.reserveRequest(id, user, basket, false))
	return Reason(err)
}

// HoldOne holds one ticket "t" for a user named after the order. It is for tests that need the call's context or options.
func (r *Replica) HoldOne(ctx context.Context, id string, options ...grpc.CallOption) error {
	_, err := r.Stock.Reserve(ctx, r.reserveRequest(id, id, "t=1", false), options...)
	return err
}

// Buy asks for a sale in one step.
func (r *Replica) Buy(id, user, basket string) string {
	_, err := r.Stock.Reserve(r.T.Context(), r.reserveRequest(id, user, basket, true))
	return Reason(err)
}

// BuyNew is Buy for a user named after the order. It returns "REPLAYED" for a success that took nothing.
func (r *Replica) BuyNew(id, basket string) string {
	resp, err := r.Stock.Reserve(r.T.Context(), r.reserveRequest(id, id, basket, true))
	return unlessReplayed(resp, err)
}

// Confirm sells what a hold has taken.
func (r *Replica) Confirm(id string) string {
	_, err := r.Stock.Confirm(r.T.Context(), &pb.ConfirmRequest{EventId: r.event(), ReservationId: id})
	return Reason(err)
}

// Reacquire is Confirm, and takes the stock again if the hold has expired.
func (r *Replica) Reacquire(id string) string {
	_, err := r.Stock.Confirm(r.T.Context(), &pb.ConfirmRequest{EventId: r.event(), ReservationId: id, Reacquire: true})
	return Reason(err)
}

// Cancel cancels an order.
func (r *Replica) Cancel(id string) string {
	_, err := r.Stock.Cancel(r.T.Context(), &pb.CancelRequest{EventId: r.event(), ReservationId: id})
	return Reason(err)
}

// Abandon cancels an order that may not have arrived.
func (r *Replica) Abandon(id string) string {
	_, err := r.Stock.Cancel(r.T.Context(), &pb.CancelRequest{EventId: r.event(), ReservationId: id, AllowMissing: true})
	return Reason(err)
}

// Return gives back part of a sale.
func (r *Replica) Return(id, returnID, basket string) string {
	req := &pb.ReturnTicketsRequest{EventId: r.event(), ReservationId: id, ReturnId: returnID, Items: Items(basket)}
	_, err := r.Stock.ReturnTickets(r.T.Context(), req)
	return Reason(err)
}

// ReturnAll gives back all that is left of a sale.
func (r *Replica) ReturnAll(id, returnID string) string {
	req := &pb.ReturnTicketsRequest{EventId: r.event(), ReservationId: id, ReturnId: returnID, All: true}
	_, err := r.Stock.ReturnTickets(r.T.Context(), req)
	return Reason(err)
}

// MustHold holds a basket for a user named after the order.
func (r *Replica) MustHold(id, basket string) {
	r.T.Helper()
	require.Equal(r.T, OK, r.Hold(id, id, basket))
}

// MustBuy buys a basket for a user named after the order.
func (r *Replica) MustBuy(id, basket string) {
	r.T.Helper()
	require.Equal(r.T, OK, r.Buy(id, id, basket))
}

// MustCancel cancels an order.
func (r *Replica) MustCancel(id string) {
	r.T.Helper()
	require.Equal(r.T, OK, r.Cancel(id))
}

// LongWait is a wait_ttl that no test's clock outlasts.
const LongWait = 30 * 24 * time.Hour

// Order returns an order for the queue of event "e", from a user named after it.
// With no wait, it is rejected if it can't be served at once.
func Order(id, basket string, wait time.Duration) *pb.SubmitRequest {
	req := &pb.SubmitRequest{EventId: defaultEventID, ReservationId: id, UserId: id, Items: Items(basket)}
	if wait != 0 {
		req.WaitTtl = durationpb.New(wait)
	}
	return req
}

// Submit sends an order to the queue.
func (r *Replica) Submit(order *pb.SubmitRequest) string {
	_, err := r.Stock.Submit(r.T.Context(), order)
	return Reason(err)
}

// MustSubmit sends an order to the queue, which must take it.
func (r *Replica) MustSubmit(order *pb.SubmitRequest) *pb.Reservation {
	r.T.Helper()
	resp, err := r.Stock.Submit(r.T.Context(), order)
	require.NoError(r.T, err)
	require.Equal(r.T, Queued, resp.GetReservation().GetState())
	return resp.GetReservation()
}

// MustQueue submits an order that waits for as long as it takes.
func (r *Replica) MustQueue(id, basket string) {
	r.T.Helper()
	order := Order(id, basket, LongWait)
	order.EventId = r.event()
	r.MustSubmit(order)
}
