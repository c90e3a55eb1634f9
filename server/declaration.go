package server

import (
	"cmp"
	"fmt"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// declarationFromProto converts and validates an event.
func declarationFromProto(p *pb.Event) (*event.Declaration, error) {
	if p == nil {
		return nil, reason.Invalid("event", "is required")
	}
	window, windowErr := windowFromProto("event", p)
	hold, holdErr := ttlFromProto("event.hold_ttl", p.GetHoldTtl())
	maxHold, maxHoldErr := ttlFromProto("event.max_hold_ttl", p.GetMaxHoldTtl())
	if err := cmp.Or(windowErr, holdErr, maxHoldErr); err != nil {
		return nil, err
	}
	d := &event.Declaration{
		ID: p.GetEventId(), Etag: p.GetEtag(), KeepPaused: p.Paused == nil,
		KeepHot: make(map[string]bool), KeepTicketPaused: make(map[string]bool),
		Settings: event.Settings{
			Window: window, PerUserLimit: p.GetPerUserLimit(), HoldTTL: hold, MaxHoldTTL: maxHold, Paused: p.GetPaused(),
			QueueSettings: event.QueueSettings{
				MaxQueued: p.GetMaxQueued(), MaxQueuedPerUser: p.GetMaxQueuedPerUser(), Shuffle: p.GetShuffleBeforeOpening(),
			},
		},
	}
	for i, t := range p.GetTickets() {
		ticket, err := ticketFromProto(fmt.Sprintf("event.tickets[%d]", i), t)
		if err != nil {
			return nil, err
		}
		d.Tickets = append(d.Tickets, ticket)
		d.KeepHot[ticket.ID], d.KeepTicketPaused[ticket.ID] = t.Hot == nil, t.Paused == nil
	}
	for i, p := range p.GetPools() {
		pool, err := poolFromProto(fmt.Sprintf("event.pools[%d]", i), p)
		if err != nil {
			return nil, err
		}
		d.Pools = append(d.Pools, pool)
	}
	for i, p := range p.GetAllocations() {
		allocation, err := allocationFromProto(fmt.Sprintf("event.allocations[%d]", i), p)
		if err != nil {
			return nil, err
		}
		d.Allocations = append(d.Allocations, allocation)
	}
	return d, d.Validate()
}

func poolFromProto(path string, p *pb.Pool) (event.Pool, error) {
	seating, capacity, err := seatingFromProto(path, p, p.Capacity)
	if capacity == nil {
		return event.Pool{}, cmp.Or[error](err, reason.Invalid(path+".capacity", "is required unless the pool has seat_rows"))
	}
	waves, wavesErr := wavesFromProto(path, p.GetReleases())
	return event.Pool{
		ID: p.GetPoolId(), Capacity: *capacity, Seating: seating, ShardCount: p.GetShardCount(), Waves: waves,
		PerUserLimit: p.GetPerUserLimit(), PerHolderLimit: p.GetPerHolderLimit(),
	}, cmp.Or(wavesErr, checkShardCount(path, p.ShardCount))
}

func ticketFromProto(path string, p *pb.Ticket) (event.Ticket, error) {
	window, windowErr := windowFromProto(path, p)
	daily, dailyErr := dailyFromProto(path+".daily_release", p.GetDailyRelease())
	waves, wavesErr := wavesFromProto(path, p.GetReleases())
	seating, capacity, seatingErr := seatingFromProto(path, p, p.Capacity)
	t := event.Ticket{
		ID: p.GetTicketId(), Capacity: capacity, Seating: seating, Daily: daily, Waves: waves,
		Paused: p.GetPaused(), ShardCount: p.GetShardCount(),
		PerUserLimit: p.GetPerUserLimit(), MaxPerOrder: p.GetMaxPerOrder(), Issued: p.GetIssued(), PerHolderLimit: p.GetPerHolderLimit(),
		Hot: p.GetHot(), SharePercent: p.GetHotSharePercent(), Exempt: p.GetExemptFromEventLimit(), Window: window,
		Draws: convertAll(p.GetDraws(), func(d *pb.Draw) event.Draw {
			return event.Draw{Pool: d.GetPoolId(), Units: cmp.Or(d.GetUnits(), 1)}
		}),
	}
	return t, cmp.Or(windowErr, dailyErr, wavesErr, seatingErr, checkShardCount(path, p.ShardCount))
}

// checkShardCount refuses an explicit 0, which a declaration would treat as an omitted count.
func checkShardCount(path string, n *int64) error {
	if n == nil {
		return nil
	}
	return event.CheckShardCount(path+".shard_count", *n)
}

type windowMessage interface {
	GetSaleStartTime() *timestamppb.Timestamp
	GetSaleEndTime() *timestamppb.Timestamp
}

func windowFromProto(path string, p windowMessage) (event.Window, error) {
	start, startErr := timeFromProto(path+".sale_start_time", p.GetSaleStartTime())
	end, endErr := timeFromProto(path+".sale_end_time", p.GetSaleEndTime())
	return event.Window{SaleStart: start, SaleEnd: end}, cmp.Or(startErr, endErr)
}

func dailyFromProto(path string, p *pb.DailyRelease) (r *event.DailyRelease, err error) {
	if p == nil {
		return r, nil
	}
	r = &event.DailyRelease{Days: p.GetDays(), Quantity: p.GetQuantity(), CarryOver: p.GetCarryOver(), PerUserLimit: p.GetPerUserLimit()}
	if r.FirstDay, err = dayFromProto(path+".first_day", p.GetFirstDay()); err != nil {
		return nil, err
	}
	var ok bool
	if r.Time, ok = event.ParseTimeOfDay(p.GetTime()); !ok {
		return nil, reason.Invalid(path+".time", "%.64q is not a time of day; write HH:MM, from 00:00 to 23:59", p.GetTime())
	}
	r.Zone, err = zoneFromProto(path+".time_zone", p.GetTimeZone())
	return r, err
}

func wavesFromProto(path string, releases []*pb.Release) (waves []event.Wave, _ error) {
	for i, r := range releases {
		at, err := timeFromProto(fmt.Sprintf("%s.releases[%d].time", path, i), r.GetTime())
		if err != nil {
			return nil, err
		}
		waves = append(waves, event.Wave{Time: at, Quantity: r.GetQuantity()})
	}
	return waves, nil
}

func allocationFromProto(path string, p *pb.Allocation) (event.Allocation, error) {
	start, startErr := timeFromProto(path+".start_time", p.GetStartTime())
	end, endErr := timeFromProto(path+".end_time", p.GetEndTime())
	return event.Allocation{
		ID: p.GetAllocationId(), Tickets: p.GetTicketIds(), Start: start, End: end,
		SetAside: convertAll(p.GetSetAside(), func(s *pb.SetAside) event.SetAside {
			return event.SetAside{Resource: s.GetId(), Quantity: s.GetQuantity()}
		}),
	}, cmp.Or(startErr, endErr)
}
