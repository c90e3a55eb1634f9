package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// A gRPC call costs about as much processor time as the order in it. So a call is sent by itself only while fewer
// than maxInFlight of its kind are in flight. Further calls wait in a pack, which is sent as one Batch as soon as
// one of those in flight is answered. No timer waits for a pack to fill.

const (
	// maxInFlight is low, because the database spends less on each order of a larger pack.
	maxInFlight = 2
	// These keep a pack within the server's limits. A command that is larger than maxCommandBytes goes by itself.
	maxPack, maxCommandBytes = 500, 2000
	// After slowAfter, a call or pack no longer counts as in flight, so that a frozen replica doesn't hold up later calls.
	slowAfter = 50 * time.Millisecond
	// noBatchFor is how long packing stops after a Batch has been refused. A server of the first release refuses every Batch.
	noBatchFor = time.Minute
)

// errNotRun means that a packed command did nothing, so that it can be sent again by itself. No caller sees it.
var errNotRun = errors.New("the command was not run")

// A kind is what the calls of a pack have in common. A pack is answered as a whole, so its calls have the same
// event and method, or a slow event or method would delay the others. They also have the same metadata, such
// as a caller's trace, because a Batch has only one set of headers.
type kind struct{ method, event, metadata string }

// A packer packs a client's concurrent calls. It is safe for concurrent use.
type packer struct {
	conn  *grpc.ClientConn
	stock stockshardv1.StockServiceClient

	mu           sync.Mutex
	flows        map[kind]*flow
	noBatchUntil time.Time
}

// A flow is the calls of one kind that are in flight or waiting.
type flow struct {
	inFlight int   // single calls and packs, except slow ones
	waiting  *pack // nil if there is none
}

// A pack is the calls that go in one Batch.
type pack struct {
	calls []*packedCall
	route route
	// cancel is nil until the pack is sent. From then on, the list of calls doesn't change.
	cancel context.CancelFunc
	left   int // callers who have given up since it was sent

	done    chan struct{}
	results []*stockshardv1.BatchResult
	err     error
}

type packedCall struct {
	ctx     context.Context // The pack takes its deadline and headers from its calls.
	command *stockshardv1.BatchCommand
	index   int // in its pack, once that has been sent
}

// do makes one attempt at a call. If the call must go by itself, do runs single and returns no result.
// command must return a copy of the request, because a caller that gives up may change it while its pack is being sent.
func (p *packer) do(
	ctx context.Context, method, event string, command func() *stockshardv1.BatchCommand, single func() error,
) (*stockshardv1.BatchResult, error) {
	own := ctx.Value(routeKey{}).(*route)
	// A retry must avoid the replicas that it has tried, and a call with little time can't afford to wait.
	if deadline, _ := ctx.Deadline(); own.retried || time.Until(deadline) < 4*slowAfter {
		return nil, single()
	}
	k := kind{method: method, event: event}
	if md, ok := metadata.FromOutgoingContext(ctx); ok {
		k.metadata = fmt.Sprintf("%q", md)
	}
	if release := p.takeTurn(k); release != nil {
		defer release()
		return nil, single()
	}
	call := &packedCall{ctx: ctx, command: command()}
	// Once a pack has been handed to gRPC, a caller that gives up can't withdraw its command, and its outcome is
	// unknown. So while no replica is ready, calls wait by themselves, and can still learn that they were never sent.
	if proto.Size(call.command) > maxCommandBytes || p.conn.GetState() != connectivity.Ready {
		return nil, single()
	}
	result, err := p.await(ctx, own, p.join(k, call), call)
	if errors.Is(err, errNotRun) {
		own.sent = false
		return nil, single()
	}
	return result, err
}

// takeTurn returns nil if a call should join a pack. If few calls are in flight, or packing has stopped, it
// instead counts the call as in flight, and returns the function to call when it ends.
func (p *packer) takeTurn(k kind) (release func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if f := p.flow(k); f.inFlight < maxInFlight || time.Now().Before(p.noBatchUntil) {
		return p.occupy(k, f)
	}
	return nil
}

func (p *packer) flow(k kind) *flow {
	if p.flows[k] == nil {
		p.flows[k] = new(flow)
	}
	return p.flows[k]
}

// occupy counts a call or a pack as in flight, until release is called or slowAfter has passed.
func (p *packer) occupy(k kind, f *flow) (release func()) {
	f.inFlight++
	leave := func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		f.inFlight--
		p.sendWaiting(k, f)
		if f.inFlight == 0 {
			delete(p.flows, k)
		}
	}
	slow := time.AfterFunc(slowAfter, leave)
	return func() {
		if slow.Stop() {
			leave()
		}
	}
}

// join adds a call to the pack that is waiting, and returns that pack.
func (p *packer) join(k kind, call *packedCall) *pack {
	p.mu.Lock()
	defer p.mu.Unlock()
	f := p.flow(k)
	if f.waiting == nil {
		f.waiting = &pack{done: make(chan struct{})}
	}
	joined := f.waiting
	joined.calls = append(joined.calls, call)
	if len(joined.calls) == maxPack || f.inFlight < maxInFlight {
		p.sendWaiting(k, f)
	}
	return joined
}

func (p *packer) sendWaiting(k kind, f *flow) {
	waiting := f.waiting
	f.waiting = nil
	if waiting == nil || len(waiting.calls) == 0 {
		return
	}
	var ctx context.Context
	ctx, waiting.cancel = context.WithDeadline(context.WithoutCancel(waiting.calls[0].ctx), waiting.lastDeadline())
	release := p.occupy(k, f)
	go func() {
		defer waiting.cancel()
		p.send(context.WithValue(ctx, routeKey{}, &waiting.route), waiting)
		close(waiting.done)
		release()
	}()
}

func (pk *pack) lastDeadline() (last time.Time) {
	for _, call := range pk.calls {
		if deadline, _ := call.ctx.Deadline(); deadline.After(last) {
			last = deadline
		}
	}
	return last
}

// send makes a pack's Batch call, and stores the results or the error in the pack. If the Batch is refused as
// a whole, no command has run, and the error is then errNotRun.
func (p *packer) send(ctx context.Context, pk *pack) {
	last, _ := ctx.Deadline()
	request := &stockshardv1.BatchRequest{Commands: make([]*stockshardv1.BatchCommand, len(pk.calls))}
	for i, call := range pk.calls {
		request.Commands[i], call.index = call.command, i
		if deadline, _ := call.ctx.Deadline(); last.Sub(deadline) > slowAfter {
			call.command.Timeout = durationpb.New(max(time.Until(deadline), time.Nanosecond))
		}
	}
	response, err := p.stock.Batch(ctx, request)
	switch {
	case err == nil && len(response.GetResults()) == len(pk.calls):
		pk.results = response.GetResults()
	case err == nil:
		pk.err = status.Errorf(codes.Internal, "%d results came back for %d commands", len(response.GetResults()), len(pk.calls))
	case decodeError(err, nil).inconclusive():
		pk.err = err
	case status.Code(err) == codes.ResourceExhausted:
		// The server limits commands, never a whole Batch. So a proxy sent this, perhaps in place of a reply that it found too large.
		pk.err = status.Errorf(codes.Unavailable, "the outcome of a Batch is unknown: %v", err)
		p.stopPacking()
	default:
		pk.err = errNotRun
		p.stopPacking()
	}
}

func (p *packer) stopPacking() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.noBatchUntil = time.Now().Add(noBatchFor)
}

// await returns a call's outcome, and notes in its route where it went.
func (p *packer) await(ctx context.Context, own *route, pk *pack, call *packedCall) (*stockshardv1.BatchResult, error) {
	defer own.addReplicaOf(&pk.route)
	select {
	case <-pk.done:
		own.sent = pk.route.sent
	case <-ctx.Done():
		own.sent = p.leave(pk, call)
		return nil, status.FromContextError(ctx.Err()).Err()
	}
	if pk.err != nil {
		return nil, pk.err
	}
	result := pk.results[call.index]
	if result.GetError() == nil {
		return result, nil
	}
	if err := status.ErrorProto(result.GetError()); status.Code(err) != codes.Aborted {
		return nil, err
	}
	return nil, errNotRun // An earlier command of the pack, on the same reservation, has failed.
}

// leave records that a caller has given up, and reports whether its pack had been sent. If not, the call is
// removed from the pack. A pack that has been sent is cancelled once all of its callers have given up.
func (p *packer) leave(pk *pack, call *packedCall) (sent bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if pk.cancel == nil {
		pk.calls = slices.DeleteFunc(pk.calls, func(other *packedCall) bool { return other == call })
		return false
	}
	pk.left++
	if pk.left == len(pk.calls) {
		pk.cancel()
	}
	return true
}
