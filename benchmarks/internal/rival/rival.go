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
)

// A Design is one way to sell.
type Design struct {
	Name    string
	Summary string
	// Rows is how many stock rows the design wants for a ticket.
	Rows int64
	// Pools are the numbers of connections worth trying. A benchmark uses the best.
	Pools []int
	// Open prepares whatever the design needs beside the schema.
	Open func(ctx context.Context, db *DB) (Seller, error)
}

// A Seller commits an order, or stores nothing. It returns [errSoldOut] if stock is
// short, and the database's errors as they are.
type Seller func(ctx context.Context, o *Order) error

var designs []Design

func register(d Design) { designs = append(designs, d) }

// Designs returns every rival.
func Designs() []Design { return slices.Clone(designs) }

// Find returns the design with a name.
func Find(name string) (Design, error) {
	i := slices.IndexFunc(designs, func(d Design) bool { return d.Name == name })
	if i < 0 {
		return Design{}, fmt.Errorf("there is no rival named %q", name)
	}
	return designs[i], nil
}
