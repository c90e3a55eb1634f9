package store

import (
	"context"
	"sync/atomic"
	"time"
)

// readerSlots make look-ups wait for a connection in order of arrival. database/sql gives a free
// connection to a random caller, so even in a long backlog a few look-ups would be quick, and
// admission would not notice the backlog.
type readerSlots struct {
	running       chan struct{}
	waits, waited atomic.Int64
}

// AwaitReader waits until a look-up may run. The caller must call done when the look-up has ended.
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
