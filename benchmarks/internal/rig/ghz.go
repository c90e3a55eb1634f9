package rig

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/stockshard/stockshard/benchmarks/ghz"
	"github.com/stockshard/stockshard/benchmarks/internal/driver"
)

// A Throughput sums up a run of calls in a closed loop.
type Throughput struct {
	Rate     float64 // successes a second
	P50, P99 time.Duration
	// Successes and Errors count all calls, also those of a warm-up.
	Successes, Errors int
	Shed              int // how many of the errors were OVERLOADED; ghz reports no reasons
}

// Ghz runs the scenario reserve.json against the sale's first server.
func (s *Sale) Ghz(ctx context.Context, callers int, length time.Duration) (Throughput, error) {
	scenario := filepath.Join(s.rig.dir, "reserve.json")
	if err := os.WriteFile(scenario, []byte(ghz.Reserve), 0o600); err != nil {
		return Throughput{}, err
	}
	text, err := output(command(ctx, nil, s.rig.opts.Ghz, "--config="+scenario, "--insecure", "--format=json",
		"--concurrency="+strconv.Itoa(callers), "--duration="+length.String(), s.Servers[0].addrs.GRPC))
	if err != nil {
		return Throughput{}, err
	}
	t, err := readGhzReport(text)
	s.book.ghzHeld += t.Successes
	s.book.ghzFailed += t.Errors
	return t, err
}

// readGhzReport computes the rate itself, because the rate that ghz reports includes errors.
func readGhzReport(text []byte) (t Throughput, err error) {
	var report struct {
		Count                  int
		Total                  time.Duration
		StatusCodeDistribution map[string]int
		LatencyDistribution    []struct {
			Percentage int
			Latency    time.Duration
		}
	}
	if err := json.Unmarshal(text, &report); err != nil {
		return t, fmt.Errorf("read the report of ghz: %w", err)
	}
	if report.Count == 0 {
		return t, errors.New("ghz made no call")
	}
	successes := report.StatusCodeDistribution["OK"]
	t = Throughput{
		Rate: float64(successes) / report.Total.Seconds(), Successes: successes, Errors: report.Count - successes,
		P50: driver.Never, P99: driver.Never,
	}
	for _, l := range report.LatencyDistribution {
		switch {
		case successes == 0:
		case l.Percentage == 50:
			t.P50 = l.Latency
		case l.Percentage == 99:
			t.P99 = l.Latency
		}
	}
	return t, nil
}
