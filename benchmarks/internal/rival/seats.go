package rival

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"sort"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/seat"
)

// SeatRows is the rival for an event with one seated ticket. It need not find the best seats, only adjacent ones.
var SeatRows = &Design{
	Name:    "seat-rows",
	Summary: "a row per seat, claimed with SKIP LOCKED",
	Rows:    1,
	Pools:   []int{8, 16, 32},
	open:    openSeatRows,
}

var errNoAdjacentSeats = refusal(codes.FailedPrecondition, reason.NoAdjacentSeats, "no free seats are together")

type seatRows struct {
	db     *DB
	ticket ticket
	plan   *seat.Plan
	starts []int // of each row
}

// openSeatRows may run on several replicas. A seat's room is how many its row has from there on.
func openSeatRows(ctx context.Context, db *DB, cfg Config) (seller, error) {
	e := cfg.events[0]
	s := &seatRows{db: db, ticket: ticket{e.ID, e.Tickets[0].ID}, plan: seat.NewPlan(e.Tickets[0].SeatRows)}
	var values []string
	for start, row := range s.plan.Rows {
		s.starts = append(s.starts, start)
		for i := range row.Len() {
			values = append(values, fmt.Sprintf("(%d,%d)", start+i, row.Len()-i))
		}
	}
	fill := new(script).add("CREATE TABLE IF NOT EXISTS free_seats (seat_no INT PRIMARY KEY, room INT NOT NULL)").
		add("INSERT IGNORE INTO free_seats VALUES " + strings.Join(values, ","))
	return s, db.with(ctx, fill.run)
}

// sell starts at a random row, so that buyers seldom meet, and fills it from one end. The first try that finds
// nothing is followed by one from the front.
func (s *seatRows) sell(ctx context.Context, o *Order) error {
	for {
		err := s.claim(ctx, o, s.starts[rand.IntN(len(s.starts))])
		if errors.Is(err, errNoAdjacentSeats) {
			err = s.claim(ctx, o, 0)
		}
		if !errors.Is(err, errSeatsLocked) {
			return err
		}
	}
}

var errSeatsLocked = errors.New("another order has locked some of the seats")

// claim takes two round trips.
func (s *seatRows) claim(ctx context.Context, o *Order, from int) error {
	return s.db.with(ctx, func(ctx context.Context, conn *sql.Conn) error {
		const first = "(SELECT seat_no FROM free_seats WHERE seat_no >= ? AND room >= ? ORDER BY seat_no LIMIT 1)"
		seats, err := new(script).add("BEGIN").add("SET @first = "+first, from, o.Units).
			add("SELECT seat_no FROM free_seats WHERE seat_no >= @first ORDER BY seat_no LIMIT ? FOR UPDATE SKIP LOCKED", o.Units).
			query(ctx, conn)
		switch {
		case err != nil:
			return err
		case len(seats) == 0:
			return errNoAdjacentSeats
		case !s.together(seats, o.Units):
			return errSeatsLocked
		}
		o.Items[0].Picked, o.Items[0].Issued = true, nil
		for _, i := range seats {
			o.Items[0].Issued = append(o.Items[0].Issued, sale.IssuedTicket{Seat: s.plan.Name(int(i))})
		}
		return new(script).record(o).add("DELETE FROM free_seats WHERE seat_no BETWEEN ? AND ?", seats[0], seats[len(seats)-1]).
			add("COMMIT").run(ctx, conn)
	})
}

func (s *seatRows) together(seats []int64, n int64) bool {
	first, last := int(seats[0]), int(seats[len(seats)-1])
	return int64(len(seats)) == n && int64(last-first) == n-1 && sort.SearchInts(s.starts, first+1) == sort.SearchInts(s.starts, last+1)
}

func (s *seatRows) close(ctx context.Context) error {
	return s.db.with(ctx, func(ctx context.Context, conn *sql.Conn) error {
		left, err := new(script).add("SELECT seat_no FROM free_seats").query(ctx, conn)
		if err != nil {
			return err
		}
		free := seat.NewSet(s.plan.Len())
		for _, i := range left {
			free.Add(int(i))
		}
		books := new(script).add("BEGIN").add("UPDATE stock SET remaining = ? WHERE event_id = ?", len(left), s.ticket.event)
		for no, bits := range free {
			books.add("UPDATE seats SET free = ? WHERE event_id = ? AND resource_id = ? AND word_no = ?", bits, s.ticket.event, s.ticket.id, no)
		}
		return books.add("COMMIT").run(ctx, conn)
	})
}
