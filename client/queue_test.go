package client

import (
	"context"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// submission lists a ticket twice, which the service sums.
func submission() *stockshardv1.SubmitRequest {
	return &stockshardv1.SubmitRequest{
		EventId: "concert", ReservationId: "order-1", UserId: "user-1",
		Items: []*stockshardv1.Item{
			{TicketId: "general", Quantity: 1}, {TicketId: "coupon", Quantity: 1}, {TicketId: "general", Quantity: 1},
		},
	}
}

type edit func(*stockshardv1.WatchReservationResponse)

// at is the submission in some state, as a watch sends it. With no place, it fits Submit too.
func at(state string, version int64, edits ...edit) step {
	update := &stockshardv1.WatchReservationResponse{Reservation: &stockshardv1.Reservation{
		ReservationId: "order-1", UserId: "user-1", Version: version,
		State: stockshardv1.ReservationState(stockshardv1.ReservationState_value["RESERVATION_STATE_"+state]),
		Items: []*stockshardv1.ReservationItem{{TicketId: "coupon", Quantity: 1}, {TicketId: "general", Quantity: 2}},
	}}
	for _, edit := range edits {
		edit(update)
	}
	return reply(update)
}

func inPlace(place int64) step {
	return at("QUEUED", 1, func(u *stockshardv1.WatchReservationResponse) { u.PlaceInLine = place })
}

func rejectedFor(reason stockshardv1.ErrorReason) step {
	return at("REJECTED", 2, func(u *stockshardv1.WatchReservationResponse) { u.Reservation.Reason = reason })
}

func ofUser(id string) edit {
	return func(u *stockshardv1.WatchReservationResponse) { u.Reservation.UserId = id }
}

// streamOf does its steps within one attempt.
func streamOf(steps ...step) step {
	return func(stream grpc.ServerStream) error {
		for _, step := range steps {
			if err := step(stream); err != nil {
				return err
			}
		}
		return nil
	}
}

var (
	accepted  = at("ACCEPTED", 0)
	queued    = at("QUEUED", 1)
	stopping  = bare(codes.Unavailable)
	tokenLost = fail(codes.NotFound, stockshardv1.ErrorReason_RESERVATION_NOT_FOUND)
	queueFull = fail(codes.ResourceExhausted, stockshardv1.ErrorReason_QUEUE_FULL)
)

// initials spells the calls that a replica has had: S for Submit, W for a watch.
func initials(replica *scripted) (calls string) {
	for _, attempt := range replica.seen() {
		calls += attempt.method[strings.LastIndex(attempt.method, "/")+1:][:1]
	}
	return calls
}

func TestHowSubmitEnds(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		steps []step
		is    []error
	}{
		"accepted":        {[]step{accepted}, nil},
		"queued":          {[]step{lostCommit, queued}, nil},
		"served already":  {[]step{at("HELD", 2)}, nil},
		"rejected":        {[]step{lostCommit, rejectedFor(stockshardv1.ErrorReason_USER_LIMIT)}, []error{ErrUserLimit}},
		"expired":         {[]step{at("EXPIRED", 3)}, []error{ErrHoldExpired}},
		"full":            {[]step{queueFull}, []error{ErrQueueFull}},
		"lost, then full": {[]step{stopping, queueFull}, []error{ErrOutcomeUnknown}},
	} {
		response, err := connect(t, Config{MaxAttempts: 2}, script(t, tc.steps...)).Submit(t.Context(), submission())
		assert.Equal(t, tc.is, matches(err), name)
		assert.Equal(t, tc.is == nil, response != nil, name)
	}
}

func TestHowAWaitEnds(t *testing.T) {
	t.Parallel()
	otherBasket := func(u *stockshardv1.WatchReservationResponse) { u.Reservation.Items[1].Quantity = 3 }
	reused := fail(codes.AlreadyExists, stockshardv1.ErrorReason_ID_REUSED)
	denied := fail(codes.Unauthenticated, stockshardv1.ErrorReason_UNAUTHENTICATED)
	for name, tc := range map[string]struct {
		steps   []step
		confirm bool
		calls   string
		is      error
	}{
		"held":                    {steps: []step{queued, streamOf(inPlace(2), at("HELD", 2), freeze)}, calls: "SW"},
		"sold":                    {steps: []step{accepted, streamOf(accepted, at("CONFIRMED", 1))}, confirm: true, calls: "SW"},
		"served already":          {steps: []step{at("HELD", 2)}, calls: "S"},
		"through an outage":       {steps: []step{queued, stopping, stopping, lostCommit, overloaded, at("HELD", 2)}, calls: "SWWWWW"},
		"refused at the door":     {steps: []step{queueFull}, calls: "SS", is: ErrQueueFull},
		"rejected":                {steps: []step{queued, rejectedFor(stockshardv1.ErrorReason_SOLD_OUT)}, calls: "SW", is: ErrSoldOut},
		"rejected with no reason": {steps: []step{queued, at("REJECTED", 2)}, calls: "SW", is: ErrNotHeld},
		"expired unseen":          {steps: []step{queued, at("EXPIRED", 3)}, calls: "SW", is: ErrHoldExpired},
		"returned unseen":         {steps: []step{queued, at("RETURNED", 4)}, calls: "SW", is: ErrReturned},
		"cancelled":               {steps: []step{queued, at("CANCELLED", 2)}, calls: "SW", is: ErrAlreadyCancelled},
		"watch refused":           {steps: []step{queued, denied}, calls: "SW", is: ErrOutcomeUnknown},

		"token lost once":       {steps: []step{accepted, streamOf(accepted, tokenLost), accepted, at("HELD", 1)}, calls: "SWSW"},
		"token lost every time": {steps: slices.Repeat([]step{accepted, tokenLost}, 5), calls: "SWSWSWSW", is: ErrOutcomeUnknown},
		"token lost, then full": {steps: []step{accepted, tokenLost, queueFull}, calls: "SWSS", is: ErrOutcomeUnknown},
		"token lost, id taken":  {steps: []step{accepted, tokenLost, reused}, calls: "SWS", is: ErrIDReused},

		"another user's": {steps: []step{accepted, at("CONFIRMED", 2, ofUser("user-2"))}, calls: "SW", is: ErrIDReused},
		"another user's, in line": {
			steps: []step{accepted, streamOf(at("QUEUED", 1, ofUser("user-2")), freeze)}, calls: "SW", is: ErrIDReused,
		},
		"another user's, dead":     {steps: []step{accepted, at("CANCELLED", 2, ofUser("user-2"))}, calls: "SW", is: ErrIDReused},
		"a rival that never lands": {steps: []step{accepted, streamOf(at("ACCEPTED", 0, ofUser("user-2")), at("HELD", 1))}, calls: "SW"},
		"another basket":           {steps: []step{accepted, at("HELD", 1, otherBasket)}, calls: "SW", is: ErrIDReused},
		"a hold, not a sale":       {steps: []step{accepted, at("HELD", 1)}, confirm: true, calls: "SW", is: ErrIDReused},
		"cancelled before it came": {steps: []step{accepted, at("CANCELLED", 1, ofUser(""))}, calls: "SW", is: ErrAlreadyCancelled},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			replica := script(t, tc.steps...)
			request := submission()
			request.Confirm = tc.confirm

			r, err := connect(t, Config{MaxAttempts: 2}, replica).SubmitAndWait(t.Context(), request, nil)

			assert.Equal(t, tc.calls, initials(replica))
			for _, attempt := range replica.seen() {
				if attempt.method == stockshardv1.StockService_Submit_FullMethodName {
					assert.Equal(t, replica.seen()[0].request, attempt.request)
				}
			}
			if tc.is == nil {
				require.NoError(t, err)
				require.NoError(t, checkAlive(r))
				return
			}
			assert.Nil(t, r)
			assert.Equal(t, []error{tc.is}, matches(err))
		})
	}
}

func TestLeavingAWaitIsAnUnknownOutcome(t *testing.T) {
	t.Parallel()
	c := connect(t, Config{}, script(t, accepted, streamOf(accepted, inPlace(7), stopping), streamOf(inPlace(7), inPlace(3), freeze)))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()

	var places []int64
	_, err := c.SubmitAndWait(ctx, submission(), func(place int64) {
		if places = append(places, place); place == 3 {
			cancel()
		}
	})

	assert.Equal(t, []int64{7, 3}, places)
	assert.Equal(t, []error{ErrOutcomeUnknown}, matches(err))
	require.ErrorIs(t, err, context.Canceled)

	_, err = c.SubmitAndWait(ctx, submission(), nil)
	require.ErrorIs(t, err, context.Canceled)
	assert.Empty(t, matches(err), "this call sent nothing")
}

func TestQueueCallsReachAnUnhealthyFleet(t *testing.T) {
	t.Parallel()
	gone, stalled := script(t, held), script(t, accepted, at("HELD", 1))
	stalled.health.Shutdown()
	gone.server.Stop()
	c := connect(t, Config{MaxAttempts: 2}, gone, stalled)

	_, err := c.SubmitAndWait(t.Context(), submission(), nil)
	require.NoError(t, err)
	_, err = c.GetReservation(t.Context(), nil)
	require.NoError(t, err)

	require.ErrorIs(t, reserve(t.Context(), c), ErrNoServer)
	_, err = collect(c.WatchChanges(t.Context(), nil))
	require.ErrorIs(t, err, ErrNoServer)
	assert.Equal(t, "SWG", initials(stalled))

	stalled.server.Stop()
	require.EventuallyWithT(t, func(collect *assert.CollectT) {
		_, err := c.Submit(t.Context(), submission())
		assert.Equal(collect, []error{ErrNoServer}, matches(err))
	}, time.Minute, time.Millisecond)
}

func TestQueueCallsPreferAHealthyReplica(t *testing.T) {
	t.Parallel()
	stalled, well := script(t, queued), script(t, queued)
	stalled.health.Shutdown()
	c := connect(t, Config{}, stalled, well)

	for range 20 {
		_, err := c.Submit(t.Context(), submission())
		require.NoError(t, err)
	}
	assert.Empty(t, stalled.seen())
}

func TestQueueCallsGiveUpOnAReplicaThatNeverConnects(t *testing.T) {
	t.Parallel()
	mute, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer mute.Close()
	stalled := script(t, accepted)
	stalled.health.Shutdown()
	c := connect(t, Config{Addrs: []string{mute.Addr().String()}, AttemptTimeout: time.Second, MaxAttempts: 4}, stalled)

	_, err = c.Submit(t.Context(), submission())
	require.NoError(t, err)
}
