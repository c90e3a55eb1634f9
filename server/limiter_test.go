package server

import (
	"context"
	"log/slog"
	"testing"
	"time"

	middleware "github.com/grpc-ecosystem/go-grpc-middleware/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/stockshard/stockshard/internal/admission"
	"github.com/stockshard/stockshard/internal/metrics"
	"github.com/stockshard/stockshard/internal/ratelimit"
	"github.com/stockshard/stockshard/internal/reason"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestOpeningAStreamIsRateLimited(t *testing.T) {
	t.Parallel()
	one := ratelimit.Limit{ID: "one", Rate: ratelimit.Rate{Calls: 1, Period: time.Hour, Burst: 1}}
	load := func(context.Context) ([]ratelimit.Record, error) { return []ratelimit.Record{{Limit: one}}, nil }
	s := &Server{gate: &admission.Gate{Limiter: ratelimit.NewLimiter(load, nil, slog.Default()), Metrics: metrics.New()}}
	require.NoError(t, s.gate.Limiter.Refresh(t.Context()))
	open := func(method string) error {
		return s.admitStream(nil, &middleware.WrappedServerStream{WrappedContext: t.Context()}, &grpc.StreamServerInfo{FullMethod: method},
			func(any, grpc.ServerStream) error { return nil })
	}
	const watch = "/stockshard.v1.StockService/WatchChanges"
	require.NoError(t, open(watch))
	assert.Equal(t, reason.RateLimited, reason.Of(open(watch)))
	require.NoError(t, open(pb.AdminService_ExportReservations_FullMethodName))
}
