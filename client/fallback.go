package client

import (
	"maps"
	"slices"

	"google.golang.org/grpc/balancer"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/resolver"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// withoutDatabase lists the calls that a replica may be able to answer from Redis,
// while its health says that its database has stalled.
var withoutDatabase = []string{
	stockshardv1.StockService_Submit_FullMethodName,
	stockshardv1.StockService_GetReservation_FullMethodName,
	stockshardv1.StockService_WatchReservation_FullMethodName,
}

// withFallback gives a balancer health checks, and sends the calls in withoutDatabase
// to an unhealthy replica when there is no other. A balancer's own health checks
// won't do: gRPC then refuses every call on an unhealthy connection.
type withFallback struct{ balancer.Builder }

func (b withFallback) Build(conn balancer.ClientConn, opts balancer.BuildOptions) balancer.Balancer {
	return b.Builder.Build(&healthConn{ClientConn: conn, unhealthy: make(map[balancer.SubConn]bool)}, opts)
}

// healthConn shows its balancer a replica as ready only while it is healthy. gRPC
// makes one call into a balancer at a time, so it needs no lock.
type healthConn struct {
	balancer.ClientConn
	unhealthy map[balancer.SubConn]bool // but connected
	state     balancer.State            // the balancer's latest
}

func (c *healthConn) NewSubConn(addrs []resolver.Address, opts balancer.NewSubConnOptions) (replica balancer.SubConn, err error) {
	tellBalancer := opts.StateListener
	update := func(s balancer.SubConnState, unhealthy bool) {
		if delete(c.unhealthy, replica); unhealthy {
			c.unhealthy[replica] = true
		}
		tellBalancer(s)
		c.UpdateState(c.state) // the balancer ignores some changes that matter here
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
			connecting: s.ConnectivityState != connectivity.TransientFailure, // a replica is idle before it connects
		}
	}
	s.Picker = trackingPicker{s.Picker}
	c.ClientConn.UpdateState(s)
}

// fallbackPicker picks while no replica is healthy.
type fallbackPicker struct {
	usual, unhealthy balancer.Picker
	// connecting is set if a replica may yet prove healthy, which is worth the wait
	// of one attempt.
	connecting bool
}

func (p fallbackPicker) Pick(info balancer.PickInfo) (balancer.PickResult, error) {
	r, ok := info.Ctx.Value(routeKey{}).(*route)
	if slices.Contains(withoutDatabase, info.FullMethodName) && (!p.connecting || ok && r.retried) {
		return p.unhealthy.Pick(info)
	}
	return p.usual.Pick(info)
}
