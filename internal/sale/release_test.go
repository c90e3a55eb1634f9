package sale_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/stockshard/stockshard/internal/event"
)

// schedule returns an event with one daily ticket of 10 a day.
func schedule(t require.TestingT, zone string, firstDay event.Day, at time.Duration, days int64, carryOver bool) event.Settings {
	r := &event.DailyRelease{FirstDay: firstDay, Time: event.TimeOfDay(at.Seconds()), Days: days, Quantity: 10, CarryOver: carryOver}
	require.NoError(t, r.Zone.UnmarshalText([]byte(zone)))
	return event.Settings{Tickets: []event.Ticket{{ID: dailyID, Daily: r}}}
}

func TestEachDayIsReleasedOnceHoweverTheClockMoves(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		start := time.Date(2027, 11, 3, 0, 0, 0, 0, time.UTC)
		w, carryOver := newWorld(t, start), rapid.Bool().Draw(t, "carry")
		for _, hours := range rapid.SliceOfN(rapid.IntRange(-30, 50), 1, 20).Draw(t, "hours") {
			zone := pick(t, "zone", "America/Chicago", "Pacific/Kiritimati", "Etc/GMT+12")
			at := pick(t, "time", 90*time.Minute, 0, 24*time.Hour-time.Minute)
			_, err := w.apply(schedule(t, zone, 20271105, at, 5, carryOver))
			require.NoError(t, err)
			w.moveTo(w.now.Add(time.Duration(hours) * time.Hour))
		}
		w.moveTo(start.AddDate(1, 0, 0))

		var days []event.Day
		for _, e := range w.ledger {
			if e.Kind == event.ReleaseEntry {
				days = append(days, e.Period)
			}
		}
		assert.Equal(t, []event.Day{20271105, 20271106, 20271107, 20271108, 20271109}, days)
		assert.Equal(t, map[bool]int64{true: 50}[carryOver], w.stock[dailyID])
		assert.Empty(t, w.audit().Problems)
	})
}

func TestAnEditReleasesNothingForDaysGoneBy(t *testing.T) {
	march := func(day, hour int) time.Time { return time.Date(2027, 3, day, hour, 0, 0, 0, time.UTC) }
	w := newWorld(t, march(1, 12))
	edit := func(firstDay event.Day, at time.Duration, days int64) []string {
		d, err := w.apply(schedule(t, "UTC", firstDay, at, days, true))
		require.NoError(t, err)
		return d.Changes
	}
	edit(20270301, 10*time.Hour, 2)
	w.moveTo(march(6, 12))
	require.EqualValues(t, 20, w.stock[dailyID])

	changes := edit(20270220, 10*time.Hour, 19)
	assert.EqualValues(t, 20, w.stock[dailyID])
	assert.Contains(t, changes, "ticket daily: no release from 2027-03-03 to 2027-03-06, which is in the past")
	assert.Equal(t, march(7, 10), w.availability(w.now)[0].NextRelease)
	assert.Empty(t, edit(20270220, 10*time.Hour, 19))

	edit(20270220, 13*time.Hour, 19)
	w.moveTo(march(6, 13))
	assert.EqualValues(t, 30, w.stock[dailyID], "a later hour brings today back")

	w.moveTo(march(7, 12))
	edit(20270220, 9*time.Hour, 19)
	assert.EqualValues(t, 40, w.stock[dailyID], "an earlier hour doesn't lose a release that was still to come")
	w.moveTo(march(30, 0))
	assert.EqualValues(t, 70, w.stock[dailyID])
	assert.Empty(t, w.audit().Problems)
}
