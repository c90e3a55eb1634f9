package ratelimit

import (
	"hash/maphash"
	"sync"
	"time"
)

const (
	ways = 8
	// 131,072 buckets take 7 MiB.
	userSets = 1 << 14
	fewSets  = 1 << 9
)

// Local counts the calls of one replica, in bounded memory. It is safe for
// concurrent use.
type Local struct {
	clock func() time.Duration
	// seed is secret, so nobody can pick users that share a set with another.
	seed maphash.Seed

	mu sync.Mutex
	// The tables are separate, so that a flood of keys of one kind can't push out those of another.
	users, services, totals table
}

// NewLocal returns counts with nothing taken. They use no memory until something is.
func NewLocal() *Local {
	start := time.Now()
	return &Local{
		clock: func() time.Duration { return time.Since(start) }, seed: maphash.MakeSeed(),
		users: table{size: userSets}, services: table{size: fewSets}, totals: table{size: fewSets},
	}
}

// Take counts a call against all of the charges, or against none. A refusal names the charge with
// the longest wait.
func (l *Local) Take(charges []Charge) error {
	if charge, wait := l.take(charges); wait > 0 {
		return charge.Refuse(wait)
	}
	return nil
}

func (l *Local) take(charges []Charge) (refused Charge, longest time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.clock().Seconds()
	refused, longest = l.longestWait(charges, now)
	if longest > 0 {
		return refused, longest
	}
	for _, c := range charges {
		t, key := l.table(c.Key), l.hash(c.Key)
		b := t.find(key)
		if b == nil {
			b = t.add(newBucket(key, c.Rate, now))
		}
		b.take(c.Rate)
	}
	return Charge{}, 0
}

// check is [Local.Take], but takes nothing.
func (l *Local) check(charges []Charge) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if charge, wait := l.longestWait(charges, l.clock().Seconds()); wait > 0 {
		return charge.Refuse(wait)
	}
	return nil
}

func (l *Local) longestWait(charges []Charge, now float64) (refused Charge, longest time.Duration) {
	for _, c := range charges {
		// A bucket that isn't in the table is full. It isn't added yet, because a refused call must
		// not take a slot.
		b := l.table(c.Key).find(l.hash(c.Key))
		if b == nil {
			continue
		}
		b.advance(c.Rate, now)
		if wait := b.wait(c.Rate); wait > 0 {
			b.noteCall(c.Rate)
			if wait > longest {
				refused, longest = c, wait
			}
		}
	}
	return refused, longest
}

// Refund undoes a [Local.Take] whose call was then turned away by something else.
func (l *Local) Refund(charges []Charge) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range charges {
		if b := l.table(c.Key).find(l.hash(c.Key)); b != nil {
			b.tokens = min(b.tokens+1, b.capacity(c.Rate))
		}
	}
}

func (l *Local) hash(k Key) uint64 { return max(1, maphash.Comparable(l.seed, k)) }

func (l *Local) table(k Key) *table {
	switch {
	case k.User != "":
		return &l.users
	case k.Service != "":
		return &l.services
	default:
		return &l.totals
	}
}

// A table holds a fixed number of buckets, like a set-associative cache. A key's hash picks one
// set, and its bucket may be in any of that set's slots.
type table struct {
	size uint64
	sets [][ways]bucket
}

func (t *table) set(key uint64) *[ways]bucket {
	if t.sets == nil {
		t.sets = make([][ways]bucket, t.size)
	}
	return &t.sets[key%t.size]
}

func (t *table) find(key uint64) *bucket {
	set := t.set(key)
	for i := range set {
		if set[i].key == key {
			return &set[i]
		}
	}
	return nil
}

// add replaces the bucket that is worth least, and among equals the one that is full soonest. If it
// went by age alone, any flood of new users would push out a user who is over the limit. This way
// new users only replace each other, unless they all call more often than that user.
func (t *table) add(b bucket) *bucket {
	set := t.set(b.key)
	least := &set[0]
	for i := range set {
		if w, l := set[i].worth(b.at), least.worth(b.at); w < l || w == l && set[i].fullAt < least.fullAt {
			least = &set[i]
		}
	}
	*least = b
	return least
}
