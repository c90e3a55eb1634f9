package event

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/stockshard/stockshard/internal/reason"
)

const maxWaves = 100 // of one ticket or pool

// A Wave is a release that adds to a fixed capacity.
type Wave struct {
	Time     time.Time `json:"time"`
	Quantity int64     `json:"quantity"`
}

func (w Wave) String() string { return fmt.Sprintf("%d at %s", w.Quantity, FormatTime(w.Time)) }

func (w Wave) equal(other Wave) bool { return w.Time.Equal(other.Time) && w.Quantity == other.Quantity }

// endOfTime is later than any wave.
var endOfTime = time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)

// By returns the capacity, with the waves up to an instant.
func (s Supply) By(instant time.Time) int64 {
	units := s.Capacity
	for _, w := range s.wavesBetween(time.Time{}, instant) {
		units += w.Quantity
	}
	return units
}

// wavesBetween returns the waves after one instant and up to another, in the order declared.
func (s Supply) wavesBetween(after, through time.Time) (waves []Wave) {
	for _, w := range s.Waves {
		if w.Time.After(after) && !w.Time.After(through) {
			waves = append(waves, w)
		}
	}
	return waves
}

// nextWave returns the time of the first wave after an instant, or zero.
func (s Supply) nextWave(after time.Time) (next time.Time) {
	for _, w := range s.wavesBetween(after, endOfTime) {
		next = earliest(next, w.Time)
	}
	return next
}

func (s Supply) validateWaves(path string) error {
	switch n := len(s.Waves); {
	case n > maxWaves:
		return reason.Invalid(path+".releases", "has %d; the most is %d", n, maxWaves)
	case s.Source != FixedTicket && s.Source != FixedPool:
		return reason.Invalid(path+".releases", "add to a capacity, so give one, which may be 0")
	}
	for i, w := range s.Waves {
		path := fmt.Sprintf("%s.releases[%d]", path, i)
		if w.Time.IsZero() {
			return reason.Invalid(path+".time", "is required")
		}
		if slices.ContainsFunc(s.Waves[:i], func(other Wave) bool { return other.Time.Equal(w.Time) }) {
			return reason.Invalid(path+".time", "is that of an earlier release; make them one")
		}
		if err := checkCount(path+".quantity", w.Quantity, 1, maxCapacity); err != nil {
			return err
		}
	}
	if total := s.By(endOfTime); total > maxCapacity {
		return reason.Invalid(path+".releases", "bring the capacity to %d; the most is %d", total, maxCapacity)
	}
	return nil
}

// checkPastWaves refuses an edit that changes, removes or adds a wave whose time has passed. A new ticket or pool may
// have such waves, and starts with them.
func (d *Draft) checkPastWaves(next *Event) error {
	for path, id := range next.paths() {
		old, supply := d.Supply(id), next.Supply(id)
		if old.Source != supply.Source {
			continue
		}
		for _, w := range old.wavesBetween(time.Time{}, next.Through) {
			if !slices.ContainsFunc(supply.Waves, w.equal) {
				return reason.Invalid(path()+".releases", "must keep the release of %s, which has happened; adjust the stock instead", w)
			}
		}
		for i, w := range supply.Waves {
			if !w.Time.After(next.Through) && !slices.ContainsFunc(old.Waves, w.equal) {
				return reason.Invalid(fmt.Sprintf("%s.releases[%d].time", path(), i), "is in the past; raise the capacity instead")
			}
		}
	}
	return nil
}

// paths yields a function that returns each ticket's and pool's path in ApplyEventRequest, and its id.
func (s *Settings) paths() iter.Seq2[func() string, string] {
	return func(yield func(func() string, string) bool) {
		for i, t := range s.Tickets {
			if !yield(func() string { return fmt.Sprintf("event.tickets[%d]", i) }, t.ID) {
				return
			}
		}
		for i, p := range s.Pools {
			if !yield(func() string { return fmt.Sprintf("event.pools[%d]", i) }, p.ID) {
				return
			}
		}
	}
}

// releaseWaves performs the waves whose time has come, and reports whether there were any.
func (d *Draft) releaseWaves() (released bool) {
	for id := range d.declared() {
		for _, w := range d.Supply(id).wavesBetween(d.Through, d.Now) {
			d.post(Entry{Resource: id, Kind: ReleaseEntry, Units: w.Quantity})
			released = true
		}
	}
	return released
}
