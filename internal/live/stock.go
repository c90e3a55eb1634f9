package live

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/metrics"
	"github.com/stockshard/stockshard/internal/store"
)

const (
	// The overview takes the events that changed last, until it reaches maxEvents events or
	// maxStockRows stock rows.
	maxEvents    = 1000
	maxStockRows = 200_000
	// settingsPage is how many events' settings are read at a time.
	settingsPage = 100
)

// An overview is the stock of the latest events at one instant.
type overview struct {
	events   map[string]*event.Event
	stock    []metrics.Stock
	partial  bool
	readTime time.Time
	json     []byte // encoded once for all viewers
}

type eventsJSON struct {
	ReadTime time.Time   `json:"read_time"`
	Partial  bool        `json:"partial"`
	Events   []eventJSON `json:"events"`
}

type eventJSON struct {
	ID        string `json:"id"`
	State     string `json:"state"`
	Remaining int64  `json:"remaining"`
	Capacity  *int64 `json:"capacity,omitempty"`
}

func (v *View) readOverview(ctx context.Context) (*overview, error) {
	events, partial, err := v.latestEvents(ctx)
	if err != nil {
		return nil, err
	}
	o := &overview{events: make(map[string]*event.Event, len(events)), partial: partial}
	ids := make([]string, len(events))
	for i, e := range events {
		ids[i], o.events[e.ID] = e.ID, e
	}
	v.settings = maps.Clone(o.events)
	totals, now, err := v.store.StockTotals(ctx, ids)
	if err != nil {
		return nil, err
	}

	o.readTime = now
	list := eventsJSON{ReadTime: now, Partial: partial, Events: make([]eventJSON, len(events))}
	for i, e := range events {
		line := eventJSON{ID: e.ID, State: stateOf(e, totals[e.ID], now).String(), Capacity: new(int64)}
		fixed := capacities(e)
		for id := range e.Resources() {
			o.stock = append(o.stock, metrics.Stock{Event: e.ID, Resource: id, Remaining: totals[e.ID][id]})
			line.Remaining += totals[e.ID][id]
			if fixed[id] == nil {
				line.Capacity = nil
			} else if line.Capacity != nil {
				*line.Capacity += *fixed[id]
			}
		}
		list.Events[i] = line
	}
	o.json, err = json.Marshal(list)
	return o, err
}

// latestEvents reads the settings of only those events that have changed.
func (v *View) latestEvents(ctx context.Context) (events []*event.Event, partial bool, err error) {
	heads, err := v.store.LatestEvents(ctx, maxEvents+1)
	if err != nil {
		return nil, false, err
	}
	rows := 0
	for page := range slices.Chunk(heads[:min(len(heads), maxEvents)], settingsPage) {
		if err := v.updateSettings(ctx, page); err != nil {
			return nil, false, err
		}
		for _, head := range page {
			e := v.settings[head.EventID]
			if e == nil {
				continue
			}
			for _, n := range e.Resources() {
				rows += n
			}
			if rows > maxStockRows {
				return events, true, nil
			}
			events = append(events, e)
		}
	}
	return events, len(events) < len(heads), nil
}

func (v *View) updateSettings(ctx context.Context, heads []store.EventHead) error {
	var changed []string
	for _, head := range heads {
		if e := v.settings[head.EventID]; e == nil || e.Revision != head.Revision {
			changed = append(changed, head.EventID)
		}
	}
	if len(changed) == 0 {
		return nil
	}
	events, err := v.store.EventsByID(ctx, changed)
	if err != nil {
		return err
	}
	for _, e := range events {
		v.settings[e.ID] = e
	}
	return nil
}

// stateOf sums up an event by the state of the ticket that is nearest to being on sale.
func stateOf(e *event.Event, stock map[string]int64, now time.Time) event.Status {
	tickets := e.Availability(event.Counts{Left: stock}, now)
	for _, state := range []event.Status{event.OnSale, event.Paused, event.NotStarted, event.NoneLeft} {
		if slices.ContainsFunc(tickets, func(a event.Availability) bool { return a.State == state }) {
			return state
		}
	}
	return event.Ended
}

// capacities returns the capacity of each ticket and pool, which is nil for a ticket that has no
// fixed one.
func capacities(e *event.Event) map[string]*int64 {
	fixed := make(map[string]*int64, len(e.Tickets)+len(e.Pools))
	for _, t := range e.Tickets {
		fixed[t.ID] = t.Capacity
	}
	for _, p := range e.Pools {
		fixed[p.ID] = &p.Capacity
	}
	return fixed
}

type rowsJSON struct {
	// ReadTime is the overview's read time, from which the page can tell whether the rows are out
	// of date.
	ReadTime  time.Time      `json:"read_time"`
	Resources []resourceJSON `json:"resources"`
}

type resourceJSON struct {
	ID       string  `json:"id"`
	Capacity *int64  `json:"capacity,omitempty"`
	Rows     []int64 `json:"rows"`
	Share    *int64  `json:"hot_share,omitempty"`
}

func (v *View) readRows(ctx context.Context, eventID string) ([]byte, error) {
	o, e, err := v.listedEvent(ctx, eventID)
	if err != nil {
		return nil, err
	}
	rows, shares, err := v.store.StockRows(ctx, eventID)
	if err != nil {
		return nil, err
	}
	resources, fixed := []resourceJSON{}, capacities(e)
	for id := range e.Resources() {
		if len(rows[id]) > 0 {
			resources = append(resources, resourceJSON{ID: id, Capacity: fixed[id], Rows: rows[id], Share: shares[id]})
		}
	}
	return json.Marshal(rowsJSON{ReadTime: o.readTime, Resources: resources})
}

func (v *View) listedEvent(ctx context.Context, id string) (*overview, *event.Event, error) {
	o, err := v.overview.get(ctx, v.life)
	switch {
	case err != nil:
		return nil, nil, err
	case o.events[id] == nil:
		return nil, nil, errNotListed
	}
	return o, o.events[id], nil
}

// Stock returns the stock for the metrics. It returns no lines while the database can't be read.
func (v *View) Stock() (lines []metrics.Stock, partial bool) {
	o, err := v.overview.get(v.life, v.life)
	if err != nil {
		return nil, true
	}
	return o.stock, o.partial
}
