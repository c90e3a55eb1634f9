//go:build unix

package main

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stockshard/stockshard/internal/test/certtest"
	"github.com/stockshard/stockshard/internal/test/dbtest"
)

func TestServeAndCallWithCredentials(t *testing.T) {
	t.Parallel()
	const token = "s3cret-of-an-admin"
	ca := certtest.NewCA(t)
	own, desk := ca.Issue("server", "stock.example"), ca.Issue("desk")
	sh := newShell(t).with("STOCKSHARD_DSN=" + dbtest.New(t))
	sh.ok("migrate")
	serve := sh.start("serve --listen 127.0.0.1:0 --http-listen= --log-level debug", "--tls-cert", own.CertFile, "--tls-key", own.KeyFile,
		"--tls-client-ca", ca.CertFile, "--tokens-file", certtest.File(t, "ops admin "+token+"\ndesk reader cert:desk\n"))
	plain := newShell(t).with("STOCKSHARD_SERVER=" + serve.await(`grpc=(\S+)`)[0])
	trusting := plain.with("STOCKSHARD_SERVER_CA=" + ca.CertFile)
	reader := trusting.with("STOCKSHARD_CLIENT_CERT="+desk.CertFile, "STOCKSHARD_CLIENT_KEY="+desk.KeyFile)
	admin := reader.with("STOCKSHARD_TOKEN=" + token)

	reader.ok("status")
	reader.ok("status --server-name stock.example")
	admin.ok("apply ../../examples/events/concert.yaml --actor root")
	assert.Contains(t, reader.with("STOCKSHARD_TOKEN=wrong", "STOCKSHARD_TOKEN_FILE="+certtest.File(t, token+"\r\n")).ok("history concert"),
		"root (ops at 127.0.0.1)")

	for _, c := range []struct {
		result
		want string
	}{
		{plain.run("status"), "--server-ca"},
		{plain.run("status --tls"), "certificate"},
		{trusting.run("status"), "--client-cert"},
		{reader.run("status --server-name other.example"), "not other.example"},
		{reader.run("pause concert"), `PERMISSION_DENIED: service "desk" has the role reader`},
		{reader.with("STOCKSHARD_TOKEN=s3cret").run("status"), "STOCKSHARD_TOKEN"},
		{reader.run("status --token-file", token), "--token-file must name a file"},
		{reader.run("status --token-file", certtest.File(t, "ops admin "+token)), "one token"},
		{reader.run("status --token=" + token), "unknown flag --token"},
		{reader.run("status --token " + token), "unknown flag --token"},
		{reader.run("status --server-ca", own.KeyFile), "no PEM certificate"},
		{trusting.run("status --client-cert", desk.CertFile), "give both"},
		{admin.run("status concert " + token), "unexpected argument"},
	} {
		assert.NotZero(t, c.code, c.want)
		assert.Contains(t, c.stderr, c.want)
		assert.NotContains(t, c.stdout+c.stderr, "s3cret")
	}
	assert.Zero(t, serve.stop(syscall.SIGTERM))
	assert.NotContains(t, serve.output(), "s3cret")
}

// The database hangs up, so none of these gets as far as listening.
func TestServeRefusesToBeLeftOpen(t *testing.T) {
	t.Parallel()
	sh := newShell(t).with("STOCKSHARD_DSN=user@tcp(" + deadAddr(t) + ")/db")
	assert.Contains(t, sh.fails(exitFailure, "serve --listen :0"), "--insecure")
	assert.Contains(t, sh.fails(exitFailure, "serve --listen :0 --insecure"), "connect to the database")
	assert.Contains(t, sh.fails(exitUsage, "serve --token-file tokens"), "--tokens-file")
	assert.Contains(t, sh.fails(exitUsage, "serve --tls"), "--tls-cert")
	assert.Contains(t, sh.fails(exitUsage, "serve --tokens-file="), "--tokens-file is empty")
}

func TestDevLoadsItsSampleBehindTokens(t *testing.T) {
	t.Parallel()
	const token = "s3cret-of-a-reader"
	dev := newShell(t).start("dev --listen 127.0.0.1:0 --http-listen= --data-dir", t.TempDir(), "--tokens-file",
		certtest.File(t, "web reader "+token))
	sh := newShell(t).with("STOCKSHARD_SERVER=" + dev.await(`status concert --server (\S+)\n`)[0])
	assert.Contains(t, sh.fails(exitFailure, "status"), "UNAUTHENTICATED")
	assert.Contains(t, sh.with("STOCKSHARD_TOKEN="+token).ok("status"), "concert")
	assert.Zero(t, dev.stop(syscall.SIGTERM), dev.output())
}
