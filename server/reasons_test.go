package server_test

import (
	"context"
	"errors"
	"fmt"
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
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

var contractCodes = map[codes.Code][]string{
	codes.Unauthenticated:   {"UNAUTHENTICATED"},
	codes.PermissionDenied:  {"PERMISSION_DENIED"},
	codes.ResourceExhausted: {"OVERLOADED", "RATE_LIMITED", "QUEUE_FULL"},
	codes.InvalidArgument:   {"INVALID_FIELD"},
	codes.NotFound:          {"EVENT_NOT_FOUND", "TICKET_NOT_FOUND", "RESERVATION_NOT_FOUND", "SERIAL_NOT_FOUND"},
	codes.AlreadyExists:     {"ID_REUSED"},
	codes.FailedPrecondition: {
		"NOT_HELD", "NOT_CONFIRMED", "HOLD_EXPIRED", "ALREADY_CONFIRMED", "ALREADY_CANCELLED", "RETURN_EXCEEDS_SOLD",
		"SALE_NOT_STARTED", "SALE_ENDED", "SALE_PAUSED", "ORDER_LIMIT", "USER_LIMIT", "SOLD_OUT",
		"CAPACITY_BELOW_TAKEN", "TICKET_HAS_SALES", "CURSOR_EXPIRED", "EVENT_ON_SALE", "EVENT_BEING_DELETED",
		"UNLOCK_REQUIRED", "SERIAL_REVOKED", "ALREADY_CHECKED_IN", "HOLDER_LIMIT", "CODE_INVALID", "CODE_USED", "EDIT_HAS_WARNINGS",
		"SEAT_TAKEN", "NO_ADJACENT_SEATS",
	},
	codes.Aborted:     {"STALE_ETAG", "NOT_RUN"},
	codes.Unavailable: {"DATABASE_UNAVAILABLE", "RESULT_TOO_LARGE"},
	codes.Internal:    {"INTERNAL"},
}

func TestTheRulesAndTheAPIListTheSameReasons(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob("../internal/reason/*.go") // constants can't be listed at run time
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
	replica := harness.New(t).Replica(harness.WithoutLog)
	s := grpc.NewServer(replica.Server.Chain()...)
	pb.RegisterStockServiceServer(s, faultyService{fault: fault})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	served := harness.Go(func() error { return s.Serve(listener) })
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
			assert.Equal(t, reason, harness.Reason(err))
			assert.Equal(t, "stockshard", harness.Info(err).GetDomain())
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

func TestAPanicInAHandlerFailsOnlyItsCall(t *testing.T) {
	t.Parallel()
	call := serveFault(t, func(id string) error {
		if id == "panic" {
			panic("SELECT went wrong")
		}
		return nil
	})
	harness.AssertOpaque(t, "INTERNAL", call("panic"))
	assert.NoError(t, call("calm"))
}
