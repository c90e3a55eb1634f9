package server

import (
	"cmp"
	"fmt"

	"google.golang.org/protobuf/types/known/durationpb"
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
		ID: p.GetEventId(), Etag: p.GetEtag(), KeepPaused: p.Paused == nil, KeepHot: make(map[string]bool),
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
		d.Tickets, d.KeepHot[ticket.ID] = append(d.Tickets, ticket), t.Hot == nil
	}
	for i, pool := range p.GetPools() {
		path := fmt.Sprintf("event.pools[%d]", i)
		if pool.Capacity == nil {
			return nil, reason.Invalid(path+".capacity", "is required")
		}
		if err := checkShardCount(path, pool.ShardCount); err != nil {
			return nil, err
		}
		d.Pools = append(d.Pools, event.Pool{
			ID: pool.GetPoolId(), Capacity: pool.GetCapacity(), ShardCount: pool.GetShardCount(),
			PerUserLimit: pool.GetPerUserLimit(), PerHolderLimit: pool.GetPerHolderLimit(),
		})
	}
	return d, d.Validate()
}

func ticketFromProto(path string, p *pb.Ticket) (event.Ticket, error) {
	window, windowErr := windowFromProto(path, p)
	daily, dailyErr := dailyFromProto(path+".daily_release", p.GetDailyRelease())
	t := event.Ticket{
		ID: p.GetTicketId(), Capacity: p.Capacity, Daily: daily, ShardCount: p.GetShardCount(),
		PerUserLimit: p.GetPerUserLimit(), MaxPerOrder: p.GetMaxPerOrder(), Issued: p.GetIssued(), PerHolderLimit: p.GetPerHolderLimit(),
		Hot: p.GetHot(), SharePercent: p.GetHotSharePercent(), Exempt: p.GetExemptFromEventLimit(), Window: window,
		Draws: convertAll(p.GetDraws(), func(d *pb.Draw) event.Draw { return event.Draw{Pool: d.GetPoolId(), Units: d.GetUnits()} }),
	}
	return t, cmp.Or(windowErr, dailyErr, checkShardCount(path, p.ShardCount))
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
	var ok bool
	if r.FirstDay, ok = event.ParseDay(p.GetFirstDay()); !ok {
		return nil, reason.Invalid(path+".first_day", "%.64q is not a date; write YYYY-MM-DD", p.GetFirstDay())
	}
	if r.Time, ok = event.ParseTimeOfDay(p.GetTime()); !ok {
		return nil, reason.Invalid(path+".time", "%.64q is not a time of day; write HH:MM, from 00:00 to 23:59", p.GetTime())
	}
	if r.Zone.UnmarshalText([]byte(p.GetTimeZone())) != nil {
		return nil, reason.Invalid(path+".time_zone",
			"%.64q is not a time zone; write an IANA name, such as America/Chicago", p.GetTimeZone())
	}
	return r, nil
}

// eventToProto returns an event that can be applied back unchanged.
func eventToProto(r *event.Record) *pb.Event {
	return &pb.Event{
		EventId: r.ID, Tickets: convertAll(r.Tickets, ticketToProto),
		SaleStartTime: timeToProto(r.SaleStart), SaleEndTime: timeToProto(r.SaleEnd), PerUserLimit: r.PerUserLimit,
		HoldTtl: durationpb.New(r.HoldTTL), MaxHoldTtl: durationpb.New(r.MaxHoldTTL), Paused: new(r.Paused), Etag: r.Etag(),
		MaxQueued: r.MaxQueued, MaxQueuedPerUser: r.MaxQueuedPerUser, ShuffleBeforeOpening: r.Shuffle,
		Pools: convertAll(r.Pools, func(p event.Pool) *pb.Pool {
			return &pb.Pool{
				PoolId: p.ID, Capacity: &p.Capacity, ShardCount: &p.ShardCount, PerUserLimit: p.PerUserLimit, PerHolderLimit: p.PerHolderLimit,
			}
		}),
	}
}

func ticketToProto(t event.Ticket) *pb.Ticket {
	p := &pb.Ticket{
		TicketId: t.ID, Capacity: t.Capacity, PerUserLimit: t.PerUserLimit, MaxPerOrder: t.MaxPerOrder, Hot: &t.Hot,
		SaleStartTime: timeToProto(t.SaleStart), SaleEndTime: timeToProto(t.SaleEnd), ExemptFromEventLimit: t.Exempt,
		HotSharePercent: t.SharePercent, Issued: t.Issued, PerHolderLimit: t.PerHolderLimit,
		Draws: convertAll(t.Draws, func(d event.Draw) *pb.Draw { return &pb.Draw{PoolId: d.Pool, Units: d.Units} }),
	}
	if t.HasStock() {
		p.ShardCount = &t.ShardCount
	}
	if d := t.Daily; d != nil {
		p.DailyRelease = &pb.DailyRelease{
			FirstDay: d.FirstDay.String(), Days: d.Days, Time: d.Time.String(), TimeZone: d.Zone.String(),
			Quantity: d.Quantity, CarryOver: d.CarryOver, PerUserLimit: d.PerUserLimit,
		}
	}
	return p
}
