//go:build unix

package main

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestQueueSurvivesAKillWhileItIsServed(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]dbtest.Action{"the batch is lost": dbtest.DropQuery, "the reply is lost": dbtest.DropReply} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const tokens, stock = 1200, 1000 // three batches
			ctx, cancel := context.WithTimeout(t.Context(), 2*harness.Patience)
			defer cancel()
			c := harness.New(t)
			sh := newShell(t).with("STOCKSHARD_LISTEN=127.0.0.1:0", "STOCKSHARD_HTTP_LISTEN=", "STOCKSHARD_DSN="+c.Proxy.DSN())
			victim := sh.start("serve --log-format json")
			r := c.Connect(victim.await(`"(127\.0\.0\.1:\d+)"`)[0])
			r.Apply(harness.OneTicket(stock))

			// The queue fills while nobody can serve it. Then its second batch stops at its COMMIT.
			serving := c.Proxy.Drop(t, dbtest.Every(tag.QueueFront), dbtest.DropQuery)
			assert.Equal(t, map[string]int{"OK": tokens}, harness.RushGently(tokens, func(i int) string {
				order := harness.Order(fmt.Sprint("o", i), "t=1", 0)
				order.Confirm = true
				return r.Submit(order)
			}))
			commit := c.Proxy.Hold(t, dbtest.Every(tag.Purchase.Commit()).Skip(1))
			serving.Release()
			select {
			case <-commit.Matched():
			case <-ctx.Done():
				require.FailNow(t, "the queue was never served", victim.output())
			}
			victim.stop(syscall.SIGKILL)
			waiting := c.Count("queue")
			require.Positive(t, waiting)
			require.Less(t, waiting, tokens)
			commit.ReleaseWith(fault)

			// A new replica serves the rest of the queue by itself. The feed has each order once as
			// queued, and once with its result.
			heir := c.Replica()
			feed, err := heir.Stock.WatchChanges(ctx, &pb.WatchChangesRequest{EventId: "e"})
			require.NoError(t, err)
			stories := make(map[string]string)
			for range 2 * tokens {
				change, err := feed.Recv()
				require.NoError(t, err)
				order := change.GetReservation()
				state := strings.TrimPrefix(order.GetState().String(), "RESERVATION_STATE")
				stories[order.GetReservationId()] += state + fmt.Sprint(order.GetVersion())
			}
			counts := make(map[string]int)
			for i := range tokens {
				counts[stories[fmt.Sprint("o", i)]]++
			}
			assert.Equal(t, map[string]int{"_QUEUED1_CONFIRMED2": stock, "_QUEUED1_REJECTED2": tokens - stock}, counts)
			assert.Equal(t, harness.Balance{Released: stock, Sold: stock}, heir.Balance("t"))
		})
	}
}
