package traffic

import (
	"context"
	"errors"
	"time"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/test/fault/history"
	"github.com/stockshard/stockshard/internal/wait"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// watch follows the feed with one cursor, across every fault.
func (s *sale) watch(ctx context.Context) {
	request := &pb.WatchChangesRequest{EventId: s.id}
	for ok := true; ok; ok = wait.For(ctx, 50*time.Millisecond) {
		cursor := request.GetCursor()
		for change, err := range s.retrying.WatchChanges(ctx, request) {
			if errors.Is(err, client.ErrCursorExpired) {
				s.expired, cursor = append(s.expired, s.Meter.Now()), ""
			}
			if err != nil {
				break // if that goes on, the wait for the feed fails
			}
			seen := history.Sighting{Version: versionOf(change.GetReservation()), At: s.Meter.Now()}
			cursor = change.GetCursor()
			s.mu.Lock()
			s.feed, s.cursors, s.fed[seen.Order] = append(s.feed, seen), append(s.cursors, cursor), seen.Number
			s.mu.Unlock()
		}
		request.Cursor = cursor
	}
}

// pull follows all events as one consumer, across every fault. At times it forgets its ack, as one that has crashed does.
func (t *traffic) pull(ctx context.Context) {
	const pageSize, pause = 1000, 250 * time.Millisecond
	c := t.newOperator("", shape{})
	for ack := ""; ctx.Err() == nil; {
		var page *pb.PullChangesResponse
		send := func(ctx context.Context, via *client.Client, _ *history.Call) (err error) {
			page, err = via.PullChanges(ctx, &pb.PullChangesRequest{Consumer: "checker", Ack: ack, PageSize: pageSize})
			return err
		}
		call, _ := c.repeat(ctx, history.Request{RPC: history.PullChanges}, send, false)
		if call.Outcome != history.OK && ctx.Err() == nil {
			t.abort(errors.New(call.String()))
		}
		t.distribute(page)
		if ack = page.GetAck(); c.oneIn(20) {
			ack = ""
		}
		if len(page.GetChanges()) < pageSize/10 {
			wait.For(ctx, pause)
		}
	}
}

// setOpen names the sale that gets an event's pulled changes. After nil, none does.
func (t *traffic) setOpen(eventID string, s *sale) {
	t.openMu.Lock()
	defer t.openMu.Unlock()
	t.open[eventID] = s
}

func (t *traffic) distribute(page *pb.PullChangesResponse) {
	t.openMu.Lock()
	defer t.openMu.Unlock()
	for _, id := range page.GetLostEventIds() {
		if s := t.open[id]; s != nil {
			s.pullLosses = append(s.pullLosses, t.Meter.Now())
		}
	}
	for _, change := range page.GetChanges() {
		if s := t.open[change.GetReservation().GetEventId()]; s != nil {
			v := versionOf(change.GetReservation())
			s.mu.Lock()
			s.pulled, s.lastPulled[v.Order] = append(s.pulled, v), max(s.lastPulled[v.Order], v.Number)
			s.mu.Unlock()
		}
	}
}
