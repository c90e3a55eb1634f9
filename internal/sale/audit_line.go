package sale

import (
	"maps"
	"slices"
)

// A FeedSummary describes an event's change feed.
type FeedSummary struct {
	Heads               int64 // rows in feeds
	LastSeq, TrimmedSeq int64
	Numbered            int64 // distinct numbers between those two
	Rows                int64 // that have any number
}

// Line gives the auditor the stored line. It comes before the reservations.
func (a *Auditor) Line(spots []Spot) {
	a.line = make(map[Spot]bool, len(spots))
	for _, spot := range spots {
		a.line[spot] = true
	}
}

func (a *Auditor) countQueued(r *Reservation) {
	a.counted[queueKey(r.User)]++
	spot := r.Spot()
	if a.line[spot] {
		delete(a.line, spot)
		return
	}
	a.problem("reservation %q: it is queued, but missing from the line", r.ID)
	if drift := &a.report.Drift; len(drift.Joined) < maxAllowanceFixes {
		drift.Joined = append(drift.Joined, spot)
	}
}

// checkLineAndFeed comes after the last reservation.
func (a *Auditor) checkLineAndFeed(feed FeedSummary) {
	for _, spot := range slices.SortedFunc(maps.Keys(a.line), Spot.compare) {
		a.problem("the line has an entry for %q that matches no queued reservation", spot.Reservation)
		if drift := &a.report.Drift; len(drift.Left) < maxAllowanceFixes {
			drift.Left = append(drift.Left, spot)
		}
	}
	if want := feed.LastSeq - feed.TrimmedSeq; feed.Heads != 1 {
		a.problem("the change feed has no row in feeds")
	} else if feed.Numbered != want || feed.Rows != want {
		a.problem("the change feed should hold %d numbered changes, after %d; it holds %d of them in %d rows",
			want, feed.TrimmedSeq, feed.Numbered, feed.Rows)
	}
}
