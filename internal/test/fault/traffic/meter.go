package traffic

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/test/fault/history"
)

// A Meter times and counts calls. It is safe for concurrent use.
type Meter struct {
	began time.Time

	mu          sync.Mutex
	inFlight    *sync.WaitGroup // calls that began since the last AwaitCalls
	counts      map[Kind]int64
	operations  int64
	answered    int64
	unavailable int64
	timedOut    int64
	forgotten   int64
	retrying    Retrying
	promotions  []time.Duration
}

// A Kind is what calls are counted by.
type Kind struct {
	RPC     history.RPC
	Outcome history.Outcome
}

// Retrying counts the calls that the client was free to retry. One is lost if it ends
// with an unknown outcome, or with no refusal from the service.
type Retrying struct {
	Answered, Lost int64
	LastLoss       string
}

// NewMeter starts the clock of a run.
func NewMeter() *Meter {
	return &Meter{began: time.Now(), inFlight: new(sync.WaitGroup), counts: make(map[Kind]int64)}
}

// Now returns the time since the run began.
func (m *Meter) Now() time.Duration { return time.Since(m.began) }

// begin notes the start of a call. end completes it with the call's error and timeout.
func (m *Meter) begin(call *history.Call) (end func(err error, timeout time.Duration)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	inFlight := m.inFlight
	inFlight.Add(1)
	call.Start = m.Now()
	return func(err error, timeout time.Duration) {
		call.End = m.Now()
		defer inFlight.Done()
		m.count(call, err, timeout)
	}
}

func (m *Meter) count(call *history.Call, err error, timeout time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.counts[Kind{call.RPC, call.Outcome}]++
	if call.Outcome != history.NotDone {
		m.operations++
	}
	if call.Outcome.Answered() {
		m.answered++
	}
	switch {
	case errors.Is(err, client.ErrDatabaseUnavailable):
		m.unavailable++
	case errors.Is(err, context.DeadlineExceeded) && timeout >= shortTimeout:
		m.timedOut++
	}
	switch {
	case !call.Retries:
	case call.Outcome.Answered(), errors.Is(err, client.ErrEventNotFound), errors.Is(err, client.ErrOverloaded):
		m.retrying.Answered++
	default:
		m.retrying.Lost++
		m.retrying.LastLoss = call.String() + ": " + call.Error
	}
}

func (m *Meter) countForgotten() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.forgotten++
}

func (m *Meter) notePromotion(at time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.promotions = append(m.promotions, at.Sub(m.began))
}

// AwaitCalls returns once the calls that are now in flight have ended.
func (m *Meter) AwaitCalls() {
	m.mu.Lock()
	inFlight := m.inFlight
	m.inFlight = new(sync.WaitGroup)
	m.mu.Unlock()
	inFlight.Wait()
}

func read[T any](m *Meter, field *T) T {
	m.mu.Lock()
	defer m.mu.Unlock()
	return *field
}

// Operations counts the calls that were answered, or whose outcome is unknown.
func (m *Meter) Operations() int64 { return read(m, &m.operations) }

// Answered counts the calls that got a result or a refusal.
func (m *Meter) Answered() int64 { return read(m, &m.answered) }

// Unavailable counts the calls that got DATABASE_UNAVAILABLE.
func (m *Meter) Unavailable() int64 { return read(m, &m.unavailable) }

// TimedOut counts the calls that waited a second or more in vain.
func (m *Meter) TimedOut() int64 { return read(m, &m.timedOut) }

// Forgotten counts the times that an accepted order was not found.
func (m *Meter) Forgotten() int64 { return read(m, &m.forgotten) }

// Promotions returns the times of the failovers so far. The caller must not change them.
func (m *Meter) Promotions() []time.Duration { return read(m, &m.promotions) }

// Retrying returns the counts so far.
func (m *Meter) Retrying() Retrying { return read(m, &m.retrying) }

// Counts returns how many calls there were of each kind.
func (m *Meter) Counts() map[Kind]int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.counts)
}
