//go:build unix

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/fault/checker"
	"github.com/stockshard/stockshard/internal/test/fault/cluster"
	"github.com/stockshard/stockshard/internal/test/fault/faults"
	"github.com/stockshard/stockshard/internal/test/fault/history"
	"github.com/stockshard/stockshard/internal/test/fault/traffic"
)

// shownViolations bounds the message. The event's file of violations has them all.
const shownViolations = 5

// A run keeps all that is needed to study it in dir.
type run struct {
	options
	dir   string
	log   io.Writer
	meter *traffic.Meter

	mu      sync.Mutex
	history *json.Encoder // of the events that failed or were cut short
	tally   tally
}

// soak makes a run, and removes its folder unless it fails.
func soak(ctx context.Context, o options, out io.Writer) error {
	dir, err := os.MkdirTemp("", "stockshard-soak-")
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, o.Timeout, fmt.Errorf("the run took more than its --timeout of %s", o.Timeout))
	defer cancel()
	if err := soakIn(ctx, o, dir, out); err != nil {
		return fmt.Errorf("%w\nThe seed was %d. The histories, the logs and the data are in %s", err, o.Seed, dir)
	}
	return os.RemoveAll(dir)
}

func soakIn(ctx context.Context, o options, dir string, out io.Writer) (err error) {
	log, err := os.Create(filepath.Join(dir, "faults.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	histories, err := os.Create(filepath.Join(dir, "history.jsonl"))
	if err != nil {
		return err
	}
	defer histories.Close()
	r := &run{options: o, dir: dir, log: io.MultiWriter(out, log), history: json.NewEncoder(histories), tally: newTally()}
	defer func() {
		if err != nil {
			fmt.Fprintln(log, "Failed:", err)
		}
	}()

	c, err := cluster.Start(ctx, o.Binary, dir, r.log)
	if err != nil {
		return err
	}
	r.meter = traffic.NewMeter()
	began := time.Now().Format(time.RFC3339Nano)
	fmt.Fprintf(r.log, "Seed %d: %d operations and %d faults, from %s\n", o.Seed, o.Operations, o.Faults, began)
	err = traffic.Run(ctx, traffic.Config{
		Addrs: c.Addrs(), Meter: r.meter, Seed: o.Seed, Spacing: 1 + o.Operations/int64(o.Faults), Judge: r.judge,
		Disturb: func(ctx context.Context, p *traffic.Probe) error {
			return r.inject(ctx, faults.NewInjector(c, r.meter, p, o.Seed))
		},
	})
	err = errors.Join(err, c.Close())

	r.tally.calls = r.meter.Counts()
	r.tally.print(r.log)
	if err != nil {
		return err
	}
	if err := r.tally.checkCoverage(); err != nil {
		return err
	}
	wroteFirst := c.Proxy.Sent(tag.PurchaseWriteFirst)
	if wroteFirst == 0 {
		return errors.New("the run proves too little, as no batch wrote first")
	}
	fmt.Fprintf(r.log, "\nOn the replica behind the proxy, %d groups wrote first and %d read first.\n",
		wroteFirst, c.Proxy.Sent(tag.PurchaseRead))
	fmt.Fprintf(r.log, "\nNo violation in %d operations and %d faults, %d of them failovers, in %s.\n",
		r.meter.Operations(), o.Faults, r.tally.failovers(), r.meter.Now().Round(time.Second))
	return nil
}

// inject spreads the faults evenly over the operations.
func (r *run) inject(ctx context.Context, injector *faults.Injector) error {
	// However many operations a fault saw, some must follow it before the next.
	const breather = 200
	for n := 1; n <= r.Faults; n++ {
		due := max(r.Operations*int64(n)/int64(r.Faults), r.meter.Operations()+breather)
		if err := cluster.Await(ctx, "traffic", func() (bool, error) { return r.meter.Operations() >= due, nil }); err != nil {
			return err
		}
		began := r.meter.Now()
		report, err := injector.Next(ctx)
		fmt.Fprintf(r.log, "%8.3fs to %8.3fs %8d operations  fault %d: %s (%s)\n",
			began.Seconds(), r.meter.Now().Seconds(), r.meter.Operations(), n, report.Kind.Name, report.Detail)
		if err != nil {
			return err
		}
		r.tally.add(report)
	}
	return nil
}

// judge checks an event's history, unless the run has been cut short. It stores any history that
// has not passed. Storing them all would take gigabytes.
func (r *run) judge(ctx context.Context, e *history.Event) error {
	var result checker.Result
	if ctx.Err() == nil {
		result = checker.Check(e)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for feat, n := range result.Feats {
		r.tally.feats[feat] += n
	}
	if ctx.Err() == nil && len(result.Violations) == 0 {
		return nil
	}
	if err := r.history.Encode(e); err != nil || len(result.Violations) == 0 {
		return err
	}

	var all []byte
	errs := []error{fmt.Errorf("%d violations", len(result.Violations))}
	for i, v := range result.Violations {
		all = fmt.Appendln(all, v)
		if i < shownViolations {
			errs = append(errs, errors.New(v.String()))
		}
	}
	errs = append(errs, os.WriteFile(filepath.Join(r.dir, e.ID+".txt"), all, 0o600))
	if result.Visualization != nil {
		errs = append(errs, os.WriteFile(filepath.Join(r.dir, e.ID+".html"), result.Visualization, 0o600))
	}
	return errors.Join(errs...)
}
