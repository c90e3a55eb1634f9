package client

import (
	"errors"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// These errors come from the client itself. Match them with [errors.Is].
var (
	// ErrOutcomeUnknown means that the call may have committed, or may yet. Such
	// an error never matches a refusal, even if a later attempt was refused.
	ErrOutcomeUnknown = errors.New("outcome unknown")

	// ErrNoServer means that no replica was reachable and healthy, and that the
	// call changed nothing.
	ErrNoServer = errors.New("no server")

	// ErrReturned means that Reserve or Confirm found that the order was sold, and that all its
	// tickets have since been returned.
	ErrReturned = errors.New("order returned")
)

// These errors are the service's reasons. Match them with [errors.Is]. [stockshardv1.ErrorReason]
// explains each, and lists its metadata.
var (
	ErrUnauthenticated     error = reasonError(stockshardv1.ErrorReason_UNAUTHENTICATED)
	ErrPermissionDenied    error = reasonError(stockshardv1.ErrorReason_PERMISSION_DENIED)
	ErrOverloaded          error = reasonError(stockshardv1.ErrorReason_OVERLOADED)
	ErrRateLimited         error = reasonError(stockshardv1.ErrorReason_RATE_LIMITED)
	ErrQueueFull           error = reasonError(stockshardv1.ErrorReason_QUEUE_FULL)
	ErrInvalidField        error = reasonError(stockshardv1.ErrorReason_INVALID_FIELD)
	ErrUnlockRequired      error = reasonError(stockshardv1.ErrorReason_UNLOCK_REQUIRED)
	ErrEventNotFound       error = reasonError(stockshardv1.ErrorReason_EVENT_NOT_FOUND)
	ErrTicketNotFound      error = reasonError(stockshardv1.ErrorReason_TICKET_NOT_FOUND)
	ErrReservationNotFound error = reasonError(stockshardv1.ErrorReason_RESERVATION_NOT_FOUND)
	ErrSerialNotFound      error = reasonError(stockshardv1.ErrorReason_SERIAL_NOT_FOUND)
	ErrIDReused            error = reasonError(stockshardv1.ErrorReason_ID_REUSED)
	ErrNotHeld             error = reasonError(stockshardv1.ErrorReason_NOT_HELD)
	ErrNotConfirmed        error = reasonError(stockshardv1.ErrorReason_NOT_CONFIRMED)
	ErrHoldExpired         error = reasonError(stockshardv1.ErrorReason_HOLD_EXPIRED)
	ErrAlreadyConfirmed    error = reasonError(stockshardv1.ErrorReason_ALREADY_CONFIRMED)
	ErrAlreadyCancelled    error = reasonError(stockshardv1.ErrorReason_ALREADY_CANCELLED)
	ErrReturnExceedsSold   error = reasonError(stockshardv1.ErrorReason_RETURN_EXCEEDS_SOLD)
	ErrSerialRevoked       error = reasonError(stockshardv1.ErrorReason_SERIAL_REVOKED)
	ErrAlreadyCheckedIn    error = reasonError(stockshardv1.ErrorReason_ALREADY_CHECKED_IN)
	ErrCodeInvalid         error = reasonError(stockshardv1.ErrorReason_CODE_INVALID)
	ErrSaleNotStarted      error = reasonError(stockshardv1.ErrorReason_SALE_NOT_STARTED)
	ErrSaleEnded           error = reasonError(stockshardv1.ErrorReason_SALE_ENDED)
	ErrSalePaused          error = reasonError(stockshardv1.ErrorReason_SALE_PAUSED)
	ErrOrderLimit          error = reasonError(stockshardv1.ErrorReason_ORDER_LIMIT)
	ErrUserLimit           error = reasonError(stockshardv1.ErrorReason_USER_LIMIT)
	ErrHolderLimit         error = reasonError(stockshardv1.ErrorReason_HOLDER_LIMIT)
	ErrCodeUsed            error = reasonError(stockshardv1.ErrorReason_CODE_USED)
	ErrSeatTaken           error = reasonError(stockshardv1.ErrorReason_SEAT_TAKEN)
	ErrSoldOut             error = reasonError(stockshardv1.ErrorReason_SOLD_OUT)
	ErrNoAdjacentSeats     error = reasonError(stockshardv1.ErrorReason_NO_ADJACENT_SEATS)
	ErrCapacityBelowTaken  error = reasonError(stockshardv1.ErrorReason_CAPACITY_BELOW_TAKEN)
	ErrTicketHasSales      error = reasonError(stockshardv1.ErrorReason_TICKET_HAS_SALES)
	ErrCursorExpired       error = reasonError(stockshardv1.ErrorReason_CURSOR_EXPIRED)
	ErrEventOnSale         error = reasonError(stockshardv1.ErrorReason_EVENT_ON_SALE)
	ErrEventBeingDeleted   error = reasonError(stockshardv1.ErrorReason_EVENT_BEING_DELETED)
	ErrEditHasWarnings     error = reasonError(stockshardv1.ErrorReason_EDIT_HAS_WARNINGS)
	ErrStaleEtag           error = reasonError(stockshardv1.ErrorReason_STALE_ETAG)
	ErrNotRun              error = reasonError(stockshardv1.ErrorReason_NOT_RUN)
	ErrResultTooLarge      error = reasonError(stockshardv1.ErrorReason_RESULT_TOO_LARGE)
	ErrDatabaseUnavailable error = reasonError(stockshardv1.ErrorReason_DATABASE_UNAVAILABLE)
	ErrInternal            error = reasonError(stockshardv1.ErrorReason_INTERNAL)
)

type reasonError stockshardv1.ErrorReason

func (r reasonError) Error() string { return stockshardv1.ErrorReason(r).String() }
