package batch

import (
	"context"
	"sync"
	"time"
)

// The commands of one Batch call reach the scheduler one by one. The first few would each start a batch of
// their own, and the rest would wait for those commits. So they are held in a convoy until all have arrived.

// maxConvoyWait bounds how long a command that is stuck on its way, as behind a slow read of its event's
// settings, holds up the others.
const maxConvoyWait = 10 * time.Millisecond

type convoy struct {
	mu        sync.Mutex
	missing   map[int]bool // the members that have neither submitted nor returned; empty once the convoy has left
	held      []submission
	scheduler *Scheduler
}

// A member is one goroutine of a convoy. It travels in that goroutine's context.
type member struct {
	*convoy
	index int
}

type memberKey struct{}

// Together calls run n times, each on a goroutine of its own, and waits for them all. The first command that
// each submits under its context is added to its lane together with the others'.
func Together(ctx context.Context, n int, run func(ctx context.Context, i int)) {
	c := &convoy{missing: make(map[int]bool, n)}
	for i := range n {
		c.missing[i] = true
	}
	defer time.AfterFunc(maxConvoyWait, c.stopWaiting).Stop()
	var running sync.WaitGroup
	for i := range n {
		running.Go(func() {
			m := member{c, i}
			defer m.returned()
			run(context.WithValue(ctx, memberKey{}, m), i)
		})
	}
	running.Wait()
}

// hold keeps a submission for s. It reports false if the convoy was no longer waiting for this member.
func (m member) hold(s *Scheduler, sub submission) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.missing[m.index] {
		return false
	}
	m.held, m.scheduler = append(m.held, sub), s
	m.arrive(m.index)
	return true
}

func (m member) returned() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.arrive(m.index)
}

func (c *convoy) arrive(index int) {
	if delete(c.missing, index); len(c.missing) == 0 {
		c.leave()
	}
}

func (c *convoy) stopWaiting() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.missing)
	c.leave()
}

func (c *convoy) leave() {
	if len(c.held) > 0 {
		c.scheduler.addTogether(c.held)
		c.held = nil
	}
}
