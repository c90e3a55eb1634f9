// Package gcpace lets a small heap grow further between garbage collections.
//
// A busy replica keeps only a few megabytes alive, so by default it collects many times
// a second. A fixed, higher GOGC would also multiply the large heap of a rush.
package gcpace

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	headroom               = 40 << 20
	minPercent, maxPercent = 100, 400
	interval               = 100 * time.Millisecond
)

// Start adjusts the process's collector until ctx ends, unless GOGC is set.
func Start(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	current := maxPercent
	debug.SetGCPercent(current)
	go func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
		for {
			select {
			case <-ticker.C:
			case <-ctx.Done():
				return
			}
			metrics.Read(samples)
			if p := percent(samples[0].Value.Uint64() + samples[1].Value.Uint64()); p != current {
				current = p
				debug.SetGCPercent(p)
			}
		}
	}()
}

// percent returns the GOGC for a live heap. It moves in steps of 100, because each change stops the
// world.
func percent(live uint64) int {
	return int(min(max(100*(headroom/max(live, 1)), minPercent), maxPercent))
}
