//go:build unix

package main

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"syscall"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"

	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
)

const webhookSecret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"

// A receiver is a webhook that fails every tenth delivery.
type receiver struct {
	t *testing.T

	mu       sync.Mutex
	calls    int
	ids      map[string]string   // the change of each message's id
	kinds    map[string][]string // by reservation, without repeats
	onChange func(changes int)
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return // The relay was killed.
	}
	verifier, _ := standardwebhooks.NewWebhook(webhookSecret)
	assert.NoError(r.t, verifier.Verify(body, req.Header))
	var m struct {
		Type string
		Data struct {
			Reservation struct {
				ID string `json:"reservation_id"`
			}
		}
	}
	assert.NoError(r.t, json.Unmarshal(body, &m))

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.calls++; r.calls%10 == 0 {
		http.Redirect(w, req, "/login", http.StatusFound)
		return
	}
	id, order := req.Header.Get("Webhook-Id"), m.Data.Reservation.ID
	if change, repeated := r.ids[id]; repeated {
		assert.Equal(r.t, change, order+m.Type)
		return
	}
	r.ids[id], r.kinds[order] = order+m.Type, append(r.kinds[order], m.Type)
	r.onChange(len(r.ids))
}

func TestTheRelayDeliversEveryChangeInOrderThoughBothSidesAreKilled(t *testing.T) {
	t.Parallel()
	sh := newShell(t).with("STOCKSHARD_DSN="+dbtest.New(t), "STOCKSHARD_HTTP_LISTEN=", secretVariable+"="+webhookSecret)
	sh.ok("migrate")
	serve := sh.start("serve --listen 127.0.0.1:0")
	addr := serve.await(`(127\.0\.0\.1:\d+)`)[0]
	sh = sh.with("STOCKSHARD_SERVER=" + addr)
	sh.reading("{event_id: e, tickets: [{ticket_id: t, capacity: 100}]}").ok("apply -")
	want := make(map[string][]string)
	sell := func(from, to int) {
		for i := from; i < to; i++ {
			id := strconv.Itoa(i)
			sh.ok("reserve e " + id + " ann t")
			sh.ok("confirm e " + id)
			want[id] = []string{"reservation.reserved", "reservation.confirmed"}
		}
	}
	sell(0, 12)

	midPage, killed, done := make(chan struct{}), make(chan struct{}), make(chan struct{})
	hook := &receiver{t: t, ids: make(map[string]string), kinds: make(map[string][]string), onChange: func(changes int) {
		switch changes {
		case 7:
			close(midPage)
			<-killed
		case 32:
			close(done)
		}
	}}
	site := httptest.NewServer(hook)
	t.Cleanup(site.Close)
	relay := sh.start("relay --consumer crm", site.URL)
	harness.Receive(t, midPage)
	relay.stop(syscall.SIGKILL)
	close(killed)

	serve.stop(syscall.SIGKILL)
	relay = sh.start("relay --consumer crm", site.URL)
	relay.await("could not pull changes")
	sh.start("serve --listen " + addr).await(addr)
	sell(12, 16)
	harness.Receive(t, done)
	sh.await("consumers", `crm +0s`)
	assert.Zero(t, relay.stop(syscall.SIGTERM), relay.output())
	site.Close()
	assert.Equal(t, want, hook.kinds)

	sh.ok("consumers remove crm")
	assert.Equal(t, "No consumers.\n", sh.ok("consumers"))
}

func TestTheRelayNamesBadInput(t *testing.T) {
	t.Parallel()
	sh, addr := newService(t, dbtest.New(t))
	hook := " http://" + addr
	assert.Contains(t, sh.fails(exitFailure, "relay --consumer crm"+hook), secretVariable)
	assert.Contains(t, sh.with(secretVariable+"=c2hvcnQ=").fails(exitFailure, "relay --consumer crm"+hook), "at least 24 bytes")
	sh = sh.with(secretVariable + "=" + webhookSecret)
	assert.Contains(t, sh.fails(exitFailure, "relay --consumer crm "+addr), "must begin with https://")
	assert.Contains(t, sh.fails(exitFailure, "relay --consumer a/b"+hook), "consumer")
}
