package client

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/stockshard/stockshard/internal/wait"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// maxResubmits bounds how many times one call sends an order again after the service has lost it.
const maxResubmits = 3

// Submit puts an order in its event's queue. Without an error, the reservation is QUEUED or
// ACCEPTED, or on a replay it may be HELD or CONFIRMED. An ACCEPTED order is not committed yet: it
// may be lost, or its id may prove to belong to another order. [Client.SubmitAndWait] deals with
// both cases.
//
// A replay of an order that has ended is an error that carries the reservation, as with
// [Client.Reserve]. The error of a rejected order matches the reason for its rejection, such as
// [ErrSoldOut].
func (c *Client) Submit(ctx context.Context, request *stockshardv1.SubmitRequest) (*stockshardv1.SubmitResponse, error) {
	response, err := call(ctx, c, ordering, c.stock.Submit, request)
	if err != nil {
		return nil, err
	}
	if r := response.GetReservation(); !inQueue(r) {
		if err := checkServed(r); err != nil {
			return nil, err
		}
	}
	return response, nil
}

// SubmitAndWait submits an order and waits until it is served. Without an error, the reservation is
// HELD or CONFIRMED. A rejected order is an error that matches its reason, such as [ErrSoldOut]. An
// order that has ended in another way is reported as by [Client.Reserve].
//
// If ctx ends first, the error matches [ErrOutcomeUnknown] and the order stays in the queue. Call
// again to go on waiting, or use [Client.Cancel] with AllowMissing.
//
// onPlace, unless nil, is called on the caller's goroutine with each new place in the queue.
func (c *Client) SubmitAndWait(
	ctx context.Context, request *stockshardv1.SubmitRequest, onPlace func(place int64),
) (*stockshardv1.Reservation, error) {
	for resubmits := 0; ; resubmits++ {
		response, err := call(ctx, c, ordering, c.stock.Submit, request)
		switch {
		case err == nil:
		case resubmits == 0 || ordering.settles(err):
			return nil, err
		default:
			return nil, unsettled(request, err) // The order that seemed lost may yet be stored.
		}

		// The service has checked a stored order against the request, and it may have been amended since. So the client
		// compares only an order that was answered ACCEPTED.
		r := response.GetReservation()
		unchecked := r.GetState() == stockshardv1.ReservationState_RESERVATION_STATE_ACCEPTED
		if inQueue(r) {
			r, err = c.awaitServed(ctx, request, unchecked, onPlace)
		}
		switch {
		case err == nil && unchecked && !isOrder(r, request):
			return nil, idReused(request)
		case err == nil:
			if err := checkServed(r); err != nil {
				return nil, err
			}
			return r, nil
		case !errors.Is(err, ErrReservationNotFound) && !errors.Is(err, ErrCursorExpired), resubmits == maxResubmits:
			return nil, unsettled(request, err)
		case !wait.For(ctx, backoffAfter(resubmits+1)):
			return nil, unsettled(request, contextError(ctx))
		}
	}
}

// awaitServed returns the reservation with the request's id, once it has left the queue or, if it was
// unchecked, has proved to be another order.
func (c *Client) awaitServed(
	ctx context.Context, request *stockshardv1.SubmitRequest, unchecked bool, onPlace func(int64),
) (r *stockshardv1.Reservation, _ error) {
	watch := &stockshardv1.WatchReservationRequest{EventId: request.GetEventId(), ReservationId: request.GetReservationId()}
	for update, err := range c.watchReservation(ctx, watch, true) {
		if err != nil {
			return nil, err
		}
		// Only a stored reservation proves which order the id belongs to.
		r = update.GetReservation()
		if !inQueue(r) || unchecked && r.GetVersion() > 0 && !isOrder(r, request) {
			break
		}
		if onPlace != nil && update.GetPlaceInLine() > 0 {
			onPlace(update.GetPlaceInLine())
		}
	}
	return r, nil
}

func inQueue(r *stockshardv1.Reservation) bool {
	return r.GetState() == stockshardv1.ReservationState_RESERVATION_STATE_ACCEPTED ||
		r.GetState() == stockshardv1.ReservationState_RESERVATION_STATE_QUEUED
}

// isOrder reports whether r is the reservation that request created. The service checks that too,
// but only after it has answered ACCEPTED.
func isOrder(r *stockshardv1.Reservation, request *stockshardv1.SubmitRequest) bool {
	switch r.GetState() {
	case stockshardv1.ReservationState_RESERVATION_STATE_CANCELLED:
		if r.GetUserId() == "" {
			return true // It was cancelled before it arrived.
		}
	case stockshardv1.ReservationState_RESERVATION_STATE_HELD, stockshardv1.ReservationState_RESERVATION_STATE_EXPIRED:
		if request.GetConfirm() {
			return false // Such an order never has a hold.
		}
	default:
	}
	return r.GetUserId() == request.GetUserId() && maps.Equal(quantities(r.GetItems()), quantities(request.GetItems()))
}

type basketItem interface {
	GetTicketId() string
	GetQuantity() int64
}

func quantities[Item basketItem](basket []Item) map[string]int64 {
	byTicket := make(map[string]int64, len(basket))
	for _, item := range basket {
		byTicket[item.GetTicketId()] += item.GetQuantity()
	}
	return byTicket
}

func idReused(request *stockshardv1.SubmitRequest) *Error {
	id := request.GetReservationId()
	e := refusal(codes.AlreadyExists, stockshardv1.ErrorReason_ID_REUSED,
		fmt.Sprintf("reservation %q exists with another user, basket or confirm; a new order needs a new id", id))
	e.Metadata = map[string]string{"reservation_id": id}
	return e
}

// checkServed is [checkAlive] for the caller who queued r. That caller gets the reason for a
// rejection, as if the order had been refused at once.
func checkServed(r *stockshardv1.Reservation) error {
	rejected := r.GetState() == stockshardv1.ReservationState_RESERVATION_STATE_REJECTED
	if !rejected || r.GetReason() == stockshardv1.ErrorReason_ERROR_REASON_UNSPECIFIED {
		return checkAlive(r)
	}
	code := codes.FailedPrecondition
	if r.GetReason() == stockshardv1.ErrorReason_TICKET_NOT_FOUND {
		code = codes.NotFound
	}
	message := fmt.Sprintf("reservation %q was rejected in its turn: to try again, order with a new id", r.GetReservationId())
	e := refusal(code, r.GetReason(), message)
	e.Reservation = r
	return e
}

// unsettled returns the error for a wait that was ended by cause, while the order may still be
// queued. Like any unknown outcome, the error matches no refusal.
func unsettled(request *stockshardv1.SubmitRequest, cause error) *Error {
	message := fmt.Sprintf("reservation %q may still be in line, or have had its turn (%v)", request.GetReservationId(), cause)
	unknown := &Error{Message: message, status: status.New(codes.Unavailable, message), finding: ErrOutcomeUnknown}
	if e, ok := errors.AsType[*Error](cause); ok {
		unknown.RetryAfter = e.RetryAfter
		if e.inconclusive() {
			unknown.Reason, unknown.status = e.Reason, e.status
		}
	}
	return unknown
}
