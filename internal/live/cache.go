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
	// patience is how long viewers wait for a load before they get the previous value.
	patience = time.Second
	// The next load waits restFactor times as long as the last one took, up to maxRest. That holds
	// a large or slow load to a small share of one connection's time.
	restFactor = 10
	maxRest    = 10 * time.Second
)

var errBusy = errors.New("the first read is still to come")

// A cache holds one value, which is loaded on demand. It loads at most once in each interval,
// whether or not the load succeeds.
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

// get returns the value, and loads it if that is due. The load runs under life, so ctx ends only
// this caller's wait.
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
