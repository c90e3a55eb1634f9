package harness

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/cli/eventfile"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const defaultEventID = "e"

// Plenty declares so much of the ticket "t" that it is never scarce.
const Plenty = "tickets: [{ticket_id: t, capacity: 1000000, shard_count: 4}]"

// OneTicket declares the ticket "t".
func OneTicket(capacity int) string {
	return fmt.Sprintf("tickets: [{ticket_id: t, capacity: %d}]", capacity)
}

// TicketOnRows declares the ticket "t", with its stock on so many rows.
func TicketOnRows(capacity, rows int) string {
	return fmt.Sprintf("tickets: [{ticket_id: t, capacity: %d, shard_count: %d}]", capacity, rows)
}

// Event parses a whole event file.
func Event(t *testing.T, yaml string) *pb.Event {
	t.Helper()
	file, err := eventfile.Read("event", strings.NewReader(yaml))
	require.NoError(t, err)
	return file.Event
}

// Event parses an event file. If the file has no event_id, it gets that of the replica's calls.
func (r *Replica) Event(settings string) *pb.Event {
	r.T.Helper()
	if !strings.Contains(settings, "event_id:") {
		settings = "event_id: " + r.event() + "\n" + settings
	}
	return Event(r.T, settings)
}

// TryApply applies an event, and returns the answer as it is.
func (r *Replica) TryApply(event *pb.Event) (*pb.ApplyEventResponse, error) {
	return r.Admin.ApplyEvent(r.T.Context(), &pb.ApplyEventRequest{Event: event})
}

// Apply applies an event file, which [Replica.Event] reads.
func (r *Replica) Apply(settings string) *pb.ApplyEventResponse {
	r.T.Helper()
	resp, err := r.TryApply(r.Event(settings))
	require.NoError(r.T, err)
	return resp
}

// GetEvent reads the event and its stock rows.
func (r *Replica) GetEvent() *pb.GetEventResponse {
	r.T.Helper()
	resp, err := r.Admin.GetEvent(r.T.Context(), &pb.GetEventRequest{EventId: r.event()})
	require.NoError(r.T, err)
	return resp
}

// History returns the first page of the event's history.
func (r *Replica) History() []*pb.HistoryEntry {
	r.T.Helper()
	resp, err := r.Admin.ListHistory(r.T.Context(), &pb.ListHistoryRequest{EventId: r.event()})
	require.NoError(r.T, err)
	return resp.GetEntries()
}

// Pause stops new orders.
func (r *Replica) Pause() {
	r.T.Helper()
	r.setPaused(true)
}

// Resume ends a pause.
func (r *Replica) Resume() {
	r.T.Helper()
	r.setPaused(false)
}

func (r *Replica) setPaused(paused bool) {
	r.T.Helper()
	_, err := r.Admin.SetPaused(r.T.Context(), &pb.SetPausedRequest{EventId: r.event(), Paused: paused})
	require.NoError(r.T, err)
}

// Reshard spreads a ticket or a pool over so many rows.
func (r *Replica) Reshard(resource string, rows int64) error {
	_, err := r.Admin.SetShardCount(r.T.Context(), &pb.SetShardCountRequest{EventId: r.event(), TicketId: resource, ShardCount: rows})
	return err
}

// Delete asks to delete the event.
func (r *Replica) Delete() string {
	_, err := r.Admin.DeleteEvent(r.T.Context(), &pb.DeleteEventRequest{EventId: r.event()})
	return Reason(err)
}

// PauseAndDelete removes an event that is on sale.
func (r *Replica) PauseAndDelete() {
	r.T.Helper()
	r.Pause()
	require.Equal(r.T, OK, r.Delete())
}
