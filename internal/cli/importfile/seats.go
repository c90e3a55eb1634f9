package importfile

import (
	"fmt"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func freeSeats(rows map[string][]*stockshardv1.SeatRowState) map[string]map[string]bool {
	free := make(map[string]map[string]bool, len(rows))
	for id := range rows {
		free[id] = make(map[string]bool)
		for _, row := range rows[id] {
			for i := range int64(8 * len(row.GetFree())) {
				if row.GetFree()[i/8]>>(i%8)&1 == 1 {
					free[id][fmt.Sprintf("%s-%d", row.GetName(), row.GetFirst()+i)] = true
				}
			}
		}
	}
	return free
}

// takeSeats requires a seat for each seated ticket, because one that the service picked would not be the buyer's.
func (c *checker) takeSeats(t *stockshardv1.Ticket, item *stockshardv1.Item) error {
	ids, seated := []string{t.GetTicketId()}, false
	for _, draw := range t.GetDraws() {
		ids = append(ids, draw.GetPoolId())
	}
	for _, id := range ids {
		free := c.freeSeats[id]
		if free == nil {
			continue
		}
		seated = true
		for _, seat := range item.GetSeats() {
			if !free[seat] {
				return fmt.Errorf("seat %q of %q is unknown, blocked or taken, or on an earlier line", seat, id)
			}
			free[seat] = false
		}
	}
	switch named := len(item.GetSeats()) > 0; {
	case seated && !named:
		return fmt.Errorf("ticket %q has seats, so it needs a seat", t.GetTicketId())
	case named && !seated:
		return fmt.Errorf("ticket %q has no seats, so it can't have a seat", t.GetTicketId())
	}
	return nil
}
