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
			s.do(holdTwo("a", "ann"), history.Held)
			s.do(ask(history.Cancel, "a"), history.Cancelled)
			s.do(holdTwo("b", "bob"), history.Held)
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
		"a shirt that is sold again before its swap is acknowledged": func(s *script) {
			s.apply(history.Settings{Seats: 1, Venue: 1, Shirts: 1})
			shirt := history.Basket{history.Shirt: 1}
			s.do(history.Request{RPC: history.Reserve, Order: "a", User: "ann", Items: shirt, Confirm: true}, history.Confirmed)
			s.at(10, 40).change("a", func(v *history.Version) { v.Items, v.Returned = shirt.Plus(seats(1)), shirt })
			s.answer(history.Request{RPC: history.Amend, Order: "a", ChangeID: "swap", Items: seats(1), Remove: shirt})
			s.at(20, 30).do(history.Request{RPC: history.Reserve, Order: "b", User: "bob", Items: shirt, Confirm: true}, history.Confirmed)
		},
		"a wave": func(s *script) {
			s.waveAt100(history.OK)
			s.do(buy("a", "ann", 2), history.Confirmed)
			s.call(buy("b", "bob", 1), history.SoldOut)
			s.at(110, 111).do(buy("b", "bob", 1), history.Confirmed)
		},
		"a wave that is refused for its time": func(s *script) {
			s.do(buy("a", "ann", 2), history.Confirmed)
			s.at(90, 110).waveAt100(history.InvalidField)
		},
		"an override beyond the limit, in a pause": func(s *script) {
			s.pause()
			s.do(buy("a", history.Staff, 2), history.Confirmed)
			s.call(buy("b", history.Staff, 1), history.SoldOut)
		},
		"an override that gives way to a waiter": func(s *script) {
			s.do(waitForTwo, history.Queued)
			s.pause()
			s.call(buy("a", history.Staff, 2), history.SalePaused)
			s.do(ask(history.Cancel, "w"), history.Cancelled)
			s.do(buy("a", history.Staff, 2), history.Confirmed)
		},
		"a voided hold": func(s *script) {
			s.do(holdTwo("a", "ann"), history.Held)
			s.store(ask("", "a"), history.Cancelled)
			s.call(ask(history.VoidOrders, "a"), history.OK)
			s.do(buy("b", "bob", 2), history.Confirmed)
		},
		"changes that are pulled twice": func(s *script) {
			s.do(holdTwo("a", "ann"), history.Held)
			s.do(ask(history.Confirm, "a"), history.Confirmed)
			s.pullAll()
			s.pullAll()
		},
		"a release that carries over": func(s *script) {
			s.releaseAt100(true)
			s.do(buyPasses("a", 1), history.Confirmed)
			s.call(buyPasses("b", 2), history.SoldOut)
			s.at(110, 111).do(buyPasses("c", 3), history.Confirmed)
			s.call(buyPasses("d", 1), history.SoldOut)
		},
		"passes that lapse at the release, or when they come back after it": func(s *script) {
			s.releaseAt100(false)
			early := buyPasses("a", 1)
			early.Confirm = false
			s.do(early, history.Held)
			s.at(110, 111).do(ask(history.Cancel, "a"), history.Cancelled)
			s.do(buyPasses("b", 2), history.Confirmed)
			s.call(buyPasses("c", 1), history.SoldOut)
		},
		"an accepted order that is stored later": func(s *script) {
			s.accept(submit("a", "ann", 2))
			s.call(ask(history.Confirm, "a"), history.NotHeld)
			s.store(submit("a", "ann", 2), history.Confirmed)
			s.answer(ask(history.GetReservation, "a"))
		},
		"an accepted order that is lost, and submitted again": func(s *script) {
			s.accept(submit("a", "ann", 2))
			s.call(ask(history.GetReservation, "a"), history.ReservationNotFound)
			s.do(submit("a", "ann", 2), history.Queued)
			s.store(ask("", "a"), history.Confirmed)
		},
		"an order that one attempt queues, and the next has accepted": func(s *script) {
			s.accept(submit("a", "ann", 2)).Retries = true
			s.store(submit("a", "ann", 2), history.Queued)
			s.store(ask("", "a"), history.Confirmed)
			s.answer(ask(history.GetReservation, "a"))
		},
		"an accepted order that is rejected": func(s *script) {
			s.accept(submit("a", "ann", 1))
			s.do(buy("b", "bob", 2), history.Confirmed)
			s.reject(submit("a", "ann", 1))
			s.answer(ask(history.GetReservation, "a"))
		},
		"a small order that passes a waiter which doesn't fit": func(s *script) {
			s.do(buy("a", "ann", 1), history.Confirmed)
			s.do(waitForTwo, history.Queued)
			s.do(buy("b", "bob", 1), history.Confirmed)
			s.do(ask(history.Cancel, "w"), history.Cancelled)
		},
		"an order that was sent before the waiter was acknowledged": func(s *script) {
			s.at(10, 30).do(waitForTwo, history.Queued)
			s.at(20, 40).do(buy("a", "ann", 2), history.Confirmed)
			s.do(ask(history.Cancel, "w"), history.Cancelled)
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
			s.do(holdTwo("a", "ann"), history.Held)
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
		"a sale before its release": {checker.Oversold, func(s *script) {
			s.releaseAt100(true)
			s.do(buyPasses("a", 3), history.Confirmed)
			s.at(110, 111).do(buyPasses("b", 1), history.Confirmed)
		}},
		"a release that is made twice": {checker.Oversold, func(s *script) {
			s.releaseAt100(true)
			s.at(110, 111).do(buyPasses("a", 6), history.Confirmed)
		}},
		"leftovers that are sold after they lapsed": {checker.Oversold, func(s *script) {
			s.releaseAt100(false)
			s.at(110, 111).do(buyPasses("a", 3), history.Confirmed)
		}},
		"a release that is late": {checker.FalseRefusal, func(s *script) {
			s.releaseAt100(false)
			s.do(buyPasses("a", 2), history.Confirmed)
			s.at(110, 111).call(buyPasses("b", 1), history.SoldOut)
			s.do(buyPasses("c", 2), history.Confirmed)
		}},
		"leftovers that are not carried over": {checker.Unsold, func(s *script) {
			s.releaseAt100(true)
			s.at(110, 111).do(buyPasses("a", 2), history.Confirmed)
		}},
		"an accepted order that is never settled": {checker.Unsettled, func(s *script) {
			s.accept(submit("a", "ann", 1))
			s.call(ask(history.GetReservation, "a"), history.ReservationNotFound)
			s.accept(submit("a", "ann", 1))
		}},
		"ACCEPTED for an event that is not hot": {checker.WrongReply, func(s *script) {
			s.accept(submit("a", "ann", 2))
			s.do(submit("a", "ann", 2), history.Queued)
			s.store(ask("", "a"), history.Confirmed)
			s.event.Hot = false
		}},
		"an accepted order that is queued, although it doesn't wait": {checker.Uncaused, func(s *script) {
			s.accept(submit("a", "ann", 2))
			s.store(submit("a", "ann", 2), history.Queued)
			s.store(ask("", "a"), history.Confirmed)
			s.answer(ask(history.GetReservation, "a"))
		}},
		"an accepted order that is stored with another basket": {checker.Uncaused, func(s *script) {
			s.accept(submit("a", "ann", 1))
			s.store(submit("a", "ann", 2), history.Confirmed)
			s.answer(ask(history.GetReservation, "a"))
		}},
		"an accepted order that is rejected while there is stock": {checker.FalseRefusal, func(s *script) {
			s.accept(submit("a", "ann", 1))
			s.reject(submit("a", "ann", 1))
			s.answer(ask(history.GetReservation, "a"))
			s.do(buy("b", "bob", 2), history.Confirmed)
		}},
		"a waiter that a later order passes": {checker.PassedOver, func(s *script) {
			s.do(holdTwo("a", "ann"), history.Held)
			s.do(waitForTwo, history.Queued)
			s.do(ask(history.Cancel, "a"), history.Cancelled)
			s.do(buy("b", "bob", 2), history.Confirmed)
			s.do(ask(history.Cancel, "w"), history.Cancelled)
		}},
		"a waiter that fits, and that a smaller order passes": {checker.PassedOver, func(s *script) {
			s.do(waitForTwo, history.Queued)
			s.do(buy("a", "ann", 1), history.Confirmed)
			s.do(ask(history.Cancel, "w"), history.Cancelled)
			s.do(buy("b", "bob", 1), history.Confirmed)
		}},
		"a queue that is served out of order": {checker.PassedOver, func(s *script) {
			s.do(submit("a", "ann", 2), history.Queued)
			s.do(submit("b", "bob", 2), history.Queued)
			s.store(ask("", "b"), history.Confirmed)
			s.answer(ask(history.GetReservation, "b"))
			s.reject(ask("", "a"))
		}},
		"a cursor that expires": {checker.BrokenFeed, func(s *script) {
			s.do(buy("a", "ann", 2), history.Confirmed)
			s.event.ExpiredCursors = append(s.event.ExpiredCursors, s.now)
		}},
		"a feed that skips a version": {checker.BrokenFeed, func(s *script) {
			s.do(holdTwo("a", "ann"), history.Held)
			s.do(ask(history.Confirm, "a"), history.Confirmed)
			s.event.Feed = s.event.Feed[1:]
		}},
		"a version that PullChanges skips": {checker.BrokenFeed, func(s *script) {
			s.do(holdTwo("a", "ann"), history.Held)
			s.do(ask(history.Confirm, "a"), history.Confirmed)
			s.pullAll()
			s.event.Pulled = s.event.Pulled[1:]
		}},
		"a last version that PullChanges never gives": {checker.BrokenFeed, func(s *script) {
			s.do(holdTwo("a", "ann"), history.Held)
			s.pullAll()
			s.do(ask(history.Confirm, "a"), history.Confirmed)
		}},
		"a version that PullChanges gives wrongly": {checker.BrokenFeed, func(s *script) {
			s.do(buy("a", "ann", 2), history.Confirmed)
			s.pullAll()
			s.event.Pulled[0].User = "bob"
		}},
		"a loss that PullChanges reports": {checker.BrokenFeed, func(s *script) {
			s.do(buy("a", "ann", 2), history.Confirmed)
			s.event.PullLosses = append(s.event.PullLosses, s.now)
		}},
		"a wave that is early": {checker.Oversold, func(s *script) {
			s.waveAt100(history.OK)
			s.do(buy("a", "ann", 2), history.Confirmed)
			s.do(buy("b", "bob", 1), history.Confirmed)
		}},
		"a wave that is late": {checker.FalseRefusal, func(s *script) {
			s.waveAt100(history.OK)
			s.at(110, 111).call(buy("a", "ann", 3), history.SoldOut)
			s.do(buy("b", "bob", 3), history.Confirmed)
		}},
		"a future wave that is refused": {checker.FalseRefusal, func(s *script) { s.waveAt100(history.InvalidField) }},
		"an override that oversells": {checker.Oversold, func(s *script) {
			s.do(buy("a", history.Staff, 3), history.Confirmed)
		}},
		"an override that a pause stops, with nobody waiting": {checker.FalseRefusal, func(s *script) {
			s.pause()
			s.call(buy("a", history.Staff, 2), history.SalePaused)
			s.do(buy("b", history.Staff, 2), history.Confirmed)
		}},
		"a void that leaves a sale": {checker.WrongReply, func(s *script) {
			s.do(buy("a", "ann", 2), history.Confirmed)
			s.call(ask(history.VoidOrders, "a"), history.OK)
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
