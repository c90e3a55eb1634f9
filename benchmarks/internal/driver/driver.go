// Package driver generates load, and computes rates and latencies from the answers.
//
// The driver shares its cores with the servers that it measures, so it does little
// more for each call than read the clock twice. It never retries.
package driver

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stockshard/stockshard/internal/wait"
)

// A Call is one request. It bounds its own time, and is called concurrently.
type Call func(ctx context.Context) error

// Measure makes a call, and times it from when it was due.
func Measure(ctx context.Context, due time.Time, call Call) Sample {
	late := time.Since(due)
	err := call(ctx)
	return Sample{Due: due, End: time.Now(), Late: late, Outcome: OutcomeOf(err)}
}

// Closed has each caller make one call after another. No call starts after until.
func Closed(ctx context.Context, callers int, until time.Time, call Call) Samples {
	return loop(ctx, callers, call, func(now time.Time) bool { return now.Before(until) })
}

// Total makes n calls in all, divided among the callers.
func Total(ctx context.Context, callers, n int, call Call) Samples {
	var started atomic.Int64
	return loop(ctx, callers, call, func(time.Time) bool { return started.Add(1) <= int64(n) })
}

func loop(ctx context.Context, callers int, call Call, more func(now time.Time) bool) Samples {
	each := make([]Samples, callers)
	var wg sync.WaitGroup
	for i := range each {
		wg.Go(func() {
			for now := time.Now(); ctx.Err() == nil && more(now); {
				s := Measure(ctx, now, call)
				each[i], now = append(each[i], s), s.End
			}
		})
	}
	wg.Wait()
	return slices.Concat(each...)
}

// Burst makes n calls that are all due at one instant.
func Burst(ctx context.Context, n int, call Call) Samples {
	samples := make(Samples, n)
	var (
		due         time.Time
		ready, done sync.WaitGroup
	)
	gate := make(chan struct{})
	ready.Add(n)
	for i := range samples {
		done.Go(func() {
			ready.Done()
			<-gate
			samples[i] = Measure(ctx, due, call)
		})
	}
	ready.Wait()
	due = time.Now()
	close(gate)
	done.Wait()
	return samples
}

// Open makes calls on a schedule, whether or not earlier ones have been answered.
// Each is timed from when it was due, so a stall in the driver can't hide one in
// the server. A call that finds limit others outstanding is recorded as [Unsent].
func Open(ctx context.Context, start time.Time, schedule Schedule, limit int, call Call) Samples {
	samples := make(Samples, schedule.Calls())
	// Workers are reused, since growing a new stack through gRPC is costly.
	work := make(chan *Sample, limit)
	var (
		outstanding atomic.Int64
		wg          sync.WaitGroup
	)
	worker := func() {
		for s := range work {
			*s = Measure(ctx, s.Due, call)
			outstanding.Add(-1)
		}
	}

	var n, workers int
	for offset := range schedule.Arrivals() {
		s := &samples[n]
		s.Due = start.Add(offset)
		if SleepUntil(ctx, s.Due) != nil {
			break
		}
		n++
		if outstanding.Load() >= int64(limit) {
			s.End, s.Outcome = s.Due, Unsent
			continue
		}
		if outstanding.Add(1) > int64(workers) {
			workers++
			wg.Go(worker)
		}
		work <- s
	}
	close(work)
	wg.Wait()
	return samples[:n]
}

// SleepUntil returns at t, or with an error once ctx has ended.
func SleepUntil(ctx context.Context, t time.Time) error {
	if d := time.Until(t); d > 0 {
		wait.For(ctx, d)
	}
	return ctx.Err()
}
