package event_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/stockshard/stockshard/internal/event"
)

// schedule returns an event with one daily ticket of 10 a day.
func schedule(t require.TestingT, zone, firstDay, at string, days int64, carryOver bool) event.Settings {
	r := &event.DailyRelease{Days: days, Quantity: 10, CarryOver: carryOver}
	var dayOK, timeOK bool
	r.FirstDay, dayOK = event.ParseDay(firstDay)
	r.Time, timeOK = event.ParseTimeOfDay(at)
	require.True(t, dayOK && timeOK)
	require.NoError(t, r.Zone.UnmarshalText([]byte(zone)))
	return event.Settings{Tickets: []event.Ticket{{ID: "daily", Daily: r}}}
}

func releaseInstant(t require.TestingT, zone, day, at string) time.Time {
	s := schedule(t, zone, day, at, 1, false)
	return s.LastOpening()
}

func TestReleaseInstants(t *testing.T) {
	for _, c := range []struct{ name, zone, day, at, want string }{
		{"before a change", "America/Chicago", "2027-03-13", "15:00", "2027-03-13 21:00:00"},
		{"after a change", "America/Chicago", "2027-03-14", "15:00", "2027-03-14 20:00:00"},
		{"in a gap", "America/Chicago", "2027-03-14", "02:30", "2027-03-14 08:00:00"},
		{"in a repeated hour", "America/Chicago", "2027-11-07", "01:30", "2027-11-07 06:30:00"},
		{"just after a repeated hour", "America/Chicago", "2027-11-07", "02:00", "2027-11-07 08:00:00"},
		{"in a gap of half an hour", "Australia/Lord_Howe", "2027-10-03", "02:15", "2027-10-02 15:30:00"},
		{"in a repeated half hour", "Australia/Lord_Howe", "2027-04-04", "01:45", "2027-04-03 14:45:00"},
		{"at a midnight that is skipped", "America/Sao_Paulo", "2018-11-04", "00:00", "2018-11-04 03:00:00"},
		{"on a day that is skipped", "Pacific/Apia", "2011-12-30", "12:00", "2011-12-30 10:00:00"},
		{"furthest east", "Pacific/Kiritimati", "2027-01-01", "00:00", "2026-12-31 10:00:00"},
		{"furthest west", "Etc/GMT+12", "2027-12-31", "23:59:59", "2028-01-01 11:59:59"},
		{"on a leap day", "Asia/Kathmandu", "2028-02-29", "10:00", "2028-02-29 04:15:00"},
		{"at a leap year's end", "America/Chicago", "2040-12-31", "23:30", "2041-01-01 05:30:00"},
		{"after a leap year's end", "Europe/Berlin", "2041-01-01", "00:30", "2040-12-31 23:30:00"},
		{"in a far summer", "Europe/Berlin", "9000-07-01", "12:00", "9000-07-01 10:00:00"},
	} {
		assert.Equal(t, c.want, releaseInstant(t, c.zone, c.day, c.at).Format(time.DateTime), c.name)
	}
}

func TestAReleaseComesWhenTheWallClockFirstReachesIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.SampledFrom([]string{
			"America/Chicago", "Australia/Lord_Howe", "America/Santiago", "America/Havana", "Europe/Dublin",
			"Africa/Casablanca", "Antarctica/Troll", "Pacific/Apia", "Pacific/Chatham", "America/Nuuk", "Asia/Shanghai",
		}).Draw(t, "zone")
		zone, err := time.LoadLocation(name)
		require.NoError(t, err)
		year := rapid.OneOf(rapid.IntRange(2008, 2044), rapid.IntRange(2045, 8999)).Draw(t, "year")
		at := time.Duration(rapid.IntRange(0, 95).Draw(t, "quarter hours")) * 15 * time.Minute
		offset := func(at time.Time) time.Duration {
			_, seconds := at.In(zone).Zone()
			return time.Duration(seconds) * time.Second
		}

		for day := time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC); day.Year() == year; day = day.AddDate(0, 0, 1) {
			if n := day.YearDay(); n > 1 && n < 365 && offset(day.AddDate(0, 0, -1)) == offset(day.AddDate(0, 0, 2)) {
				continue // far from a clock change and from the year's ends
			}
			wall := day.Add(at)
			want := wall.Add(-15 * time.Hour)
			for want.Add(offset(want)).Before(wall) {
				want = want.Add(15 * time.Minute)
			}
			require.Equal(t, want, releaseInstant(t, name, wall.Format(time.DateOnly), wall.Format("15:04")))
		}
	})
}

func TestZonesMeanTheSameOnEveryHost(t *testing.T) {
	for _, name := range []string{"UTC", "Etc/GMT-14", "America/Port-au-Prince", "America/Argentina/La_Rioja", "EST5EDT"} {
		require.NoError(t, new(event.Zone).UnmarshalText([]byte(name)))
	}
	for _, name := range []string{
		"", "Local", "localtime", "posixrules", "right/UTC", "posix/Asia/Tokyo", "./UTC", "Asia//Tokyo", "asia/tokyo", "+08:00",
	} {
		assert.Error(t, new(event.Zone).UnmarshalText([]byte(name)), name)
	}
}
