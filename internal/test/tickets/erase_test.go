package tickets_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

func erase(r *harness.Replica, req *pb.EraseUserRequest) int64 {
	r.T.Helper()
	resp, err := r.Admin.EraseUser(r.T.Context(), req)
	require.NoError(r.T, err)
	return resp.GetErasedReservations()
}

func TestAnErasedUserIsInNoTable(t *testing.T) {
	t.Parallel()
	const user = `o'neil "票" <x>`
	c := harness.Start(t, "per_user_limit: 3\n"+convention(5, 0))
	c.B.On("other").Apply(harness.OneTicket(5))
	_, err := c.A.Place("sold", user, "sat@h1 sat@h2", func(r *pb.ReserveRequest) { r.Metadata = map[string]string{"mail": "secret@mail"} })
	require.NoError(t, err)
	ok(t, c.A.Transfer("sold", "gift", "sat/"+c.A.Serials("sold")[0]+"@h3"))
	ok(t, c.A.Hold("cancelled", user, "sat@h4"))
	c.A.MustCancel("cancelled")
	waiter := harness.Order("waits", "sun@h1", harness.LongWait)
	waiter.UserId = user
	c.A.MustSubmit(waiter)
	ok(t, c.B.On("other").Buy("plain", user, "t=2"))
	ok(t, c.A.Buy("bystander", user+"2", "sat@h5"))
	c.A.SetRateLimit(t.Context(), fmt.Sprintf("limit_id: 'l' user_id: %q calls: 1000", user))

	assert.EqualValues(t, 4, erase(c.B, &pb.EraseUserRequest{UserId: user}))

	assert.Equal(t, user+"2", c.A.Get("bystander").GetUserId())
	assert.EqualValues(t, 1, erase(c.B, &pb.EraseUserRequest{UserId: user + "2"}))
	assert.Empty(t, c.TablesWith("neil"))
	assert.Empty(t, c.TablesWith("secret@mail"))
	sold := c.A.Get("sold")
	assert.Regexp(t, "^erased-", sold.GetUserId())
	assert.EqualValues(t, 3, sold.GetVersion())
	assert.Equal(t, "sat=1", c.A.Has("sold"))
	c.A.OpenFeed("").Expect("sold CONFIRMED v1")
	assert.Zero(t, erase(c.A, &pb.EraseUserRequest{UserId: user}))

	ok(t, c.A.Buy("new", user, "sat@a sat@b"))
	c.A.Apply("per_user_limit: 3\n" + convention(5, 1))
	c.B.Await("waits", harness.Held)
}

func TestAnErasedHolderIsInNoTable(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, convention(5, 5))
	c.A.MustBuy("ann", "sat@passport<1> sat@amy")
	ok(t, c.A.Amend("ann", "swap", "sun@passport<1>", "sat@passport<1>"))
	ok(t, c.A.Transfer("ann", "bob", "sat@passport<1>"))
	ok(t, c.A.ReturnAll("bob", "r"))
	require.Contains(t, c.TablesWith("passport"), "amendments")

	assert.EqualValues(t, 2, erase(c.B, &pb.EraseUserRequest{HolderId: "passport<1>"}))

	assert.Empty(t, c.TablesWith("passport"))
	assert.Equal(t, "ann", c.A.Get("ann").GetUserId())
	ok(t, c.A.CheckIn(c.A.Serials("ann")[0], "scan", ""))
	c.A.MustBuy("new", "sun@passport<1>")
}

func TestAnInterruptedErasureIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.OneTicket(5), harness.WithoutLog)
	ok(t, c.A.Buy("order", "annabel", "t=1"))
	c.Proxy.Drop(t, dbtest.Next(tag.EraseRewrite), dbtest.DropQuery)
	_, err := c.A.Admin.EraseUser(t.Context(), &pb.EraseUserRequest{UserId: "annabel"})
	require.Equal(t, "DATABASE_UNAVAILABLE", harness.Reason(err))
	require.NotEmpty(t, c.TablesWith("annabel"))

	erase(c.B, &pb.EraseUserRequest{UserId: "annabel"})

	assert.Empty(t, c.TablesWith("annabel"))
}

func TestAbandonedOrdersArePurgedAndSalesKept(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 12), convention(5, 5))
	c.A.MustHold("expired", "sat@exa")
	ok(t, c.A.Amend("expired", "more", "sun@exa", ""))
	c.A.MustBuy("sold", "sat@ann")
	c.A.MustBuy("returned", "sat@bob")
	ok(t, c.A.ReturnAll("returned", "r"))
	ok(t, c.A.Abandon("never-came"))
	c.Expire("expired")
	c.Proxy.SetClock(harness.March(2, 12))
	c.A.MustHold("recent", "sun@cy")
	c.A.MustCancel("recent")

	c.Replica(func(cfg *server.Config) { cfg.AbandonedRetention = time.Second })

	c.AwaitCount(3, "reservations")
	assert.ElementsMatch(t, []string{"sold", "returned", "recent"}, c.Column("SELECT reservation_id FROM reservations"))
	assert.Equal(t, []string{"changes"}, c.TablesWith("exa"), "the feed has a retention of its own")
	assert.Equal(t, "RESERVATION_NOT_FOUND", c.A.Reacquire("expired"))
	assert.Equal(t, harness.OK, c.A.BuyNew("never-came", "sat@dee"), "a late repeat is a new order")
}
