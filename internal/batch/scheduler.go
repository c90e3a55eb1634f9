package batch

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
)

const (
	maxBatch       = 512
	maxOpenBatches = 3      // in a lane, so that one can read while others wait for the disk
	maxWaiting     = 20_000 // in a lane; admission normally refuses long before
	maxAttempts    = 64
	maxPause       = 20 * time.Millisecond // between attempts
	maxWait        = 20 * time.Second      // for callers without a deadline
	// hungAfter is how long an attempt may run before later calls stop waiting for it.
	hungAfter = 500 * time.Millisecond
	// blockedMemory is how long a lane is remembered as blocked once it has gone idle, and how long it is kept apart.
	blockedMemory = 30 * time.Second
)

var (
	errFull  = reason.Errorf(reason.Overloaded, "too many calls are waiting for this event, and this one did nothing; try again")
	errStuck = reason.Errorf(reason.Overloaded, "the event's rows are locked or heavily contended, and this call did nothing; try again")
)

// A Scheduler runs batches on a fixed number of writers. No call waits for a batch
// to fill: a writer takes whatever has arrived.
type Scheduler struct {
	writers  int
	mayShare func(LaneID) bool
	attempt  func([]*Batch)
	open     sync.WaitGroup // batches and running groups

	mu          sync.Mutex
	lanes       map[LaneID]*lane
	ready       []*lane              // waiting for a writer, longest first
	blocked     map[LaneID]time.Time // lanes whose last attempt was Blocked
	apart       map[LaneID]time.Time // lanes that stay out of other events' groups, and since when
	oneAtATime  map[LaneID]time.Time // lanes whose last batch asked for that, which outlasts their going idle
	smallGroups map[sale.Lane]int    // writers in use by groups of small lanes, except hung ones
	busy        int                  // writers in use
	busyBlocked int                  // writers in use by blocked lanes
}

// NewScheduler returns a scheduler that calls attempt with a group, on up to writers goroutines. A group's
// batches are of one kind of lane, and of different events. A batch is alone in its group unless mayShare
// reports true for its lane.
func NewScheduler(writers int, mayShare func(LaneID) bool, attempt func(group []*Batch)) *Scheduler {
	return &Scheduler{
		writers: writers, mayShare: mayShare, attempt: attempt,
		lanes: make(map[LaneID]*lane), smallGroups: make(map[sale.Lane]int),
		blocked: make(map[LaneID]time.Time), apart: make(map[LaneID]time.Time), oneAtATime: make(map[LaneID]time.Time),
	}
}

// Submit adds a command to its lane. If ctx ends before its batch begins, the command is dropped.
func (s *Scheduler) Submit(ctx context.Context, event string, command sale.Command) *Call {
	return s.SubmitAll(ctx, event, command)[0]
}

// SubmitAll adds commands of one lane together, so that they share batches.
func (s *Scheduler) SubmitAll(ctx context.Context, event string, commands ...sale.Command) []*Call {
	if len(commands) == 0 {
		return nil
	}
	calls, now := make([]*Call, len(commands)), time.Now()
	for i, command := range commands {
		calls[i] = &Call{Command: command, ctx: ctx, arrived: now, answer: make(chan sale.Outcome, 1)}
	}
	sub := submission{LaneID{event, commands[0].Lane()}, calls}
	if m, ok := ctx.Value(memberKey{}).(member); ok && m.hold(s, sub) {
		return calls
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if l := s.add(sub); !l.listed {
		s.startAll(l)
	}
	return calls
}

// A submission is calls that are on their way to a lane.
type submission struct {
	lane  LaneID
	calls []*Call
}

// addTogether adds every submission before it starts any batch.
func (s *Scheduler) addTogether(submissions []submission) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, sub := range submissions {
		s.list(s.add(sub))
	}
	s.startReady()
}

func (s *Scheduler) add(sub submission) *lane {
	l := s.lane(sub.lane)
	for _, c := range sub.calls {
		if len(l.calls) < maxWaiting {
			l.add(c)
		} else {
			c.Settle(sale.Outcome{Err: errFull})
		}
	}
	return l
}

// Wait returns when no batch is open. Nothing may be submitted meanwhile.
func (s *Scheduler) Wait() { s.open.Wait() }

func (s *Scheduler) lane(id LaneID) *lane {
	l := s.lanes[id]
	if l == nil {
		l = &lane{LaneID: id, owners: make(map[sale.Key]*Batch)}
		_, l.oneAtATime = s.oneAtATime[id]
		s.lanes[id] = l
	}
	return l
}

// finish closes a batch after an attempt, or has it tried again if calls are left.
func (s *Scheduler) finish(l *lane, b *Batch) {
	now := time.Now()
	if b.Blocked {
		remember(s.blocked, l.LaneID, now)
		l.lastSize = 0 // Later calls may not need the lock, so they start however few they are.
	} else {
		delete(s.blocked, l.LaneID)
	}
	if l.oneAtATime = b.OneAtATime; l.oneAtATime {
		remember(s.oneAtATime, l.LaneID, now)
	}
	waiting := b.unsettled()
	if b.attempts == maxAttempts {
		b.Fail(errStuck)
	}
	s.putFirst(b.Event, b.prune(now))
	if b.TimedOut && len(b.Calls) < waiting {
		// A call has given up on a lock, so no retry will show when that is gone. Each repeat of the call
		// would stall another group.
		remember(s.apart, l.LaneID, now)
	}
	b.TimedOut, b.Blocked = false, false
	if len(b.Calls) == 0 {
		l.close(b)
		s.open.Done()
	} else {
		// A retry takes no new calls, so each attempt has no more to conflict on than the last.
		time.AfterFunc(rand.N(min(maxPause, time.Duration(b.attempts)*time.Millisecond)), func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			l.retries = append(l.retries, b)
			s.list(l)
			s.startReady()
		})
	}
	s.list(l)
}

// remember adds a lane to lanes, and forgets those that were added more than blockedMemory ago.
func remember(lanes map[LaneID]time.Time, id LaneID, now time.Time) {
	maps.DeleteFunc(lanes, func(_ LaneID, since time.Time) bool { return now.Sub(since) > blockedMemory })
	lanes[id] = now
}

func (s *Scheduler) isApart(l *lane) bool {
	since, apart := s.apart[l.LaneID]
	return apart && time.Since(since) <= blockedMemory
}

// putFirst puts calls at the head of their lanes, in order.
func (s *Scheduler) putFirst(event string, calls []*Call) {
	for len(calls) > 0 {
		kind := calls[0].Command.Lane()
		var head []*Call
		calls = slices.DeleteFunc(calls, func(c *Call) bool {
			if c.Command.Lane() != kind {
				return false
			}
			c.settled, c.again = false, false
			head = append(head, c)
			return true
		})
		l := s.lane(LaneID{event, kind})
		l.calls, l.allOwned = append(head, l.calls...), false
		s.list(l)
	}
}

func (s *Scheduler) list(l *lane) {
	if !l.listed {
		l.listed = true
		s.ready = append(s.ready, l)
	}
}
