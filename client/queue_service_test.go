package client_test

import (
	"context"
	"fmt"
	"iter"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

func waitForOne(id string) *stockshardv1.SubmitRequest {
	return &stockshardv1.SubmitRequest{
		EventId: "sale", ReservationId: id, UserId: "user-" + id, WaitTtl: durationpb.New(time.Hour),
		Items: []*stockshardv1.Item{{TicketId: "general", Quantity: 1}},
	}
}

func TestRollingRestartLosesNoWaiterAndNoChange(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	dsn := dbtest.New(t)
	servers := []*server.Server{serve(t, dsn, "127.0.0.1:0"), serve(t, dsn, "127.0.0.1:0")}
	c := openSale(t, 0, servers...)

	next, stop := iter.Pull2(c.WatchChanges(ctx, &stockshardv1.WatchChangesRequest{EventId: "sale"}))
	defer stop()
	expect := func(id int, state stockshardv1.ReservationState) {
		change, err, _ := next()
		require.NoError(t, err)
		require.Equal(t, fmt.Sprint(id, state), change.GetReservation().GetReservationId()+" "+change.GetReservation().GetState().String())
	}

	const waiters = 4
	var buyers errgroup.Group
	for i := range waiters {
		buyers.Go(func() error {
			_, err := c.SubmitAndWait(ctx, waitForOne(fmt.Sprint(i)), nil)
			return err
		})
		expect(i, stockshardv1.ReservationState_RESERVATION_STATE_QUEUED)
	}
	for i := range waiters {
		old := servers[i%2]
		require.NoError(t, old.Stop(ctx))
		require.NoError(t, createEvent(ctx, c, "sale", int64(i+1)))
		expect(i, stockshardv1.ReservationState_RESERVATION_STATE_HELD)
		servers[i%2] = serve(t, dsn, old.Addr())
	}

	require.NoError(t, buyers.Wait())
	requireSold(t, c, 0)
}

func TestWaitOutlastsTheOnlyReplica(t *testing.T) {
	dsn := dbtest.New(t)
	old := serve(t, dsn, "127.0.0.1:0")
	c := openSale(t, 0, old)

	r, err := c.SubmitAndWait(t.Context(), waitForOne("a"), func(place int64) {
		assert.Equal(t, int64(1), place)
		require.NoError(t, old.Stop(t.Context()))
		serve(t, dsn, old.Addr())
		require.NoError(t, createEvent(t.Context(), c, "sale", 1))
	})

	require.NoError(t, err)
	assert.Equal(t, stockshardv1.ReservationState_RESERVATION_STATE_HELD, r.GetState())
}

func TestWaitThatRunsOutIsSoldOut(t *testing.T) {
	proxy := dbtest.NewProxy(t, dbtest.New(t))
	c := openSale(t, 0, serve(t, proxy.DSN(), "127.0.0.1:0"))

	_, err := c.SubmitAndWait(t.Context(), waitForOne("a"), func(int64) { proxy.Advance(2 * time.Hour) })

	var refusal *client.Error
	require.ErrorIs(t, err, client.ErrSoldOut)
	require.ErrorAs(t, err, &refusal)
	assert.Equal(t, stockshardv1.ReservationState_RESERVATION_STATE_REJECTED, refusal.Reservation.GetState())
	_, err = c.Submit(t.Context(), waitForOne("a"))
	require.ErrorIs(t, err, client.ErrSoldOut)
}
