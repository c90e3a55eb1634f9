package hot_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestAnErasedUserIsNotInRedis(t *testing.T) {
	t.Parallel()
	c := harness.NewWithRedis(t)
	r := c.Replica()
	markHot(r, "capacity: 1000, per_user_limit: 500")
	order := accept(r, func(o *pb.SubmitRequest) { o.UserId = "annabel" })
	inRedis := func() (text string) {
		for _, name := range []string{"users", "orders"} {
			text += fmt.Sprint(c.Redis.Client.HGetAll(t.Context(), redisKey(c, name)).Val())
		}
		return text
	}
	require.Contains(t, inRedis(), "annabel")

	harness.Await(t, "the erasure", func() bool { // Redis may time out.
		_, err := r.Admin.EraseUser(t.Context(), &pb.EraseUserRequest{UserId: "annabel"})
		return err == nil
	})

	assert.NotContains(t, inRedis(), "annabel")
	assert.Empty(t, c.TablesWith("annabel"))
	assert.Equal(t, "HELD", poll(r, order.GetReservationId()))
}

func TestOnlyPlainOrdersAreAccepted(t *testing.T) {
	t.Parallel()
	r := harness.NewWithRedis(t).Replica()
	markHot(r, "capacity: 1000")
	order := holdOrder("noted", "ann", 1)
	order.Metadata = map[string]string{"a": "b"}
	assert.Equal(t, "QUEUED", submit(r, order))
	assert.Equal(t, order.GetMetadata(), r.Await("noted", harness.Held).GetMetadata())

	r.MustCancel("noted")
	markHot(r, "capacity: 1000, issued: true")
	assert.Equal(t, "QUEUED", submit(r, saleOrder("issued", "bob", 1)))
}
