package batch

import (
	"time"

	"github.com/stockshard/stockshard/internal/sale"
)

// This file says which lanes get a writer, and which of them share one.

const (
	// A lane with fewer than smallLane calls waiting is small, and not worth a transaction of its own. The small
	// lanes of one kind use at most maxSmallGroups writers between them. While those are all busy, small lanes
	// wait, and then form one group on the next writer that is free. A lane has fewer than maxSmallGroups
	// batches open, so one event can't occupy all of those writers.
	smallLane      = 64
	maxSmallGroups = maxOpenBatches + 1
	maxGroup       = 128 // events
)

// A group is the batches that one writer attempts together.
type group struct {
	kind    sale.Lane
	lanes   []*lane
	batches []*Batch
	calls   int

	small   bool // it counts toward maxSmallGroups
	blocked bool // its lane was blocked when it started
	hung    bool
	ended   bool
}

// add puts a lane's next batch in the group. There may be none, as when all of the lane's callers have gone.
func (g *group) add(l *lane) {
	if b := l.next(time.Now()); b != nil {
		g.lanes, g.batches, g.calls = append(g.lanes, l), append(g.batches, b), g.calls+len(b.Calls)
	}
}

func (g *group) hasRoomFor(l *lane) bool {
	return g != nil && len(g.lanes) < maxGroup && g.calls+len(l.calls) <= maxBatch
}

// isSmall reports whether a lane counts as small, so that maxSmallGroups applies to its next batch. A lane that
// is blocked or kept apart, has a batch to retry or may not share a transaction never does.
func (s *Scheduler) isSmall(l *lane) bool {
	_, blocked := s.blocked[l.LaneID]
	return len(l.calls) < smallLane && len(l.retries) == 0 && !blocked && !s.isApart(l) && s.mayShare(l.LaneID)
}

// mayStart holds the rules by which writers are shared.
func (s *Scheduler) mayStart(l *lane) bool {
	free := s.writers - s.busy
	if _, blocked := s.blocked[l.LaneID]; blocked && (l.running > 0 || s.busyBlocked >= max(1, s.writers/4)) {
		return false // Events that wait for locks share a few writers between them.
	}
	switch {
	case s.smallGroups[l.Lane] >= maxSmallGroups && s.isSmall(l):
		return false
	case l.running > 0:
		return free > s.writers/2 // A lane that is already running gets another writer only if many are free.
	case l.Lane == sale.KeepLane:
		return free > 0
	case l.Lane == sale.GiveLane:
		return free > 1
	}
	return free > max(1, s.writers/6) // The last writers are kept for finishing orders.
}

// startReady gives free writers to the lanes that have waited longest.
//
// A lane that already has an open batch doesn't put another in a group with other events. So a lock that one
// lane waits for stalls at most one such group, and a batch that is tried again is always alone.
func (s *Scheduler) startReady() {
	ready := s.ready
	s.ready = nil
	var (
		served  []*lane // These go to the back of the list.
		groups  []*group
		filling = make(map[sale.Lane]*group)
	)
	for _, l := range ready {
		small := s.isSmall(l)
		switch {
		case !l.wantsWriter() || small && l.open > 0:
			// This lane joins no group. startAll, below, starts a further batch for it if a writer is left.
		case small && filling[l.Lane].hasRoomFor(l):
			filling[l.Lane].add(l)
		case s.mayStart(l):
			if g := s.newGroup(l); g != nil {
				groups = append(groups, g)
				if small {
					filling[l.Lane] = g
				}
			}
		default:
			s.ready = append(s.ready, l)
			continue
		}
		served = append(served, l)
	}
	for _, g := range groups {
		s.start(g)
	}
	for _, l := range served {
		l.listed = false
		s.startAll(l)
	}
}

// startAll starts as many of l's batches as it may, each by itself. If l has more work, it joins the ready list.
func (s *Scheduler) startAll(l *lane) {
	for l.wantsWriter() && s.mayStart(l) {
		if g := s.newGroup(l); g != nil {
			s.start(g)
		}
	}
	switch {
	case l.wantsWriter():
		s.list(l)
	case l.open == 0:
		delete(s.lanes, l.LaneID)
	}
}

// newGroup takes a writer for a lane's next batch. It returns nil, and takes no writer, if the lane has no batch.
func (s *Scheduler) newGroup(l *lane) *group {
	g := &group{kind: l.Lane, small: s.isSmall(l)}
	_, g.blocked = s.blocked[l.LaneID]
	if g.add(l); len(g.batches) == 0 {
		return nil
	}
	s.count(g, +1)
	return g
}

func (s *Scheduler) count(g *group, n int) {
	s.busy += n
	if g.blocked {
		s.busyBlocked += n
	}
	if g.small {
		s.smallGroups[g.kind] += n
	}
}

func (s *Scheduler) start(g *group) {
	for i, b := range g.batches {
		g.lanes[i].running++
		b.attempts++
		if b.attempts == 1 {
			s.open.Add(1)
		}
	}
	s.open.Go(func() {
		timer := time.AfterFunc(hungAfter, func() { s.markHung(g) })
		s.attempt(g.batches)
		timer.Stop()
		s.end(g)
	})
}

// markHung stops later calls from waiting for a group that has run for hungAfter. Its lanes may start new
// batches however few calls are waiting, and it no longer counts toward maxSmallGroups.
func (s *Scheduler) markHung(g *group) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if g.ended {
		return
	}
	if g.small {
		s.smallGroups[g.kind]--
	}
	g.hung, g.small = true, false
	for _, l := range g.lanes {
		l.hung++
		l.lastSize = 0
		s.list(l)
	}
	s.startReady()
}

func (s *Scheduler) end(g *group) {
	s.mu.Lock()
	defer s.mu.Unlock()
	g.ended = true
	s.count(g, -1)
	for i, l := range g.lanes {
		l.running--
		if g.hung {
			l.hung--
		}
		s.finish(l, g.batches[i])
	}
	s.startReady()
}
