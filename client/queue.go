package client

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// maxResubmits bounds how often one call sends an order again that the service lost.
const maxResubmits = 3

// Submit puts an order in its event's line. Without an error, the reservation is
// QUEUED, or on a replay HELD or CONFIRMED, or else ACCEPTED. ACCEPTED is not
// committed: the order may be lost, or its id prove to be another's.
// [Client.SubmitAndWait] deals with both.
//
// A replay of a dead order is an error that carries the reservation, as with
// [Client.Reserve], except that a rejected one matches its reason, such as [ErrSoldOut].
func (c *Client) Submit(ctx context.Context, request *stockshardv1.SubmitRequest) (*stockshardv1.SubmitResponse, error) {
	response, err := call(ctx, c, ordering, c.stock.Submit, request)
	if err != nil {
		return nil, err
	}
	if r := response.GetReservation(); !inLine(r) {
		if err := checkServed(r); err != nil {
			return nil, err
		}
	}
	return response, nil
}

// SubmitAndWait submits an order and waits for its turn. Without an error, the
// reservation is HELD or CONFIRMED. A rejected order is an error that matches its
// reason, such as [ErrSoldOut], and other dead orders are as with [Client.Reserve].
//
// If ctx ends first, the error matches [ErrOutcomeUnknown] and the order stays in line:
// call again to go on waiting, or use [Client.Cancel] with AllowMissing.
//
// onPlace, unless nil, is called on the caller's goroutine with each new place in line.
func (c *Client) SubmitAndWait(ctx context.Context, request *stockshardv1.SubmitRequest, onPlace func(place int64)) (*stockshardv1.Reservation, error) {
	for resubmits := 0; ; resubmits++ {
		response, err := call(ctx, c, ordering, c.stock.Submit, request)
		switch {
		case err == nil:
		case resubmits == 0 || ordering.settles(err):
			return nil, err
		default:
			return nil, unsettled(request, err) // what seemed lost may turn up
		}

		r := response.GetReservation()
		if inLine(r) {
			r, err = c.awaitTurn(ctx, request, onPlace)
		}
		switch {
		case err == nil && !isOrder(r, request):
			return nil, idReused(request)
		case err == nil:
			if err := checkServed(r); err != nil {
				return nil, err
			}
			return r, nil
		case !errors.Is(err, ErrReservationNotFound) || resubmits == maxResubmits:
			return nil, unsettled(request, err)
		case !sleep(ctx, backoffAfter(resubmits+1)):
			return nil, unsettled(request, contextError(ctx))
		}
	}
}

// awaitTurn returns the reservation with the request's id once it has left the line,
// or is seen to be another order.
func (c *Client) awaitTurn(ctx context.Context, request *stockshardv1.SubmitRequest, onPlace func(int64)) (r *stockshardv1.Reservation, _ error) {
	watch := &stockshardv1.WatchReservationRequest{EventId: request.GetEventId(), ReservationId: request.GetReservationId()}
	for update, err := range c.watchReservation(ctx, watch, true) {
		if err != nil {
			return nil, err
		}
		// Only a stored reservation settles whose the id is.
		if r = update.GetReservation(); !inLine(r) || r.GetVersion() > 0 && !isOrder(r, request) {
			break
		}
		if onPlace != nil && update.GetPlaceInLine() > 0 {
			onPlace(update.GetPlaceInLine())
		}
	}
	return r, nil
}

func inLine(r *stockshardv1.Reservation) bool {
	return r.GetState() == stockshardv1.ReservationState_RESERVATION_STATE_ACCEPTED ||
		r.GetState() == stockshardv1.ReservationState_RESERVATION_STATE_QUEUED
}

// isOrder reports whether r is what became of request. The service checks that too,
// but not before it answers ACCEPTED.
func isOrder(r *stockshardv1.Reservation, request *stockshardv1.SubmitRequest) bool {
	switch r.GetState() {
	case stockshardv1.ReservationState_RESERVATION_STATE_CANCELLED:
		if r.GetUserId() == "" {
			return true // before it arrived
		}
	case stockshardv1.ReservationState_RESERVATION_STATE_HELD, stockshardv1.ReservationState_RESERVATION_STATE_EXPIRED:
		if request.GetConfirm() {
			return false // such an order never has a hold
		}
	default:
	}
	return r.GetUserId() == request.GetUserId() && maps.Equal(quantities(r.GetItems()), quantities(request.GetItems()))
}

type basketLine interface {
	GetTicketId() string
	GetQuantity() int64
}

func quantities[Line basketLine](basket []Line) map[string]int64 {
	byTicket := make(map[string]int64, len(basket))
	for _, line := range basket {
		byTicket[line.GetTicketId()] += line.GetQuantity()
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

// checkServed is [checkAlive] for the caller who queued r, to whom a rejection is the
// order's own refusal.
func checkServed(r *stockshardv1.Reservation) error {
	if r.GetState() != stockshardv1.ReservationState_RESERVATION_STATE_REJECTED || r.GetReason() == stockshardv1.ErrorReason_ERROR_REASON_UNSPECIFIED {
		return checkAlive(r)
	}
	code := codes.FailedPrecondition
	if r.GetReason() == stockshardv1.ErrorReason_TICKET_NOT_FOUND {
		code = codes.NotFound
	}
	e := refusal(code, r.GetReason(), fmt.Sprintf("reservation %q was rejected in its turn: to try again, order with a new id", r.GetReservationId()))
	e.Reservation = r
	return e
}

// unsettled is the error of a wait that cause ended while the order may be in line.
// Like any unknown outcome, it matches no refusal.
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
