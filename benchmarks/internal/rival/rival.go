// Package rival holds other designs for selling a ticket. Each serves the same
// Reserve call as stockshard and writes the same records, so the same audit applies.
//
// A rival is given every advantage that leaves it correct for a benchmark's sale: it
// reads the events once, uses its own clock, and has no interceptors. It sells
// baskets of one line, obeys only a ticket's capacity and per-user limit, and
// doesn't expire holds.
//
// To add a design, add a file like guarded.go.
package rival

import (
	"context"
	"fmt"
	"slices"

	"github.com/stockshard/stockshard/internal/event"
)

// A Design is one way to sell.
type Design struct {
	Name    string
	Summary string
	// Rows is how many stock rows the design wants for a ticket.
	Rows int64
	// Pools are the numbers of connections worth trying. A benchmark uses the best.
	Pools []int
	// Redis is set if the design needs a Redis server.
	Redis bool
	// RowPerUnit is set if the design stores a row for each unit, so a large stock slows its start.
	RowPerUnit bool

	open func(context.Context, *DB, Config) (seller, error)
}

// Config says where a rival finds its stores.
type Config struct {
	DSN, Redis  string
	Connections int // to MySQL, and to Redis

	events []event.Record
}

// A seller is a running instance of a design.
type seller interface {
	// sell commits an order, or stores nothing. It returns [errSoldOut] if stock is
	// short, and the database's errors as they are.
	sell(context.Context, *Order) error
	// close puts back in the stock table what the design kept elsewhere, for the audit.
	close(context.Context) error
}

// inPlace is for designs that keep their stock in the stock table.
type inPlace struct{ db *DB }

func (inPlace) close(context.Context) error { return nil }

var designs []*Design

func register(d Design) *Design {
	designs = append(designs, &d)
	return &d
}

// Designs returns every rival that really sells tickets with no seats.
func Designs() []*Design { return slices.Clone(designs) }

// Find returns the design with a name.
func Find(name string) (*Design, error) {
	for _, d := range append(Designs(), Ceiling, SeatRows) {
		if d.Name == name {
			return d, nil
		}
	}
	return nil, fmt.Errorf("there is no rival named %q", name)
}
