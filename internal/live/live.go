// Package live serves the read-only page on which people watch a sale.
//
// It reads the database only while somebody looks, and all viewers and scrapers
// share what it reads.
package live

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/time/rate"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/metrics"
	"github.com/stockshard/stockshard/internal/store"
)

const (
	// These are just under the intervals at which the page polls, so that each of its requests
	// finds new figures.
	overviewInterval = 1500 * time.Millisecond
	rowsInterval     = 750 * time.Millisecond
	// rowReadsPerSecond bounds the reads of stock rows, for the viewers of all events together.
	rowReadsPerSecond = 4
	maxWatchedEvents  = 64

	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)

//go:embed page
var page embed.FS

var errNotListed = errors.New("the event is not among those listed")

// Replica is the state of one replica. Its counts run from its start, and the page
// turns them into rates.
type Replica struct {
	Name       string    `json:"name"`
	StartTime  time.Time `json:"start_time"`
	Uptime     float64   `json:"uptime"` // in seconds
	DatabaseUp bool      `json:"database_up"`
	Overloaded bool      `json:"overloaded"`
	InFlight   int       `json:"in_flight"`

	Sold    float64 `json:"sold"`
	Calls   float64 `json:"calls"`
	Refused float64 `json:"refused"`
	Stale   float64 `json:"stale"`

	OrdersInFlight int              `json:"orders_in_flight"`
	LockWaits      float64          `json:"lock_waits"` // those that timed out
	Orders         uint64           `json:"orders"`
	OrderSeconds   []metrics.Bucket `json:"order_seconds"`
}

// A View is the page and its data. It is safe for concurrent use.
type View struct {
	store   *store.Store
	replica func() Replica

	overview *cache[*overview]
	// Only the overview's load touches these.
	settings map[string]*event.Event
	moves    map[stockKey]move

	lags     *cache[map[string]time.Duration]
	rows     *otter.Cache[string, *cache[[]byte]]
	rowReads *rate.Limiter

	life context.Context // Reads outlive the viewers who began them.
	stop context.CancelFunc
}

// New returns a view of a database, and of the replica that the function describes.
func New(s *store.Store, replica func() Replica) *View {
	v := &View{
		store: s, replica: replica, settings: make(map[string]*event.Event),
		rows:     otter.Must(&otter.Options[string, *cache[[]byte]]{MaximumSize: maxWatchedEvents}),
		rowReads: rate.NewLimiter(rowReadsPerSecond, rowReadsPerSecond),
	}
	v.overview = &cache[*overview]{interval: overviewInterval, load: v.readOverview}
	v.lags = &cache[map[string]time.Duration]{interval: overviewInterval, load: s.ConsumerLags}
	v.life, v.stop = context.WithCancel(context.Background())
	return v
}

// Close abandons any read that is running.
func (v *View) Close() { v.stop() }

// Handler serves the page at /, and what it loads beside it.
func (v *View) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", file("index.html", "text/html; charset=utf-8"))
	mux.HandleFunc("GET /live/page.css", file("page.css", "text/css; charset=utf-8"))
	for _, name := range []string{"page.js", "common.js", "replica.js", "events.js", "resources.js", "pictures.js"} {
		mux.HandleFunc("GET /live/"+name, file(name, "text/javascript; charset=utf-8"))
	}
	mux.HandleFunc("GET /live/icon.svg", file("icon.svg", "image/svg+xml"))
	mux.HandleFunc("GET /live/replica", data(func(*http.Request) ([]byte, error) { return json.Marshal(v.replica()) }))
	mux.HandleFunc("GET /live/events", data(v.serveEvents))
	mux.HandleFunc("GET /live/rows", data(v.serveRows))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

func (v *View) serveEvents(r *http.Request) ([]byte, error) {
	o, err := v.overview.get(r.Context(), v.life)
	if err != nil {
		return nil, err
	}
	return o.json, nil
}

func (v *View) serveRows(r *http.Request) ([]byte, error) {
	_, e, err := v.listedEvent(r.Context(), r.URL.Query().Get("event"))
	if err != nil {
		return nil, err
	}
	id := e.ID
	rows, _ := v.rows.SetIfAbsent(id, &cache[[]byte]{
		interval: rowsInterval, allow: v.rowReads.Allow,
		load: func(ctx context.Context) ([]byte, error) { return v.readRows(ctx, id) },
	})
	return rows.get(r.Context(), v.life)
}

func file(name, contentType string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		// The type is set here, because the system's table of types may be wrong about scripts.
		w.Header().Set("Content-Type", contentType)
		http.ServeFileFS(w, r, page, "page/"+name)
	}
}

// data serves JSON. No error's text gets out, since it may quote SQL.
func data(read func(*http.Request) ([]byte, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch body, err := read(r); {
		case errors.Is(err, errBusy):
			w.WriteHeader(http.StatusAccepted)
		case errors.Is(err, errNotListed):
			http.Error(w, errNotListed.Error(), http.StatusNotFound)
		case err != nil:
			http.Error(w, "the database could not be read", http.StatusServiceUnavailable)
		default:
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(body) // This fails only if the viewer has gone.
		}
	}
}
