package overload_test

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func available(ctx context.Context, r *harness.Replica, event string, options ...grpc.CallOption) (int64, error) {
	resp, err := r.Stock.GetAvailability(ctx, &pb.GetAvailabilityRequest{EventId: event}, options...)
	if err != nil {
		return 0, err
	}
	return resp.GetTickets()[0].GetAvailable(), nil
}

// gradeOf makes a call, and returns how it says that it was admitted.
func gradeOf(call func(grpc.CallOption) error) (string, error) {
	var trailer metadata.MD
	err := call(grpc.Trailer(&trailer))
	return strings.Join(trailer.Get("stockshard-admission"), ","), err
}

// keepCalling has n callers repeat a call, each with a short deadline, until stop.
func keepCalling(t *testing.T, n int, call func(ctx context.Context, i int64) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	var calls atomic.Int64
	for caller := range n {
		callers.Go(func() {
			for ctx.Err() == nil {
				// The deadlines differ, so that the callers don't come and go as one.
				ctx, cancel := context.WithTimeout(ctx, time.Duration(400+2*caller)*time.Millisecond)
				if call(ctx, calls.Add(1)) != nil {
					<-ctx.Done() // a refused caller waits too
				}
				cancel()
			}
		})
	}
	stop = func() {
		cancel()
		callers.Wait()
	}
	t.Cleanup(stop)
	return stop
}
