package store

import (
	"context"
	"maps"
	"slices"
	"time"

	"gorm.io/gorm"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/seat"
	"github.com/stockshard/stockshard/internal/store/tag"
)

// addSeats takes and frees seats. As in [script.addStock], the VALUES only describe the change: the column `free`
// carries the seats to take, and the column `writes` carries those to give back. If a seat to take is not free, the
// row goes negative, which its CHECK refuses.
func (sc *script) addSeats(parts []*Part) {
	changes, words := eachOf(parts, func(w *sale.Writes) []sale.SeatChange { return w.Seats }), 0
	for _, c := range changes {
		for no := range c.Taken {
			if c.Taken[no]|c.Given[no] != 0 {
				words++
			}
		}
	}
	if words == 0 {
		return
	}
	s := sc.next(expectation{2 * words, ErrConflict}).sql("INSERT INTO seats (event_id, resource_id, word_no, free, writes) VALUES ")
	for eventID, c := range changes {
		for no := range c.Taken {
			if c.Taken[no]|c.Given[no] != 0 {
				s.row(eventID).str(c.Resource).sql(",").int(int64(no)).
					sql(",").int(int64(c.Taken[no])).sql(",").int(int64(c.Given[no])).sql(")")
			}
		}
	}
	s.sql(" ON DUPLICATE KEY UPDATE writes = writes + 1, " +
		"free = IF((free & VALUES(free)) = VALUES(free), (free - VALUES(free)) | VALUES(writes), -1)")
}

// readSeats returns an event's rows of seats, by ticket or pool and in order.
func readSeats(tx *gorm.DB, eventID string) (map[string][]seat.Word, error) {
	var rows []struct {
		ResourceID string
		seat.Word
	}
	err := tx.Table("seats FORCE INDEX (PRIMARY)").Select("resource_id, word_no AS no, free AS bits").Where("event_id = ?", eventID).
		Order("resource_id, word_no").Find(&rows).Error
	words := make(map[string][]seat.Word)
	for _, row := range rows {
		words[row.ResourceID] = append(words[row.ResourceID], row.Word)
	}
	return words, err
}

// storeSeats makes the rows of seats match a draft. All of them are locked.
func storeSeats(tx *gorm.DB, d *event.Draft, stored map[string][]seat.Word) error {
	sc := &script{tag: tag.EditWriteSeats}
	for _, id := range slices.Sorted(maps.Keys(stored)) {
		if n := len(d.Seats[id]); !slices.Equal(stored[id], d.Seats[id]) {
			sc.next(expectation{}).sql("DELETE FROM seats WHERE event_id = ").str(d.ID).sql(" AND resource_id = ").str(id).
				sql(" AND word_no NOT BETWEEN 0 AND ").int(int64(n - 1))
		}
	}
	for _, id := range slices.Sorted(maps.Keys(d.Seats)) {
		if !slices.Equal(stored[id], d.Seats[id]) {
			insertAll(sc, "seats (event_id, resource_id, word_no, free, writes)", ofEvent(d.ID, d.Seats[id]),
				func(s *statement, word seat.Word) {
					s.str(id).sql(",").int(int64(word.No)).sql(",").int(int64(word.Bits)).sql(",0")
				})
			sc.sql(" ON DUPLICATE KEY UPDATE free = VALUES(free)")
		}
	}
	return exec(tx, sc)
}

// readTakenSeats returns, by ticket, the seats that an event's orders have.
func readTakenSeats(tx *gorm.DB, eventID string) (map[string][]string, error) {
	taken := make(map[string][]string)
	err := eachWithDetails(tx, eventID, `LOCATE('"seat":', details)`, func(r *sale.Reservation) {
		for ticket, name := range r.Seats {
			taken[ticket] = append(taken[ticket], name)
		}
	})
	return taken, err
}

// Seats are the free and the held seats of an event, by ticket or pool.
type Seats struct {
	Free, Held map[string]seat.Set
	ReadTime   time.Time
}

// ReadSeats reads all of an event's seats, for people to look at. Held is empty without withHolds, which reads every hold.
// It returns [ErrChanged] if e is out of date.
func (s *Store) ReadSeats(ctx context.Context, e *event.Event, withHolds bool) (Seats, error) {
	ctx = tag.SeatsRead.On(ctx)
	snapshot, err := s.snapshot(ctx, s.read, sale.Query{Event: e.ID, Seats: slices.Sorted(maps.Keys(e.SeatPlans()))})
	if err != nil {
		return Seats{}, err
	}
	if snapshot.Fence != e.Fence {
		return Seats{}, ErrChanged
	}
	seats := Seats{make(map[string]seat.Set), make(map[string]seat.Set), snapshot.Now}
	for id, plan := range e.SeatPlans() {
		seats.Free[id], seats.Held[id] = plan.SetOf(snapshot.Seats[id]), plan.SetOf(nil)
	}
	var holds []reservationRow
	if withHolds {
		const query = "SELECT state, items, details FROM reservations FORCE INDEX (by_deadline) WHERE state = 'HELD' AND event_id = ?"
		err = s.read.as(ctx, tag.SeatsHolds).Raw(query, e.ID).Scan(&holds).Error
	}
	for _, hold := range reservations(holds) {
		hold.AddSeatsTo(e, seats.Held)
	}
	return seats, classify(err)
}
