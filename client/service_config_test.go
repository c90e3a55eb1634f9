package client

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// The published config is for plain gRPC stubs, so this test uses one.
func TestPublishedServiceConfigRetries(t *testing.T) {
	t.Parallel()
	config, err := os.ReadFile("../proto/service_config.json")
	require.NoError(t, err)
	replica := script(t,
		lostCommit, pushback("1", overloaded), bare(codes.Internal), held, soldOut, lostCommit, pushback("1", queueFull), held)
	replica.health.SetServingStatus("stockshard.balancing", healthpb.HealthCheckResponse_SERVING)
	conn, err := grpc.NewClient(replica.addr,
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultServiceConfig(string(config)))
	require.NoError(t, err)
	defer conn.Close()
	stub := stockshardv1.NewStockServiceClient(conn)

	_, err = stub.Reserve(t.Context(), order())
	require.NoError(t, err)
	assert.Len(t, replica.seen(), 4)

	_, err = stub.Reserve(t.Context(), order())
	assert.Equal(t, codes.FailedPrecondition, status.Code(err))
	assert.Len(t, replica.seen(), 5, "a refusal is not retried")

	_, err = stub.Submit(t.Context(), submission())
	require.NoError(t, err)
	assert.Len(t, replica.seen(), 8)
}
