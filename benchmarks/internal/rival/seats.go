package rival

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"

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
	Pools:   []int{16, 32, 64},
	open:    openSeatRows,
}

var errNoAdjacentSeats = refusal(codes.FailedPrecondition, reason.NoAdjacentSeats, "no free seats are together")

type seatRows struct {
	db     *DB
	ticket ticket
	plan   *seat.Plan

	mu sync.Mutex
	// runs are the adjacent seats that were free when this replica last looked. They spare the database nearly all searches.
	runs []*span
}

// openSeatRows may run on several replicas.
func openSeatRows(ctx context.Context, db *DB, cfg Config) (seller, error) {
	e := cfg.events[0]
	s := &seatRows{db: db, ticket: ticket{e.ID, e.Tickets[0].ID}, plan: seat.NewPlan(e.Tickets[0].SeatRows)}
	values := make([]string, s.plan.Len())
	for i := range values {
		values[i] = fmt.Sprintf("(%d)", i)
	}
	fill := new(script).add("CREATE TABLE IF NOT EXISTS free_seats (seat_no INT PRIMARY KEY)").
		add("INSERT IGNORE INTO free_seats VALUES " + strings.Join(values, ","))
	return s, cmp.Or(db.with(ctx, fill.run), db.with(ctx, s.findRuns))
}

func (s *seatRows) freeSeats(ctx context.Context, conn *sql.Conn) (seat.Set, error) {
	numbers, err := new(script).add("SELECT seat_no FROM free_seats").query(ctx, conn)
	free := seat.NewSet(s.plan.Len())
	for _, no := range numbers {
		free.Add(int(no))
	}
	return free, err
}

func (s *seatRows) findRuns(ctx context.Context, conn *sql.Conn) error {
	free, err := s.freeSeats(ctx, conn)
	var runs []*span
	for start, row := range s.plan.Rows {
		for i := start; i < start+row.Len(); i++ {
			if free.Has(i) && (i == start || !free.Has(i-1)) {
				runs = append(runs, &span{first: int64(i)})
			}
			if free.Has(i) {
				runs[len(runs)-1].end = int64(i) + 1
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.runs = runs
	return err
}

// sell takes from a random run, so that buyers seldom meet, and fills it from one end. It asks the database again before
// it refuses an order.
func (s *seatRows) sell(ctx context.Context, o *Order) (err error) {
	for err = errLookAgain; errors.Is(err, errLookAgain); {
		run, seen := s.likelyRun(o.Units)
		if run == nil {
			err = s.db.with(ctx, s.findRuns)
			if run, seen = s.likelyRun(o.Units); run == nil {
				return cmp.Or(err, errNoAdjacentSeats)
			}
		}
		err = s.claim(ctx, o, run, seen)
	}
	return err
}

var errLookAgain = errors.New("the seats were not where they were thought to be")

// likelyRun returns a run that should have room for n, and a copy of it.
func (s *seatRows) likelyRun(n int64) (*span, span) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, first := 0, rand.IntN(1+len(s.runs)); i < len(s.runs); i++ {
		if run := s.runs[(first+i)%len(s.runs)]; run.end-run.first >= n {
			return run, *run
		}
	}
	return nil, span{}
}

func (s *seatRows) shorten(run *span, first int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	run.first = first
}

// claim takes two round trips.
func (s *seatRows) claim(ctx context.Context, o *Order, run *span, seen span) error {
	return s.db.with(ctx, func(ctx context.Context, conn *sql.Conn) error {
		seats, err := new(script).add("BEGIN").
			add("SELECT seat_no FROM free_seats WHERE seat_no >= ? AND seat_no < ? ORDER BY seat_no LIMIT ? FOR UPDATE SKIP LOCKED",
				seen.first, seen.end, o.Units).
			query(ctx, conn)
		if int64(len(seats)) < o.Units || seats[o.Units-1]-seats[0] != o.Units-1 {
			s.shorten(run, seen.end-int64(len(seats)))
			return cmp.Or(err, errLookAgain)
		}
		s.shorten(run, seats[0]+o.Units)
		seated, list := *o, make([]string, len(seats))
		seated.Items = sale.Basket{{Ticket: o.Ticket, Quantity: o.Units, Picked: true}}
		for i, no := range seats {
			list[i] = strconv.FormatInt(no, 10)
			seated.Items[0].Issued = append(seated.Items[0].Issued, sale.IssuedTicket{Seat: s.plan.Name(int(no))})
		}
		err = new(script).record(&seated).add("DELETE FROM free_seats WHERE seat_no IN ("+strings.Join(list, ",")+")").
			add("COMMIT").run(ctx, conn)
		if err == nil {
			*o = seated
		}
		return err
	})
}

func (s *seatRows) close(ctx context.Context) error {
	return s.db.with(ctx, func(ctx context.Context, conn *sql.Conn) error {
		free, err := s.freeSeats(ctx, conn)
		if err != nil {
			return err
		}
		books := new(script).add("BEGIN").add("UPDATE stock SET remaining = ? WHERE event_id = ?", free.Len(), s.ticket.event)
		for no, bits := range free {
			books.add("UPDATE seats SET free = ? WHERE event_id = ? AND resource_id = ? AND word_no = ?",
				bits, s.ticket.event, s.ticket.id, no)
		}
		return books.add("COMMIT").run(ctx, conn)
	})
}
