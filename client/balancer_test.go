package client

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/balancer"
	"google.golang.org/grpc/balancer/base"
	"google.golang.org/grpc/connectivity"
)

// latestPicker stands where gRPC does, below the balancer.
type latestPicker struct {
	balancer.ClientConn
	balancer.Picker
}

func (c *latestPicker) UpdateState(s balancer.State) { c.Picker = s.Picker }

// In a rolling restart, the replica that was picked may turn the call away unread
// while the others have yet to reconnect. That is no unknown outcome.
func TestAnAttemptThatIsPickedAgainInVainWasNotSent(t *testing.T) {
	t.Parallel()
	grpc := new(latestPicker)
	conn := &healthConn{ClientConn: grpc}
	ctx, route := withRoute(t.Context())

	conn.UpdateState(balancer.State{ConnectivityState: connectivity.Ready, Picker: newPicker(make([]balancer.SubConn, 1))})
	_, err := grpc.Pick(balancer.PickInfo{Ctx: ctx})
	require.NoError(t, err)
	assert.True(t, route.sent)

	conn.UpdateState(balancer.State{ConnectivityState: connectivity.TransientFailure, Picker: base.NewErrPicker(errors.New("refused"))})
	_, err = grpc.Pick(balancer.PickInfo{Ctx: ctx})
	require.Error(t, err)
	assert.False(t, route.sent)
}
