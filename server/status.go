package server

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stockshard/stockshard/internal/sale"
)

const (
	errorDomain = "stockshard"
	// gRPC's own retries obey this trailer, and not RetryInfo.
	pushbackTrailer = "grpc-retry-pushback-ms"
	defaultWait     = 250 * time.Millisecond
)

func codeOf(reason sale.Reason) codes.Code {
	switch reason {
	case sale.Unauthenticated:
		return codes.Unauthenticated
	case sale.PermissionDenied:
		return codes.PermissionDenied
	case sale.Overloaded, sale.RateLimited, sale.QueueFull:
		return codes.ResourceExhausted
	case sale.InvalidField:
		return codes.InvalidArgument
	case sale.EventNotFound, sale.TicketNotFound, sale.ReservationNotFound:
		return codes.NotFound
	case sale.IDReused:
		return codes.AlreadyExists
	case sale.StaleEtag:
		return codes.Aborted
	case sale.DatabaseUnavailable:
		return codes.Unavailable
	case sale.Internal:
		return codes.Internal
	default:
		return codes.FailedPrecondition
	}
}

// An outcome is how a call ended: OK, a reason, or the name of a gRPC code.
type outcome string

const outcomeOK outcome = "OK"

// toStatus is the one place where errors become what callers see. Only the message
// of a [sale.Error] gets out, never its cause.
func (s *Server) toStatus(ctx context.Context, method string, err error) (outcome, error) {
	if err == nil {
		return outcomeOK, nil
	}
	known, ok := errors.AsType[*sale.Error](err)
	if !ok {
		known = sale.ErrInternal
	}
	if known.Reason == sale.Internal || known.Reason == sale.DatabaseUnavailable {
		if ctx.Err() != nil { // the caller left, and that is what failed the call
			err = status.FromContextError(ctx.Err()).Err()
		}
		if st, isStatus := err.(interface{ GRPCStatus() *status.Status }); isStatus {
			return outcome(st.GRPCStatus().Code().String()), err
		}
		if s.complaints.Allow() {
			s.log.ErrorContext(ctx, "a call failed", "method", method, "error", err)
		}
	}

	code := codeOf(known.Reason)
	details := []protoadapt.MessageV1{&errdetails.ErrorInfo{Domain: errorDomain, Reason: string(known.Reason), Metadata: known.Metadata}}
	if known.Reason == sale.InvalidField {
		details = append(details, &errdetails.BadRequest{
			FieldViolations: []*errdetails.BadRequest_FieldViolation{{Field: known.Field, Description: known.Message}},
		})
	}
	if code == codes.ResourceExhausted {
		// The jitter keeps those who were refused together from returning together.
		wait := cmp.Or(known.Wait, defaultWait)
		wait = (wait + rand.N(wait)).Truncate(time.Millisecond) + time.Millisecond
		details = append(details, &errdetails.RetryInfo{RetryDelay: durationpb.New(wait)})
		setTrailer(ctx, metadata.Pairs(pushbackTrailer, strconv.FormatInt(wait.Milliseconds(), 10)))
	}
	st := status.New(code, known.Message)
	if detailed, err := st.WithDetails(details...); err == nil {
		st = detailed
	}
	return outcome(known.Reason), st.Err()
}

func setTrailer(ctx context.Context, md metadata.MD) {
	_ = grpc.SetTrailer(ctx, md) // fails only if the caller has gone
}
