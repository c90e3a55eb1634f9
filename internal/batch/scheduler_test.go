package batch

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/sale"
)

func TestLoneCallsStartAtOnceAndTheRestGather(t *testing.T) {
	withRig(t, 20, func(t *testing.T, r *rig) {
		r.orders("a", "b", "c", "d", "e", "f")
		assert.Equal(t, [][]string{{"a"}, {"b"}, {"c"}}, r.batches())
		r.endOldest(Done)
		assert.Equal(t, [][]string{{"b"}, {"c"}, {"d", "e", "f"}}, r.batches())
	})
}

func TestAFurtherBatchWaitsUntilItIsAsLargeAsTheLast(t *testing.T) {
	withRig(t, 20, func(t *testing.T, r *rig) {
		r.orders(numbered("", maxOpenBatches+4)...)
		for range maxOpenBatches {
			r.endOldest(Done)
		}
		r.orders("a", "b", "c")
		assert.Equal(t, [][]string{{"3", "4", "5", "6"}}, r.batches())
		r.orders("d")
		assert.Equal(t, [][]string{{"3", "4", "5", "6"}, {"a", "b", "c", "d"}}, r.batches())
	})
}

func TestALoneCallOvertakesABatchThatHangs(t *testing.T) {
	withRig(t, 20, func(t *testing.T, r *rig) {
		r.orders(numbered("", maxOpenBatches+2)...)
		for range maxOpenBatches {
			r.endOldest(Done)
		}
		r.orders("a")
		assert.Equal(t, [][]string{{"3", "4"}}, r.batches())
		time.Sleep(hungAfter)
		assert.Equal(t, [][]string{{"3", "4"}, {"a"}}, r.batches())
	})
}

func TestCallsGoOnOvertakingABatchThatHangs(t *testing.T) {
	withRig(t, 20, func(t *testing.T, r *rig) {
		r.orders(numbered("", maxOpenBatches+3)...)
		for range maxOpenBatches {
			r.endOldest(Done)
		}
		hung := []string{"3", "4", "5"}
		r.orders("a", "b")
		time.Sleep(hungAfter)
		r.orders("c")
		require.Equal(t, [][]string{hung, {"a", "b"}}, r.batches(), "calls still gather behind a batch that moves")
		r.end(r.attempts()[1], Done)
		assert.Equal(t, [][]string{hung, {"c"}}, r.batches())

		r.orders("d", "e", "f")
		r.endOldest(Done)
		r.endOldest(Done)
		r.endOldest(Done)
		r.orders("g")
		assert.Equal(t, [][]string{{"e", "f"}}, r.batches(), "they gather again once it has ended")
	})
}

func TestBatchesAndLanesAreBounded(t *testing.T) {
	withRig(t, 4, func(t *testing.T, r *rig) {
		r.orders("a", "b")
		waiting := numbered("", maxWaiting)
		for _, id := range waiting {
			require.Empty(t, r.Submit(t.Context(), "show", order(id)).answer)
		}
		requireOverloaded(t, r.submit("show", order("one too many")))
		assert.Empty(t, r.submit("show", sale.Confirm{ID: "paid"}).answer, "each lane has its own bound")

		r.endOldest(Done)
		r.endOldest(Done)
		assert.Equal(t, [][]string{{"paid"}, waiting[:maxBatch]}, r.batches())
	})
}

func TestAReservationOrBuyerIsInOneOpenBatchAtATime(t *testing.T) {
	withRig(t, 20, func(t *testing.T, r *rig) {
		r.orders("ann")
		r.submit("show", &sale.Reserve{ID: "ann", User: "bob"})
		r.submit("show", &sale.Reserve{ID: "second", User: "ann"})
		assert.Equal(t, [][]string{{"ann"}}, r.batches())
		r.endOldest(Done)
		assert.Equal(t, [][]string{{"ann", "second"}}, r.batches())
	})
}

func TestADoubleClickHoldsUpNobodyElse(t *testing.T) {
	withRig(t, 20, func(t *testing.T, r *rig) {
		r.orders("ann", "ann", "bob")
		assert.Equal(t, [][]string{{"ann"}, {"bob"}}, r.batches())
	})
}

func TestCallersThatGaveUpAreDropped(t *testing.T) {
	withRig(t, 20, func(t *testing.T, r *rig) {
		ctx, giveUp := context.WithCancel(t.Context())
		running := r.Submit(ctx, "show", order("running"))
		synctest.Wait()
		r.orders("b", "c")
		r.Submit(ctx, "show", order("waiting"))
		r.orders("patient")
		giveUp()
		_, err := running.Wait()
		require.ErrorIs(t, err, context.Canceled)

		r.endOldest(Conflict)
		assert.Equal(t, [][]string{{"b"}, {"c"}, {"patient"}}, r.batches())
	})
}

func TestARetryHasOnlyTheUnsettledCalls(t *testing.T) {
	withRig(t, 2, func(t *testing.T, r *rig) {
		r.orders("first")
		refused := r.submit("show", order("refused"))
		r.orders("winner")
		r.endOldest(Done)

		a := r.attempts()[0]
		a.LockAllRows = true
		refusal := errors.New("refused")
		a.Calls[0].Settle(sale.Outcome{Err: refusal})
		a.Calls[0].Settle(sale.Outcome{})
		_, err := refused.Wait()
		require.ErrorIs(t, err, refusal)

		r.orders("late", "later")
		r.end(a, Conflict)
		assert.Equal(t, [][]string{{"late", "later"}}, r.batches(), "they take the writer during the pause")
		r.endOldest(Done)
		assert.Equal(t, [][]string{{"winner"}}, r.batches())
		assert.True(t, r.attempts()[0].LockAllRows)
	})
}

func TestACommandsNextStepLeadsItsLane(t *testing.T) {
	withRig(t, 2, func(t *testing.T, r *rig) {
		again, moved := r.submit("show", order("again")), sale.Cancel{ID: "again"}
		r.orders("later")
		r.attempts()[0].Calls[0].Settle(sale.Outcome{Next: order("again")})
		r.endOldest(Done)
		assert.Equal(t, [][]string{{"again", "later"}}, r.batches())

		r.attempts()[0].Calls[0].Settle(sale.Outcome{Next: moved})
		r.endOldest(Done)
		assert.Equal(t, LaneID{"show", sale.GiveLane}, r.attempts()[0].LaneID)
		assert.Equal(t, []sale.Command{moved}, r.attempts()[0].Commands())
		assert.Empty(t, again.answer)
		r.endOldest(Done)
		assert.Len(t, again.answer, 1)
	})
}

func TestRetriesAreCapped(t *testing.T) {
	withRig(t, 20, func(t *testing.T, r *rig) {
		c := r.submit("show", order("a"))
		for range maxAttempts {
			require.Empty(t, c.answer)
			r.endOldest(Conflict)
		}
		requireOverloaded(t, c)
		assert.Empty(t, r.batches())
	})
}

func TestACallWithoutADeadlineDoesNotWaitForEver(t *testing.T) {
	withRig(t, 2, func(t *testing.T, r *rig) {
		running, waiting := r.submit("show", order("a")), r.submit("show", order("b"))
		time.Sleep(maxWait + time.Second)
		assert.Empty(t, running.answer, "it may yet commit, so it can't be told that it did nothing")
		r.endOldest(Blocked)
		requireOverloaded(t, running)
		requireOverloaded(t, waiting)
	})
}

func TestWritersAreKeptForFinishingOrders(t *testing.T) {
	withRig(t, 20, func(t *testing.T, r *rig) {
		for _, step := range []struct {
			command sale.Command
			running int
		}{{order("a"), 17}, {sale.Cancel{ID: "a"}, 19}, {sale.Confirm{ID: "a"}, 20}} {
			for _, event := range numbered("event-", 30) {
				r.submit(event, step.command)
			}
			assert.Len(t, r.batches(), step.running, step.command.Lane())
		}
	})
}

func TestAFurtherBatchTakesOnlyASpareWriter(t *testing.T) {
	withRig(t, 20, func(t *testing.T, r *rig) {
		for _, event := range numbered("event-", 10) {
			r.submit(event, order("a"))
		}
		r.submit("event-0", order("b"))
		assert.Len(t, r.batches(), 10)
		r.end(r.attempts()[9], Done)
		assert.Contains(t, r.batches(), []string{"b"})
	})
}

func TestEventsTakeTurns(t *testing.T) {
	withRig(t, 2, func(t *testing.T, r *rig) {
		for _, event := range []string{"a", "b", "c"} {
			r.submit(event, order("first"))
		}
		var turns []string
		for _, id := range numbered("", 9) {
			event := r.attempts()[0].Event
			turns = append(turns, event)
			r.submit(event, order(id))
			r.endOldest(Done)
		}
		assert.Equal(t, []string{"a", "b", "c", "a", "b", "c", "a", "b", "c"}, turns)
	})
}

func TestLockedEventsShareAFewWriters(t *testing.T) {
	withRig(t, 20, func(t *testing.T, r *rig) {
		for _, event := range numbered("locked-", 30) {
			r.submit(event, order("a"))
		}
		tried := make(map[string]int)
		for range 90 {
			tried[r.attempts()[0].Event]++
			r.endOldest(Blocked)
		}
		assert.Len(t, r.batches(), 5)
		assert.Len(t, tried, 30)
		for event, n := range tried {
			assert.GreaterOrEqual(t, n, 2, "%s got too few turns", event)
		}
		r.orders("free")
		assert.Contains(t, r.batches(), []string{"free"})
	})
}

func TestALockedEventRunsOneBatchUntilItGetsThrough(t *testing.T) {
	withRig(t, 20, func(t *testing.T, r *rig) {
		r.orders("a")
		r.endOldest(Blocked)
		r.orders("b")
		assert.Equal(t, [][]string{{"a"}}, r.batches())
		r.endOldest(Done)
		r.orders("c")
		assert.Equal(t, [][]string{{"b"}, {"c"}}, r.batches())
	})
}

// The lock may be on one buyer's row, which is no reason for the next buyer to wait.
func TestALoneCallGetsPastALargeBlockedBatch(t *testing.T) {
	withRig(t, 20, func(t *testing.T, r *rig) {
		r.orders(numbered("", maxOpenBatches+10)...)
		for range maxOpenBatches {
			r.endOldest(Done)
		}
		r.orders("lone")
		r.endOldest(Blocked)
		assert.Equal(t, [][]string{{"lone"}}, r.batches())
	})
}

func TestEveryCallIsAnsweredWhateverBecomesOfItsBatches(t *testing.T) {
	t.Parallel()
	for seed := range uint64(10) {
		synctest.Test(t, func(t *testing.T) {
			const writers = 6
			var mu sync.Mutex
			rng := rand.New(rand.NewPCG(seed, 0))
			roll := func(n int) int {
				mu.Lock()
				defer mu.Unlock()
				return rng.IntN(n)
			}
			command := func(id string) sale.Command {
				return []sale.Command{order(id), sale.Cancel{ID: id}, sale.Confirm{ID: id}}[roll(3)]
			}
			var busy atomic.Int64
			attempt := func(b *Batch) {
				verdict := []Verdict{Done, Done, Done, Conflict, Blocked}[roll(5)]
				b.Blocked = verdict == Blocked
				for _, c := range b.Calls {
					assert.Equal(t, b.Lane, c.Command.Lane())
					switch id := c.Command.Keys()[0].ID; {
					case roll(5) == 0:
						c.Settle(sale.Outcome{Next: command(id)})
					case verdict == Done, roll(2) == 0:
						c.Settle(sale.Outcome{Result: sale.Result{Reservation: &sale.Reservation{ID: id, User: b.Event}}})
					}
				}
			}
			s := NewScheduler(writers, func(id LaneID) bool { return id.Event != "0" }, func(group []*Batch) {
				assert.LessOrEqual(t, busy.Add(1), int64(writers))
				defer busy.Add(-1)
				time.Sleep(time.Duration(roll(5000)) * time.Microsecond)
				events := make(map[string]bool)
				for _, b := range group {
					assert.Equal(t, group[0].Lane, b.Lane)
					assert.False(t, events[b.Event], "an event has two batches in one group")
					assert.True(t, len(group) == 1 || b.Event != "0" && b.Attempt() == 1, "this batch may not share")
					events[b.Event] = true
					attempt(b)
				}
			})

			var callers sync.WaitGroup
			for range 500 {
				time.Sleep(time.Duration(roll(500)) * time.Microsecond)
				event, id := fmt.Sprint(roll(4+2*int(seed))), fmt.Sprint(roll(30))
				call := s.Submit(t.Context(), event, command(id))
				callers.Go(func() {
					result, err := call.Wait()
					assert.Equal(t, &sale.Reservation{ID: id, User: event}, result.Reservation, "%v", err)
				})
			}
			callers.Wait()
			s.Wait()
			synctest.Wait()
			assert.Empty(t, s.lanes)
		})
	}
}
