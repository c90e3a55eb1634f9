package dbtest

import (
	"context"
	"net"
	"sync"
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

	mu       sync.Mutex
	rules    []*Rule // oldest first
	hook     func(Statement) Action
	sent     map[tag.Tag]int
	clock    time.Time     // zero for the server's own
	thawed   chan struct{} // nil unless frozen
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
		sessions: make(map[*session]struct{}), sent: make(map[tag.Tag]int),
	}
	go p.accept()
	return p, nil
}

// Close closes the port and every connection. It does not wait for a
// statement that is held.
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

// Intercept has hook decide what happens to each statement that no rule acts on; nil
// removes it. Connections call it concurrently. It is for the fault suite and the
// benchmarks, which have no test and must not record. Tests use a [Rule].
func (p *Proxy) Intercept(hook func(Statement) Action) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hook = hook
}

// Sent returns how many statements have had the tag.
func (p *Proxy) Sent(t tag.Tag) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.sent[t]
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
// a rule or Freeze is holding. New connections are still accepted.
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

// decide returns what to do with a query. It blocks for as long as the query is held.
func (p *Proxy) decide(query string) Action {
	s := parseStatement(query)

	var acting *Rule
	p.mu.Lock()
	p.sent[s.Tag]++
	for _, r := range p.rules {
		if r.act == nil {
			r.offer(s)
		} else if acting == nil && r.offer(s) {
			acting = r
		}
	}
	hook := p.hook
	p.mu.Unlock()

	switch {
	case acting != nil:
		return acting.act(acting)
	case hook != nil:
		return hook(s)
	default:
		return Forward
	}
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
