//go:build unix

package faults

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// resumeWithin is how soon after a promotion every replica must sell again.
	resumeWithin = 5 * time.Second
	// resumeAfterSilence is longer, because a replica can notice a vanished primary only by waiting.
	resumeAfterSilence = 10 * time.Second
)

// A Kind is one way to break the cluster.
type Kind struct {
	Name string
	// ResumeWithin is how soon after the promotion selling must resume. It is 0 unless the fault is a failover.
	ResumeWithin time.Duration
	// percent is how many of every hundred faults are of this kind. Those that stop sales for long are rare.
	percent int
	// inject returns once the fault is over, and says what it did.
	inject func(*Injector, context.Context) (string, error)
}

// IsFailover reports whether the fault promotes the standby.
func (k Kind) IsFailover() bool { return k.ResumeWithin > 0 }

// Kinds lists them all.
var Kinds = []Kind{
	{"killed replica", 0, 14, (*Injector).killReplica},
	{"rolling restart", 0, 4, (*Injector).restartAll},

	{"killed MySQL", 0, 2, (*Injector).killMySQL},
	{"frozen MySQL", 0, 3, (*Injector).freezeMySQL},
	{"lost COMMIT reply", 0, 12, (*Injector).loseCommits},
	{"killed connections", 0, 12, (*Injector).killConnections},
	{"outsider's lock", 0, 3, (*Injector).holdLock},
	{"read-only primary", 0, 3, (*Injector).setReadOnly},
	{"full connection limit", 0, 4, (*Injector).fillConnections},

	{"switchover", resumeWithin, 3, (*Injector).switchOver},
	{"killed primary", resumeWithin, 3, (*Injector).killPrimary},
	{"vanished primary", resumeAfterSilence, 2, (*Injector).vanishPrimary},

	{"killed Redis", 0, 5, (*Injector).killRedis},
	{"Redis from an old snapshot", 0, 4, (*Injector).rewindRedis},
	{"frozen Redis", 0, 4, (*Injector).freezeRedis},
	{"flushed Redis", 0, 5, (*Injector).flushRedis},
	{"cut Redis connections", 0, 5, (*Injector).cutRedisConnections},
	{"Redis out of memory", 0, 4, (*Injector).starveRedis},
	{"long Redis outage", 0, 1, (*Injector).outlastShares},

	{"killed primary and replica", resumeWithin, 1, (*Injector).killPrimaryAndReplica},
	{"switchover with Redis frozen", resumeWithin, 1, (*Injector).switchOverWithRedisFrozen},
	{"frozen MySQL and flushed Redis", 0, 2, (*Injector).loseAcceptedOrders},
	{"killed Redis and replica", 0, 3, (*Injector).killRedisAndReplica},
}

// deal returns a seed's nth fault, from 0. Faults are dealt from a deck of a hundred, which is shuffled
// again when it runs out. Each deck begins with every kind once, so that a short run has them all.
func deal(seed uint64, n int) Kind {
	deck := slices.Clone(Kinds)
	for _, kind := range Kinds {
		deck = append(deck, slices.Repeat([]Kind{kind}, kind.percent-1)...)
	}
	dice := rand.New(rand.NewPCG(seed, uint64(n/len(deck))))
	for _, part := range [][]Kind{deck[:len(Kinds)], deck[len(Kinds):]} {
		dice.Shuffle(len(part), func(i, j int) { part[i], part[j] = part[j], part[i] })
	}
	return deck[n%len(deck)]
}
