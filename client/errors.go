package client

import (
	"context"
	"math"
	"strconv"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/protoadapt"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const (
	errorDomain     = "stockshard"
	pushbackTrailer = "grpc-retry-pushback-ms"
)

// Error is what every failed call returns. Match it with [errors.Is] and this
// package's Err values, or read it with [errors.As]. [status.Code] works on it too.
type Error struct {
	// Reason is unspecified if the service gave none, as when it wasn't reached.
	Reason stockshardv1.ErrorReason
	// Message is for people to read.
	Message string
	// Metadata holds the reason's facts, such as ticket_id and available.
	Metadata map[string]string
	// Field is the path of the request's field at fault, with [ErrInvalidField].
	Field string
	// RetryAfter is how long the service asked the caller to wait before a retry, if it did.
	RetryAfter time.Duration
	// Reservation is the order as it stands, if the call failed because the order holds no tickets.
	Reservation *stockshardv1.Reservation

	status  *status.Status
	finding error // ErrOutcomeUnknown, ErrNoServer, ErrReturned or nil
	noRetry bool  // the server sent a negative pushback
}

func (e *Error) Error() string {
	switch {
	case e.finding != nil:
		return e.finding.Error() + ": " + e.Message
	case e.Reason != stockshardv1.ErrorReason_ERROR_REASON_UNSPECIFIED:
		return e.Reason.String() + ": " + e.Message
	default:
		return e.status.Code().String() + ": " + e.Message
	}
}

// Is matches this package's Err values, and the errors of an ended context.
func (e *Error) Is(target error) bool {
	switch target {
	case nil:
		return false
	case context.Canceled:
		return e.status.Code() == codes.Canceled
	case context.DeadlineExceeded:
		return e.status.Code() == codes.DeadlineExceeded
	default:
		return target == e.finding || target == reasonError(e.Reason)
	}
}

// GRPCStatus returns the error as a gRPC status, with its details.
func (e *Error) GRPCStatus() *status.Status {
	if e.status.Code() == codes.OK { // The error was built outside this package.
		return status.New(codes.Unknown, e.Message)
	}
	s := e.status.Proto()
	s.Message = e.Message
	return status.FromProto(s)
}

// decodeError reads one attempt's failure.
func decodeError(err error, trailer metadata.MD) *Error {
	s := status.Convert(err)
	e := &Error{Message: s.Message(), status: s}
	for _, detail := range s.Details() {
		switch detail := detail.(type) {
		case *errdetails.ErrorInfo:
			if detail.GetDomain() == errorDomain {
				e.Reason = stockshardv1.ErrorReason(stockshardv1.ErrorReason_value[detail.GetReason()])
				e.Metadata = detail.GetMetadata()
			}
		case *errdetails.BadRequest:
			if violations := detail.GetFieldViolations(); len(violations) > 0 {
				e.Field = violations[0].GetField()
			}
		case *errdetails.RetryInfo:
			e.RetryAfter = max(0, detail.GetRetryDelay().AsDuration())
		}
	}
	if values := trailer.Get(pushbackTrailer); len(values) > 0 {
		// By gRPC's rule, a negative or unreadable value means "don't retry".
		ms, err := strconv.ParseInt(values[0], 10, 64)
		e.noRetry = err != nil || ms < 0
		e.RetryAfter = max(e.RetryAfter, time.Duration(min(max(ms, 0), math.MaxInt32))*time.Millisecond)
	}
	return e
}

// refusal builds an error in the same form as the service's own.
func refusal(code codes.Code, reason stockshardv1.ErrorReason, message string, details ...protoadapt.MessageV1) *Error {
	s := status.New(code, message)
	if detailed, err := s.WithDetails(append(details, &errdetails.ErrorInfo{Domain: errorDomain, Reason: reason.String()})...); err == nil {
		s = detailed
	}
	return decodeError(s.Err(), nil)
}
