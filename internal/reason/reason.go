// Package reason holds the errors that callers may see, and the checks of the ids that they send.
package reason

import (
	"errors"
	"fmt"
	"strconv"
	"time"
)

// A Reason says why a call failed. It is spelled as callers see it.
type Reason string

// The reasons, in order of precedence.
const (
	Unauthenticated     Reason = "UNAUTHENTICATED"
	PermissionDenied    Reason = "PERMISSION_DENIED"
	Overloaded          Reason = "OVERLOADED"
	RateLimited         Reason = "RATE_LIMITED"
	QueueFull           Reason = "QUEUE_FULL"
	InvalidField        Reason = "INVALID_FIELD"
	UnlockRequired      Reason = "UNLOCK_REQUIRED"
	EventNotFound       Reason = "EVENT_NOT_FOUND"
	TicketNotFound      Reason = "TICKET_NOT_FOUND"
	ReservationNotFound Reason = "RESERVATION_NOT_FOUND"
	SerialNotFound      Reason = "SERIAL_NOT_FOUND"
	IDReused            Reason = "ID_REUSED"
	NotHeld             Reason = "NOT_HELD"
	NotConfirmed        Reason = "NOT_CONFIRMED"
	HoldExpired         Reason = "HOLD_EXPIRED"
	AlreadyConfirmed    Reason = "ALREADY_CONFIRMED"
	AlreadyCancelled    Reason = "ALREADY_CANCELLED"
	ReturnExceedsSold   Reason = "RETURN_EXCEEDS_SOLD"
	SerialRevoked       Reason = "SERIAL_REVOKED"
	AlreadyCheckedIn    Reason = "ALREADY_CHECKED_IN"
	CodeInvalid         Reason = "CODE_INVALID"
	SaleNotStarted      Reason = "SALE_NOT_STARTED"
	SaleEnded           Reason = "SALE_ENDED"
	SalePaused          Reason = "SALE_PAUSED"
	OrderLimit          Reason = "ORDER_LIMIT"
	UserLimit           Reason = "USER_LIMIT"
	HolderLimit         Reason = "HOLDER_LIMIT"
	CodeUsed            Reason = "CODE_USED"
	SeatTaken           Reason = "SEAT_TAKEN"
	SoldOut             Reason = "SOLD_OUT"
	NoAdjacentSeats     Reason = "NO_ADJACENT_SEATS"
	CapacityBelowTaken  Reason = "CAPACITY_BELOW_TAKEN"
	TicketHasSales      Reason = "TICKET_HAS_SALES"
	CursorExpired       Reason = "CURSOR_EXPIRED"
	EventOnSale         Reason = "EVENT_ON_SALE"
	EventBeingDeleted   Reason = "EVENT_BEING_DELETED"
	EditHasWarnings     Reason = "EDIT_HAS_WARNINGS"
	StaleEtag           Reason = "STALE_ETAG"
	NotRun              Reason = "NOT_RUN"
	ResultTooLarge      Reason = "RESULT_TOO_LARGE"
	DatabaseUnavailable Reason = "DATABASE_UNAVAILABLE"
	Internal            Reason = "INTERNAL"
)

// An Error is a failure that is fit to show to a caller.
type Error struct {
	Reason   Reason
	Message  string
	Field    string // the path of the field, for InvalidField
	Metadata map[string]string
	Wait     time.Duration // when to try again, if known
}

func (e *Error) Error() string { return e.Message }

// ErrInternal stands in for any failure whose cause a caller must not see.
var ErrInternal = Errorf(Internal, "an internal error occurred, and the outcome is unknown; repeat the call with the same id")

// Errorf returns an error with a formatted message.
func Errorf(reason Reason, format string, args ...any) *Error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Invalid returns an InvalidField error. Its message is the field's path followed by the formatted
// text.
func Invalid(field, format string, args ...any) *Error {
	return &Error{Reason: InvalidField, Field: field, Message: field + " " + fmt.Sprintf(format, args...)}
}

// NoSuchEvent returns the error for an unknown event.
func NoSuchEvent(id string) *Error {
	return Errorf(EventNotFound, "event %q does not exist", id).With("event_id", id)
}

// NoSuchReservation returns the error for an unknown reservation.
func NoSuchReservation(id string) *Error {
	return Errorf(ReservationNotFound, "reservation %q does not exist in this event", id).With("reservation_id", id)
}

// Of returns the reason of the [Error] in err's chain, or "" if it has none.
func Of(err error) Reason {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Reason
	}
	return ""
}

// With adds to the error's metadata.
func (e *Error) With(key, value string) *Error {
	if e.Metadata == nil {
		e.Metadata = make(map[string]string, 3)
	}
	e.Metadata[key] = value
	return e
}

// WithCount adds a number to the error's metadata.
func (e *Error) WithCount(key string, n int64) *Error {
	return e.With(key, strconv.FormatInt(n, 10))
}

// Within puts a path before the field of an InvalidField error, for a check that knows only the end of the path.
func Within(path string, err error) error {
	invalid, ok := errors.AsType[*Error](err)
	if !ok || invalid.Reason != InvalidField {
		return err
	}
	return &Error{Reason: InvalidField, Field: path + "." + invalid.Field, Message: path + "." + invalid.Message}
}
