package stockshardtest

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"testing"

	"github.com/stockshard/stockshard/internal/cli/localdb"
)

// A sharedMySQL runs while any test uses it, so that its users need no TestMain to stop it.
type sharedMySQL struct {
	mu     sync.Mutex
	users  int
	dir    string
	server *localdb.Server
}

var private sharedMySQL

// use returns the server's DSN, which is good until the test ends.
func (m *sharedMySQL) use(t testing.TB) string {
	t.Helper()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.users == 0 {
		must(t, "start MySQL", m.start(t.Context(), t.Output()))
	}
	m.users++
	t.Cleanup(func() { must(t, "stop MySQL", m.release()) })
	return m.server.DSN("")
}

func (m *sharedMySQL) start(ctx context.Context, log io.Writer) (err error) {
	if m.dir, err = os.MkdirTemp("", "stockshardtest-"); err != nil {
		return err
	}
	if m.server, err = localdb.Start(ctx, localdb.Options{Dir: m.dir, Log: log}); err != nil {
		return errors.Join(err, os.RemoveAll(m.dir))
	}
	return nil
}

func (m *sharedMySQL) release() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.users--; m.users > 0 {
		return nil
	}
	return errors.Join(m.server.Stop(), os.RemoveAll(m.dir))
}
