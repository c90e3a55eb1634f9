//go:build unix

package standby

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
)

// An address forwards each connection to the server that it pointed to when the connection was made.
type address struct {
	listener net.Listener
	route    atomic.Pointer[route]
	running  sync.WaitGroup

	mu    sync.Mutex
	conns map[net.Conn]struct{} // nil once the address is closed
}

// A route is the way to one server.
type route struct {
	server string
	silent atomic.Bool
}

func listen() (*address, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	a := &address{listener: listener, conns: make(map[net.Conn]struct{})}
	a.route.Store(new(route))
	a.running.Go(a.accept)
	return a, nil
}

func (a *address) moveTo(server string) { a.route.Store(&route{server: server}) }

// silence makes the current route drop everything for good, even the closing of a connection.
func (a *address) silence() { a.route.Load().silent.Store(true) }

func (a *address) close() {
	a.listener.Close()
	a.mu.Lock()
	for conn := range a.conns {
		conn.Close()
	}
	a.conns = nil
	a.mu.Unlock()
	a.running.Wait()
}

func (a *address) accept() {
	for {
		client, err := a.listener.Accept()
		if err != nil {
			a.listener.Close() // clients are refused, rather than left to hang
			return
		}
		r := a.route.Load()
		a.running.Go(func() { a.forward(client, r) })
	}
}

// track notes conn, so that close will end it. It reports false if close has been called already.
func (a *address) track(conn net.Conn) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.conns != nil {
		a.conns[conn] = struct{}{}
	}
	return a.conns != nil
}

func (a *address) drop(conn net.Conn) {
	conn.Close()
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.conns, conn)
}

func (a *address) forward(client net.Conn, r *route) {
	defer a.drop(client)
	if !a.track(client) {
		return
	}
	if server, err := net.Dial("tcp", r.server); err == nil {
		a.relay(client, server, r)
	}
	if r.silent.Load() {
		_, _ = io.Copy(io.Discard, client) // ends when the client gives up
	}
}

// relay returns once the client has nothing more to send, or the server takes no more.
func (a *address) relay(client, server net.Conn, r *route) {
	defer a.drop(server)
	if !a.track(server) {
		return
	}
	a.running.Go(func() {
		r.carry(client, server)
		if !r.silent.Load() {
			client.Close()
		}
	})
	r.carry(server, client)
}

// carry copies until either connection fails, or the route falls silent.
func (r *route) carry(to, from net.Conn) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil || r.silent.Load() {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
