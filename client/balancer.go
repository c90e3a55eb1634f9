package client

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"google.golang.org/grpc/balancer"
	"google.golang.org/grpc/balancer/base"
	_ "google.golang.org/grpc/health" // turns on client-side health checks
)

const (
	balancerName  = "stockshard_round_robin"
	serviceConfig = `{"loadBalancingConfig": [{"` + balancerName + `": {}}], "healthCheckConfig": {"serviceName": ""}}`
)

func init() {
	balancer.Register(withFallback{base.NewBalancerBuilder(balancerName, pickerBuilder{}, base.Config{})})
}

// A route records which replicas one call has tried. It travels to the picker in the context, and
// gRPC picks on the caller's goroutine, so it needs no lock.
type route struct {
	tried []balancer.SubConn
	// sent is false while the current attempt can't have reached a replica.
	sent bool
	// retried is false during the first attempt.
	retried bool
	// replica is the one that was picked last. It is atomic because each call in a pack reads it from the
	// pack's route, on the caller's own goroutine.
	replica atomic.Pointer[balancer.SubConn]
}

// addReplicaOf adds the replica that other picked last to those that r has tried.
func (r *route) addReplicaOf(other *route) {
	if replica := other.replica.Load(); replica != nil {
		r.tried = append(r.tried, *replica)
	}
}

type routeKey struct{}

func withRoute(ctx context.Context) (context.Context, *route) {
	r := new(route)
	return context.WithValue(ctx, routeKey{}, r), r
}

// trackingPicker notes in a call's route whether its attempt may have been sent. Only the last pick
// matters. With its own retries off, gRPC picks again only if the replica that it picked before
// can't have seen the call, as when that replica had just begun to stop.
type trackingPicker struct{ balancer.Picker }

func (p trackingPicker) Pick(info balancer.PickInfo) (balancer.PickResult, error) {
	result, err := p.Picker.Pick(info)
	if r, ok := info.Ctx.Value(routeKey{}).(*route); ok {
		r.sent = err == nil
		r.replica.Store(new(result.SubConn))
	}
	return result, err
}

type pickerBuilder struct{}

func (pickerBuilder) Build(info base.PickerBuildInfo) balancer.Picker {
	if len(info.ReadySCs) == 0 {
		return base.NewErrPicker(balancer.ErrNoSubConnAvailable)
	}
	return newPicker(slices.Collect(maps.Keys(info.ReadySCs)))
}

func newPicker(replicas []balancer.SubConn) *picker {
	p := &picker{replicas: replicas}
	p.picks.Store(uint64(rand.Uint32()))
	return p
}

// picker is round robin that passes over the replicas a call has already tried.
// With plain round robin, a busy client's retry is as likely to go back to a
// frozen replica as to any other.
type picker struct {
	replicas []balancer.SubConn
	picks    atomic.Uint64
}

func (p *picker) Pick(info balancer.PickInfo) (balancer.PickResult, error) {
	start, n := p.picks.Add(1), uint64(len(p.replicas))
	r, ok := info.Ctx.Value(routeKey{}).(*route)
	if !ok {
		r = new(route)
	}
	for i := range n {
		if replica := p.replicas[(start+i)%n]; !slices.Contains(r.tried, replica) {
			r.tried = append(r.tried, replica)
			return balancer.PickResult{SubConn: replica}, nil
		}
	}
	r.tried = append(r.tried[:0], p.replicas[start%n])
	return balancer.PickResult{SubConn: r.tried[0]}, nil
}
