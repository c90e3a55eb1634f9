// Package wait sleeps for as long as a context allows.
package wait

import (
	"context"
	"time"
)

// For sleeps for d or until ctx ends, and reports whether ctx is still live.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
