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
	// The overview takes the events that are selling, and then those that changed last, until it reaches
	// maxEvents events or maxStockRows stock rows.
	maxEvents    = 1000
	maxStockRows = 200_000
	// settingsPage is how many events' settings are read at a time.
	settingsPage = 100
)

// An overview is the stock of the latest events at one instant.
type overview struct {
	events   map[string]*event.Event
	counts   map[string]event.Counts // by event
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
	Capacity  int64  `json:"capacity"`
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
	if o.counts, o.readTime, err = v.store.StockTotals(ctx, ids); err != nil {
		return nil, err
	}
	list := eventsJSON{ReadTime: o.readTime, Partial: partial, Events: make([]eventJSON, len(events))}
	for i, e := range events {
		list.Events[i] = summarize(e, o.counts[e.ID], o.readTime)
	}
	o.stock = v.sellingFirst(events, o)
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

// ConsumerLags returns the lags for the metrics, or none while the database can't be read.
func (v *View) ConsumerLags() map[string]time.Duration {
	if lags, err := v.lags.get(v.life, v.life); err == nil {
		return lags
	}
	return nil
}
