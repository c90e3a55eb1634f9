package rehearse

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// Scratch returns a copy of an event that has a new id, and all its stock on sale to everyone now. The copy keeps what
// bears on speed: the tickets, pools, seats, limits and shard counts.
func Scratch(original *stockshardv1.Event) *stockshardv1.Event {
	e := proto.CloneOf(original)
	e.EventId = fmt.Sprintf("%.40s-rehearsal-%s", e.GetEventId(), strings.ToLower(rand.Text()[:12]))
	e.SaleStartTime, e.SaleEndTime, e.Paused, e.Etag, e.Allocations, e.ShuffleBeforeOpening = nil, nil, nil, "", nil, false
	for _, t := range e.GetTickets() {
		t.SaleStartTime, t.SaleEndTime, t.Paused = nil, nil, nil
		t.Hot, t.HotSharePercent = nil, 0 // The crowd calls Reserve, which doesn't use the share.
		if daily := t.GetDailyRelease(); daily != nil {
			t.Capacity, t.DailyRelease = new(daily.GetQuantity()), nil
		}
		t.Capacity, t.Releases = withReleases(t.Capacity, t.GetReleases()), nil
	}
	for _, p := range e.GetPools() {
		p.Capacity, p.Releases = withReleases(p.Capacity, p.GetReleases()), nil
	}
	return e
}

func withReleases(capacity *int64, releases []*stockshardv1.Release) *int64 {
	for _, r := range releases {
		capacity = cmp.Or(capacity, new(int64))
		*capacity += r.GetQuantity()
	}
	return capacity
}
