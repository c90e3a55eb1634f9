package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"
	"golang.org/x/term"

	"github.com/stockshard/stockshard/internal/cli/eventfile"
	"github.com/stockshard/stockshard/internal/cli/sheet"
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

// duration reads a duration that may have days, such as 7d.
func duration(ctx *kong.DecodeContext, target reflect.Value) error {
	token, err := ctx.Scan.PopValue("duration")
	if err != nil {
		return err
	}
	d, err := eventfile.ParseDuration(token.String())
	if err != nil {
		return fmt.Errorf("expected a duration such as 30s, 10m or 7d, but got %q", token)
	}
	target.SetInt(int64(d))
	return nil
}

const stdinName = "stdin"

// readInput reads a file, or standard input if path is "-". read gets the name that errors should use.
func readInput[T any](path string, read func(name string, r io.Reader) (T, error)) (none T, _ error) {
	if path == "-" {
		return read(stdinName, os.Stdin)
	}
	f, err := os.Open(path)
	if err != nil {
		return none, err
	}
	defer f.Close()
	return read(path, f)
}

func openSheet(ctx context.Context, path string) (*sheet.File, error) {
	return interruptible(ctx, func() (*sheet.File, error) { return readInput(path, sheet.Open) })
}

func atTerminal() bool { return term.IsTerminal(int(os.Stdin.Fd())) }

// confirm asks a question at the terminal, and fails unless the user types want.
func confirm(ctx context.Context, question, want string) error {
	if !atTerminal() {
		return errors.New("confirm at a terminal, or give --yes")
	}
	fmt.Fprint(os.Stderr, question)
	answer, err := interruptible(ctx, func() (string, error) { return bufio.NewReader(os.Stdin).ReadString('\n') })
	if err != nil {
		fmt.Fprintln(os.Stderr)
	}
	if err != nil || strings.TrimSpace(answer) != want {
		return fmt.Errorf("the answer was not %q", want)
	}
	return nil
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
