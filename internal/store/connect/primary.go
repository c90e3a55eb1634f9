package connect

import (
	"cmp"
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/go-sql-driver/mysql"
)

// A failover moves the DSN's address to another server, and open connections know nothing of
// it. Two things keep a replica's pools on the primary:
//
//   - Each read and each COMMIT first checks that its server takes writes. If it doesn't, the
//     connection is closed, so the next one goes to wherever the address leads now.
//   - Each new connection asks which server it has reached. If that is a new primary, all the
//     connections to the old one are closed at once, including any that wait for its answer.
//     The health check opens a new connection every few seconds, so this happens even if the
//     old primary has vanished without a word.

// readOnlyLasts is how long no connection is attempted after one has found a read-only server.
// Otherwise every failing call would cost the server a login.
const readOnlyLasts = 100 * time.Millisecond

var errPrimaryMoving = errors.New("each new connection reaches another server: the DSN must lead to one primary")

// A primary records which server a replica's pools are connected to.
type primary struct {
	mu         sync.Mutex
	current    *term
	moves      int64
	readOnlyAt time.Time
	onMove     func()
}

// A term is the time for which one server is the primary. Connections end with the term
// in which they were opened.
type term struct {
	server string          // empty until the first connection
	ctx    context.Context // It is a signal, not a call's context.
	end    context.CancelFunc
}

func newPrimary() *primary { return &primary{current: newTerm(""), onMove: func() {}} }

func newTerm(server string) *term {
	ctx, end := context.WithCancel(context.Background())
	return &term{server: server, ctx: ctx, end: end}
}

// OnFailover has f called whenever the pools move to another server. It must be set before they are used.
func (d Database) OnFailover(f func()) { d.primary.onMove = f }

// Failovers returns how often the pools have moved to another server.
func (d Database) Failovers() int64 {
	d.primary.mu.Lock()
	defer d.primary.mu.Unlock()
	return d.primary.moves
}

// connectToPrimary opens a connection that belongs to the current term.
func (d Database) connectToPrimary(ctx context.Context, session Session) (driverConn, error) {
	// A connection that finds a new primary ends the term, and so is closed with all the others. The
	// second try opens one in the new term.
	for range 2 {
		t, err := d.primary.term()
		if err != nil {
			return nil, err
		}
		conn, server, err := d.connectInTerm(ctx, session, t)
		if errors.Is(err, ErrReadOnly) {
			d.primary.foundReadOnly()
		}
		if err != nil {
			return nil, err
		}
		if d.primary.found(t, server) {
			return conn, nil
		}
		_ = conn.Close() // The end of the term has closed its socket already.
	}
	return nil, errPrimaryMoving
}

// connectInTerm opens a connection that is closed when t ends, even in mid-handshake. It
// returns the identity of the server that it has reached.
func (d Database) connectInTerm(ctx context.Context, session Session, t *term) (_ driverConn, server string, err error) {
	conn := &primaryConn{term: t, detach: func() bool { return false }}
	conn.driverConn, err = d.connect(ctx, session, func(cfg *mysql.Config) {
		boundIO(cfg)
		cfg.DialFunc = func(ctx context.Context, network, addr string) (net.Conn, error) {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(t.ctx, cancel)()
			socket, err := new(net.Dialer).DialContext(ctx, network, addr)
			if err == nil {
				conn.detach = context.AfterFunc(t.ctx, func() { socket.Close() })
			}
			return socket, err
		}
	})
	if err != nil {
		conn.detach()
		return nil, "", err
	}
	if server, err = conn.identifyServer(ctx); err != nil {
		_ = conn.Close() // err says more.
		return nil, "", err
	}
	return conn, server, nil
}

func (p *primary) term() (*term, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.readOnlyAt) < readOnlyLasts {
		return nil, ErrReadOnly
	}
	return p.current, nil
}

func (p *primary) foundReadOnly() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.readOnlyAt = time.Now()
}

// found notes that a connection of term t has reached a server that takes writes. It reports
// whether t goes on.
func (p *primary) found(t *term, server string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if t != p.current {
		return false
	}
	t.server = cmp.Or(t.server, server)
	if t.server == server {
		return true
	}
	t.end()
	p.current = newTerm(server)
	p.moves++
	p.onMove()
	return false
}
