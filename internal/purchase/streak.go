package purchase

import (
	"errors"
	"sync/atomic"

	"github.com/stockshard/stockshard/internal/sale"
)

// A streak counts an event's consecutive batches in which every command was a new order that won.
//
// Reading each order's reservation and allowances is a fifth of the database's work, and in a rush
// of new buyers it finds nothing. So during a long streak a batch reads only the stock, and leaves
// repeats and limits to the guards of the write. If such a batch trips a guard, or would refuse
// anyone, the streak ends and the batch is decided again on a full read. That wastes at most one
// attempt for each streak.
type streak struct{ batches atomic.Int64 }

const longStreak = 16

var errStreakEnded = errors.New("a batch that read only the stock needs a full read")

func (a *attempt) streak() *streak {
	s, ok := a.streaks.GetIfPresent(a.event.ID)
	if !ok {
		s, _ = a.streaks.SetIfAbsent(a.event.ID, new(streak))
	}
	return s
}

// useStreak leaves the commands' keys out of the planned read, if a long streak allows it.
func (a *attempt) useStreak() {
	a.stockOnly = a.strategy.useStreak && sale.GuardsSuffice(a.event, a.commands) && a.streak().batches.Load() >= longStreak
	if a.stockOnly {
		a.query.Reservations, a.query.Users = nil, nil
	}
}

// checkStreak ends the streak unless every order was new and won. If the batch read only the stock,
// its decision must then be thrown away, because an order that it refused may be a repeat.
func (a *attempt) checkStreak() error {
	if a.batch.Lane != sale.TakeLane || a.allNewAndWon() {
		return nil
	}
	a.streak().batches.Store(0)
	if a.stockOnly {
		return errStreakEnded
	}
	return nil
}

// countStreak lengthens or ends the streak once a batch has tried to commit.
func (a *attempt) countStreak(committed bool) {
	switch {
	case committed && a.batch.Lane == sale.TakeLane && a.allNewAndWon():
		a.streak().batches.Add(1)
	case !committed && a.stockOnly:
		// Whatever the cause, later batches read in full, so that a repeat or a refusal
		// gets its answer even while writes fail.
		a.streak().batches.Store(0)
	}
}

func (a *attempt) allNewAndWon() bool {
	return len(a.writes.Reservations) == len(a.commands) && len(a.snapshot.Reservations) == 0
}
