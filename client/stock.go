package client

import (
	"context"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// ordering is the policy of new orders. Stock, limits and the calendar can all change before a lost
// attempt commits, so refusals for those reasons settle nothing. An id that is taken stays taken.
var ordering = policy{writes: true, settledBy: []error{ErrInvalidField, ErrIDReused, ErrAlreadyCancelled}}

// Reserve holds a basket, or with Confirm sells it at once. Without an error, the
// reservation is HELD or CONFIRMED. Replayed is set if it existed before the
// attempt that was answered, which includes an earlier attempt of this call.
//
// A replay of an order that holds no tickets is an error that carries the reservation. The error is
// [ErrHoldExpired], [ErrAlreadyCancelled] or [ErrReturned], or [ErrNotHeld] if the order is queued
// or was rejected.
func (c *Client) Reserve(ctx context.Context, request *stockshardv1.ReserveRequest) (*stockshardv1.ReserveResponse, error) {
	response, err := call(ctx, c, ordering, c.stock.Reserve, request)
	if err != nil {
		return nil, err
	}
	if err := checkAlive(response.GetReservation()); err != nil {
		return nil, err
	}
	return response, nil
}

// Confirm sells a hold. Without an error, the reservation is CONFIRMED. If all the order's tickets
// have been returned, the error is [ErrReturned].
func (c *Client) Confirm(ctx context.Context, request *stockshardv1.ConfirmRequest) (*stockshardv1.ConfirmResponse, error) {
	p := policy{writes: true, settledBy: []error{ErrInvalidField, ErrAlreadyCancelled}}
	if !request.GetReacquire() {
		// The expiry is committed before it is reported, and only Reacquire undoes it.
		p.settledBy = append(p.settledBy, ErrHoldExpired)
	}
	response, err := call(ctx, c, p, c.stock.Confirm, request)
	if err != nil {
		return nil, err
	}
	if err := checkAlive(response.GetReservation()); err != nil {
		return nil, err
	}
	return response, nil
}

// Cancel ends an order for good. With AllowMissing it settles an unknown outcome: no error means
// that the order can never be sold, and [ErrAlreadyConfirmed] means that it was sold.
func (c *Client) Cancel(ctx context.Context, request *stockshardv1.CancelRequest) (*stockshardv1.CancelResponse, error) {
	p := policy{writes: true, settledBy: []error{ErrInvalidField, ErrAlreadyConfirmed}}
	return call(ctx, c, p, c.stock.Cancel, request)
}

// Extend moves a hold's deadline later.
func (c *Client) Extend(ctx context.Context, request *stockshardv1.ExtendRequest) (*stockshardv1.ExtendResponse, error) {
	// No order goes from these states back to HELD.
	p := policy{writes: true, settledBy: []error{ErrInvalidField, ErrHoldExpired, ErrAlreadyConfirmed, ErrAlreadyCancelled}}
	return call(ctx, c, p, c.stock.Extend, request)
}

// ReturnTickets puts sold tickets back on sale, or with WriteOff lets them lapse, once per ReturnId.
func (c *Client) ReturnTickets(
	ctx context.Context, request *stockshardv1.ReturnTicketsRequest,
) (*stockshardv1.ReturnTicketsResponse, error) {
	// NOT_CONFIRMED settles nothing, because the hold may be sold before a lost attempt commits.
	p := policy{writes: true, settledBy: []error{ErrInvalidField, ErrIDReused, ErrReturnExceedsSold}}
	return call(ctx, c, p, c.stock.ReturnTickets, request)
}

// Amend adds tickets to a hold or a sale and removes others, all or nothing, once per AmendId. A replay
// returns the order in its current state, whatever that is.
func (c *Client) Amend(ctx context.Context, request *stockshardv1.AmendRequest) (*stockshardv1.AmendResponse, error) {
	// INVALID_FIELD settles nothing, because it may depend on what the order has, which another amendment can change.
	p := policy{writes: true, settledBy: []error{ErrIDReused, ErrAlreadyCancelled, ErrReturnExceedsSold, ErrSerialRevoked}}
	return call(ctx, c, p, c.stock.Amend, request)
}

// Transfer moves sold tickets to a new order of another user, once per ToReservationId. A replay returns
// both orders in their current states.
func (c *Client) Transfer(ctx context.Context, request *stockshardv1.TransferRequest) (*stockshardv1.TransferResponse, error) {
	p := policy{writes: true, settledBy: []error{
		ErrInvalidField, ErrIDReused, ErrAlreadyCancelled, ErrReturnExceedsSold, ErrSerialRevoked, ErrAlreadyCheckedIn,
	}}
	return call(ctx, c, p, c.stock.Transfer, request)
}

// CheckIn admits an issued ticket. Without an error, let its holder in. Give each scan a new CheckInId, so that
// a second scan of the ticket gets [ErrAlreadyCheckedIn].
func (c *Client) CheckIn(ctx context.Context, request *stockshardv1.CheckInRequest) (*stockshardv1.CheckInResponse, error) {
	p := policy{writes: true, settledBy: []error{ErrInvalidField, ErrIDReused, ErrSerialNotFound, ErrSerialRevoked, ErrAlreadyCheckedIn}}
	return call(ctx, c, p, c.stock.CheckIn, request)
}

// GetReservation reads one reservation, in whatever state. Finding none doesn't settle an unknown
// outcome, because the lost attempt may commit afterwards.
func (c *Client) GetReservation(
	ctx context.Context, request *stockshardv1.GetReservationRequest,
) (*stockshardv1.GetReservationResponse, error) {
	return call(ctx, c, read, c.stock.GetReservation, request)
}

// ListReservations reads one page of a user's reservations, or of an event's.
func (c *Client) ListReservations(
	ctx context.Context, request *stockshardv1.ListReservationsRequest,
) (*stockshardv1.ListReservationsResponse, error) {
	return call(ctx, c, read, c.stock.ListReservations, request)
}

// GetAvailability says what is left, normally as of under a second ago.
func (c *Client) GetAvailability(
	ctx context.Context, request *stockshardv1.GetAvailabilityRequest,
) (*stockshardv1.GetAvailabilityResponse, error) {
	return call(ctx, c, read, c.stock.GetAvailability, request)
}

// BatchGetAvailability is [Client.GetAvailability] for many events. An event that can't be read has an error of its own
// in the response.
func (c *Client) BatchGetAvailability(
	ctx context.Context, request *stockshardv1.BatchGetAvailabilityRequest,
) (*stockshardv1.BatchGetAvailabilityResponse, error) {
	return call(ctx, c, read, c.stock.BatchGetAvailability, request)
}

// checkAlive returns an error unless r gives its buyer tickets.
func checkAlive(r *stockshardv1.Reservation) error {
	refuse := func(reason stockshardv1.ErrorReason, what string) *Error {
		e := refusal(codes.FailedPrecondition, reason, fmt.Sprintf("reservation %q %s", r.GetReservationId(), what))
		e.Reservation = r
		return e
	}
	switch r.GetState() {
	case stockshardv1.ReservationState_RESERVATION_STATE_HELD, stockshardv1.ReservationState_RESERVATION_STATE_CONFIRMED:
		return nil
	case stockshardv1.ReservationState_RESERVATION_STATE_EXPIRED:
		return refuse(stockshardv1.ErrorReason_HOLD_EXPIRED, "has expired: confirm it with reacquire, or order again with a new id")
	case stockshardv1.ReservationState_RESERVATION_STATE_CANCELLED:
		return refuse(stockshardv1.ErrorReason_ALREADY_CANCELLED, "was cancelled: order again with a new id")
	case stockshardv1.ReservationState_RESERVATION_STATE_REJECTED:
		return refuse(stockshardv1.ErrorReason_NOT_HELD, fmt.Sprintf("was rejected with %s: order again with a new id", r.GetReason()))
	case stockshardv1.ReservationState_RESERVATION_STATE_RETURNED:
		message := fmt.Sprintf("reservation %q was sold, and all its tickets have been returned", r.GetReservationId())
		return &Error{Message: message, Reservation: r, status: status.New(codes.FailedPrecondition, message), finding: ErrReturned}
	default:
		return refuse(stockshardv1.ErrorReason_NOT_HELD, fmt.Sprintf("holds nothing: its state is %s", r.GetState()))
	}
}

// GetSeats says which seats of a ticket or pool are free.
func (c *Client) GetSeats(ctx context.Context, request *stockshardv1.GetSeatsRequest) (*stockshardv1.GetSeatsResponse, error) {
	return call(ctx, c, read, c.stock.GetSeats, request)
}

// PullChanges returns a page of the changes of all events. Pass its Ack to the next call once they are dealt with.
func (c *Client) PullChanges(ctx context.Context, request *stockshardv1.PullChangesRequest) (*stockshardv1.PullChangesResponse, error) {
	return call(ctx, c, read, c.stock.PullChanges, request) // An ack that arrives twice or late moves nothing.
}
