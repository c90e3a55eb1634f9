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
	l := &ledger{path: path, book: book{Balances: map[string]int64{}, Awards: map[string]award{}}}
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &l.book)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the points in %s: %w", path, err)
	}
	return l, nil
}

// record sets each order's award to what the order is now worth, and moves the cursor. A version
// that was already recorded changes no points, so repeats are harmless.
func (l *ledger) record(cursor string, reservations ...*stockshardv1.Reservation) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	next := book{Cursor: cursor, Balances: maps.Clone(l.book.Balances), Awards: maps.Clone(l.book.Awards)}
	for _, r := range reservations {
		if had := next.Awards[r.GetReservationId()]; r.GetVersion() > had.Version {
			now := award{Version: r.GetVersion(), Points: worth(r)}
			next.Balances[r.GetUserId()] += now.Points - had.Points
			next.Awards[r.GetReservationId()] = now
		}
	}
	if err := next.save(l.path); err != nil {
		return fmt.Errorf("save the points: %w", err)
	}
	l.book = next
	return nil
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
