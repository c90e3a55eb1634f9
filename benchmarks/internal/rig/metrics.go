package rig

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/stockshard/stockshard/benchmarks/internal/driver"
)

// direct is an HTTP client that ignores any proxy that the environment names.
var direct = &http.Client{Transport: &http.Transport{}, Timeout: patience}

// Metrics are a replica's series, each named with its labels.
type Metrics map[string]float64

// Metrics reads a replica's /metrics.
func (s *Server) Metrics(ctx context.Context) (Metrics, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.addrs.HTTP+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	resp, err := direct.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("read /metrics: %s", resp.Status)
	}
	text, err := io.ReadAll(resp.Body)
	return parseMetrics(string(text)), err
}

func parseMetrics(text string) Metrics {
	m := make(Metrics)
	for line := range strings.Lines(text) {
		if i := strings.LastIndexByte(line, ' '); i > 0 && line[0] != '#' {
			if value, err := strconv.ParseFloat(strings.TrimSpace(line[i:]), 64); err == nil {
				m[line[:i]] = value
			}
		}
	}
	return m
}

// Sum adds up the series of a metric that have a label, such as `le="1"`, or all of
// them if that is empty. With no such series it is NaN, which fails any check.
func (m Metrics) Sum(name, label string) float64 {
	sum, found := 0.0, false
	for series, value := range m {
		if base, labels, _ := strings.Cut(series, "{"); base == name && strings.Contains(labels, label) {
			sum, found = sum+value, true
		}
	}
	if !found {
		return math.NaN()
	}
	return sum
}

// runtimeSettings returns the environment variables that give another Go program the
// replica's runtime settings.
func (m Metrics) runtimeSettings() (env []string, err error) {
	for variable, name := range map[string]string{
		"GOGC": "go_gc_gogc_percent", "GOMEMLIMIT": "go_gc_gomemlimit_bytes", "GOMAXPROCS": "go_sched_gomaxprocs_threads",
	} {
		switch value, ok := m[name]; {
		case !ok:
			return nil, fmt.Errorf("stockshard doesn't report %s, so a rival can't be given its %s", name, variable)
		case value >= math.MaxInt64:
			env = append(env, variable+"=off")
		default:
			env = append(env, fmt.Sprintf("%s=%.0f", variable, value))
		}
	}
	return env, nil
}

// Vitals are samples of a replica's memory and goroutines, evenly spaced over a window.
type Vitals struct{ ResidentMiB, Goroutines []float64 }

// Watch samples a replica's vitals during w, and returns when w ends.
func (s *Server) Watch(ctx context.Context, w driver.Window) (Vitals, error) {
	const steps = 30
	var v Vitals
	for step := range time.Duration(steps) {
		if err := driver.SleepUntil(ctx, w.From.Add(w.Length()*(step+1)/steps)); err != nil {
			return v, err
		}
		m, err := s.Metrics(ctx)
		if err != nil {
			return v, err
		}
		v.ResidentMiB = append(v.ResidentMiB, m.Sum("process_resident_memory_bytes", "")/(1<<20))
		v.Goroutines = append(v.Goroutines, m.Sum("go_goroutines", ""))
	}
	return v, nil
}
