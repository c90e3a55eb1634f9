package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"os"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// output prints results, for people or for scripts.
type output struct{ json bool }

// print prints text, or with --json the message that it describes.
func (o output) print(text string, message proto.Message) error {
	return o.printValue(text, asJSON{message})
}

func (o output) printValue(text string, value any) error {
	if !o.json {
		_, err := fmt.Print(text)
		return err
	}
	encoder := newEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

func newEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

// asJSON passes protobuf's JSON through encoding/json, which also removes the
// white space that protojson varies on purpose.
type asJSON struct{ proto.Message }

func (m asJSON) MarshalJSON() ([]byte, error) {
	return protojson.MarshalOptions{UseProtoNames: true, EmitUnpopulated: true}.Marshal(m.Message)
}

func listAsJSON[M proto.Message](messages []M) []asJSON {
	list := make([]asJSON, len(messages))
	for i, message := range messages {
		list[i] = asJSON{message}
	}
	return list
}

// progress returns a function that says how far a long job has come, at most once a second. Scripts that use --json
// expect only a failure on standard error, so it says nothing to them.
func (o output) progress(what string, total int) func(done int) {
	last := time.Now()
	return func(done int) {
		if !o.json && time.Since(last) >= time.Second {
			last = time.Now()
			fmt.Fprintf(os.Stderr, "%d of %d %s (%d%%)\n", done, total, what, 100*done/total)
		}
	}
}

// writeJSONLines writes one reservation a line, and stops at the first error.
func writeJSONLines(w io.Writer, reservations iter.Seq2[*stockshardv1.Reservation, error]) error {
	buffered := bufio.NewWriter(w)
	encoder := newEncoder(buffered)
	for reservation, err := range reservations {
		if err != nil {
			return err
		}
		if err := encoder.Encode(asJSON{reservation}); err != nil {
			return err
		}
	}
	return buffered.Flush()
}
