package harness

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/status"
)

// OK is the [Reason] of a call that succeeded.
const OK = "OK"

// Reason returns OK, an error's reason, or its text if it has none.
func Reason(err error) string {
	if err == nil {
		return OK
	}
	if info := Info(err); info != nil {
		return info.GetReason()
	}
	return err.Error()
}

// Info returns an error's ErrorInfo, or nil.
func Info(err error) *errdetails.ErrorInfo {
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			return info
		}
	}
	return nil
}

// Field returns the field that an error's BadRequest names, or "".
func Field(err error) string {
	for _, detail := range status.Convert(err).Details() {
		if bad, ok := detail.(*errdetails.BadRequest); ok && len(bad.GetFieldViolations()) > 0 {
			return bad.GetFieldViolations()[0].GetField()
		}
	}
	return ""
}

// AssertOpaque checks that an error has the reason, tells the caller what to do, and reveals nothing of its cause.
func AssertOpaque(t *testing.T, reason string, err error) {
	t.Helper()
	const internals = `(?i)select|insert|reservations|stockshard_test|error \d+|127\.0|connection|goroutine|\.go\b`
	assert.Equal(t, reason, Reason(err))
	assert.Contains(t, status.Convert(err).Message(), "repeat the call with the same id")
	assert.NotRegexp(t, internals, status.Convert(err).Proto().String())
}
