package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"sync"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// A ledger keeps the points and the feed's cursor in one file, and replaces the whole file at once,
// so that neither can get ahead of the other. With a database, use one transaction instead.
type ledger struct {
	path string

	mu   sync.Mutex
	book book
}

type book struct {
	Cursor   string           `json:"cursor"`
	Balances map[string]int64 `json:"balances"` // by user
	Awards   map[string]award `json:"awards"`   // by order
}

// An award is what an order had earned as of a version.
type award struct {
	Version int64 `json:"version"`
	Points  int64 `json:"points"`
}

func openLedger(path string) (*ledger, error) {
	l := &ledger{path: path, book: newBook()}
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &l.book)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the points in %s: %w", path, err)
	}
	return l, nil
}

// record takes a change from the feed, and moves the cursor past it.
func (l *ledger) record(cursor string, r *stockshardv1.Reservation) error {
	return l.update(func(b *book) {
		b.add(r)
		b.Cursor = cursor
	})
}

// forgetCursor keeps the points, but has the next start begin by catching up.
func (l *ledger) forgetCursor() error {
	return l.update(func(b *book) { b.Cursor = "" })
}

// replace drops all that was recorded, whatever its versions, for what another book says.
func (l *ledger) replace(other book) error {
	return l.update(func(b *book) { *b = other })
}

// update changes a copy of the book, which counts only once it is saved.
func (l *ledger) update(change func(*book)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	next := book{Cursor: l.book.Cursor, Balances: maps.Clone(l.book.Balances), Awards: maps.Clone(l.book.Awards)}
	change(&next)
	if err := next.save(l.path); err != nil {
		return fmt.Errorf("save the points: %w", err)
	}
	l.book = next
	return nil
}

func newBook() book {
	return book{Balances: map[string]int64{}, Awards: map[string]award{}}
}

// add sets an order's award to what the order is now worth. A version that the book already has
// changes no points, so repeats are harmless.
func (b book) add(r *stockshardv1.Reservation) {
	had := b.Awards[r.GetReservationId()]
	if r.GetVersion() <= had.Version {
		return
	}
	now := award{Version: r.GetVersion(), Points: worth(r)}
	b.Balances[r.GetUserId()] += now.Points - had.Points
	b.Awards[r.GetReservationId()] = now
}

func (b book) save(path string) error {
	f, err := os.Create(path + ".new")
	if err != nil {
		return err
	}
	if err := errors.Join(json.NewEncoder(f).Encode(b), f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}

func (l *ledger) cursor() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.book.Cursor
}

func (l *ledger) balance(user string) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.book.Balances[user]
}
