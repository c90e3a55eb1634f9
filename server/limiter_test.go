package server

import (
	"context"
	"testing"
	"time"

	middleware "github.com/grpc-ecosystem/go-grpc-middleware/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/stockshard/stockshard/internal/metrics"
	"github.com/stockshard/stockshard/internal/ratelimit"
	"github.com/stockshard/stockshard/internal/reason"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// allowingOneCall returns as much of a server as rate limits need.
func allowingOneCall() *Server {
	s := &Server{metrics: metrics.New(), limiter: &limiter{counts: ratelimit.NewCounter(nil)}}
	s.limiter.rules.Store(&ratelimit.Rules{{ID: "one", Rate: ratelimit.Rate{Calls: 1, Period: time.Hour, Burst: 1}}})
	return s
}

func TestOnlyAnOverloadedCallIsRefunded(t *testing.T) {
	t.Parallel()
	s := allowingOneCall()
	endingIn := func(why reason.Reason) reason.Reason {
		_, err := s.limitUnary(t.Context(), nil, &grpc.UnaryServerInfo{FullMethod: pb.StockService_Reserve_FullMethodName},
			func(context.Context, any) (any, error) { return nil, &reason.Error{Reason: why} })
		return reason.Of(err)
	}
	assert.Equal(t, reason.Overloaded, endingIn(reason.Overloaded))
	assert.Equal(t, reason.SoldOut, endingIn(reason.SoldOut))
	assert.Equal(t, reason.RateLimited, endingIn(reason.SoldOut))
}

func TestOpeningAStreamIsRateLimited(t *testing.T) {
	t.Parallel()
	s := allowingOneCall()
	open := func(method string) error {
		return s.limitStream(nil, &middleware.WrappedServerStream{WrappedContext: t.Context()}, &grpc.StreamServerInfo{FullMethod: method},
			func(any, grpc.ServerStream) error { return nil })
	}
	const watch = "/stockshard.v1.StockService/WatchChanges"
	require.NoError(t, open(watch))
	assert.Equal(t, reason.RateLimited, reason.Of(open(watch)))
	require.NoError(t, open(pb.AdminService_ExportReservations_FullMethodName))
}
