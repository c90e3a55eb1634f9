//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/dbtest"
)

func TestHotDev(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	// The URL is for serve, and means nothing to dev.
	dev := newShell(t).with("STOCKSHARD_REDIS=redis://"+deadAddr(t)).
		start("dev --redis --listen 127.0.0.1:0 --http-listen= --data-dir", dir)
	sh := newShell(t).with("STOCKSHARD_SERVER=" + dev.await(`--server (\S+)\n`)[0])

	sh.await("status concert --rows",
		`general: 1000 left in 32 rows(.*\n){2}Hot share: 9000 more; Redis will accept 9000, has 0 to write, last drift \+0\n`)
	sh.await("audit concert", `HOT TICKET .*\ngeneral +9000 +9000 +0 +0\n`)
	assert.Regexp(t, `stockshard +share +ticket general: moved 9000 of 10000`, sh.ok("history concert"))

	text, err := os.ReadFile(filepath.Join(dir, "redis.pid"))
	require.NoError(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	require.NoError(t, err)
	assert.Zero(t, dev.stop(syscall.SIGINT), dev.output())
	require.ErrorIs(t, syscall.Kill(pid, 0), syscall.ESRCH, "Redis outlived dev")
}

func TestHotServe(t *testing.T) {
	t.Parallel()
	redis := dbtest.NewRedis(t)
	sh := newShell(t).with("STOCKSHARD_LISTEN=127.0.0.1:0", "STOCKSHARD_HTTP_LISTEN=", "STOCKSHARD_DSN="+dbtest.New(t))
	sh.ok("migrate")
	serve := sh.start("serve --log-level debug --redis", redis.URL())
	sh = sh.with("STOCKSHARD_SERVER=" + serve.await(`grpc=(127\.0\.0\.1:\d+)`)[0])
	sh.reading("{event_id: e, tickets: [{ticket_id: t, capacity: 10, hot: true}]}").ok("apply -")
	sh.await("status e --rows", "Redis will accept 9")

	redis.Kill()
	sh.await("history e", `share +ticket t: moved 9 from its hot share to its rows, because a replica could not use Redis`)
	password, _, _ := strings.Cut(strings.TrimPrefix(redis.URL(), "redis://:"), "@")
	assert.NotContains(t, serve.output(), password)

	for _, url := range []string{"redis://:s3cret%zz@" + redis.Addr(), "redis+sentinel://" + redis.Addr() + "?password=s3cret"} {
		for _, r := range []result{
			sh.run("serve --redis", url), sh.run("serve", url), sh.run("dev --redis", url), sh.run("dev", "--redis="+url),
			sh.with("STOCKSHARD_DEV_REDIS=" + url).run("dev"), sh.with("STOCKSHARD_REDIS=" + url).run("serve --help"),
		} {
			require.NotEmpty(t, r.stdout+r.stderr)
			assert.NotContains(t, r.stdout+r.stderr, "s3cret")
		}
	}
}
