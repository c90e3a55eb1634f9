package server

import (
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stockshard/stockshard/internal/event"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// eventToProto returns an event that can be applied back unchanged.
func eventToProto(r *event.Record) *pb.Event {
	return &pb.Event{
		EventId: r.ID, Tickets: convertAll(r.Tickets, ticketToProto),
		SaleStartTime: timeToProto(r.SaleStart), SaleEndTime: timeToProto(r.SaleEnd), PerUserLimit: r.PerUserLimit,
		HoldTtl: durationpb.New(r.HoldTTL), MaxHoldTtl: durationpb.New(r.MaxHoldTTL), Paused: new(r.Paused), Etag: r.Etag(),
		MaxQueued: r.MaxQueued, MaxQueuedPerUser: r.MaxQueuedPerUser, ShuffleBeforeOpening: r.Shuffle,
		Pools: convertAll(r.Pools, func(p event.Pool) *pb.Pool {
			return &pb.Pool{
				PoolId: p.ID, Capacity: declaredCapacity(&p.Capacity, p.Seating), ShardCount: &p.ShardCount,
				PerUserLimit: p.PerUserLimit, PerHolderLimit: p.PerHolderLimit, Releases: convertAll(p.Waves, waveToProto),
				SeatRows: convertAll(p.SeatRows, seatRowToProto), BlockedSeats: p.Blocked,
			}
		}),
		Allocations: convertAll(r.Allocations, allocationToProto),
	}
}

func ticketToProto(t event.Ticket) *pb.Ticket {
	p := &pb.Ticket{
		TicketId: t.ID, Capacity: declaredCapacity(t.Capacity, t.Seating),
		PerUserLimit: t.PerUserLimit, MaxPerOrder: t.MaxPerOrder, Hot: &t.Hot,
		SaleStartTime: timeToProto(t.SaleStart), SaleEndTime: timeToProto(t.SaleEnd), ExemptFromEventLimit: t.Exempt,
		HotSharePercent: t.SharePercent, Issued: t.Issued, PerHolderLimit: t.PerHolderLimit,
		Paused: &t.Paused, Releases: convertAll(t.Waves, waveToProto),
		SeatRows: convertAll(t.SeatRows, seatRowToProto), BlockedSeats: t.Blocked,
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

func waveToProto(w event.Wave) *pb.Release {
	return &pb.Release{Time: timeToProto(w.Time), Quantity: w.Quantity}
}

func allocationToProto(a event.Allocation) *pb.Allocation {
	return &pb.Allocation{
		AllocationId: a.ID, TicketIds: a.Tickets, StartTime: timeToProto(a.Start), EndTime: timeToProto(a.End),
		SetAside: convertAll(a.SetAside, func(s event.SetAside) *pb.SetAside { return &pb.SetAside{Id: s.Resource, Quantity: s.Quantity} }),
	}
}
