package driver

import (
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/status"
)

// An Outcome is how a call ended: one of those below, another of the service's
// reasons, or the name of a gRPC code.
type Outcome string

// The outcomes that cases tell apart.
const (
	OK            Outcome = "OK"
	SoldOut       Outcome = "SOLD_OUT"
	UserLimit     Outcome = "USER_LIMIT"
	Overloaded    Outcome = "OVERLOADED"
	EventNotFound Outcome = "EVENT_NOT_FOUND"
	// Unsent is a call that was due while too many were outstanding.
	Unsent Outcome = "UNSENT"
)

// OutcomeOf classifies a call's error.
func OutcomeOf(err error) Outcome {
	if err == nil {
		return OK
	}
	st := status.Convert(err)
	for _, detail := range st.Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			return Outcome(info.GetReason())
		}
	}
	return Outcome(st.Code().String())
}
