package client

import (
	"context"
	"fmt"
	"iter"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// collect returns a sequence's values, and the error that it ends with.
func collect[T any](seq iter.Seq2[T, error]) (values []T, last error) {
	for value, err := range seq {
		if last = err; err == nil {
			values = append(values, value)
		}
	}
	return values, last
}

func changeAt(cursor string) step { return reply(&stockshardv1.WatchChangesResponse{Cursor: cursor}) }

var cursorExpired = fail(codes.FailedPrecondition, stockshardv1.ErrorReason_CURSOR_EXPIRED)

func TestWatchYieldsOnlyNews(t *testing.T) {
	t.Parallel()
	replica := script(t,
		streamOf(accepted, inPlace(5), stopping),
		streamOf(accepted, inPlace(5), inPlace(4), at("HELD", 2)), // and a proxy ends it cleanly
		streamOf(accepted, at("HELD", 2), at("CANCELLED", 4), freeze),
	)

	updates, err := collect(connect(t, Config{}, replica).WatchReservation(t.Context(), nil))

	require.NoError(t, err)
	var seen []string
	for _, u := range updates {
		seen = append(seen, fmt.Sprintf("v%d at %d", u.GetReservation().GetVersion(), u.GetPlaceInLine()))
	}
	assert.Equal(t, []string{"v0 at 0", "v1 at 5", "v1 at 4", "v2 at 0", "v4 at 0"}, seen)
}

func TestWatchReportsAStateThatTheDatabaseHasLost(t *testing.T) {
	t.Parallel()
	rewritten := reply(&stockshardv1.WatchReservationResponse{
		Reservation: &stockshardv1.Reservation{Version: 2, UpdateTime: timestamppb.Now()},
	})
	for name, afterLoss := range map[string]step{"an earlier version": inPlace(1), "the same version again": rewritten} {
		replica := script(t, streamOf(at("HELD", 2), stopping), streamOf(afterLoss, freeze))
		updates, err := collect(connect(t, Config{}, replica).WatchReservation(t.Context(), nil))
		assert.Equal(t, []error{ErrCursorExpired}, matches(err), name)
		assert.Len(t, updates, 1, name)
	}
}

func TestWatchLeavesASilentReplica(t *testing.T) {
	t.Parallel()
	c := connect(t, Config{AttemptTimeout: 200 * time.Millisecond}, script(t, freeze, at("CANCELLED", 1)))
	updates, err := collect(c.WatchReservation(t.Context(), nil))
	require.NoError(t, err)
	assert.Len(t, updates, 1)
}

func TestFeedResumesFromTheLastCursor(t *testing.T) {
	t.Parallel()
	replica := script(t, stopping, streamOf(changeAt("b"), changeAt("c"), stopping), overloaded, lostCommit, changeAt("d"), cursorExpired)
	request := &stockshardv1.WatchChangesRequest{EventId: "concert", Cursor: "a"}

	changes, err := collect(connect(t, Config{MaxAttempts: 2}, replica).WatchChanges(t.Context(), request))

	assert.Equal(t, []error{ErrCursorExpired}, matches(err))
	assert.Len(t, changes, 3)
	var cursors []string
	for _, attempt := range replica.seen() {
		var sent stockshardv1.WatchChangesRequest
		require.NoError(t, proto.Unmarshal(attempt.request, &sent))
		cursors = append(cursors, sent.GetCursor())
	}
	assert.Equal(t, []string{"a", "a", "c", "c", "c", "d"}, cursors)
	assert.Equal(t, "a", request.GetCursor(), "the caller's request is left alone")
}

func TestWhenAStreamGivesUp(t *testing.T) {
	t.Parallel()
	broken := bare(codes.Internal)
	for name, tc := range map[string]struct {
		maxAttempts int
		steps       []step
		attempts    int
		code        codes.Code
	}{
		"a fault that stays": {3, []step{broken}, 3, codes.Internal},
		"faults between news": {
			2, []step{broken, streamOf(changeAt("a"), broken), streamOf(changeAt("b"), broken), broken}, 4, codes.Internal,
		},
		"ends without a reason": {3, []step{streamOf()}, 3, codes.Unknown},
		"retries turned off":    {1, []step{stopping}, 1, codes.Unavailable},
		"told not to retry":     {3, []step{pushback("-1", overloaded)}, 1, codes.ResourceExhausted},
	} {
		replica := script(t, tc.steps...)
		_, err := collect(connect(t, Config{MaxAttempts: tc.maxAttempts}, replica).WatchChanges(t.Context(), nil))
		assert.Equal(t, tc.code, status.Code(err), name)
		assert.Len(t, replica.seen(), tc.attempts, name)
	}
}

func TestStreamRefusesBadText(t *testing.T) {
	t.Parallel()
	_, err := collect(connect(t, Config{}, script(t, held)).WatchChanges(t.Context(), &stockshardv1.WatchChangesRequest{Cursor: "\xff"}))
	require.ErrorIs(t, err, ErrInvalidField)
}

func TestEveryWayOutEndsTheStream(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"break", "cancel", "close"} {
		ended := make(chan struct{})
		c := connect(t, Config{}, script(t, streamOf(changeAt("a"), func(stream grpc.ServerStream) error {
			defer close(ended)
			return freeze(stream)
		})))
		ctx, cancel := context.WithCancel(t.Context())
		t.Cleanup(cancel)

	changes:
		for _, err := range c.WatchChanges(ctx, nil) {
			switch {
			case err != nil:
				require.ErrorIs(t, err, context.Canceled, way)
			case way == "break":
				break changes
			case way == "cancel":
				cancel()
			default:
				require.NoError(t, c.Close())
			}
		}
		<-ended
	}
}
