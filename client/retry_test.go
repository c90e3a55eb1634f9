package client

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestRetriesRepeatTheRequest(t *testing.T) {
	t.Parallel()
	replica := script(t, lostCommit, overloaded, bare(codes.Internal), bare(codes.DeadlineExceeded), held)

	require.NoError(t, reserve(t.Context(), connect(t, Config{}, replica)))

	require.Len(t, replica.seen(), 5)
	for _, attempt := range replica.seen() {
		var got stockshardv1.ReserveRequest
		require.NoError(t, proto.Unmarshal(attempt.request, &got))
		assert.True(t, proto.Equal(order(), &got), "sent %v", &got)
	}
}

func TestHowACallEnds(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		steps    []step
		attempts int
		code     codes.Code
		is       []error
	}{
		"a refusal":                {[]step{soldOut}, 1, codes.FailedPrecondition, []error{ErrSoldOut}},
		"a refusal after shedding": {[]step{overloaded, soldOut}, 2, codes.FailedPrecondition, []error{ErrSoldOut}},
		"shed every time":          {[]step{overloaded}, 3, codes.ResourceExhausted, []error{ErrOverloaded}},
		"lost every time":          {[]step{lostCommit}, 3, codes.Unavailable, []error{ErrOutcomeUnknown, ErrDatabaseUnavailable}},
		"lost, then shed": {
			[]step{lostCommit, overloaded}, 3, codes.Unavailable, []error{ErrOutcomeUnknown, ErrDatabaseUnavailable},
		},
		"lost, shed, then a refusal": {
			[]step{bare(codes.Unavailable), overloaded, soldOut}, 3, codes.Unavailable, []error{ErrOutcomeUnknown},
		},
		"told not to retry":    {[]step{pushback("-1", overloaded)}, 1, codes.ResourceExhausted, []error{ErrOverloaded}},
		"a message too large":  {[]step{bare(codes.ResourceExhausted)}, 1, codes.ResourceExhausted, nil},
		"an older server":      {[]step{bare(codes.Unimplemented)}, 1, codes.Unimplemented, nil},
		"cancelled on the way": {[]step{bare(codes.Canceled)}, 1, codes.Canceled, []error{ErrOutcomeUnknown}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			replica := script(t, tc.steps...)

			err := reserve(t.Context(), connect(t, Config{MaxAttempts: 3}, replica))

			assert.Equal(t, tc.code, status.Code(err))
			assert.ElementsMatch(t, tc.is, matches(err))
			assert.Len(t, replica.seen(), tc.attempts)
		})
	}
}

// Each refusal follows an attempt whose answer was lost.
func TestRefusalAfterALostAttempt(t *testing.T) {
	t.Parallel()
	refusals := []error{
		ErrPermissionDenied, ErrInvalidField, ErrEventNotFound, ErrTicketNotFound, ErrReservationNotFound,
		ErrIDReused, ErrNotHeld, ErrNotConfirmed, ErrHoldExpired, ErrAlreadyConfirmed, ErrAlreadyCancelled,
		ErrReturnExceedsSold, ErrSaleNotStarted, ErrSaleEnded, ErrSalePaused, ErrOrderLimit, ErrUserLimit,
		ErrSoldOut, ErrCapacityBelowTaken, ErrEventOnSale, ErrStaleEtag, ErrSerialRevoked, ErrAlreadyCheckedIn, ErrHolderLimit,
	}
	for name, tc := range map[string]struct {
		call  func(context.Context, *Client) error
		final []error
	}{
		"Reserve": {reserve, []error{ErrInvalidField, ErrIDReused, ErrAlreadyCancelled}},
		"Confirm": {with((*Client).Confirm, nil), []error{ErrInvalidField, ErrAlreadyCancelled, ErrHoldExpired}},
		"Reacquire": {
			with((*Client).Confirm, &stockshardv1.ConfirmRequest{Reacquire: true}), []error{ErrInvalidField, ErrAlreadyCancelled},
		},
		"Cancel":        {with((*Client).Cancel, nil), []error{ErrInvalidField, ErrAlreadyConfirmed}},
		"Extend":        {with((*Client).Extend, nil), []error{ErrInvalidField, ErrHoldExpired, ErrAlreadyConfirmed, ErrAlreadyCancelled}},
		"ReturnTickets": {with((*Client).ReturnTickets, nil), []error{ErrInvalidField, ErrIDReused, ErrReturnExceedsSold}},
		"Amend":         {with((*Client).Amend, nil), []error{ErrIDReused, ErrAlreadyCancelled, ErrReturnExceedsSold, ErrSerialRevoked}},
		"Transfer": {with((*Client).Transfer, nil), []error{
			ErrInvalidField, ErrIDReused, ErrAlreadyCancelled, ErrReturnExceedsSold, ErrSerialRevoked, ErrAlreadyCheckedIn,
		}},
		"CheckIn":       {with((*Client).CheckIn, nil), []error{ErrInvalidField, ErrIDReused, ErrSerialRevoked, ErrAlreadyCheckedIn}},
		"EraseUser":     {withAdmin((*Admin).EraseUser, nil), nil},
		"ApplyEvent":    {withAdmin((*Admin).ApplyEvent, nil), nil},
		"SetShardCount": {withAdmin((*Admin).SetShardCount, nil), nil},
		"SetPaused":     {withAdmin((*Admin).SetPaused, nil), nil},
		"DeleteEvent":   {withAdmin((*Admin).DeleteEvent, nil), nil},
		"Repair":        {withAdmin((*Admin).Audit, &stockshardv1.AuditRequest{Repair: true}), nil},
		"Audit":         {withAdmin((*Admin).Audit, nil), refusals},
		"DryRun":        {withAdmin((*Admin).ApplyEvent, &stockshardv1.ApplyEventRequest{ValidateOnly: true}), refusals},
		"Get":           {with((*Client).GetReservation, nil), refusals},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var steps []step
			for _, refusal := range refusals {
				steps = append(steps, bare(codes.Unavailable), fail(codes.FailedPrecondition, reasonOf(refusal)))
			}
			replica := script(t, steps...)
			c := connect(t, Config{}, replica)

			for _, refusal := range refusals {
				err := tc.call(t.Context(), c)

				want, code := ErrOutcomeUnknown, codes.Unavailable
				if slices.Contains(tc.final, refusal) {
					want, code = refusal, codes.FailedPrecondition
				}
				assert.Equal(t, []error{want}, matches(err), "refused with %v", refusal)
				assert.Equal(t, code, status.Code(err), "refused with %v", refusal)
				require.ErrorContains(t, err, refusal.Error())
			}
			for _, attempt := range replica.seen() {
				require.Equal(t, replica.seen()[0].method, attempt.method, "the client made a call of its own")
			}
		})
	}
}

func TestServersWaitIsObeyed(t *testing.T) {
	t.Parallel()
	hints := func(wait time.Duration, ms string) map[string]step {
		return map[string]step{
			"RetryInfo": fail(codes.ResourceExhausted, stockshardv1.ErrorReason_OVERLOADED,
				&errdetails.RetryInfo{RetryDelay: durationpb.New(wait)}),
			"trailer": pushback(ms, overloaded),
		}
	}
	for name, shed := range hints(300*time.Millisecond, "300") {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := connect(t, Config{}, script(t, shed, held))
			start := time.Now()
			require.NoError(t, reserve(t.Context(), c))
			assert.GreaterOrEqual(t, time.Since(start), 300*time.Millisecond)
		})
	}
	for name, shed := range hints(time.Hour, "3600000") {
		t.Run(name+" beyond the deadline", func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()

			err := reserve(ctx, connect(t, Config{}, script(t, shed, held)))

			require.NoError(t, ctx.Err(), "the client waited for nothing")
			assert.Equal(t, []error{ErrOverloaded}, matches(err))
			var e *Error
			require.ErrorAs(t, err, &e)
			assert.Equal(t, time.Hour, e.RetryAfter)
		})
		t.Run(name+" too long without a deadline", func(t *testing.T) {
			t.Parallel()
			var e *Error
			require.ErrorAs(t, reserve(t.Context(), connect(t, Config{}, script(t, shed, held))), &e)
			assert.Equal(t, time.Hour, e.RetryAfter)
		})
	}
}

func TestContextEnds(t *testing.T) {
	t.Parallel()
	t.Run("before the call", func(t *testing.T) {
		t.Parallel()
		replica := script(t, held)
		ctx, cancel := context.WithCancel(t.Context())
		cancel()

		err := reserve(ctx, connect(t, Config{}, replica))

		require.ErrorIs(t, err, context.Canceled)
		assert.Empty(t, matches(err))
		assert.Empty(t, replica.seen())
	})
	t.Run("during an attempt", func(t *testing.T) {
		t.Parallel()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		replica := script(t, func(stream grpc.ServerStream) error {
			cancel()
			return freeze(stream)
		})

		err := reserve(ctx, connect(t, Config{}, replica))

		require.ErrorIs(t, err, context.Canceled)
		assert.Equal(t, []error{ErrOutcomeUnknown}, matches(err))
		assert.Equal(t, codes.Canceled, status.Code(err))
	})
	t.Run("by its deadline", func(t *testing.T) {
		t.Parallel()
		c := connect(t, Config{}, script(t, held, freeze))
		require.NoError(t, reserve(t.Context(), c))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()

		err := reserve(ctx, c)

		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, []error{ErrOutcomeUnknown}, matches(err))
	})
}

func TestAttemptLeavesTimeForAnother(t *testing.T) {
	t.Parallel()
	allowed := make(chan time.Duration, 1)
	replica := script(t, func(stream grpc.ServerStream) error {
		deadline, _ := stream.Context().Deadline()
		allowed <- time.Until(deadline)
		return held(stream)
	})
	c := connect(t, Config{AttemptTimeout: time.Hour}, replica)
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()

	require.NoError(t, reserve(ctx, c))
	assert.InDelta(t, 30, (<-allowed).Minutes(), 1)

	require.NoError(t, withAdmin((*Admin).Audit, nil)(ctx, c))
	assert.InDelta(t, 60, (<-allowed).Minutes(), 1, "an audit gets the whole deadline")
}

func TestBackoffIsCappedAndJittered(t *testing.T) {
	t.Parallel()
	distinct := map[time.Duration]bool{}
	for n := 1; n <= 200; n++ {
		wait := backoffAfter(n)
		assert.GreaterOrEqual(t, wait, firstBackoff/2)
		assert.LessOrEqual(t, wait, maxBackoff)
		distinct[wait] = true
	}
	assert.Greater(t, len(distinct), 100)
}

func TestExport(t *testing.T) {
	t.Parallel()
	page := func(ids ...string) step {
		var response stockshardv1.ExportReservationsResponse
		for _, id := range ids {
			response.Reservations = append(response.Reservations, &stockshardv1.Reservation{ReservationId: id})
		}
		return reply(&response)
	}
	stream := func(parts ...step) step {
		return func(stream grpc.ServerStream) error {
			for _, part := range parts {
				if err := part(stream); err != nil {
					return err
				}
			}
			return nil
		}
	}
	for name, tc := range map[string]struct {
		steps []step
		ids   []string
		is    []error
	}{
		"empty":                   {steps: []step{stream()}},
		"retried before it began": {steps: []step{overloaded, stream(page("a", "b"), page("c"))}, ids: []string{"a", "b", "c"}},
		"broken off": {
			steps: []step{stream(page("a"), lostCommit), page("a", "b")}, ids: []string{"a"}, is: []error{ErrDatabaseUnavailable},
		},
		"refused": {
			steps: []step{fail(codes.NotFound, stockshardv1.ErrorReason_EVENT_NOT_FOUND)}, is: []error{ErrEventNotFound},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var (
				ids []string
				is  []error
			)
			for reservation, err := range connect(t, Config{}, script(t, tc.steps...)).Admin().ExportReservations(t.Context(), nil) {
				if err != nil {
					require.NotEmpty(t, matches(err), "%v", err)
					is = append(is, matches(err)...)
					continue
				}
				ids = append(ids, reservation.GetReservationId())
			}
			assert.Equal(t, tc.ids, ids)
			assert.Equal(t, tc.is, is)
		})
	}
}

// An amendment could give the order more of the ticket, and the lost attempt could then succeed.
func TestTooFewTicketsDoesNotSettleALostReturn(t *testing.T) {
	t.Parallel()
	tooFew := &Error{Reason: stockshardv1.ErrorReason_RETURN_EXCEEDS_SOLD, Metadata: map[string]string{"returnable": "1"}}
	p := policy{settledBy: []error{ErrReturnExceedsSold}}
	assert.False(t, p.settles(tooFew))
	tooFew.Metadata = nil // All its tickets have been returned, which is final.
	assert.True(t, p.settles(tooFew))
}
