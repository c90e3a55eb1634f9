package server

import (
	"cmp"
	"context"
	"fmt"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/seat"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func (s *stockService) GetSeats(ctx context.Context, req *pb.GetSeatsRequest) (*pb.GetSeatsResponse, error) {
	if err := cmp.Or(checkEventID(req), reason.CheckName("id", req.GetId())); err != nil {
		return nil, err
	}
	m, readTime, err := s.seats.Get(ctx, req.GetEventId(), req.GetId(), req.GetShowHeld())
	if err != nil {
		return nil, err
	}
	resp := &pb.GetSeatsResponse{ReadTime: timeToProto(readTime)}
	for start, row := range m.Rows {
		resp.Rows = append(resp.Rows, &pb.SeatRowState{
			Name: row.Name, First: int64(row.First), Last: int64(row.Last),
			Free: m.Free.Bitmap(start, row.Len()), Blocked: m.Blocked.Bitmap(start, row.Len()), Held: m.Held.Bitmap(start, row.Len()),
		})
	}
	return resp, nil
}

type seatingMessage interface {
	GetSeatRows() []*pb.SeatRow
	GetBlockedSeats() []string
}

// seatingFromProto also returns the capacity, which is the declared one unless there are seats.
func seatingFromProto(path string, p seatingMessage, declared *int64) (s event.Seating, capacity *int64, _ error) {
	s.Blocked = p.GetBlockedSeats()
	for i, row := range p.GetSeatRows() {
		if row.First == nil || row.Last == nil {
			return s, nil, reason.Invalid(fmt.Sprintf("%s.seat_rows[%d]", path, i), "needs first and last, the numbers of its seats")
		}
		s.SeatRows = append(s.SeatRows, seat.Row{Name: row.GetName(), First: int(row.GetFirst()), Last: int(row.GetLast())})
	}
	switch {
	case !s.Seated():
		return s, declared, nil
	case declared != nil:
		return s, nil, reason.Invalid(path+".capacity", "must be absent beside seat_rows")
	}
	return s, new(s.OpenSeats()), nil
}

func seatRowToProto(row seat.Row) *pb.SeatRow {
	return &pb.SeatRow{Name: row.Name, First: new(int64(row.First)), Last: new(int64(row.Last))}
}

// declaredCapacity leaves out a capacity that follows from seats.
func declaredCapacity(capacity *int64, s event.Seating) *int64 {
	if s.Seated() {
		return nil
	}
	return capacity
}
