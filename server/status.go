package server

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stockshard/stockshard/internal/admission"
	"github.com/stockshard/stockshard/internal/reason"
)

const (
	errorDomain = "stockshard"
	// gRPC's own retries obey this trailer, and not RetryInfo.
	pushbackTrailer = "grpc-retry-pushback-ms"
	defaultWait     = 250 * time.Millisecond
)

func codeOf(r reason.Reason) codes.Code {
	switch r {
	case reason.Unauthenticated:
		return codes.Unauthenticated
	case reason.PermissionDenied:
		return codes.PermissionDenied
	case reason.Overloaded, reason.RateLimited, reason.QueueFull:
		return codes.ResourceExhausted
	case reason.InvalidField:
		return codes.InvalidArgument
	case reason.EventNotFound, reason.TicketNotFound, reason.ReservationNotFound, reason.SerialNotFound:
		return codes.NotFound
	case reason.IDReused:
		return codes.AlreadyExists
	case reason.StaleEtag, reason.NotRun:
		return codes.Aborted
	case reason.DatabaseUnavailable, reason.ResultTooLarge:
		return codes.Unavailable
	case reason.Internal:
		return codes.Internal
	default:
		return codes.FailedPrecondition
	}
}

// An outcome is how a call ended: OK, a reason, or the name of a gRPC code.
type outcome string

const outcomeOK outcome = "OK"

// A failure is an error as callers see it.
type failure struct {
	outcome outcome
	status  *status.Status
	wait    time.Duration // before a retry, or 0 if none is asked for
}

// overloads are ready-made refusals for calls that are shed, each with its own random wait. They are built
// once, because a refusal should cost an overloaded replica as little as possible.
var overloads = func() (all [64]failure) {
	for i := range all {
		all[i] = newFailure(admission.ErrOverloaded)
	}
	return all
}()

// toFailure is the one place where errors become what callers see. Only the message
// of a [reason.Error] gets out, never its cause.
func (s *Server) toFailure(ctx context.Context, method string, err error) failure {
	known, ok := errors.AsType[*reason.Error](err)
	switch {
	case !ok:
		known = reason.ErrInternal
	case known == admission.ErrOverloaded:
		return overloads[rand.N(len(overloads))]
	}
	if known.Reason == reason.Internal || known.Reason == reason.DatabaseUnavailable {
		if ctx.Err() != nil { // The caller has gone, and that is what failed the call.
			err = status.FromContextError(ctx.Err()).Err()
		}
		if st, isStatus := err.(interface{ GRPCStatus() *status.Status }); isStatus {
			return failure{outcome: outcome(st.GRPCStatus().Code().String()), status: st.GRPCStatus()}
		}
		if s.failures.Allow() {
			s.log.ErrorContext(ctx, "a call failed", "method", method, "error", err)
		}
	}
	return newFailure(known)
}

func newFailure(known *reason.Error) failure {
	f := failure{outcome: outcome(known.Reason), status: status.New(codeOf(known.Reason), known.Message)}
	details := []protoadapt.MessageV1{&errdetails.ErrorInfo{Domain: errorDomain, Reason: string(known.Reason), Metadata: known.Metadata}}
	if known.Reason == reason.InvalidField {
		details = append(details, &errdetails.BadRequest{
			FieldViolations: []*errdetails.BadRequest_FieldViolation{{Field: known.Field, Description: known.Message}},
		})
	}
	if f.status.Code() == codes.ResourceExhausted {
		// The jitter keeps callers who were refused together from retrying together.
		wait := cmp.Or(known.Wait, defaultWait)
		f.wait = (wait + rand.N(wait)).Truncate(time.Millisecond) + time.Millisecond
		details = append(details, &errdetails.RetryInfo{RetryDelay: durationpb.New(f.wait)})
	}
	if detailed, err := f.status.WithDetails(details...); err == nil {
		f.status = detailed
	}
	return f
}

// pushback returns the values of the trailer that asks for a wait. gRPC would sleep through a wait
// that passes the call's deadline, and then report the deadline in place of the refusal. So it is
// told not to retry.
func pushback(ctx context.Context, wait time.Duration) []string {
	const noRetry = "-1"
	milliseconds := strconv.FormatInt(wait.Milliseconds(), 10)
	switch deadline, ok := ctx.Deadline(); {
	case !ok || wait < time.Until(deadline):
		return []string{milliseconds}
	case strings.Contains(header(ctx, "user-agent"), "grpc-go/"):
		// Our Go client sends the deadline of one attempt, and may have time for another. It reads
		// only the first value, whereas grpc-go's own retries stop if there are two.
		return []string{milliseconds, noRetry}
	default:
		return []string{noRetry}
	}
}

func setTrailer(ctx context.Context, md metadata.MD) {
	_ = grpc.SetTrailer(ctx, md) // This fails only if the caller has gone.
}
