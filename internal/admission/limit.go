package admission

import "time"

const (
	// targetDelay is how long an admitted call should take under overload.
	targetDelay = 125 * time.Millisecond
	window      = 100 * time.Millisecond
	// An overload is slowWindows slow windows in a row. Fewer are only a burst or a brief stall. A
	// backlog that shrinks fast enough to be gone within drainWithin is not an overload either.
	slowWindows = 3
	drainWithin = 2 * time.Second
	// An overload never limits the calls in flight to fewer than minLimit. For purchases the least is
	// minPurchases, so that batches stay large enough to be worth a commit.
	minLimit, minPurchases = 64, 256
	// The limit is lifted once no call has been refused for overloadLasts.
	overloadLasts = time.Second

	// Once no call has been answered for stallAfter, only stallLimit calls may wait. The time is long
	// because a rush can keep the process itself from running for seconds.
	stallAfter = 10 * time.Second
	stallLimit = 1024
)

// A limit bounds the calls of one kind that are in flight, but only while they are overloaded.
//
// It detects overload as CoDel does: when even the fastest call of a window was slow,
// there is a lasting backlog. It then admits what the measured rate can answer within
// the target delay, by Little's law.
type limit struct {
	// crowd is set only for purchases, whose callers are left to wait if their backlog has stopped growing.
	crowd    *crowd
	inFlight int

	rate float64       // answers a second, smoothed
	base time.Duration // what a call takes with no backlog, smoothed
	slow int           // windows in a row

	sample       sample
	lastProgress time.Time
	// overloadedAt is when a lasting backlog was last seen, or a call was last refused because of
	// one.
	overloadedAt time.Time
	// backlogAt is when a backlog was last seen to be building, even if it was not yet an overload.
	backlogAt time.Time
}

// A sample is what the open window has seen.
type sample struct {
	start    time.Time
	inFlight int // at the start
	ended    int // calls that were answered, or that waited in vain
	answers  int
	fastest  time.Duration
	full     bool // a call was refused because of a bound on memory
}

// newPurchaseLimit returns a limit that lets a crowd wait.
func newPurchaseLimit() limit { return limit{crowd: new(crowd)} }

func (l *limit) enter(now time.Time) {
	if l.inFlight == 0 {
		if now.Sub(l.lastProgress) > window {
			l.slow, l.sample = 0, sample{} // Measurements from before an idle time are out of date.
			l.crowd.reset()
		}
		l.lastProgress = now
	}
	l.inFlight++
	l.crowd.enter(l.inFlight)
}

func (l *limit) stalled(now time.Time) bool {
	return l.inFlight >= stallLimit && now.Sub(l.lastProgress) > stallAfter
}

// admits reports whether there is room for a call. A refusal prolongs the overload.
func (l *limit) admits(now time.Time) bool {
	if !l.overloaded(now) || l.inFlight < l.bound() {
		return true
	}
	l.overloadedAt = now
	return false
}

// bound is how many calls may be in flight during an overload.
func (l *limit) bound() int {
	least := minLimit
	if l.crowd != nil {
		least = minPurchases
	}
	return max(least, int(l.rate*l.target().Seconds()))
}

// exceeded reports whether more calls are in flight than an overload allows.
func (l *limit) exceeded(now time.Time) bool { return l.overloaded(now) && l.inFlight > l.bound() }

func (l *limit) overloaded(now time.Time) bool { return now.Sub(l.overloadedAt) < overloadLasts }

// target returns how long a call may take. It allows for a database that is slow even with no
// backlog, where refusing calls would cost throughput and gain nothing. A call waits for one batch
// and runs in the next, so a target of less than two batches would leave the batches short of
// calls.
func (l *limit) target() time.Duration { return max(targetDelay, 2*l.base) }

// observeBase adds one batch's duration to the smoothed base.
func (l *limit) observeBase(took time.Duration) {
	if l.base == 0 {
		l.base = took
	}
	l.base += (took - l.base) / 8
}

// leave records the end of a call. A call that got no answer still counts as a sign of a backlog if
// it waited long, because there is no other sign when all callers give up before they are answered.
func (l *limit) leave(now time.Time, took time.Duration, answered bool) {
	l.inFlight--
	if !answered && took <= l.target() {
		return
	}
	s := &l.sample
	if s.ended == 0 || now.Sub(s.start) >= window {
		l.closeWindow(now)
		*s = sample{start: now, inFlight: l.inFlight, fastest: took}
	}
	s.ended++
	s.fastest = min(s.fastest, took)
	if answered {
		s.answers++
		l.lastProgress = now
	}
}

func (l *limit) closeWindow(now time.Time) {
	s := &l.sample
	if s.ended == 0 {
		return
	}
	elapsed := now.Sub(s.start).Seconds()
	rate := float64(s.answers) / elapsed
	if l.rate == 0 {
		l.rate = rate
	}
	l.rate += (rate - l.rate) / 3

	shrinkage := float64(s.inFlight-l.inFlight) / elapsed
	draining := s.answers == s.ended && shrinkage*drainWithin.Seconds() >= float64(l.inFlight)
	if s.fastest > max(targetDelay/2, 2*l.base) && !draining {
		l.backlogAt = now
	}
	switch {
	case s.fastest <= l.target():
		l.slow = 0
		l.crowd.reset()
	case !draining:
		// Large batches answer seldom, which makes windows long, so a long window counts double.
		l.slow += min(2, int(now.Sub(s.start)/window))
		l.crowd.noteGrowth(now, s, l.rate)
		if l.slow >= slowWindows && (l.overloaded(now) || !l.crowd.servable(s)) {
			l.overloadedAt = now
		}
	}
}
