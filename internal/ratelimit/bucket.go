package ratelimit

import "time"

// idleShare is how much of its rate and burst an idle limit with a warm-up allows.
const idleShare = 1.0 / 3

// A bucket is a token bucket with a warm-up. Its times are seconds on one clock. It doesn't hold
// its rate, so a limit that is changed keeps its counts.
//
// The bucket of x/time/rate has no warm-up, and can't be stored in a table without pointers. The
// script that counts for a fleet, fleet/take.lua, must do the same arithmetic as this.
type bucket struct {
	key    uint64  // a hash; 0 in a free slot
	at     float64 // when the other fields were last brought up to date
	tokens float64

	warmth float64 // from 0 to 1. It rises until busyUntil, and then falls
	// Each call moves busyUntil a little later, so a trickle of calls doesn't warm the bucket up.
	busyUntil float64

	// A table uses these to choose which bucket to forget.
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

func (b *bucket) share() float64 { return idleShare + (1-idleShare)*b.warmth }

func (b *bucket) perSecond(r Rate) float64 { return r.perSecond() * b.share() }

func (b *bucket) capacity(r Rate) float64 { return max(1, float64(r.Burst)*b.share()) }

// advance brings the bucket up to now.
func (b *bucket) advance(r Rate, now float64) {
	elapsed := now - b.at
	// The refill uses the warmth from before, so that any wait that was promised then is long
	// enough.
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
	const rounding = 1e-6 // Three thirds of a token must add up to one.
	if b.tokens >= 1-rounding {
		return 0
	}
	return time.Duration((1-b.tokens)/b.perSecond(r)*float64(time.Second)) + 1
}

func (b *bucket) take(r Rate) {
	b.tokens--
	// Calls at the idle rate keep the bucket busy, even if each second's calls come all at once.
	interval := 1 / (r.perSecond() * idleShare)
	b.busyUntil = min(max(b.busyUntil, b.at)+interval, b.at+max(1, interval))
	b.noteCall(r)
}

func (b *bucket) noteCall(r Rate) {
	b.demand = max(b.demand, b.demand+1) // The count stops at its maximum.
	b.fullAt = b.at + (b.capacity(r)-b.tokens)/b.perSecond(r)
}

// worth says how much would be lost by forgetting the bucket.
func (b *bucket) worth(now float64) uint32 {
	if now >= b.fullAt {
		return 0
	}
	return b.demand
}
