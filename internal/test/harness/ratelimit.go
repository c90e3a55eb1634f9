package harness

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"

	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// OncePerHour is a rate for [RateLimit]. No test lasts long enough for it to refill.
const OncePerHour = " calls: 1 period {seconds: 3600} "

// RateLimit parses a limit in protobuf's text format.
func RateLimit(t *testing.T, text string) *pb.RateLimit {
	t.Helper()
	var limit pb.RateLimit
	require.NoError(t, prototext.Unmarshal([]byte(text), &limit))
	return &limit
}

// SetRateLimit sets a [RateLimit], and returns it as it was stored.
func (r *Replica) SetRateLimit(ctx context.Context, text string) *pb.RateLimit {
	r.T.Helper()
	resp, err := r.Admin.SetRateLimit(ctx, &pb.SetRateLimitRequest{Limit: RateLimit(r.T, text)})
	require.NoError(r.T, err)
	return resp.GetLimit()
}

// IsRateLimited makes a call that is otherwise invalid, and so needs no database.
func (r *Replica) IsRateLimited(ctx context.Context) bool {
	_, err := r.Stock.GetReservation(ctx, &pb.GetReservationRequest{})
	return Reason(err) == "RATE_LIMITED"
}
