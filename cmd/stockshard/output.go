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

// note tells a person how a job is going. Scripts that use --json expect only a failure on standard error, so it says
// nothing to them.
func (o output) note(format string, args ...any) {
	if !o.json {
		fmt.Fprintf(os.Stderr, format+"\n", args...)
	}
}

// eachSecond returns a function like note, which says something at most once a second.
func (o output) eachSecond() func(format string, args ...any) {
	last := time.Now()
	return func(format string, args ...any) {
		if time.Since(last) >= time.Second {
			last = time.Now()
			o.note(format, args...)
		}
	}
}

// progress returns a function that says how far a long job has come.
func (o output) progress(what string, total int) func(done int) {
	note := o.eachSecond()
	return func(done int) { note("%d of %d %s (%d%%)", done, total, what, 100*done/max(1, total)) }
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
