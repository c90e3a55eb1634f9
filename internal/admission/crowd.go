package admission

import "time"

// A refusal costs about as much processor time as a sale, and the refused caller comes back. So if a fixed
// number of callers are each waiting for an answer, refusing some only slows the sale for all of them. Their
// backlog stops growing once they have all arrived, whereas that of an overload keeps growing. Such a fixed
// number of callers is called a crowd here, and it is left to wait.

const (
	// A backlog is still growing if it has reached a new peak within the last plateauAfter. It is an
	// overload once it has grown for growthLasts, which is longer than a crowd takes to arrive.
	plateauAfter = 500 * time.Millisecond
	growthLasts  = 2 * time.Second
	// A peak counts as new only if the calls that it adds to the last one take more than minGrowth to answer.
	minGrowth = 25 * time.Millisecond
	// A backlog is an overload if even its fastest call takes longer than maxCrowdDelay. That is well within
	// the 5 s that the Go client gives an attempt.
	maxCrowdDelay = 3 * time.Second
)

// A crowd tracks the growth of one backlog, to tell whether it is an overload. With a nil crowd, every lasting
// backlog is one.
type crowd struct {
	peak, notedPeak      int // the most calls in flight so far, and the most when growth was last noted
	growingSince, grewAt time.Time
}

func (c *crowd) reset() {
	if c != nil {
		*c = crowd{}
	}
}

func (c *crowd) enter(inFlight int) {
	if c != nil {
		c.peak = max(c.peak, inFlight)
	}
}

// noteGrowth records whether the backlog has grown during a slow window.
func (c *crowd) noteGrowth(now time.Time, s *sample, rate float64) {
	if c == nil || float64(c.peak-c.notedPeak) <= rate*minGrowth.Seconds() {
		return
	}
	if s.start.Sub(c.grewAt) > plateauAfter {
		c.growingSince = s.start
	}
	c.notedPeak, c.grewAt = c.peak, now
}

// servable reports whether the callers of a slow window are better off waiting than being refused.
func (c *crowd) servable(s *sample) bool {
	if c == nil {
		return false
	}
	keepsGrowing := c.grewAt.Sub(c.growingSince) >= growthLasts
	callersLeave := 10*s.answers < 9*s.ended
	return !keepsGrowing && !callersLeave && !s.full && s.fastest <= maxCrowdDelay
}
