package admission

import "time"

const (
	// targetDelay is how long an admitted call should take under overload.
	targetDelay = 125 * time.Millisecond
	window      = 100 * time.Millisecond
	// slowWindows in a row are an overload. Fewer are a burst or a hiccup.
	slowWindows = 3
	// minLimit calls are always let in, so that batches stay worth their commit.
	minLimit = 64
	// calmAfter so long without a refusal, the limit is lifted.
	calmAfter = time.Second

	// With no answer for stallAfter, no more than stallLimit calls may wait.
	stallAfter = 2 * time.Second
	stallLimit = 1024
)

// A limit bounds the calls in flight on one queue, but only while it is overloaded.
//
// It detects overload as CoDel does: when even the fastest call of a window was slow,
// there is a standing queue. It then admits what the measured rate can answer within
// the target delay, by Little's law.
type limit struct {
	inFlight int
	limited  bool

	rate float64       // answers a second, smoothed
	base time.Duration // what a call takes when hardly any are ahead of it, smoothed
	slow int           // windows in a row

	windowStart time.Time
	answers     int
	fastest     time.Duration

	lastProgress, lastRefusal time.Time
	// spareUntil suspends the limit, though not the bound on a stall.
	spareUntil time.Time
}

// enter counts a call in, and returns how many are ahead of it.
func (l *limit) enter(now time.Time) (ahead int) {
	if l.inFlight == 0 {
		l.lastProgress = now
	}
	l.inFlight++
	return l.inFlight - 1
}

func (l *limit) stalled(now time.Time) bool {
	return l.inFlight >= stallLimit && now.Sub(l.lastProgress) > stallAfter
}

func (l *limit) full(now time.Time) bool {
	return l.active(now) && l.inFlight >= max(minLimit, int(l.rate*l.target().Seconds()))
}

func (l *limit) active(now time.Time) bool {
	return l.limited && now.Sub(l.lastRefusal) < calmAfter && now.After(l.spareUntil)
}

// target leaves room for a database that is slow with no queue at all, where
// refusing calls would cost throughput and gain nothing.
func (l *limit) target() time.Duration { return max(targetDelay, l.base*3/2) }

// answered measures a call that was admitted behind the given number of others.
func (l *limit) answered(now time.Time, took time.Duration, ahead int) {
	l.lastProgress = now
	if ahead < minLimit {
		l.base += (took - l.base) / 32
	}
	if elapsed := now.Sub(l.windowStart); elapsed >= window {
		l.closeWindow(now, elapsed)
	}
	if l.answers++; l.answers == 1 || took < l.fastest {
		l.fastest = took
	}
}

func (l *limit) closeWindow(now time.Time, elapsed time.Duration) {
	if l.answers > 0 {
		rate := float64(l.answers) / elapsed.Seconds()
		if l.rate == 0 {
			l.rate = rate
		}
		l.rate += (rate - l.rate) / 3
		if l.slow++; l.fastest <= l.target() {
			l.slow = 0
		}
		if l.slow >= slowWindows {
			l.lastRefusal = now // starts the clock of calmAfter
		}
		l.limited = l.slow >= slowWindows || l.active(now)
		// Under a long overload no call measures the base, so a bad value must fade.
		l.base -= l.base / 50
	}
	l.windowStart, l.answers = now, 0
}
