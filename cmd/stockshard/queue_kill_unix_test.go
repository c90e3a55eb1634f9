//go:build unix

package main

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/servertest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestQueueSurvivesKillInMidDrain(t *testing.T) {
	t.Parallel()
	for name, commit := range map[string]dbtest.Action{"the turn is lost": dbtest.DropQuery, "the turn commits unheard": dbtest.DropReply} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const tokens, stock = 1200, 1000 // three turns
			ctx, cancel := context.WithTimeout(t.Context(), 2*servertest.Patience)
			defer cancel()
			c := servertest.New(t)
			victim := newShell(t).with("STOCKSHARD_LISTEN=127.0.0.1:0", "STOCKSHARD_HTTP_LISTEN=", "STOCKSHARD_DSN="+c.Proxy.DSN()).
				start("serve --log-format json")
			conn, err := grpc.NewClient(victim.await(`"(127\.0\.0\.1:\d+)"`)[0], grpc.WithTransportCredentials(insecure.NewCredentials()))
			require.NoError(t, err)
			defer conn.Close()
			event := servertest.Event(t, fmt.Sprintf("{event_id: e, tickets: [{ticket_id: t, capacity: %d}]}", stock))
			_, err = pb.NewAdminServiceClient(conn).ApplyEvent(ctx, &pb.ApplyEventRequest{Event: event})
			require.NoError(t, err)

			// The line fills while turns fail. Then the second turn stops at its COMMIT.
			var filled, caught atomic.Bool
			var turns atomic.Int64
			midDrain, killed := make(chan struct{}), make(chan struct{})
			letGo := sync.OnceFunc(func() { close(killed) })
			defer letGo()
			c.Proxy.Intercept(func(query string) dbtest.Action {
				switch {
				case strings.Contains(query, "STRAIGHT_JOIN reservations") && !filled.Load():
					return dbtest.DropQuery
				case strings.Contains(query, "UPDATE stock"):
					turns.Add(1)
				case query == "COMMIT" && turns.Load() == 2:
					if !caught.Swap(true) {
						close(midDrain)
					}
					<-killed
					return commit
				}
				return dbtest.Forward
			})
			assert.Equal(t, map[string]int{servertest.OK: 40}, servertest.Rush(40, func(caller int) string {
				for i := caller; i < tokens; {
					id := fmt.Sprint("o", i)
					_, err := pb.NewStockServiceClient(conn).Submit(ctx, &pb.SubmitRequest{
						EventId: "e", ReservationId: id, UserId: id, Items: []*pb.Item{servertest.Item("t", 1)}, Confirm: true,
					})
					if err == nil {
						i += 40
					} else if reason := servertest.Reason(err); reason != "OVERLOADED" {
						return reason
					}
				}
				return servertest.OK
			}))
			filled.Store(true)
			select {
			case <-midDrain:
			case <-ctx.Done():
				require.FailNow(t, "the drain never began", victim.output())
			}
			victim.stop(syscall.SIGKILL)
			var waiting int
			require.NoError(t, c.DB.QueryRowContext(ctx, "SELECT COUNT(*) FROM queue").Scan(&waiting))
			require.Positive(t, waiting)
			require.Less(t, waiting, tokens)
			c.Proxy.Intercept(nil)
			letGo()

			// A new replica finishes the line unasked. Its feed has each token once queued, once decided.
			heir := c.Replica()
			feed, err := heir.WatchChanges(ctx, &pb.WatchChangesRequest{EventId: "e"})
			require.NoError(t, err)
			stories := make(map[string]string)
			for range 2 * tokens {
				change, err := feed.Recv()
				require.NoError(t, err)
				r := change.GetReservation()
				stories[r.GetReservationId()] += strings.TrimPrefix(r.GetState().String(), "RESERVATION_STATE") + fmt.Sprint(r.GetVersion())
			}
			counts := make(map[string]int)
			for i := range tokens {
				counts[stories[fmt.Sprint("o", i)]]++
			}
			assert.Equal(t, map[string]int{"_QUEUED1_CONFIRMED2": stock, "_QUEUED1_REJECTED2": tokens - stock}, counts)
			assert.Equal(t, servertest.Balance{Released: stock, Sold: stock}, heir.Balance("e", "t"))
		})
	}
}
