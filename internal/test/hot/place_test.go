package hot_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestAnAcceptedOrderGetsItsPlaceOnAnotherReplica(t *testing.T) {
	t.Parallel()
	c := harness.NewWithRedis(t)
	a, linkA := linkedReplica(c)
	b, linkB := linkedReplica(c)
	markHot(a, "capacity: 100")
	linkA.stopWrites()
	linkB.stopWrites()
	order := accept(a, func(o *pb.SubmitRequest) { o.WaitTtl = durationpb.New(harness.LongWait) })
	watch := watchAccepted(b, order.GetReservationId())
	a.MustBuy("all", "t=100")
	for _, id := range []string{"first", "second"} {
		a.MustSubmit(harness.Order(id, "t=95", harness.LongWait)) // Redis declines more than its count.
	}
	linkA.resumeWrites()
	for place := int64(0); place != 3; {
		resp, err := watch.Recv()
		require.NoError(t, err)
		place = resp.GetPlaceInLine()
		require.Contains(t, []int64{0, 3}, place)
	}
}
