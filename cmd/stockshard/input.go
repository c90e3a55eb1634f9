package main

import (
	"context"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// verbatim reads a string byte for byte. kong's own reader replaces bytes that are not UTF-8, which
// could turn two different ids into the same one.
func verbatim(ctx *kong.DecodeContext, target reflect.Value) error {
	token, err := ctx.Scan.PopValue("string")
	if err == nil {
		target.SetString(token.String())
	}
	return err
}

// number is a decimal integer. kong's own parser would read 010 as eight.
type number int64

func (n *number) UnmarshalText(text []byte) error {
	parsed, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil {
		return fmt.Errorf("%q is not a whole number", text)
	}
	*n = number(parsed)
	return nil
}

// item is TICKET or TICKET=QUANTITY.
type item struct {
	ticket   string
	quantity number
}

func (i *item) UnmarshalText(text []byte) error {
	ticket, quantity, found := strings.Cut(string(text), "=")
	i.ticket, i.quantity = ticket, 1
	if found && i.quantity.UnmarshalText([]byte(quantity)) != nil {
		return fmt.Errorf("%q is not TICKET or TICKET=QUANTITY, such as general=2", text)
	}
	return nil
}

func basket(items []item) []*stockshardv1.Item {
	lines := make([]*stockshardv1.Item, len(items))
	for i, item := range items {
		lines[i] = &stockshardv1.Item{TicketId: item.ticket, Quantity: int64(item.quantity)}
	}
	return lines
}

// interruptible lets Ctrl-C end the wait for a read from standard input. The read itself can't be
// cancelled, but the process exits soon afterwards.
func interruptible[T any](ctx context.Context, read func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		value, err := read()
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		var zero T
		return zero, ctx.Err()
	}
}
