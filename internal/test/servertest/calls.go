package servertest

import (
	"sync"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/status"

	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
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

// Item returns a line of a basket.
func Item(ticket string, quantity int64) *pb.Item {
	return &pb.Item{TicketId: ticket, Quantity: quantity}
}

// Hold asks for a hold, and returns the call's [Reason].
func (r *Replica) Hold(event, id, user string, items ...*pb.Item) string {
	_, err := r.Reserve(r.t.Context(), &pb.ReserveRequest{EventId: event, ReservationId: id, UserId: user, Items: items})
	return Reason(err)
}

// Buy asks for a sale in one step, and returns the call's [Reason].
func (r *Replica) Buy(event, id, user string, items ...*pb.Item) string {
	_, err := r.Reserve(r.t.Context(), &pb.ReserveRequest{EventId: event, ReservationId: id, UserId: user, Items: items, Confirm: true})
	return Reason(err)
}

// Rush makes n calls at once, and counts what they return.
func Rush(n int, call func(i int) string) map[string]int {
	results := make([]string, n)
	start := make(chan struct{})
	var callers sync.WaitGroup
	for i := range n {
		callers.Go(func() {
			<-start
			results[i] = call(i)
		})
	}
	close(start)
	callers.Wait()
	counts := make(map[string]int)
	for _, result := range results {
		counts[result]++
	}
	return counts
}
