package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"gorm.io/gorm"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/store/tag"
)

// A settingsWrapper is how settings are stored from format 2 on. A server of the first release finds no tickets in
// it, and so refuses to sell, edit or repair the event.
type settingsWrapper struct {
	Format  event.Format    `json:"format"`
	Through time.Time       `json:"through,omitzero"`
	Event   json.RawMessage `json:"event"`
}

// maxSettingsBytes keeps the statement that stores an event within the 16 MiB that MariaDB takes by default.
const maxSettingsBytes = 10 << 20

var errTooNew = errors.New("a newer release has stored it; upgrade this replica")

func encodeSettings(r *event.Record) ([]byte, error) {
	settings, err := json.Marshal(r.Settings)
	switch {
	case len(settings) > maxSettingsBytes:
		return nil, reason.Invalid("event", "takes %d MiB to store; the most is %d, so split it", len(settings)>>20+1, maxSettingsBytes>>20)
	case err != nil || r.Format <= event.Format1:
		return settings, err
	}
	return json.Marshal(settingsWrapper{r.Format, r.Through, settings})
}

// decodeSettings sets the format and the settings of r.
func decodeSettings(text string, r *event.Record) error {
	var stored struct {
		settingsWrapper
		event.Settings // Format 1 has no wrapper.
	}
	err := json.Unmarshal([]byte(text), &stored)
	r.Format, r.Through, r.Settings = max(stored.Format, event.Format1), stored.Through, stored.Settings
	switch {
	case r.Format > event.NewestFormat:
		return fmt.Errorf("its format is %d: %w", r.Format, errTooNew)
	case err == nil && r.Format > event.Format1:
		err = json.Unmarshal(stored.Event, &r.Settings)
	}
	if err != nil {
		return err
	}
	return r.CheckStored()
}

// unlockedFormat returns the newest format that the database allows, which is that of the oldest server that may
// run on it. The query can't be part of an edit's transaction, because on Vitess its row may be on another shard.
func (s *Store) unlockedFormat(ctx context.Context) (f event.Format, err error) {
	err = s.admin.as(ctx, tag.EditFormat).Raw("SELECT MAX(oldest_server) FROM schema_versions").Row().Scan(&f)
	return min(f, event.NewestFormat), classify(err)
}

// Upgrade gives an event the newest format, if the database has been unlocked for that.
func (s *Store) Upgrade(ctx context.Context, eventID string) (*event.Draft, error) {
	unlocked, err := s.unlockedFormat(ctx)
	if err != nil {
		return nil, err
	}
	if unlocked < event.NewestFormat {
		return nil, event.NeedsUnlock(eventID) // This is checked first, so that refusals don't lock the event's stock.
	}
	return s.runEdit(ctx, edit{eventID: eventID, change: func(_ *gorm.DB, d *event.Draft) error {
		if err := d.CheckLive(); err != nil {
			return err
		}
		d.Unlocked = unlocked
		return d.Upgrade(event.NewestFormat)
	}})
}
