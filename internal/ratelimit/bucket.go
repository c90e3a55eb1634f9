package ratelimit

import "time"

// coldShare is how much of its rate and burst an idle limit with a warm-up allows.
const coldShare = 1.0 / 3

// A bucket is a token bucket that may be cold. Its times are seconds on one clock.
// It doesn't hold its rate, so a changed limit keeps its counts.
//
// x/time/rate's bucket has no warm-up, and can't sit in a table without pointers.
// The script that counts for a fleet, limits.lua, must do the same arithmetic.
type bucket struct {
	key    uint64  // a hash; 0 in a free slot
	at     float64 // when the rest was true
	tokens float64

	warmth float64 // from 0 to 1. It rises until busyUntil, and then falls
	// busyUntil is pushed on by each call, so that a trickle warms nothing.
	busyUntil float64

	// What a table needs to choose which bucket to forget.
	fullAt float64
	demand uint32 // calls, refused ones too, since it was last full
}

func newBucket(key uint64, r Rate, now float64) bucket {
	b := bucket{key: key, at: now}
	if r.WarmUp == 0 {
		b.warmth = 1
	}
	b.tokens = b.capacity(r)
	return b
}

func (r Rate) perSecond() float64 { return float64(r.Calls) / r.Period.Seconds() }

func (b *bucket) share() float64 { return coldShare + (1-coldShare)*b.warmth }

func (b *bucket) perSecond(r Rate) float64 { return r.perSecond() * b.share() }

func (b *bucket) capacity(r Rate) float64 { return max(1, float64(r.Burst)*b.share()) }

// advance brings the bucket up to now.
func (b *bucket) advance(r Rate, now float64) {
	elapsed := now - b.at
	// Refilling at the earlier warmth makes any wait that was promised hold.
	b.tokens += elapsed * b.perSecond(r)
	if warmUp := r.WarmUp.Seconds(); warmUp == 0 {
		b.warmth = 1
	} else {
		busy := min(elapsed, max(0, b.busyUntil-b.at))
		b.warmth = max(0, min(1, b.warmth+busy/warmUp)-(elapsed-busy)/warmUp)
	}
	if capacity := b.capacity(r); b.tokens >= capacity {
		b.tokens, b.demand = capacity, 0
	}
	b.at = now
}

// wait returns how long until there is a token, or 0 if there is one.
func (b *bucket) wait(r Rate) time.Duration {
	const rounding = 1e-6 // thirds of a token must add up to one
	if b.tokens >= 1-rounding {
		return 0
	}
	return time.Duration((1-b.tokens)/b.perSecond(r)*float64(time.Second)) + 1
}

func (b *bucket) take(r Rate) {
	b.tokens--
	// Calls at the cold rate keep it busy, even if they come in a bunch each second.
	interval := 1 / (r.perSecond() * coldShare)
	b.busyUntil = min(max(b.busyUntil, b.at)+interval, b.at+max(1, interval))
	b.noteCall(r)
}

func (b *bucket) noteCall(r Rate) {
	b.demand = max(b.demand, b.demand+1) // it sticks at the top
	b.fullAt = b.at + (b.capacity(r)-b.tokens)/b.perSecond(r)
}

// worth says how much would be lost by forgetting the bucket.
func (b *bucket) worth(now float64) uint32 {
	if now >= b.fullAt {
		return 0
	}
	return b.demand
}
