package store

import (
	"context"
	"sync/atomic"
	"time"
)

// A readerLine lets look-ups wait for a connection in order. The pool serves its
// waiters at random, which hides a standing queue from whoever times them.
type readerLine struct {
	running       chan struct{}
	waits, waited atomic.Int64
}

// AwaitReader waits for a look-up's turn, which done must end.
func (s *Store) AwaitReader(ctx context.Context) (waited time.Duration, done func(), err error) {
	l := &s.readers
	done = func() { <-l.running }
	select {
	case l.running <- struct{}{}:
		return 0, done, nil
	default:
	}
	start := time.Now()
	l.waits.Add(1)
	defer func() { l.waited.Add(int64(time.Since(start))) }()
	select {
	case l.running <- struct{}{}:
		return time.Since(start), done, nil
	case <-ctx.Done():
		return 0, nil, ctx.Err()
	}
}
