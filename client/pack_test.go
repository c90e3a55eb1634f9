package client

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// A packedReplica answers each order as its id says. An order whose id begins with "stuck" ends only with its call.
type packedReplica struct {
	stockshardv1.UnimplementedStockServiceServer
	batchError error // what every Batch gets, if set

	mu      sync.Mutex
	singles []string
	packs   [][]*stockshardv1.BatchCommand
	headers map[string]string // by order: its call's "who"
}

func (r *packedReplica) answer(ctx context.Context, req *stockshardv1.ReserveRequest) (*stockshardv1.ReserveResponse, error) {
	id := req.GetReservationId()
	r.mu.Lock()
	_, repeated := r.headers[id]
	r.headers[id] = strings.Join(metadata.ValueFromIncomingContext(ctx, "who"), ",")
	r.mu.Unlock()
	switch kind, _, _ := strings.Cut(id, " "); {
	case kind == "stuck":
		<-ctx.Done()
		return nil, status.FromContextError(ctx.Err()).Err()
	case kind == "refused":
		return nil, refusal(codes.FailedPrecondition, stockshardv1.ErrorReason_SOLD_OUT, id)
	case kind == "lost" && !repeated:
		return nil, refusal(codes.Unavailable, stockshardv1.ErrorReason_DATABASE_UNAVAILABLE, id)
	}
	held := &stockshardv1.Reservation{ReservationId: id, State: stockshardv1.ReservationState_RESERVATION_STATE_HELD}
	return &stockshardv1.ReserveResponse{Reservation: held}, nil
}

func (r *packedReplica) Reserve(ctx context.Context, req *stockshardv1.ReserveRequest) (*stockshardv1.ReserveResponse, error) {
	r.mu.Lock()
	r.singles = append(r.singles, req.GetReservationId())
	r.mu.Unlock()
	return r.answer(ctx, req)
}

func (r *packedReplica) Batch(ctx context.Context, req *stockshardv1.BatchRequest) (*stockshardv1.BatchResponse, error) {
	r.mu.Lock()
	r.packs = append(r.packs, req.GetCommands())
	r.mu.Unlock()
	if r.batchError != nil {
		return nil, r.batchError
	}
	var results []*stockshardv1.BatchResult
	for _, c := range req.GetCommands() {
		response, err := r.answer(ctx, c.GetReserve())
		if strings.HasPrefix(c.GetReserve().GetReservationId(), "second") {
			err = refusal(codes.Aborted, stockshardv1.ErrorReason_NOT_RUN, "an earlier command failed")
		}
		result := &stockshardv1.BatchResult{Result: &stockshardv1.BatchResult_Reserve{Reserve: response}}
		if err != nil {
			result.Result = &stockshardv1.BatchResult_Error{Error: status.Convert(err).Proto()}
		}
		results = append(results, result)
	}
	return &stockshardv1.BatchResponse{Results: results}, nil
}

// packed returns the ids in each pack that has arrived.
func (r *packedReplica) packed() (packs [][]string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, commands := range r.packs {
		var ids []string
		for _, c := range commands {
			ids = append(ids, c.GetReserve().GetReservationId())
		}
		packs = append(packs, slices.Sorted(slices.Values(ids)))
	}
	return packs
}

// A packRig is a client whose calls wait in their packs until the test lets them go.
type packRig struct {
	*Client
	*packedReplica
	t      *testing.T
	packer *packer
}

func newPackRig(t *testing.T, cfg Config, batchError error) *packRig {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer()
	r := &packRig{t: t, packedReplica: &packedReplica{batchError: batchError, headers: make(map[string]string)}}
	stockshardv1.RegisterStockServiceServer(server, r.packedReplica)
	healthpb.RegisterHealthServer(server, health.NewServer())
	go server.Serve(listener) //nolint:errcheck // ends with Stop
	t.Cleanup(server.Stop)
	cfg.Addrs, cfg.AttemptTimeout = []string{listener.Addr().String()}, time.Minute
	r.Client = connect(t, cfg)
	require.NoError(t, <-r.order(t.Context(), "concert", "first"))
	if stock, ok := r.stock.(packedStock); ok {
		r.packer = stock.packer
	}
	return r
}

// order starts a call. The channel gives its error, which includes a reply about another order.
func (r *packRig) order(ctx context.Context, event, id string) <-chan error {
	done := make(chan error, 1)
	go func() {
		response, err := r.Client.Reserve(ctx, &stockshardv1.ReserveRequest{EventId: event, ReservationId: id})
		if got := response.GetReservation().GetReservationId(); err == nil && got != id {
			err = fmt.Errorf("order %q got the reply for %q", id, got)
		}
		done <- err
	}()
	return done
}

// gather has the concert's orders wait as if others were in flight. send lets them go, once there are n.
func (r *packRig) gather() (send func(n int)) {
	k, p := kind{method: "Reserve", event: "concert"}, r.packer
	p.mu.Lock()
	defer p.mu.Unlock()
	f := p.flow(k)
	f.inFlight += maxInFlight
	return func(n int) {
		require.Eventually(r.t, func() bool {
			p.mu.Lock()
			defer p.mu.Unlock()
			if f.waiting == nil || len(f.waiting.calls) != n {
				return false
			}
			f.inFlight -= maxInFlight
			p.sendWaiting(k, f)
			return true
		}, time.Minute, time.Millisecond)
	}
}

func TestPackedCallsKeepTheirOwnOutcomesAndRetries(t *testing.T) {
	t.Parallel()
	r := newPackRig(t, Config{}, nil)
	send, answers := r.gather(), make(map[string]<-chan error)
	ids := []string{"held 1", "held 2", "lost", "refused", "second"}
	for _, id := range ids {
		answers[id] = r.order(t.Context(), "concert", id)
	}
	send(len(ids))
	require.ErrorIs(t, <-answers["refused"], ErrSoldOut)
	delete(answers, "refused")
	for id, answer := range answers {
		require.NoError(t, <-answer, id)
	}
	assert.Equal(t, [][]string{ids}, r.packed())
	assert.ElementsMatch(t, []string{"first", "lost", "second"}, r.singles)
}

func TestOnlyCallsOfOneEventAndWithTheSameHeadersArePacked(t *testing.T) {
	t.Parallel()
	r := newPackRig(t, Config{}, nil)
	send := r.gather()
	waiting := r.order(t.Context(), "concert", "waiting")
	require.NoError(t, <-r.order(t.Context(), "recital", "another event"))
	require.NoError(t, <-r.order(metadata.AppendToOutgoingContext(t.Context(), "who", "ann"), "concert", "traced"))
	send(1)
	require.NoError(t, <-waiting)
	assert.Equal(t, map[string]string{"first": "", "another event": "", "traced": "ann", "waiting": ""}, r.headers)
}

func TestAPackedCallKeepsItsOwnDeadline(t *testing.T) {
	t.Parallel()
	r := newPackRig(t, Config{MaxAttempts: 1}, nil)
	send := r.gather()
	brief, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	patient, giveUp := context.WithCancel(t.Context())
	first, second := r.order(brief, "concert", "stuck briefly"), r.order(patient, "concert", "stuck")
	send(2)
	require.Eventually(t, func() bool { return len(r.packed()) == 1 }, time.Minute, time.Millisecond)
	for _, c := range r.packs[0] {
		assert.Equal(t, c.GetReserve().GetReservationId() == "stuck briefly", c.GetTimeout() != nil)
		assert.LessOrEqual(t, c.GetTimeout().AsDuration(), 30*time.Second)
	}

	cancel()
	require.ErrorIs(t, <-first, ErrOutcomeUnknown)
	assert.Empty(t, second, "the pack outlives the first caller to leave")
	giveUp()
	require.ErrorIs(t, <-second, ErrOutcomeUnknown)
}

func TestACallThatLeavesBeforeItsPackIsSentDidNothing(t *testing.T) {
	t.Parallel()
	r := newPackRig(t, Config{}, nil)
	send := r.gather()
	ctx, giveUp := context.WithCancel(t.Context())
	gone, stays := r.order(ctx, "concert", "gone"), r.order(t.Context(), "concert", "stays")
	require.Eventually(t, func() bool {
		r.packer.mu.Lock()
		defer r.packer.mu.Unlock()
		waiting := r.packer.flows[kind{method: "Reserve", event: "concert"}].waiting
		return waiting != nil && len(waiting.calls) == 2
	}, time.Minute, time.Millisecond)
	giveUp()
	err := <-gone
	require.ErrorIs(t, err, context.Canceled)
	require.NotErrorIs(t, err, ErrOutcomeUnknown)
	send(1)
	require.NoError(t, <-stays)
	assert.Equal(t, [][]string{{"stays"}}, r.packed())
}

func TestCallsThatAreStuckHoldUpNoOthers(t *testing.T) {
	t.Parallel()
	r := newPackRig(t, Config{}, nil)
	for i := range 2 * maxInFlight {
		r.order(t.Context(), "concert", fmt.Sprint("stuck ", i))
		require.Eventually(t, func() bool {
			r.mu.Lock()
			defer r.mu.Unlock()
			return len(r.headers) == i+2
		}, time.Minute/2, time.Millisecond)
	}
	require.NoError(t, <-r.order(t.Context(), "concert", "free"))
}

func TestCallsGoSinglyToAServerWithoutBatch(t *testing.T) {
	t.Parallel()
	r := newPackRig(t, Config{MaxAttempts: 1}, status.Error(codes.Unimplemented, "unknown method Batch"))
	send := r.gather()
	first, second := r.order(t.Context(), "concert", "a"), r.order(t.Context(), "concert", "b")
	send(2)
	require.NoError(t, <-first)
	require.NoError(t, <-second)

	r.gather()
	require.NoError(t, <-r.order(t.Context(), "concert", "later"))
	assert.Len(t, r.packed(), 1)
}

func TestAReplyThatAProxyRefusesLeavesTheOutcomeUnknown(t *testing.T) {
	t.Parallel()
	r := newPackRig(t, Config{MaxAttempts: 1}, status.Error(codes.ResourceExhausted, "the reply is too large"))
	send := r.gather()
	answer := r.order(t.Context(), "concert", "a")
	send(1)
	require.ErrorIs(t, <-answer, ErrOutcomeUnknown)

	r.gather()
	require.NoError(t, <-r.order(t.Context(), "concert", "later"))
	assert.Len(t, r.packed(), 1)
}

func TestACrowdIsPackedUnlessThatIsTurnedOff(t *testing.T) {
	t.Parallel()
	for _, disabled := range []bool{false, true} {
		r := newPackRig(t, Config{DisablePacking: disabled}, nil)
		var answers []<-chan error
		for i := range 4 * maxPack {
			answers = append(answers, r.order(t.Context(), "concert", fmt.Sprint("held ", i)))
		}
		for _, answer := range answers {
			require.NoError(t, <-answer)
		}
		assert.Equal(t, disabled, len(r.packed()) == 0)
		assert.Len(t, slices.Concat(append(r.packed(), r.singles)...), 1+4*maxPack, "each was sent once")
		if !disabled {
			require.Eventually(t, func() bool {
				r.packer.mu.Lock()
				defer r.packer.mu.Unlock()
				return len(r.packer.flows) == 0
			}, time.Minute, time.Millisecond, "an idle client remembers no event")
		}
	}
}
