package traffic

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/test/fault/history"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// reviewedChanges is how much of the end of its feed an event must deliver again.
const reviewedChanges = 20

// An ending is what is remembered of a finished event. Whole listings would fill the memory.
type ending struct {
	listing uint64 // a hash
	cursor  string
	changes []history.Version // those that came after cursor
}

var hashSeed = maphash.MakeSeed()

func hashOf(listing []history.Version) uint64 {
	var h maphash.Hash
	h.SetSeed(hashSeed)
	for _, v := range listing {
		maphash.WriteComparable(&h, v)
	}
	return h.Sum64()
}

func (s *sale) keep(e *history.Event) {
	end := ending{listing: hashOf(e.Listed)}
	first := max(0, len(e.Feed)-reviewedChanges)
	if first > 0 {
		end.cursor = s.cursors[first-1]
	}
	for _, seen := range e.Feed[first:] {
		end.changes = append(end.changes, seen.Version)
	}
	s.keptMu.Lock()
	defer s.keptMu.Unlock()
	s.kept[e.ID] = end
}

// review makes sure that no later fault has changed a finished event, or spoiled its cursors.
func (t *traffic) review(ctx context.Context) {
	if got, want := t.newOperator("", shape{}).listEvents(ctx), slices.Sorted(maps.Keys(t.kept)); !slices.Equal(got, want) {
		t.abort(fmt.Errorf("the events are %q, and should be %q", got, want))
	}
	var group errgroup.Group
	group.SetLimit(4)
	for id, end := range t.kept {
		group.Go(func() error {
			o := t.newOperator(id, shape{})
			if hashOf(o.list(ctx)) != end.listing {
				o.fail(errors.New("its reservations have changed since it sold out"))
			}
			o.reread(ctx, end)
			o.audit(ctx)
			return nil
		})
	}
	_ = group.Wait() // failures abort the run
}

// reread follows the feed from an old cursor. Delivery is at least once, so repeats are passed over.
func (s *sale) reread(ctx context.Context, end ending) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	missing := end.changes
	for change, err := range s.retrying.WatchChanges(ctx, &pb.WatchChangesRequest{EventId: s.id, Cursor: end.cursor}) {
		if err != nil {
			s.fail(fmt.Errorf("an old cursor has yet to deliver %s: %w", missing, err))
			return
		}
		missing = slices.DeleteFunc(missing, func(v history.Version) bool { return v == versionOf(change.GetReservation()) })
		if len(missing) == 0 {
			return
		}
	}
}

func (c *caller) listEvents(ctx context.Context) (ids []string) {
	request := &pb.ListEventsRequest{}
	for {
		var page *pb.ListEventsResponse
		c.must(ctx, history.ListEvents, func(ctx context.Context, via *client.Client) (err error) {
			page, err = via.Admin().ListEvents(ctx, request)
			return err
		})
		for _, event := range page.GetEvents() {
			ids = append(ids, event.GetEventId())
		}
		request.PageToken = page.GetNextPageToken()
		if request.GetPageToken() == "" {
			return ids
		}
	}
}
