package dbtest

import (
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/cli/localdb"
)

// A RedisAction is what a RedisProxy does with a request.
type RedisAction int

const (
	// RedisForward passes the request on, and its reply back.
	RedisForward RedisAction = iota
	// RedisDropReply lets Redis run the request, and closes the connection in place
	// of the reply.
	RedisDropReply
	// RedisSwallow never passes the request on, as a cut network would.
	RedisSwallow
	// RedisAnswerNil answers nil, without asking Redis.
	RedisAnswerNil
)

// A RedisProxy stands between a client and Redis on a loopback port.
type RedisProxy struct {
	url      url.URL
	server   string
	hook     func(request []byte) RedisAction
	sessions sync.WaitGroup
}

// NewRedisProxy starts a proxy that asks hook about each piece that a client sends. A
// short request is one piece. Clients must have closed by the time that t ends.
func NewRedisProxy(t testing.TB, server *localdb.Redis, hook func(request []byte) RedisAction) *RedisProxy {
	t.Helper()
	u, err := url.Parse(server.URL())
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	u.Host = listener.Addr().String()
	p := &RedisProxy{url: *u, server: server.Addr(), hook: hook}
	p.sessions.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			p.sessions.Go(func() { p.serve(client) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		p.sessions.Wait()
	})
	return p
}

// URL returns the proxy's address, with Redis's password.
func (p *RedisProxy) URL() string { return p.url.String() }

func (p *RedisProxy) serve(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", p.server)
	if err != nil {
		return
	}
	defer server.Close()

	var dropReply atomic.Bool
	p.sessions.Go(func() {
		defer client.Close()
		eachPiece(server, func(reply []byte) bool { return !dropReply.Load() && sent(client, reply) })
	})
	eachPiece(client, func(request []byte) bool {
		switch p.hook(request) {
		case RedisSwallow:
			return true
		case RedisAnswerNil:
			return sent(client, []byte("_\r\n"))
		case RedisDropReply:
			dropReply.Store(true)
		case RedisForward:
		}
		return sent(server, request)
	})
}

// eachPiece reads until conn fails or handle returns false.
func eachPiece(conn net.Conn, handle func([]byte) bool) {
	buffer := make([]byte, 64<<10)
	for {
		if n, err := conn.Read(buffer); err != nil || !handle(buffer[:n]) {
			return
		}
	}
}

func sent(conn net.Conn, data []byte) bool {
	_, err := conn.Write(data)
	return err == nil
}
