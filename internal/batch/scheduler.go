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
	maxOpenBatches = 3      // per queue: one reads while others wait for the disk
	maxQueued      = 20_000 // per queue; admission normally refuses long before
	maxAttempts    = 64
	maxPause       = 20 * time.Millisecond // between attempts
	maxWait        = 20 * time.Second      // for callers without a deadline
	// stalledAfter is how long later calls gather behind an attempt that doesn't end.
	stalledAfter = 500 * time.Millisecond
	// suspicion is how long a queue is remembered as blocked once it has gone idle.
	suspicion = 30 * time.Second
)

var (
	errFull  = reason.Errorf(reason.Overloaded, "too many calls are waiting for this event, and this one did nothing; try again")
	errStuck = reason.Errorf(reason.Overloaded, "the event's rows are locked or heavily contended, and this call did nothing; try again")
)

// A Scheduler runs batches on a fixed number of writers. No call waits for a batch
// to fill: a writer takes whatever has arrived.
type Scheduler struct {
	writers int
	attempt func(*Batch) Verdict
	open    sync.WaitGroup

	mu          sync.Mutex
	queues      map[Key]*queue
	ready       []*queue          // waiting for a writer, in turn
	blocked     map[Key]time.Time // queues whose last attempt was Blocked
	busy        int               // writers
	busyBlocked int               // of them, on behalf of blocked queues
}

// NewScheduler returns a scheduler that calls attempt on up to writers goroutines.
func NewScheduler(writers int, attempt func(*Batch) Verdict) *Scheduler {
	return &Scheduler{writers: writers, attempt: attempt, queues: make(map[Key]*queue), blocked: make(map[Key]time.Time)}
}

// Submit queues a command. If ctx ends before its batch begins, it is dropped.
func (s *Scheduler) Submit(ctx context.Context, event string, command sale.Command) *Call {
	return s.SubmitAll(ctx, event, command)[0]
}

// SubmitAll queues commands of one lane together, so that they share batches.
func (s *Scheduler) SubmitAll(ctx context.Context, event string, commands ...sale.Command) []*Call {
	if len(commands) == 0 {
		return nil
	}
	calls, now := make([]*Call, len(commands)), time.Now()
	for i, command := range commands {
		calls[i] = &Call{Command: command, ctx: ctx, arrived: now, answer: make(chan sale.Outcome, 1)}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	q := s.queue(Key{event, commands[0].Lane()})
	for _, c := range calls {
		if len(q.calls) < maxQueued {
			q.add(c)
		} else {
			c.Settle(sale.Outcome{Err: errFull})
		}
	}
	if !q.listed {
		s.serve(q)
	}
	return calls
}

// Wait returns when no batch is open. Nothing may be submitted meanwhile.
func (s *Scheduler) Wait() { s.open.Wait() }

func (s *Scheduler) queue(key Key) *queue {
	q := s.queues[key]
	if q == nil {
		q = &queue{Key: key, claimed: make(map[claim]*Batch)}
		s.queues[key] = q
	}
	return q
}

// serve starts what q may start now. If it wants more, it joins the ready list.
func (s *Scheduler) serve(q *queue) {
	for q.wantsWriter() && s.mayStart(q) {
		s.start(q)
	}
	switch {
	case q.wantsWriter():
		q.listed = true
		s.ready = append(s.ready, q)
	case q.open == 0:
		delete(s.queues, q.Key)
	}
}

// mayStart holds the rules by which writers are shared.
func (s *Scheduler) mayStart(q *queue) bool {
	free := s.writers - s.busy
	if _, blocked := s.blocked[q.Key]; blocked && (q.running > 0 || s.busyBlocked >= max(1, s.writers/4)) {
		return false // locked events share a few writers between them
	}
	switch {
	case q.running > 0:
		return free > s.writers/2 // a further batch only takes a spare writer
	case q.Lane == sale.Keeps:
		return free > 0
	case q.Lane == sale.Gives:
		return free > 1
	}
	return free > max(1, s.writers/6) // the last are kept for finishing orders
}

func (s *Scheduler) start(q *queue) {
	b := q.next(time.Now())
	if b == nil {
		return
	}
	_, blocked := s.blocked[q.Key]
	s.count(q, blocked, +1)
	if b.attempts++; b.attempts == 1 {
		s.open.Add(1)
	}
	go func() {
		var hung, ended bool // under s.mu
		stall := time.AfterFunc(stalledAfter, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			if !ended {
				hung = true
				s.overtake(q)
			}
		})
		verdict := s.attempt(b)
		stall.Stop()
		s.mu.Lock()
		defer s.mu.Unlock()
		if ended = true; hung {
			q.hung--
		}
		s.count(q, blocked, -1)
		s.finish(q, b, verdict)
	}()
}

// overtake lets q's calls pass an attempt that has hung, however few they are.
func (s *Scheduler) overtake(q *queue) {
	q.hung++
	q.lastSize = 0
	s.list(q)
	s.serveReady()
}

func (s *Scheduler) count(q *queue, blocked bool, n int) {
	s.busy += n
	q.running += n
	if blocked {
		s.busyBlocked += n
	}
}

func (s *Scheduler) finish(q *queue, b *Batch, verdict Verdict) {
	now := time.Now()
	if verdict == Blocked {
		maps.DeleteFunc(s.blocked, func(_ Key, since time.Time) bool { return now.Sub(since) > suspicion })
		s.blocked[q.Key] = now
		q.lastSize = 0 // later calls may not need the lock, so they don't wait for company
	} else {
		delete(s.blocked, q.Key)
	}
	if b.attempts == maxAttempts {
		b.Fail(errStuck)
	}
	s.requeue(b.Event, b.prune(now))
	if len(b.Calls) == 0 {
		q.close(b)
		defer s.open.Done() // after the next batch has opened
	} else {
		// A retry admits no new calls, so each conflict leaves less to conflict on.
		time.AfterFunc(rand.N(min(maxPause, time.Duration(b.attempts)*time.Millisecond)), func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			q.retries = append(q.retries, b)
			s.list(q)
			s.serveReady()
		})
	}
	s.list(q)
	s.serveReady()
}

// requeue puts calls at the head of their queues, in order.
func (s *Scheduler) requeue(event string, calls []*Call) {
	for len(calls) > 0 {
		lane := calls[0].Command.Lane()
		var head []*Call
		calls = slices.DeleteFunc(calls, func(c *Call) bool {
			if c.Command.Lane() != lane {
				return false
			}
			c.settled, c.again = false, false
			head = append(head, c)
			return true
		})
		q := s.queue(Key{event, lane})
		q.calls, q.allClaimed = append(head, q.calls...), false
		s.list(q)
	}
}

func (s *Scheduler) list(q *queue) {
	if !q.listed {
		q.listed = true
		s.ready = append(s.ready, q)
	}
}

// serveReady gives free writers to the queues that have waited longest.
func (s *Scheduler) serveReady() {
	ready := s.ready
	s.ready = nil
	var served []*queue // they go to the back
	for _, q := range ready {
		if q.wantsWriter() && !s.mayStart(q) {
			s.ready = append(s.ready, q)
			continue
		}
		if q.wantsWriter() {
			s.start(q)
		}
		served = append(served, q)
	}
	for _, q := range served {
		q.listed = false
		s.serve(q)
	}
}
