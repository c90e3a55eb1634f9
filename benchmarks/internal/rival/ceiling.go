package rival

import "context"

// Ceiling answers every order as a success, and stores nothing. It shows what gRPC and
// the load generator alone allow.
var Ceiling = &Design{
	Name:    "ceiling",
	Summary: "an empty handler",
	Rows:    1,
	Pools:   []int{1},
	open:    func(context.Context, *DB, Config) (seller, error) { return empty{}, nil },
}

type empty struct{ inPlace }

func (empty) sell(context.Context, *Order) error { return nil }
