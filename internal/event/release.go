package event

import (
	"cmp"
	"fmt"
	"regexp"
	"time"
	_ "time/tzdata" // a release must not depend on the host having zone files
)

// A Day is a calendar date as the number YYYYMMDD. It names a daily release.
type Day int32

// ParseDay reads YYYY-MM-DD.
func ParseDay(text string) (Day, bool) {
	t, err := time.Parse(time.DateOnly, text)
	return dayOf(t), err == nil
}

func dayOf(t time.Time) Day { return Day(t.Year()*10000 + int(t.Month())*100 + t.Day()) }

func (d Day) midnightUTC() time.Time {
	return time.Date(int(d/10000), time.Month(d/100%100), int(d%100), 0, 0, 0, 0, time.UTC)
}

func (d Day) add(days int64) Day { return dayOf(d.midnightUTC().AddDate(0, 0, int(days))) }

func (d Day) String() string { return d.midnightUTC().Format(time.DateOnly) }

// A TimeOfDay is a reading of a wall clock, in seconds after 00:00.
type TimeOfDay int32

// ParseTimeOfDay reads HH:MM or HH:MM:SS.
func ParseTimeOfDay(text string) (TimeOfDay, bool) {
	for _, layout := range []string{"15:04", time.TimeOnly} {
		if t, err := time.Parse(layout, text); err == nil && t.Nanosecond() == 0 {
			return TimeOfDay(t.Hour()*3600 + t.Minute()*60 + t.Second()), true
		}
	}
	return 0, false
}

func (t TimeOfDay) String() string {
	text := fmt.Sprintf("%02d:%02d", t/3600, t/60%60)
	if t%60 != 0 {
		text += fmt.Sprintf(":%02d", t%60)
	}
	return text
}

// A Zone is an IANA time zone, stored by its name.
type Zone struct{ *time.Location }

// zoneName rules out names such as "localtime" and "right/UTC", which load only from
// some hosts' zone files. A replica without them could not read the event.
var zoneName = regexp.MustCompile(`^[A-Z][\w+-]*(/[A-Z][\w+-]*)*$`)

// DayOf returns the date in the zone at an instant.
func (z Zone) DayOf(t time.Time) Day { return dayOf(t.In(z.Location)) }

// MarshalText implements [encoding.TextMarshaler].
func (z Zone) MarshalText() ([]byte, error) { return []byte(z.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (z *Zone) UnmarshalText(name []byte) (err error) {
	if string(name) == "Local" || !zoneName.Match(name) {
		return fmt.Errorf("unknown time zone %q", name)
	}
	z.Location, err = time.LoadLocation(string(name))
	return err
}

// A DailyRelease adds Quantity units on each of Days days.
type DailyRelease struct {
	FirstDay     Day       `json:"first_day"`
	Days         int64     `json:"days"`
	Time         TimeOfDay `json:"second_of_day"`
	Zone         Zone      `json:"time_zone"`
	Quantity     int64     `json:"quantity"`
	CarryOver    bool      `json:"carry_over,omitempty"`
	PerUserLimit int64     `json:"per_user_limit,omitempty"`
}

// Progress is how far a ticket's daily releases have come. Its JSON is a stored format. It records
// dates and not instants, so that no edit or clock change can release a day twice.
type Progress struct {
	Day      Day   `json:"day"`                 // of the latest release
	Released int64 `json:"released"`            // by all releases
	OpenFrom Day   `json:"open_from,omitempty"` // units of earlier days lapse when they come back
	Closed   int64 `json:"closed,omitempty"`    // released before OpenFrom
	// ClosedAdjusted is the sum of the adjustments before OpenFrom.
	ClosedAdjusted int64 `json:"closed_adjusted,omitempty"`
	// NotBefore skips days that were already in the past when an edit added them.
	NotBefore Day `json:"not_before,omitempty"`
}

// AllClosed returns the units that belonged to the days which have closed.
func (p Progress) AllClosed() int64 { return p.Closed + p.ClosedAdjusted }

// CheckStored refuses progress that no release can have led to.
func (p Progress) CheckStored() error {
	if p.Day != p.Day.add(0) || p.Closed < 0 || p.Closed > p.Released {
		return fmt.Errorf("%d released and %d closed by day %d is impossible", p.Released, p.Closed, p.Day)
	}
	return nil
}

func (r *DailyRelease) lastDay() Day { return r.FirstDay.add(r.Days - 1) }

// nextDay returns the day of the next release, if one is left.
func (r *DailyRelease) nextDay(p Progress) (Day, bool) {
	day := max(r.FirstDay, p.NotBefore)
	if p.Day >= day {
		day = p.Day.add(1)
	}
	return day, day <= r.lastDay()
}

// due returns when the stock next changes by itself, which is at the next release or when the last
// release lapses. It is zero if the stock never will.
func (r *DailyRelease) due(p Progress) time.Time {
	if day, ok := r.nextDay(p); ok {
		return r.instant(day)
	}
	if !r.CarryOver && p.OpenFrom <= p.Day {
		return r.instant(p.Day.add(1))
	}
	return time.Time{}
}

// instant returns when the zone's clocks first show the release time on day, or jump over it. It
// can't use [time.Date], whose result is unspecified for a time that is skipped or repeated.
func (r *DailyRelease) instant(day Day) time.Time {
	wall := day.midnightUTC().Add(time.Duration(r.Time) * time.Second)
	// No zone is a day away from UTC, so the search starts before the answer.
	from := wall.Add(-24 * time.Hour).In(r.Zone.Location)
	for {
		_, offset := from.Zone()
		_, change := from.ZoneBounds()
		if !change.IsZero() && !change.After(from) {
			change = from.Add(time.Hour) // ZoneBounds stalls on the last day of a leap year.
		}
		at := latest(from, wall.Add(-time.Duration(offset)*time.Second))
		if change.IsZero() || at.Before(change) {
			return at.UTC()
		}
		from = change
	}
}

// skipPastDays keeps an edit of a schedule that has already begun from releasing stock for past
// days. A day that was still to come under the old schedule is kept, even if its new time has
// passed.
func (d *Draft) skipPastDays(t *Ticket) {
	p, begun := d.Releases[t.ID]
	old := cmp.Or(d.Ticket(t.ID), &Ticket{}).Daily
	if !begun || old == nil || t.Daily == nil || t.Daily.String() == old.String() {
		return
	}
	pending, _ := old.nextDay(p)
	p.NotBefore = 0
	first, _ := t.Daily.nextDay(p)
	day := first
	for day <= t.Daily.lastDay() && reached(t.Daily.instant(day), d.Now) && (day < pending || day > old.lastDay()) {
		day = day.add(1)
		p.NotBefore = day
	}
	if day != first {
		d.Note("ticket %s: no release from %s to %s, which is in the past", t.ID, first, day.add(-1))
	}
	d.Releases[t.ID] = p
}

// ReleaseDue performs every release, lapse and end of an allocation whose time has come.
func (d *Draft) ReleaseDue() {
	if d.Deleting {
		return
	}
	for i := range d.Tickets {
		t := &d.Tickets[i]
		for t.Daily != nil && reached(t.Daily.due(d.Releases[t.ID]), d.Now) {
			d.advance(t)
		}
	}
	if released, ended := d.releaseWaves(), d.endAllocations(); released || ended {
		d.Through, d.Fenced = d.Now, true
	}
}

func (d *Draft) advance(t *Ticket) {
	p := d.Releases[t.ID]
	if !t.Daily.CarryOver && p.Day != 0 {
		d.post(Entry{Resource: t.ID, Kind: LapseEntry, Period: p.Day, Units: d.Stock[t.ID]})
		p.OpenFrom, p.Closed, p.ClosedAdjusted = p.Day.add(1), p.Released, d.Adjusted[t.ID]
	}
	if day, ok := t.Daily.nextDay(p); ok {
		d.post(Entry{Resource: t.ID, Kind: ReleaseEntry, Period: day, Units: t.Daily.Quantity})
		p.Day, p.Released = day, p.Released+t.Daily.Quantity
	}
	d.Releases[t.ID] = p
	d.Fenced = true
}
