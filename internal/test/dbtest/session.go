package dbtest

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// A session relays one connection. A client sends a command only when it has
// the whole of the previous reply, so whatever the server says next answers
// that command, and replies need no parsing.
type session struct {
	proxy  *Proxy
	ctx    context.Context // ends with the session
	cancel context.CancelFunc
	client net.Conn
	server net.Conn

	clock      time.Time   // what the server was last told
	divertNext atomic.Bool // the next reply is to a statement of ours
	diverted   chan packet
	muted      atomic.Bool // replies are discarded
}

func newSession(p *Proxy, client net.Conn) *session {
	ctx, cancel := context.WithCancel(context.Background())
	return &session{proxy: p, ctx: ctx, cancel: cancel, client: client, diverted: make(chan packet, 1)}
}

func (s *session) close() {
	s.cancel()
	s.client.Close()
}

// run relays until either side fails. Errors need no report: the client sees
// its connection close, as it would without a proxy.
func (s *session) run() {
	defer s.close()
	if s.proxy.awaitThaw(s.ctx) != nil {
		return
	}
	var err error
	if s.server, err = new(net.Dialer).DialContext(s.ctx, s.proxy.server.Net, s.proxy.server.Addr); err != nil {
		return
	}
	context.AfterFunc(s.ctx, func() { s.server.Close() })

	var wg sync.WaitGroup
	for _, relay := range []func() error{s.relayCommands, s.relayReplies} {
		wg.Go(func() {
			_ = relay()
			_ = s.proxy.awaitThaw(s.ctx)
			s.close()
		})
	}
	wg.Wait()
}

func (s *session) relayCommands() error {
	client := bufio.NewReader(s.client)
	for {
		p, err := readPacket(client)
		if err != nil {
			return err
		}
		action := Forward
		if p.is(comQuery) {
			action = s.proxy.decide(string(p.payload[1:]))
		}
		if action == DropQuery {
			return nil
		}
		if err := s.proxy.awaitThaw(s.ctx); err != nil {
			return err
		}
		if s.proxy.vitess {
			p = spellOutClock(p, s.proxy.now())
		} else if p.is(comQuery) || p.is(comStmtExecute) {
			ok, err := s.syncClock()
			if err != nil {
				return err
			}
			if !ok {
				continue
			}
		}
		if action == DropReply {
			return s.sendUnanswered(p)
		}
		if err := p.write(s.server); err != nil {
			return err
		}
	}
}

// sendUnanswered follows p with a request to hang up, which the server reads
// only when it has finished with p, however many statements that holds.
func (s *session) sendUnanswered(p packet) error {
	s.muted.Store(true)
	if err := p.write(s.server); err != nil {
		return err
	}
	if err := newCommand(comQuit, "").write(s.server); err != nil {
		return err
	}
	<-s.ctx.Done()
	return nil
}

// syncClock tells the server the time, if that has changed. If the server
// refuses, its error has answered the client's command, and ok is false.
func (s *session) syncClock() (ok bool, err error) {
	now := s.proxy.now()
	if now.Equal(s.clock) {
		return true, nil
	}
	statement := "SET timestamp = DEFAULT"
	if !now.IsZero() {
		// The value passes through a double, which MySQL rounds and MariaDB
		// truncates. With an extra quarter of a microsecond, both get it right.
		statement = fmt.Sprintf("SET timestamp = %d.%06d25", now.Unix(), now.Nanosecond()/1000)
	}
	s.divertNext.Store(true)
	if err := newCommand(comQuery, statement).write(s.server); err != nil {
		return false, err
	}
	select {
	case reply := <-s.diverted:
		if reply.isError() {
			return false, reply.write(s.client)
		}
		s.clock = now
		return true, nil
	case <-s.ctx.Done():
		return false, s.ctx.Err()
	}
}

func (s *session) relayReplies() error {
	server, client := bufio.NewReader(s.server), bufio.NewWriter(s.client)
	for {
		p, err := readPacket(server)
		if err != nil {
			return err
		}
		if err := s.proxy.awaitThaw(s.ctx); err != nil {
			return err
		}
		if s.divertNext.Swap(false) {
			s.diverted <- p
			continue
		}
		if s.muted.Load() {
			continue
		}
		if err := p.write(client); err != nil {
			return err
		}
		if server.Buffered() == 0 { // one write for a result, not one for each row
			if err := client.Flush(); err != nil {
				return err
			}
		}
	}
}
