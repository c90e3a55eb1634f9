package client

import (
	"context"
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/types/known/emptypb"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// step answers one attempt.
type step func(grpc.ServerStream) error

// scripted is a replica that answers any method with its steps in turn, and then
// repeats the last.
type scripted struct {
	addr   string
	server *grpc.Server
	health *health.Server

	mu       sync.Mutex
	steps    []step
	attempts []received
}

type received struct {
	method  string
	request []byte
	header  metadata.MD
}

func script(t *testing.T, steps ...step) *scripted {
	t.Helper()
	return scriptAt(t, "127.0.0.1:0", nil, steps...)
}

func scriptAt(t *testing.T, addr string, opts []grpc.ServerOption, steps ...step) *scripted {
	t.Helper()
	listener, err := net.Listen("tcp", addr)
	require.NoError(t, err)
	s := &scripted{addr: listener.Addr().String(), health: health.NewServer(), steps: steps}
	s.server = grpc.NewServer(append(opts, grpc.UnknownServiceHandler(s.handle))...)
	healthpb.RegisterHealthServer(s.server, s.health)
	go s.server.Serve(listener) //nolint:errcheck // ends with Stop
	t.Cleanup(s.server.Stop)
	return s
}

func (s *scripted) handle(_ any, stream grpc.ServerStream) error {
	var request emptypb.Empty
	if err := stream.RecvMsg(&request); err != nil {
		return err
	}
	method, _ := grpc.MethodFromServerStream(stream)
	header, _ := metadata.FromIncomingContext(stream.Context())

	s.mu.Lock()
	next := s.steps[min(len(s.attempts), len(s.steps)-1)]
	s.attempts = append(s.attempts, received{method, request.ProtoReflect().GetUnknown(), header})
	s.mu.Unlock()
	if method == stockshardv1.StockService_Batch_FullMethodName {
		var batch stockshardv1.BatchRequest
		if err := proto.Unmarshal(request.ProtoReflect().GetUnknown(), &batch); err != nil {
			return err
		}
		stream = batchStream{stream, len(batch.GetCommands())}
	}
	return next(stream)
}

// A batchStream gives a step's reply to each order of a Batch.
type batchStream struct {
	grpc.ServerStream
	orders int
}

func (s batchStream) SendMsg(m any) error {
	response := &stockshardv1.ReserveResponse{Reservation: m.(*stockshardv1.GetReservationResponse).GetReservation()}
	result := &stockshardv1.BatchResult{Result: &stockshardv1.BatchResult_Reserve{Reserve: response}}
	return s.ServerStream.SendMsg(&stockshardv1.BatchResponse{Results: slices.Repeat([]*stockshardv1.BatchResult{result}, s.orders)})
}

func (s *scripted) seen() []received {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.attempts
}

func reply(message proto.Message) step {
	return func(stream grpc.ServerStream) error { return stream.SendMsg(message) }
}

// inState fits every reply about one reservation, which is their first field.
func inState(state stockshardv1.ReservationState) step {
	return reply(&stockshardv1.GetReservationResponse{Reservation: &stockshardv1.Reservation{ReservationId: "order-1", State: state}})
}

func fail(code codes.Code, reason stockshardv1.ErrorReason, details ...protoadapt.MessageV1) step {
	return func(grpc.ServerStream) error {
		info := &errdetails.ErrorInfo{Domain: "stockshard", Reason: reason.String(), Metadata: map[string]string{"ticket_id": "general"}}
		s, err := status.New(code, "as scripted").WithDetails(append(details, info)...)
		if err != nil {
			return err
		}
		return s.Err()
	}
}

func bare(code codes.Code) step {
	return func(grpc.ServerStream) error { return status.Error(code, "from a proxy") }
}

func pushback(ms string, then step) step {
	return func(stream grpc.ServerStream) error {
		stream.SetTrailer(metadata.Pairs("grpc-retry-pushback-ms", ms))
		return then(stream)
	}
}

func freeze(stream grpc.ServerStream) error {
	<-stream.Context().Done()
	return status.FromContextError(stream.Context().Err()).Err()
}

var (
	held       = inState(stockshardv1.ReservationState_RESERVATION_STATE_HELD)
	lostCommit = fail(codes.Unavailable, stockshardv1.ErrorReason_DATABASE_UNAVAILABLE)
	overloaded = fail(codes.ResourceExhausted, stockshardv1.ErrorReason_OVERLOADED)
	soldOut    = fail(codes.FailedPrecondition, stockshardv1.ErrorReason_SOLD_OUT)
)

func connect(t *testing.T, cfg Config, replicas ...*scripted) *Client {
	t.Helper()
	for _, replica := range replicas {
		cfg.Addrs = append(cfg.Addrs, replica.addr)
	}
	c, err := New(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

func order() *stockshardv1.ReserveRequest {
	return &stockshardv1.ReserveRequest{
		EventId: "concert", ReservationId: "order-1", UserId: "user-1",
		Items: []*stockshardv1.Item{{TicketId: "general", Quantity: 2}},
	}
}

func reserve(ctx context.Context, c *Client) error {
	_, err := c.Reserve(ctx, order())
	return err
}

// with adapts a method to a call with a fixed request.
func with[Request, Response any](
	method func(*Client, context.Context, Request) (Response, error), request Request,
) func(context.Context, *Client) error {
	return func(ctx context.Context, c *Client) error {
		_, err := method(c, ctx, request)
		return err
	}
}

func withAdmin[Request, Response any](
	method func(*Admin, context.Context, Request) (Response, error), request Request,
) func(context.Context, *Client) error {
	return func(ctx context.Context, c *Client) error {
		_, err := method(c.Admin(), ctx, request)
		return err
	}
}
