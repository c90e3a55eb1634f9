package rig

import (
	"cmp"
	"context"
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/stockshard/stockshard/benchmarks/internal/driver"
	"github.com/stockshard/stockshard/benchmarks/internal/results"
)

const unknown = "unknown"

// Describe returns the hardware and the versions.
func (r *Rig) Describe(ctx context.Context) ([]results.Fact, error) {
	var (
		version                 string
		pool, flush, syncBinlog int64
	)
	err := r.db.QueryRowContext(ctx, "SELECT @@version, @@innodb_buffer_pool_size, @@innodb_flush_log_at_trx_commit, @@sync_binlog").
		Scan(&version, &pool, &flush, &syncBinlog)
	if err != nil {
		return nil, err
	}
	fsync, err := timeFsync(r.dir)
	if err != nil {
		return nil, err
	}
	return []results.Fact{
		{Name: "CPU", Value: fmt.Sprintf("%s; %d cores, shared by the driver, the servers and MySQL",
			procField("cpuinfo", "model name"), runtime.NumCPU())},
		{Name: "Memory", Value: memory()},
		{Name: "Disk", Value: fmt.Sprintf("median fsync %s, in %s", fsync.Round(time.Microsecond), r.opts.Parent)},
		{Name: "System", Value: runtime.GOOS + "/" + runtime.GOARCH},
		{Name: "MySQL", Value: fmt.Sprintf("%s; %d MiB buffer pool, innodb_flush_log_at_trx_commit=%d, sync_binlog=%d",
			version, pool>>20, flush, syncBinlog)},
		{Name: "stockshard", Value: buildOf(r.opts.Stockshard)},
		{Name: "ghz", Value: buildOf(r.opts.Ghz)},
	}, nil
}

// procField reads a "name: value" line of a file that only Linux has.
func procField(file, name string) string {
	text, _ := os.ReadFile("/proc/" + file)
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return unknown
}

func memory() string {
	var kib float64
	if _, err := fmt.Sscan(procField("meminfo", "MemTotal"), &kib); err != nil {
		return unknown
	}
	return fmt.Sprintf("%.1f GiB", kib/(1<<20))
}

func buildOf(program string) string {
	path, _ := exec.LookPath(program) // Start has found it
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return unknown
	}
	return cmp.Or(info.Main.Version, unknown) + ", built with " + info.GoVersion
}

// timeFsync measures what a commit costs on this disk. A time near zero shows that the
// folder is in memory.
func timeFsync(dir string) (time.Duration, error) {
	f, err := os.CreateTemp(dir, "fsync")
	if err != nil {
		return 0, err
	}
	defer os.Remove(f.Name())
	defer f.Close()
	times, page := make([]time.Duration, 51), make([]byte, 4096)
	for i := range times {
		start := time.Now()
		if _, err := f.Write(page); err != nil {
			return 0, err
		}
		if err := f.Sync(); err != nil {
			return 0, err
		}
		times[i] = time.Since(start)
	}
	return driver.Percentile(times, 50), nil
}
