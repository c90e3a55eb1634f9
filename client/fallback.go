package client

import (
	"maps"
	"slices"

	"google.golang.org/grpc/balancer"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/resolver"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// withoutDatabase lists the calls that a replica may be able to answer from Redis, even while it
// reports itself unhealthy because its database has stalled.
var withoutDatabase = []string{
	stockshardv1.StockService_Submit_FullMethodName,
	stockshardv1.StockService_GetReservation_FullMethodName,
	stockshardv1.StockService_WatchReservation_FullMethodName,
}

// withFallback adds health checks to a balancer, and sends the calls in withoutDatabase to an
// unhealthy replica when no replica is healthy. A balancer's built-in health checks can't do this,
// because with them gRPC refuses every call on an unhealthy connection.
type withFallback struct{ balancer.Builder }

func (b withFallback) Build(conn balancer.ClientConn, opts balancer.BuildOptions) balancer.Balancer {
	return b.Builder.Build(&healthConn{ClientConn: conn, unhealthy: make(map[balancer.SubConn]bool)}, opts)
}

// healthConn tells its balancer that a replica is ready only while the replica is healthy. gRPC
// makes one call into a balancer at a time, so healthConn needs no lock.
type healthConn struct {
	balancer.ClientConn
	unhealthy map[balancer.SubConn]bool // connected, but not serving
	state     balancer.State            // the latest that the balancer has reported
}

func (c *healthConn) NewSubConn(addrs []resolver.Address, opts balancer.NewSubConnOptions) (replica balancer.SubConn, err error) {
	tellBalancer := opts.StateListener
	update := func(s balancer.SubConnState, unhealthy bool) {
		delete(c.unhealthy, replica)
		if unhealthy {
			c.unhealthy[replica] = true
		}
		tellBalancer(s)
		c.UpdateState(c.state) // The balancer ignores some changes that matter here.
	}
	opts.StateListener = func(s balancer.SubConnState) {
		if s.ConnectivityState != connectivity.Ready {
			update(s, false)
			return
		}
		replica.RegisterHealthListener(func(health balancer.SubConnState) {
			update(health, health.ConnectivityState == connectivity.TransientFailure)
		})
	}
	replica, err = c.ClientConn.NewSubConn(addrs, opts) //nolint:staticcheck // passes on the balancer's one address
	return replica, err
}

func (c *healthConn) UpdateState(s balancer.State) {
	c.state = s
	if s.ConnectivityState != connectivity.Ready && len(c.unhealthy) > 0 {
		s.Picker = fallbackPicker{
			usual:      s.Picker,
			unhealthy:  newPicker(slices.Collect(maps.Keys(c.unhealthy))),
			connecting: s.ConnectivityState != connectivity.TransientFailure, // A replica is idle before it connects.
		}
	}
	s.Picker = trackingPicker{s.Picker}
	c.ClientConn.UpdateState(s)
}

// fallbackPicker picks while no replica is healthy.
type fallbackPicker struct {
	usual, unhealthy balancer.Picker
	// connecting is set if a replica may yet prove healthy. A call then waits for it during its
	// first attempt.
	connecting bool
}

func (p fallbackPicker) Pick(info balancer.PickInfo) (balancer.PickResult, error) {
	r, ok := info.Ctx.Value(routeKey{}).(*route)
	if slices.Contains(withoutDatabase, info.FullMethodName) && (!p.connecting || ok && r.retried) {
		return p.unhealthy.Pick(info)
	}
	return p.usual.Pick(info)
}
