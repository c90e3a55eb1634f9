package dbtest

import (
	"context"
	"net"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/store/tag"
)

// An Action is what a Proxy does with a query.
type Action int

const (
	// Forward passes the query on, and its reply back.
	Forward Action = iota
	// DropReply lets the server run all of the query, and then closes the
	// connection without the reply.
	DropReply
	// DropQuery closes the connection. The server never sees the query.
	DropQuery
)

// A Proxy stands between go-sql-driver and MySQL on a loopback port, so that
// the code under test needs no seams. It is safe for concurrent use.
type Proxy struct {
	server   *mysql.Config
	vitess   bool
	listener net.Listener
	accepted chan struct{} // closed when the last connection has been accepted
	queries  atomic.Int64

	mu       sync.Mutex
	hook     func(query string) Action
	overlook *regexp.Regexp // nil if the hook sees every COMMIT
	clock    time.Time      // zero for the server's own
	thawed   chan struct{}  // nil unless frozen
	sessions map[*session]struct{}
}

// NewProxy starts a proxy to dsn, which is closed when t ends.
func NewProxy(t testing.TB, dsn string) *Proxy {
	t.Helper()
	p, err := StartProxy(dsn)
	require.NoError(t, err)
	t.Cleanup(p.Close)
	return p
}

// StartProxy is NewProxy for programs, which call Close themselves.
func StartProxy(dsn string) (*Proxy, error) {
	server, err := mysql.ParseDSN(dsn)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{
		server:   server,
		vitess:   onVitess(),
		listener: listener,
		accepted: make(chan struct{}),
		sessions: make(map[*session]struct{}),
	}
	go p.accept()
	return p, nil
}

// Close closes the port and every connection. It does not wait for a hook that
// is blocked.
func (p *Proxy) Close() {
	p.listener.Close()
	<-p.accepted
	p.DropConnections()
}

// DSN returns the original DSN, pointed at the proxy. TLS and compression are
// off, as they would hide the queries.
func (p *Proxy) DSN() string {
	cfg := p.server.Clone()
	cfg.Net, cfg.Addr = "tcp", p.listener.Addr().String()
	cfg.TLS, cfg.TLSConfig = nil, ""
	_ = cfg.Apply(mysql.EnableCompression(false)) // cannot fail
	return cfg.FormatDSN()
}

// Queries returns how many text queries clients have sent. Several statements
// in one packet count once; pings and prepared statements do not count.
func (p *Proxy) Queries() int64 { return p.queries.Load() }

// Intercept has hook decide the fate of each text query from now on; nil
// removes it. Connections call it concurrently. While it blocks, the query is
// in flight: it is still delivered if its sender has given up by then.
// [Proxy.OverlookCommits] keeps some queries from it.
func (p *Proxy) Intercept(hook func(query string) Action) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hook = hook
}

// OverlookCommits forwards, unseen by the hook, the COMMIT of each transaction that has
// sent a query that matches. A hook can't tell one COMMIT from another by its text.
func (p *Proxy) OverlookCommits(after *regexp.Regexp) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.overlook = after
}

// SetClock stops the database's clock at now, to the microsecond, for every
// statement that passes from here on. It governs NOW and UTC_TIMESTAMP, but
// not SYSDATE. MySQL takes times from 1970 to January 2038, and fails every
// statement under any other. The zero time restores the real clock.
func (p *Proxy) SetClock(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clock = now
}

// Advance moves the clock by d, first stopping it at the present if it runs.
func (p *Proxy) Advance(d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.clock.IsZero() {
		p.clock = time.Now()
	}
	p.clock = p.clock.Add(d)
}

// Freeze holds back everything in both directions, even the closing of a
// connection, until Thaw. New connections are accepted, and hang.
func (p *Proxy) Freeze() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.thawed == nil {
		p.thawed = make(chan struct{})
	}
}

// Thaw delivers what Freeze held back.
func (p *Proxy) Thaw() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.thawed != nil {
		close(p.thawed)
		p.thawed = nil
	}
}

// DropConnections closes both ends of every connection, and discards whatever
// a hook or Freeze is holding. New connections are still accepted.
func (p *Proxy) DropConnections() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for s := range p.sessions {
		s.close()
	}
}

func (p *Proxy) accept() {
	defer close(p.accepted)
	for {
		client, err := p.listener.Accept()
		if err != nil {
			p.listener.Close() // clients are refused, rather than left to hang
			return
		}
		s := newSession(p, client)
		p.mu.Lock()
		p.sessions[s] = struct{}{}
		p.mu.Unlock()
		go func() {
			s.run()
			p.mu.Lock()
			defer p.mu.Unlock()
			delete(p.sessions, s)
		}()
	}
}

func (p *Proxy) decide(s *session, query []byte) Action {
	p.queries.Add(1)
	_, text := tag.Cut(string(query))
	query = []byte(text)
	p.mu.Lock()
	hook, overlook := p.hook, p.overlook
	p.mu.Unlock()
	unseen := s.overlooked && string(query) == "COMMIT"
	if string(query) == "COMMIT" || string(query) == "ROLLBACK" {
		s.overlooked = false
	} else if overlook != nil && overlook.Match(query) {
		s.overlooked = true
	}
	if hook == nil || unseen {
		return Forward
	}
	return hook(string(query))
}

func (p *Proxy) now() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.clock
}

// awaitThaw returns once the proxy is not frozen, or with an error when ctx ends.
func (p *Proxy) awaitThaw(ctx context.Context) error {
	p.mu.Lock()
	thawed := p.thawed
	p.mu.Unlock()
	if thawed != nil {
		select {
		case <-thawed:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
