package traffic

import (
	"fmt"

	"github.com/stockshard/stockshard/internal/test/fault/history"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const seatsInARow = 4

// seatRows lists the newest row first, so that each row that is added moves all the others in the stored bitmap.
func seatRows(seats int64) (rows []*pb.SeatRow) {
	for row := (seats - 1) / seatsInARow; row >= 0; row-- {
		last := min(seatsInARow, seats-row*seatsInARow)
		rows = append(rows, &pb.SeatRow{Name: fmt.Sprint("R", row), First: new(int64(1)), Last: &last})
	}
	return rows
}

// chooseSeats returns n seats that every version of the plan has, or none if there are too few.
func (c *caller) chooseSeats(n int64) history.SeatList {
	var seats []string
	for i, first := int64(0), c.rand.Int64N(c.stock); i < n && n <= c.stock; i++ {
		number := (first + i) % c.stock
		seats = append(seats, fmt.Sprintf("R%d-%d", number/seatsInARow, 1+number%seatsInARow))
	}
	return history.NewSeatList(seats...)
}

// someSeats returns up to n of an order's seats.
func someSeats(v history.Version, n int64) history.SeatList {
	seats := v.Seats.All()
	return history.NewSeatList(seats[:min(int(n), len(seats))]...)
}

// withSeats names the seats of a request's items. Those that it doesn't name may be apart, so that they are refused
// only if there are too few.
func (s *sale) withSeats(items []*pb.Item, seats history.SeatList) []*pb.Item {
	for _, item := range items {
		if s.seated && item.GetTicketId() == history.Seat.String() {
			item.Seats, item.AllowSplit = seats.All(), true
		}
	}
	return items
}
