package checker_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stockshard/stockshard/internal/test/fault/checker"
	"github.com/stockshard/stockshard/internal/test/fault/history"
)

func check(short bool, write func(*script)) (result checker.Result, broken []checker.Rule) {
	s := newScript(short)
	write(s)
	result = checker.Check(s.end())
	for _, v := range result.Violations {
		broken = append(broken, v.Rule)
	}
	return result, slices.Compact(broken)
}

func TestGoodHistoriesPass(t *testing.T) {
	for name, write := range map[string]func(*script){
		"a sell-out, with a replay after it": func(s *script) {
			s.do(buy("a", "ann", 2), history.Confirmed)
			s.call(buy("b", "bob", 1), history.SoldOut)
			s.call(buy("c", "ann", 1), history.UserLimit)
			s.answer(buy("a", "ann", 2)).Replayed = true
			s.call(buy("a", "bob", 2), history.IDReused)
		},
		"stock that comes back": func(s *script) {
			s.do(hold("a", "ann", 2), history.Held)
			s.do(ask(history.Cancel, "a"), history.Cancelled)
			s.do(hold("b", "bob", 2), history.Held)
			s.store(ask("", "b"), history.Expired)
			s.call(ask(history.Confirm, "b"), history.HoldExpired)
			s.do(buy("c", "cat", 2), history.Confirmed)
			s.do(giveBack("c"), history.Confirmed)
			s.do(buy("d", "dan", 1), history.Confirmed)
		},
		"a refusal that overlaps the sale of the last seat": func(s *script) {
			s.at(10, 40).call(buy("b", "bob", 1), history.SoldOut)
			s.at(30, 50).do(buy("a", "ann", 2), history.Confirmed)
		},
		"an unknown outcome that commits long after its call": func(s *script) {
			s.call(buy("a", "ann", 2), history.Unknown)
			s.call(ask(history.GetReservation, "a"), history.ReservationNotFound)
			s.store(buy("a", "ann", 2), history.Confirmed)
			s.call(buy("b", "bob", 1), history.SoldOut)
			s.answer(buy("a", "ann", 2)).Replayed = true
		},
		"an unknown outcome that never commits": func(s *script) {
			s.call(buy("a", "ann", 2), history.Unknown)
			s.do(buy("a", "ann", 2), history.Confirmed)
		},
		"a capacity that is raised": func(s *script) {
			s.do(buy("a", "ann", 2), history.Confirmed)
			s.call(buy("b", "bob", 1), history.SoldOut)
			s.apply(history.Settings{Seats: 3, Venue: 3})
			s.do(buy("b", "bob", 1), history.Confirmed)
		},
	} {
		t.Run(name, func(t *testing.T) {
			result, _ := check(true, write)
			assert.Empty(t, result.Violations)
			assert.Equal(t, 1, result.Feats[checker.Linearization])
			assert.Equal(t, 1, result.Feats[checker.SellOut])
		})
	}
}

func TestBadHistoriesAreFlagged(t *testing.T) {
	for name, tc := range map[string]struct {
		rule  checker.Rule
		write func(*script)
	}{
		"an oversell": {checker.Oversold, func(s *script) {
			s.do(buy("a", "ann", 2), history.Confirmed)
			s.do(buy("b", "bob", 1), history.Confirmed)
		}},
		"an oversell that is gone by the end": {checker.Oversold, func(s *script) {
			s.do(hold("a", "ann", 2), history.Held)
			s.do(buy("b", "bob", 2), history.Confirmed)
			s.do(ask(history.Cancel, "a"), history.Cancelled)
		}},
		"an oversold pool": {checker.Oversold, func(s *script) {
			box := buy("a", "ann", 0)
			box.Items[history.Box] = 1
			s.do(box, history.Confirmed)
			s.do(buy("b", "bob", 1), history.Confirmed)
		}},
		"a broken limit": {checker.OverLimit, func(s *script) {
			s.apply(history.Settings{Seats: 3, Venue: 3, TicketsPerUser: 2})
			s.at(10, 20).do(buy("a", "ann", 2), history.Confirmed)
			s.at(10, 20).do(buy("b", "ann", 1), history.Confirmed)
		}},
		"a sale in a pause": {checker.SoldInPause, func(s *script) {
			s.apply(history.Settings{Seats: 2, Venue: 2, Paused: true})
			s.do(buy("a", "ann", 2), history.Confirmed)
		}},
		"a double take": {checker.TakenTwice, func(s *script) {
			s.do(buy("a", "ann", 2), history.Confirmed)
			s.answer(buy("a", "ann", 2))
		}},
		"a double return": {checker.TakenTwice, func(s *script) {
			s.do(buy("a", "ann", 2), history.Confirmed)
			s.store(giveBack("a"), history.Confirmed)
			s.call(giveBack("a"), history.Unknown)
			s.do(giveBack("a"), history.Returned)
			s.do(buy("b", "bob", 2), history.Confirmed)
		}},
		"a lost sale": {checker.Lost, func(s *script) {
			s.do(buy("a", "ann", 2), history.Confirmed)
			s.forget("a")
			s.do(buy("b", "bob", 2), history.Confirmed)
		}},
		"a sale that is missing from the feed": {checker.BrokenFeed, func(s *script) {
			s.do(buy("a", "ann", 2), history.Confirmed)
			s.event.Feed = nil
		}},
		"a refused order that is stored": {checker.Uncaused, func(s *script) {
			s.store(buy("a", "ann", 2), history.Confirmed)
			s.call(buy("a", "ann", 2), history.NotDone)
		}},
		"a stale read": {checker.WrongReply, func(s *script) {
			s.do(buy("a", "ann", 2), history.Confirmed)
			s.call(ask(history.GetReservation, "a"), history.ReservationNotFound)
		}},
		"a repeat that is refused because of its twin": {checker.WrongReply, func(s *script) {
			s.do(buy("a", "ann", 2), history.Confirmed)
			s.call(buy("a", "ann", 2), history.SoldOut)
		}},
		"a false SOLD_OUT": {checker.FalseRefusal, func(s *script) {
			s.do(buy("a", "ann", 1), history.Confirmed)
			s.call(buy("b", "bob", 1), history.SoldOut)
			s.do(buy("c", "cat", 1), history.Confirmed)
		}},
		"a false USER_LIMIT": {checker.FalseRefusal, func(s *script) {
			s.do(buy("a", "ann", 2), history.Confirmed)
			s.call(buy("b", "bob", 1), history.UserLimit)
		}},
		"an outcome that is never settled": {checker.Unsettled, func(s *script) {
			s.call(buy("a", "ann", 1), history.Unknown)
			s.do(buy("b", "bob", 2), history.Confirmed)
			s.call(buy("a", "ann", 1), history.SoldOut)
		}},
		"a seat that never sells": {checker.Unsold, func(s *script) {
			s.do(buy("a", "ann", 1), history.Confirmed)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			_, broken := check(false, tc.write)
			assert.Equal(t, []checker.Rule{tc.rule}, broken)
		})
	}
}

// Each refusal is possible by itself, so only the search for one sequence shows that
// they can't both be true.
func TestPorcupineFindsAFalseSoldOutThatCountsAllow(t *testing.T) {
	write := func(s *script) {
		s.do(buy("a", "ann", 1), history.Confirmed)
		s.at(10, 100).do(buy("b", "bob", 1), history.Confirmed)
		s.at(20, 30).call(buy("c", "cat", 1), history.SoldOut) // so b has committed by 30
		s.at(40, 50).do(buy("d", "dan", 1), history.Confirmed) // yet there is a seat for d
		s.at(60, 70).do(giveBack("a"), history.Returned)
	}
	_, broken := check(false, write)
	assert.Empty(t, broken)

	result, broken := check(true, write)
	assert.Equal(t, []checker.Rule{checker.NotLinear}, broken)
	assert.Contains(t, string(result.Visualization), "c cat seat=1: SOLD_OUT")
}
