package harness

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// A Feed is an open WatchChanges stream.
type Feed struct {
	grpc.ServerStreamingClient[pb.WatchChangesResponse]
	t     *testing.T
	Close context.CancelFunc
}

// OpenFeed reads the event's changes after a cursor, which may be empty.
func (r *Replica) OpenFeed(cursor string) Feed {
	r.T.Helper()
	ctx, cancel := context.WithTimeout(r.T.Context(), Patience)
	r.T.Cleanup(cancel)
	stream, err := r.Stock.WatchChanges(ctx, &pb.WatchChangesRequest{EventId: r.event(), Cursor: cursor})
	require.NoError(r.T, err)
	return Feed{stream, r.T, cancel}
}

// Next returns the next change as "id outcome version", or the stream's reason.
func (f Feed) Next() (change, cursor string) {
	resp, err := f.Recv()
	if err != nil {
		return Reason(err), ""
	}
	r := resp.GetReservation()
	return fmt.Sprintf("%s %s v%d", r.GetReservationId(), Outcome(r), r.GetVersion()), resp.GetCursor()
}

// Expect returns the cursor after the last change.
func (f Feed) Expect(changes ...string) (cursor string) {
	f.t.Helper()
	for _, want := range changes {
		var got string
		got, cursor = f.Next()
		require.Equal(f.t, want, got)
	}
	return cursor
}

// A Watch is an open WatchReservation stream.
type Watch struct {
	grpc.ServerStreamingClient[pb.WatchReservationResponse]
	t *testing.T
}

// OpenWatch watches a reservation.
func (r *Replica) OpenWatch(id string) Watch {
	r.T.Helper()
	ctx, cancel := context.WithTimeout(r.T.Context(), Patience)
	r.T.Cleanup(cancel)
	stream, err := r.Stock.WatchReservation(ctx, &pb.WatchReservationRequest{EventId: r.event(), ReservationId: id})
	require.NoError(r.T, err)
	return Watch{stream, r.T}
}

// Next returns the next message as "outcome version place", or the stream's reason.
func (w Watch) Next() string {
	resp, err := w.Recv()
	if err != nil {
		return Reason(err)
	}
	return fmt.Sprintf("%s v%d #%d", Outcome(resp.GetReservation()), resp.GetReservation().GetVersion(), resp.GetPlaceInLine())
}

// Expect fails unless the next messages are these.
func (w Watch) Expect(messages ...string) {
	w.t.Helper()
	for _, want := range messages {
		require.Equal(w.t, want, w.Next())
	}
}
