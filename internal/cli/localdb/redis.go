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
	sources: []source{
		{folder: "redis", server: "bin/redis-server", conda: "redis-server"},
		// Debian's redis-server is only a link to a program in redis-tools.
		{folder: "redis-deb", server: "usr/bin/redis-server", debs: []string{"redis-server", "redis-tools"}},
	},
	commands: []string{"sudo apt-get install redis-server", "sudo dnf install redis", "brew install redis"},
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
	daemon
	path, dir, password string
	flags               []string
	lock                *os.File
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
	return r.begin(ctx, r)
}

// URL returns the server's address with its password.
func (r *Redis) URL() string {
	return (&url.URL{Scheme: "redis", User: url.UserPassword("", r.password), Host: r.Addr()}).String()
}

func (r *Redis) release() error { return r.lock.Close() }

func (r *Redis) spawn() (*process, error) {
	if err := os.RemoveAll(r.file(redisPidFile)); err != nil {
		return nil, err
	}
	log, err := os.Create(r.file(redisLogFile))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	fixed := []string{"--bind", loopback, "--port", strconv.Itoa(r.port), "--pidfile", redisPidFile, "--daemonize", "no"}
	cmd := exec.Command(r.path, slices.Concat([]string{r.file(redisConfigFile)}, r.flags, fixed)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = r.dir, log, log, []*os.File{r.lock}
	cmd.Env = append(os.Environ(), "LC_ALL=C") // it won't start in a locale that isn't installed
	return spawn(cmd)
}

func (r *Redis) ready(context.Context) (bool, error) { return r.answers(), nil }

// answers reports whether the server has loaded its data and takes the password.
func (r *Redis) answers() bool {
	// Until it has written this file, the port may be someone else's.
	if !exists(r.file(redisPidFile)) {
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
	replies.Scan() // skips the reply to AUTH: if that failed, PING fails too
	return replies.Scan() && replies.Text() == "+PONG"
}

func (r *Redis) file(name string) string { return filepath.Join(r.dir, name) }

func (r *Redis) failure(what string, cause error) error {
	log, _ := os.ReadFile(r.file(redisLogFile)) // if the log is unreadable, the cause alone is reported
	return fmt.Errorf("%s %s: %w%s", r.path, what, cause, tail(string(log)))
}
