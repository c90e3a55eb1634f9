package localdb

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// The contents of RedisOptions.Dir, beside any snapshot.
const (
	redisLockFile   = "redis.lock"
	redisLogFile    = "redis.log"
	redisPidFile    = "redis.pid"
	redisConfigFile = "redis.conf" // keeps the password off the command line
)

const oldestRedis = 7

var redisVersionPattern = regexp.MustCompile(`\bv=(\d+)\.\d+\.\d+`)

var redisProgram = program{
	title:    "Redis server",
	variable: "STOCKSHARD_REDIS_SERVER",
	names:    []string{"redis-server", "valkey-server"},
	dirs:     []string{"/usr/local/bin", "/opt/homebrew/bin", "/home/linuxbrew/.linuxbrew/bin"},
	accept: func(version string) error {
		match := redisVersionPattern.FindStringSubmatch(version)
		if match == nil {
			return fmt.Errorf("not a Redis server: its version is %q", strings.TrimSpace(version))
		}
		if major, _ := strconv.Atoi(match[1]); major < oldestRedis { // digits, by the pattern
			return fmt.Errorf("%s is too old: Redis %d or later is needed", match[0], oldestRedis)
		}
		return nil
	},
	cacheName: "redis",
	conda:     "redis-server",
	packages:  map[manager]string{apt: "redis-server", dnf: "redis", brew: "redis"},
}

// RedisOptions configure a Redis.
type RedisOptions struct {
	// Dir holds the server's files, and is created if need be.
	Dir string
	// Log receives progress meant for people. It may be nil.
	Log io.Writer
	// Flags are extra redis-server arguments, such as "--appendonly", "yes". Without
	// any, only the SAVE command writes to the disk.
	Flags []string
	// Password lets the nodes of a group share one. The default is random.
	Password string
}

// Redis is a running private Redis. It is safe for concurrent use.
type Redis struct {
	path, dir, password string
	flags               []string
	lock                *os.File
	port                int

	mu      sync.Mutex
	process *process
	ended   bool // process was ended on purpose, so its exit is no failure
	stopped bool
}

// StartRedis starts a Redis in opts.Dir, and returns once it answers. ctx bounds the
// start only: the server runs until Stop.
func StartRedis(ctx context.Context, opts RedisOptions) (*Redis, error) {
	if opts.Dir == "" {
		return nil, errors.New("the private Redis needs a folder")
	}
	dir, err := filepath.Abs(opts.Dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the folder for Redis: %w", err)
	}
	patience, cancel := context.WithTimeoutCause(ctx, lockPatience,
		fmt.Errorf("%s is in use by another private Redis: stop that one, or choose another folder", dir))
	defer cancel()
	lock, err := awaitLock(patience, filepath.Join(dir, redisLockFile))
	if err != nil {
		return nil, err
	}
	r := &Redis{dir: dir, password: cmp.Or(opts.Password, rand.Text()), flags: opts.Flags, lock: lock}
	if err := r.start(ctx, cmp.Or(opts.Log, io.Discard)); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return r, nil
}

func (r *Redis) start(ctx context.Context, log io.Writer) error {
	exe, err := redisProgram.find(ctx, log)
	if err != nil {
		return err
	}
	r.path = exe.path
	config := fmt.Sprintf("requirepass %[1]q\nmasterauth %[1]q\nsave \"\"\n", r.password)
	if err := os.WriteFile(r.file(redisConfigFile), []byte(config), 0o600); err != nil {
		return err
	}
	fmt.Fprintf(log, "Starting Redis (%s) in %s\n", r.path, r.dir)
	for range portAttempts {
		if r.port, err = freePort(); err != nil {
			return err
		}
		if err = r.launch(ctx); err == nil || !inUse(r.Addr()) {
			break
		}
	}
	return err
}

// Addr returns the server's host and port.
func (r *Redis) Addr() string { return net.JoinHostPort(loopback, strconv.Itoa(r.port)) }

// URL returns the server's address with its password.
func (r *Redis) URL() string {
	return (&url.URL{Scheme: "redis", User: url.UserPassword("", r.password), Host: r.Addr()}).String()
}

// Stop shuts the server down and releases its folder. It reports a server that had
// died by itself. Further calls do nothing.
func (r *Redis) Stop() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped {
		return nil
	}
	r.stopped = true
	var err error
	if !r.ended && r.process.exited() {
		err = r.failure("exited unexpectedly", r.process.status())
	}
	return errors.Join(err, r.shutDown(), r.lock.Close())
}

// Kill ends the server with SIGKILL, as a crash would, and waits until it is gone.
func (r *Redis) Kill() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ended = true
	r.process.kill()
}

// Restart starts the server again at the same address, from its last snapshot if it
// has one. It first shuts it down if it is running.
func (r *Redis) Restart(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped {
		return errors.New("cannot restart the private Redis after Stop")
	}
	if err := r.shutDown(); err != nil {
		return err
	}
	return r.launch(ctx)
}

func (r *Redis) shutDown() error {
	r.ended = true
	if r.process.exited() {
		return nil
	}
	r.process.terminate()
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	if err := r.process.wait(ctx); err != nil {
		return r.failure("did not shut down cleanly", err)
	}
	return nil
}

// launch runs the server until it is ready. On failure, nothing is left running.
func (r *Redis) launch(ctx context.Context) error {
	if err := os.RemoveAll(r.file(redisPidFile)); err != nil {
		return err
	}
	log, err := os.Create(r.file(redisLogFile))
	if err != nil {
		return err
	}
	defer log.Close()
	fixed := []string{"--bind", loopback, "--port", strconv.Itoa(r.port), "--pidfile", redisPidFile, "--daemonize", "no"}
	cmd := exec.Command(r.path, slices.Concat([]string{r.file(redisConfigFile)}, r.flags, fixed)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = r.dir, log, log, []*os.File{r.lock}
	cmd.Env = append(os.Environ(), "LC_ALL=C") // it won't start in a locale that isn't installed
	p, err := spawn(cmd)
	if err != nil {
		return err
	}
	if err := r.awaitReady(ctx, p); err != nil {
		p.kill()
		return r.failure("did not start", err)
	}
	r.process, r.ended = p, false
	return nil
}

func (r *Redis) awaitReady(ctx context.Context, p *process) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for !r.answers() {
		select {
		case <-p.done:
			return p.status()
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollInterval):
		}
	}
	return nil
}

// answers reports whether the server has loaded its data and takes the password.
func (r *Redis) answers() bool {
	// Until it has written this file, the port may be someone else's.
	if _, err := os.Stat(r.file(redisPidFile)); err != nil {
		return false
	}
	conn, err := net.DialTimeout("tcp", r.Addr(), time.Second)
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Second)) // any failure shows in the read
	fmt.Fprintf(conn, "AUTH %q\r\nPING\r\n", r.password)
	replies := bufio.NewScanner(conn)
	replies.Scan() // AUTH's; if that failed, so does PING
	return replies.Scan() && replies.Text() == "+PONG"
}

func (r *Redis) file(name string) string { return filepath.Join(r.dir, name) }

func (r *Redis) failure(what string, cause error) error {
	log, _ := os.ReadFile(r.file(redisLogFile)) // without it, the cause must do
	return fmt.Errorf("%s %s: %w%s", r.path, what, cause, tail(string(log)))
}
