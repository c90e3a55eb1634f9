package client

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

var reasonSentinels = []error{
	ErrUnauthenticated, ErrPermissionDenied, ErrOverloaded, ErrRateLimited, ErrQueueFull,
	ErrInvalidField, ErrEventNotFound, ErrTicketNotFound, ErrReservationNotFound, ErrIDReused,
	ErrNotHeld, ErrNotConfirmed, ErrHoldExpired, ErrAlreadyConfirmed, ErrAlreadyCancelled,
	ErrReturnExceedsSold, ErrSaleNotStarted, ErrSaleEnded, ErrSalePaused, ErrOrderLimit, ErrUserLimit,
	ErrSoldOut, ErrCapacityBelowTaken, ErrTicketHasSales, ErrCursorExpired, ErrEventOnSale,
	ErrEventBeingDeleted, ErrStaleEtag, ErrNotRun, ErrDatabaseUnavailable, ErrInternal,
	ErrUnlockRequired, ErrSerialNotFound, ErrSerialRevoked, ErrAlreadyCheckedIn, ErrHolderLimit, ErrResultTooLarge,
	ErrCodeInvalid, ErrCodeUsed, ErrEditHasWarnings, ErrSeatTaken, ErrNoAdjacentSeats,
}

// matches lists the exported sentinels that err matches.
func matches(err error) (found []error) {
	for _, sentinel := range slices.Concat(reasonSentinels, []error{ErrOutcomeUnknown, ErrNoServer, ErrReturned}) {
		if errors.Is(err, sentinel) {
			found = append(found, sentinel)
		}
	}
	return found
}

func reasonOf(sentinel error) stockshardv1.ErrorReason {
	return stockshardv1.ErrorReason(stockshardv1.ErrorReason_value[sentinel.Error()])
}

func TestEveryReasonHasOneSentinel(t *testing.T) {
	t.Parallel()
	for number, name := range stockshardv1.ErrorReason_name {
		if number == 0 {
			continue
		}
		found := matches(decodeError(fail(codes.Aborted, stockshardv1.ErrorReason(number))(nil), nil))
		require.Len(t, found, 1, name)
		assert.EqualError(t, found[0], name)
	}
}

func TestErrorCarriesTheDetails(t *testing.T) {
	t.Parallel()
	replica := script(t, fail(codes.InvalidArgument, stockshardv1.ErrorReason_INVALID_FIELD, &errdetails.BadRequest{
		FieldViolations: []*errdetails.BadRequest_FieldViolation{{Field: "items[0].quantity"}},
	}))

	err := fmt.Errorf("checkout: %w", reserve(t.Context(), connect(t, Config{}, replica)))

	require.EqualError(t, err, "checkout: INVALID_FIELD: as scripted")
	var e *Error
	require.ErrorAs(t, err, &e)
	assert.Equal(t, stockshardv1.ErrorReason_INVALID_FIELD, e.Reason)
	assert.Equal(t, "items[0].quantity", e.Field)
	assert.Equal(t, map[string]string{"ticket_id": "general"}, e.Metadata)
	assert.Equal(t, codes.InvalidArgument, status.Code(err))
	assert.Len(t, status.Convert(err).Details(), 2)
}

func TestAnotherDomainsReasonIsNotOurs(t *testing.T) {
	t.Parallel()
	s, err := status.New(codes.FailedPrecondition, "no").WithDetails(&errdetails.ErrorInfo{Domain: "proxy", Reason: "SOLD_OUT"})
	require.NoError(t, err)
	assert.Empty(t, matches(decodeError(s.Err(), nil)))
}

func TestInvalidUTF8IsRefusedUnsent(t *testing.T) {
	t.Parallel()
	replica := script(t, held)
	c := connect(t, Config{}, replica)
	for field, request := range map[string]*stockshardv1.ReserveRequest{
		"items[1].ticket_id":     {Items: []*stockshardv1.Item{{}, {TicketId: "\xff"}}},
		"items[0].holder_ids[1]": {Items: []*stockshardv1.Item{{HolderIds: []string{"ann", "\xff"}}}},
		"metadata":               {Metadata: map[string]string{"note": "\xff"}},
	} {
		_, err := c.Reserve(t.Context(), request)

		assert.Equal(t, []error{ErrInvalidField}, matches(err))
		var e *Error
		require.ErrorAs(t, err, &e)
		assert.Equal(t, field, e.Field)
	}
	assert.Empty(t, replica.seen())
}

func TestDeadOrderIsNoSuccess(t *testing.T) {
	t.Parallel()
	for state, want := range map[stockshardv1.ReservationState]error{
		stockshardv1.ReservationState_RESERVATION_STATE_EXPIRED:   ErrHoldExpired,
		stockshardv1.ReservationState_RESERVATION_STATE_CANCELLED: ErrAlreadyCancelled,
		stockshardv1.ReservationState_RESERVATION_STATE_RETURNED:  ErrReturned,
		stockshardv1.ReservationState_RESERVATION_STATE_REJECTED:  ErrNotHeld,
		stockshardv1.ReservationState_RESERVATION_STATE_QUEUED:    ErrNotHeld,
		99: ErrNotHeld, // from a newer server
	} {
		c := connect(t, Config{}, script(t, lostCommit, inState(state)))
		for _, err := range []error{reserve(t.Context(), c), with((*Client).Confirm, nil)(t.Context(), c)} {
			assert.Equal(t, []error{want}, matches(err), state)
			assert.Equal(t, codes.FailedPrecondition, status.Code(err), state)
			var e *Error
			require.ErrorAs(t, err, &e)
			assert.Equal(t, state, e.Reservation.GetState())
		}
	}
}
