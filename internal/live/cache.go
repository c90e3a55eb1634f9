package live

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/stockshard/stockshard/internal/flight"
)

const (
	loadTimeout = 5 * time.Second
	// patience is how long a load may keep viewers from the value before it.
	patience = time.Second
	// A load rests for this many times as long as it took, up to maxRest, which holds
	// a large or slow one to a small share of one connection.
	restFactor = 10
	maxRest    = 10 * time.Second
)

var errBusy = errors.New("the first read is still to come")

// A cache holds one value, which is loaded when asked for and no more often than
// its interval, whether or not that succeeds.
type cache[V any] struct {
	interval time.Duration
	load     func(context.Context) (V, error)
	// allow, if set, may put off a load that is due.
	allow func() bool
	loads flight.Group[struct{}]

	mu    sync.Mutex
	value V
	err   error
	next  time.Time // zero until the first load has ended
}

// get waits on behalf of ctx for a load that runs on behalf of life.
func (c *cache[V]) get(ctx, life context.Context) (V, error) {
	if c.due() {
		// The outcome is kept in c, where viewers who come later find it too.
		_, _ = c.loads.Start("", func() (struct{}, error) {
			if c.due() && (c.allow == nil || c.allow()) {
				c.refresh(life)
			}
			return struct{}{}, nil
		}).WaitFor(ctx, patience)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.next.IsZero() {
		return c.value, errBusy
	}
	return c.value, c.err
}

func (c *cache[V]) due() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !time.Now().Before(c.next)
}

func (c *cache[V]) refresh(life context.Context) {
	ctx, cancel := context.WithTimeout(life, loadTimeout)
	defer cancel()
	started := time.Now()
	value, err := c.load(ctx)
	rest := c.interval
	if err == nil {
		rest = max(rest, min(restFactor*time.Since(started), maxRest))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.value, c.err, c.next = value, err, time.Now().Add(rest)
}
