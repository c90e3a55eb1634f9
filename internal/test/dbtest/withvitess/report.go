package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

// An event is a line of go test -json.
type event struct {
	Action, Package, Test, Output string
	Elapsed                       float64
}

// report prints each test's result as it comes, with its output if it failed, and then
// the counts. Subtests count as part of their parent.
func report(events io.Reader, out io.Writer) error {
	var passed, failed int
	output := make(map[string]string) // of the tests that are running
	for decoder := json.NewDecoder(events); decoder.More(); {
		var e event
		if err := decoder.Decode(&e); err != nil {
			_, _ = io.Copy(out, events) // or go test would wait for a reader
			return err
		}
		test, _, isSubtest := strings.Cut(e.Test, "/")
		switch {
		case test == "":
			fmt.Fprint(out, e.Output)
		case e.Action == "pass" && !isSubtest:
			passed++
			fmt.Fprintf(out, "ok    %s (%.1fs)\n", test, e.Elapsed)
			delete(output, test)
		case e.Action == "fail" && !isSubtest:
			failed++
			fmt.Fprint(out, output[test])
			delete(output, test)
		default:
			output[test] += e.Output
		}
	}
	for _, unfinished := range output {
		fmt.Fprint(out, unfinished) // holds any panic
	}
	fmt.Fprintln(out, "\nLeft out:")
	for _, test := range slices.Sorted(maps.Keys(leftOut)) {
		fmt.Fprintf(out, "  %s: %s\n", test, leftOut[test])
	}
	fmt.Fprintf(out, "\nThrough Vitess, %d tests passed and %d failed.\n", passed, failed)
	if passed+failed == 0 {
		return errors.New("no test ran")
	}
	return nil
}
