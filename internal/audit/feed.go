package audit

// A FeedSummary describes an event's change feed.
type FeedSummary struct {
	Heads               int64 // rows in feeds
	LastSeq, TrimmedSeq int64

	rows, sound       int64 // A sound row is readable, in range, and the first with its number.
	previous, damaged int64
}

// Count adds a numbered row. Rows must be added in order, after LastSeq and TrimmedSeq are set.
func (f *FeedSummary) Count(seq int64, readable bool) {
	repeated := f.rows > 0 && seq == f.previous
	switch {
	case repeated || !readable:
		f.damaged = seq
	case f.rows > 0 && seq > f.previous+1:
		f.damaged = seq - 1
	}
	if readable && !repeated && seq > f.TrimmedSeq && seq <= f.LastSeq {
		f.sound++
	}
	f.rows, f.previous = f.rows+1, seq
}

// FeedDrift is what a repair needs to know of a change feed.
type FeedDrift struct {
	Wrong   bool
	Damaged int64 // the last number that is missing, used twice or unreadable, if any
}

func (a *Auditor) checkFeed(feed FeedSummary) {
	switch want := feed.LastSeq - feed.TrimmedSeq; {
	case feed.Heads != 1:
		a.problem("the change feed has no row in feeds")
	case feed.sound != want || feed.rows != want:
		a.problem("the change feed should hold %d numbered changes, after %d; it holds %d of them in %d rows",
			want, feed.TrimmedSeq, feed.sound, feed.rows)
	default:
		return
	}
	if feed.previous < feed.LastSeq {
		feed.damaged = feed.LastSeq
	}
	a.report.Drift.Feed = FeedDrift{Wrong: true, Damaged: feed.damaged}
}
