package main

import (
	"context"
	"errors"
	"sync"
	"time"
)

type cents int64

// A card says how the provider is to behave.
type card string

const (
	goodCard     card = "good"
	declinedCard card = "declined"
	slowCard     card = "slow" // good, but only once the hold has expired
)

var errDeclined = errors.New("the card was declined")

// A provider imitates a payment provider, in memory. Like a real one, it charges an order at most
// once, and refunds it at most once.
type provider struct {
	// dawdle is what the slow card waits for.
	dawdle func() <-chan time.Time

	mu   sync.Mutex
	paid map[string]cents // by order, and 0 once refunded
}

func newProvider() *provider {
	return &provider{dawdle: func() <-chan time.Time { return time.After(10 * time.Second) }, paid: make(map[string]cents)}
}

func (p *provider) charge(ctx context.Context, order string, c card, amount cents) error {
	if c == slowCard {
		select {
		case <-p.dawdle():
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, charged := p.paid[order]; charged {
		return nil
	}
	if c == declinedCard {
		return errDeclined
	}
	p.paid[order] = amount
	return nil
}

// refund reports whether the order had ever been charged.
func (p *provider) refund(order string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, charged := p.paid[order]
	if charged {
		p.paid[order] = 0
	}
	return charged
}
