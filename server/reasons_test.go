package server_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/servertest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

var contractCodes = map[codes.Code][]string{
	codes.Unauthenticated:   {"UNAUTHENTICATED"},
	codes.PermissionDenied:  {"PERMISSION_DENIED"},
	codes.ResourceExhausted: {"OVERLOADED", "RATE_LIMITED", "QUEUE_FULL"},
	codes.InvalidArgument:   {"INVALID_FIELD"},
	codes.NotFound:          {"EVENT_NOT_FOUND", "TICKET_NOT_FOUND", "RESERVATION_NOT_FOUND"},
	codes.AlreadyExists:     {"ID_REUSED"},
	codes.FailedPrecondition: {
		"NOT_HELD", "NOT_CONFIRMED", "HOLD_EXPIRED", "ALREADY_CONFIRMED", "ALREADY_CANCELLED", "RETURN_EXCEEDS_SOLD",
		"SALE_NOT_STARTED", "SALE_ENDED", "SALE_PAUSED", "ORDER_LIMIT", "USER_LIMIT", "SOLD_OUT",
		"CAPACITY_BELOW_TAKEN", "TICKET_HAS_SALES", "CURSOR_EXPIRED", "EVENT_ON_SALE", "EVENT_BEING_DELETED",
	},
	codes.Aborted:     {"STALE_ETAG"},
	codes.Unavailable: {"DATABASE_UNAVAILABLE"},
	codes.Internal:    {"INTERNAL"},
}

func TestTheRulesAndTheAPIListTheSameReasons(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob("../internal/sale/*.go") // constants can't be listed at run time
	require.NoError(t, err)
	var declared []string
	for _, file := range files {
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, match := range regexp.MustCompile(`\w +Reason = "(\w+)"`).FindAllSubmatch(source, -1) {
			declared = append(declared, string(match[1]))
		}
	}
	assert.ElementsMatch(t, declared, slices.Concat(slices.Collect(maps.Values(contractCodes))...))
	assert.ElementsMatch(t, append(declared, "ERROR_REASON_UNSPECIFIED"), slices.Collect(maps.Keys(pb.ErrorReason_value)))
}

// A faultyService ends each Confirm with what its fault does.
type faultyService struct {
	pb.UnimplementedStockServiceServer
	fault func(id string) error
}

func (f faultyService) Confirm(_ context.Context, req *pb.ConfirmRequest) (*pb.ConfirmResponse, error) {
	return &pb.ConfirmResponse{}, f.fault(req.GetReservationId())
}

// serveFault puts fault behind a replica's interceptors, and returns a way to call it.
func serveFault(t *testing.T, fault func(id string) error) func(id string, opts ...grpc.CallOption) error {
	t.Helper()
	replica := servertest.New(t).Replica(func(cfg *server.Config) { cfg.Logger = slog.New(slog.DiscardHandler) })
	s := grpc.NewServer(replica.Server.Chain()...)
	pb.RegisterStockServiceServer(s, faultyService{fault: fault})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	served := meanwhile(func() error { return s.Serve(listener) })
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, conn.Close())
		s.Stop()
		assert.NoError(t, <-served)
	})
	return func(id string, opts ...grpc.CallOption) error {
		_, err := pb.NewStockServiceClient(conn).Confirm(t.Context(), &pb.ConfirmRequest{ReservationId: id}, opts...)
		return err
	}
}

func TestEveryReasonHasTheContractsCode(t *testing.T) {
	t.Parallel()
	call := serveFault(t, func(name string) error {
		return fmt.Errorf("%w: %w", reason.Errorf(reason.Reason(name), "for the caller"), errors.New("for the log"))
	})
	for code, reasons := range contractCodes {
		for _, reason := range reasons {
			var trailer metadata.MD
			err := call(reason, grpc.Trailer(&trailer))
			assert.Equal(t, code, status.Code(err), reason)
			assert.Equal(t, reason, servertest.Reason(err))
			assert.Equal(t, "stockshard", servertest.Info(err).GetDomain())
			assert.Equal(t, "for the caller", status.Convert(err).Message())

			var waits []string
			for _, detail := range status.Convert(err).Details() {
				if info, ok := detail.(*errdetails.RetryInfo); ok {
					waits = append(waits, fmt.Sprint(info.GetRetryDelay().AsDuration().Milliseconds()))
				}
			}
			assert.Equal(t, code == codes.ResourceExhausted, len(waits) == 1, reason)
			assert.Equal(t, waits, trailer.Get("grpc-retry-pushback-ms"), reason)
		}
	}
}

func assertOpaque(t *testing.T, reason string, err error) {
	t.Helper()
	assert.Equal(t, reason, servertest.Reason(err))
	assert.Contains(t, status.Convert(err).Message(), "repeat the call with the same id")
	assert.NotRegexp(t, `(?i)select|insert|reservations|stockshard_test|error \d+|127\.0|connection|goroutine|\.go\b`, status.Convert(err).Proto().String())
}

func TestAPanicInAHandlerFailsOnlyItsCall(t *testing.T) {
	t.Parallel()
	call := serveFault(t, func(id string) error {
		if id == "panic" {
			panic("SELECT went wrong")
		}
		return nil
	})
	assertOpaque(t, "INTERNAL", call("panic"))
	assert.NoError(t, call("calm"))
}

// A hollowCommand panics once a writer asks what it needs to read.
type hollowCommand struct{ sale.Command }

func (hollowCommand) Keys() []sale.Key { return []sale.Key{{Kind: sale.ReservationKey, ID: "order"}} }
func (hollowCommand) Lane() sale.Lane  { return sale.TakeLane }

func TestAPanicInAWriterFailsOnlyItsBatch(t *testing.T) {
	t.Parallel()
	s := openShop(t, seats(1, 1))
	s.a = s.Replica(func(cfg *server.Config) { cfg.Logger = slog.New(slog.DiscardHandler) })
	for range 30 { // more than there are writers to lose
		_, err := s.a.Server.Do(t.Context(), "show", hollowCommand{})
		require.ErrorIs(t, err, reason.ErrInternal)
	}
	assert.Equal(t, "OK", s.buySeats(s.a, "order", 1))
}

func TestNoSQLReachesACaller(t *testing.T) {
	t.Parallel()
	s := openShop(t, seats(10, 1))
	failEveryCall := func(reason string) {
		t.Helper()
		_, err := s.a.Reserve(t.Context(), &pb.ReserveRequest{EventId: "show", ReservationId: "order", UserId: "ann", Items: []*pb.Item{seat(1)}})
		assertOpaque(t, reason, err)
		_, err = s.a.Confirm(t.Context(), &pb.ConfirmRequest{EventId: "show", ReservationId: "order"})
		assertOpaque(t, reason, err)
		_, err = s.a.Cancel(t.Context(), &pb.CancelRequest{EventId: "show", ReservationId: "order"})
		assertOpaque(t, reason, err)
		_, err = s.a.GetReservation(t.Context(), &pb.GetReservationRequest{EventId: "show", ReservationId: "order"})
		assertOpaque(t, reason, err)
		_, err = s.a.ListReservations(t.Context(), &pb.ListReservationsRequest{EventId: "show"})
		assertOpaque(t, reason, err)
		_, err = s.a.Admin.Audit(t.Context(), &pb.AuditRequest{EventId: "show"})
		assertOpaque(t, reason, err)
	}

	s.Proxy.Intercept(func(string) dbtest.Action { return dbtest.DropQuery })
	failEveryCall("DATABASE_UNAVAILABLE")
	s.Proxy.Intercept(nil)

	_, err := s.DB.ExecContext(t.Context(), "RENAME TABLE reservations TO mislaid")
	require.NoError(t, err)
	failEveryCall("INTERNAL")
	_, err = s.DB.ExecContext(t.Context(), "RENAME TABLE mislaid TO reservations")
	require.NoError(t, err)
	assert.Equal(t, "OK", s.buySeats(s.a, "order", 1))
}
