package client_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

func serve(t *testing.T, dsn, listen string) *server.Server {
	t.Helper()
	s, err := startServer(t.Context(), dsn, listen)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Stop(context.WithoutCancel(t.Context()))) })
	return s
}

// openSale creates the event "sale" and returns a client of the servers.
func openSale(t *testing.T, capacity int64, servers ...*server.Server) *client.Client {
	t.Helper()
	var cfg client.Config
	for _, s := range servers {
		cfg.Addrs = append(cfg.Addrs, s.Addr())
	}
	c, err := client.New(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	require.NoError(t, createEvent(t.Context(), c, "sale", capacity))
	return c
}

func orderOne(id string, confirm bool) *stockshardv1.ReserveRequest {
	return &stockshardv1.ReserveRequest{
		EventId: "sale", ReservationId: id, UserId: "user-" + id, Confirm: confirm,
		Items: []*stockshardv1.Item{{TicketId: "general", Quantity: 1}},
	}
}

func requireSold(t *testing.T, c *client.Client, want int64) {
	t.Helper()
	audit, err := c.Admin().Audit(t.Context(), &stockshardv1.AuditRequest{EventId: "sale"})
	require.NoError(t, err)
	require.Empty(t, audit.GetProblems())
	require.Equal(t, want, audit.GetTickets()[0].GetSold())
}

func TestRollingRestartLosesNoCall(t *testing.T) {
	dsn := dbtest.New(t)
	servers := []*server.Server{serve(t, dsn, "127.0.0.1:0"), serve(t, dsn, "127.0.0.1:0")}
	c := openSale(t, 1_000_000, servers...)

	var (
		sold     atomic.Int64
		finished atomic.Bool
	)
	buyers, ctx := errgroup.WithContext(t.Context())
	for buyer := range 8 {
		buyers.Go(func() error {
			for n := 0; !finished.Load(); n++ {
				id := fmt.Sprintf("%d-%d", buyer, n)
				if _, err := c.Reserve(ctx, orderOne(id, false)); err != nil {
					return err
				}
				if _, err := c.Confirm(ctx, &stockshardv1.ConfirmRequest{EventId: "sale", ReservationId: id}); err != nil {
					return err
				}
				sold.Add(1)
			}
			return nil
		})
	}
	awaitSales := func() {
		goal := sold.Load() + 30
		require.Eventually(t, func() bool { return sold.Load() >= goal || ctx.Err() != nil }, time.Minute, 5*time.Millisecond)
	}

	for turn := range 4 {
		awaitSales()
		old := servers[turn%2]
		require.NoError(t, old.Stop(t.Context()))
		awaitSales()
		servers[turn%2] = serve(t, dsn, old.Addr())
	}
	finished.Store(true)

	require.NoError(t, buyers.Wait())
	requireSold(t, c, sold.Load())
}

func TestLostCommitSellsTheLastTicketOnce(t *testing.T) {
	proxy := dbtest.NewProxy(t, dbtest.New(t))
	c := openSale(t, 1, serve(t, proxy.DSN(), "127.0.0.1:0"))
	lost := proxy.Drop(t, dbtest.Next(tag.Purchase.Commit()), dbtest.DropReply)

	response, err := c.Reserve(t.Context(), orderOne("a", true))

	require.NoError(t, err)
	require.Equal(t, 1, lost.Count())
	assert.Equal(t, stockshardv1.ReservationState_RESERVATION_STATE_CONFIRMED, response.GetReservation().GetState())
	requireSold(t, c, 1)
}

func TestReplaysOfDeadOrders(t *testing.T) {
	ctx := t.Context()
	proxy := dbtest.NewProxy(t, dbtest.New(t))
	c := openSale(t, 10, serve(t, proxy.DSN(), "127.0.0.1:0"))
	orders := map[error]*stockshardv1.ReserveRequest{
		client.ErrHoldExpired:      orderOne("expired", false),
		client.ErrAlreadyCancelled: orderOne("cancelled", false),
		client.ErrReturned:         orderOne("returned", true),
	}
	for _, order := range orders {
		_, err := c.Reserve(ctx, order)
		require.NoError(t, err)
	}
	_, err := c.Cancel(ctx, &stockshardv1.CancelRequest{EventId: "sale", ReservationId: "cancelled"})
	require.NoError(t, err)
	_, err = c.ReturnTickets(ctx, &stockshardv1.ReturnTicketsRequest{EventId: "sale", ReservationId: "returned", ReturnId: "r", All: true})
	require.NoError(t, err)
	proxy.Advance(time.Hour)

	for want, order := range orders {
		_, err = c.Reserve(ctx, order)
		require.ErrorIs(t, err, want)
		_, err = c.Confirm(ctx, &stockshardv1.ConfirmRequest{EventId: "sale", ReservationId: order.GetReservationId()})
		require.ErrorIs(t, err, want)
	}
	requireSold(t, c, 0)
}
