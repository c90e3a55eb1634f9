package admission

import "time"

// A refusal costs about as much processor time as a sale, and the refused caller comes back. So if a fixed
// number of callers are each waiting for an answer, refusing some only slows the sale for all of them. Their
// backlog stops growing once they have all arrived, whereas that of a true overload grows without end.

const (
	// A backlog is still growing if it has reached a new peak within the last plateauAfter. It is an
	// overload once it has grown for growthLasts, which is longer than a crowd takes to arrive.
	plateauAfter = 500 * time.Millisecond
	growthLasts  = 2 * time.Second
	// minGrowth is how much work, in time, a new peak must add to the last one.
	minGrowth = 25 * time.Millisecond
	// maxCrowdDelay is the longest that a crowd is made to wait. The Go client gives an attempt 5 s.
	maxCrowdDelay = 3 * time.Second
)

// A crowd follows the growth of one backlog. A nil crowd never lets a backlog stand.
type crowd struct {
	peak, notedPeak      int // calls in flight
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

// servable records a slow window, and reports whether its callers are better off waiting than being refused.
func (c *crowd) servable(now time.Time, s *sample, rate float64) bool {
	if c == nil {
		return false
	}
	if float64(c.peak-c.notedPeak) > rate*minGrowth.Seconds() {
		if s.start.Sub(c.grewAt) > plateauAfter {
			c.growingSince = s.start
		}
		c.notedPeak, c.grewAt = c.peak, now
	}
	keepsGrowing := c.grewAt.Sub(c.growingSince) >= growthLasts
	callersLeave := 10*s.answers < 9*s.ended
	return !keepsGrowing && !callersLeave && !s.full && s.fastest <= maxCrowdDelay
}
