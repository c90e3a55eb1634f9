package live

import (
	"bytes"
	"context"
	"encoding/json"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/seat"
	"github.com/stockshard/stockshard/internal/store"
)

type rowsJSON struct {
	// ReadTime is the overview's read time, from which the page can tell whether the rows are out
	// of date.
	ReadTime  time.Time      `json:"read_time"`
	Resources []resourceJSON `json:"resources"`
}

type resourceJSON struct {
	ID       string        `json:"id"`
	Capacity int64         `json:"capacity"`
	Rows     []int64       `json:"rows"`
	Share    *int64        `json:"hot_share,omitempty"`
	Seats    []seatRowJSON `json:"seats,omitempty"`
}

type seatRowJSON struct {
	seat.Row
	// Marks has the first letter of free, held, sold or blocked for each seat.
	Marks string `json:"marks"`
}

func (v *View) readRows(ctx context.Context, eventID string) ([]byte, error) {
	o, e, err := v.listedEvent(ctx, eventID)
	if err != nil {
		return nil, err
	}
	rows, shares, err := v.store.StockRows(ctx, eventID)
	var seats store.Seats
	if err == nil && len(e.SeatPlans()) > 0 {
		seats, err = v.store.ReadSeats(ctx, e, true)
	}
	if err != nil {
		return nil, err
	}
	setAside := make(map[string]int64)
	for h := range e.Holdbacks {
		setAside[h.ID], setAside[h.Resource] = h.Quantity, setAside[h.Resource]-h.Quantity
	}
	resources := []resourceJSON{}
	for id := range e.Resources() {
		r := resourceJSON{ID: id, Capacity: capacityOf(e, id, o.counts[eventID]) + setAside[id], Rows: rows[id], Share: shares[id]}
		if e.SeatPlans()[id] != nil {
			r.Seats = seatRows(e.SeatMap(id, seats.Free, seats.Held))
		}
		if len(r.Rows) > 0 {
			resources = append(resources, r)
		}
	}
	return json.Marshal(rowsJSON{ReadTime: o.readTime, Resources: resources})
}

func seatRows(m event.SeatMap) (rows []seatRowJSON) {
	marks := bytes.Repeat([]byte{'s'}, m.Len())
	for mark, set := range map[byte]seat.Set{'f': m.Free, 'h': m.Held, 'b': m.Blocked} {
		for i := range set.Each {
			marks[i] = mark
		}
	}
	for start, row := range m.Rows {
		rows = append(rows, seatRowJSON{row, string(marks[start : start+row.Len()])})
	}
	return rows
}
