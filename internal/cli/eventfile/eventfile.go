// Package eventfile reads an event from YAML or JSON as people write them.
//
// It checks the file's form, and reads each value by the type of its field, never
// by YAML's guess. Whether the settings make sense is for the server to say.
package eventfile

import (
	"errors"
	"fmt"
	"io"
	"strings"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const maxFileBytes = 16 << 20

// File is an event, and where in its file each field was written.
type File struct {
	Event *stockshardv1.Event
	lines map[string]int // by path, such as tickets[1].capacity; "" is the event
}

// Error is one fault in a file.
type Error struct {
	File  string
	Line  int
	Cause string
}

func (e *Error) Error() string { return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Cause) }

// Read reads one event. Its error joins an [*Error] for each of the first few faults.
// name is what those errors call the file.
func Read(name string, r io.Reader) (*File, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	file, faults := parse(data)
	if len(faults) == 0 {
		return file, nil
	}
	errs := make([]error, len(faults))
	for i, fault := range faults {
		fault.File = name
		errs[i] = fault
	}
	return nil, errors.Join(errs...)
}

func parse(data []byte) (*File, []*Error) {
	if len(data) > maxFileBytes {
		return nil, []*Error{faultAt(1, "the file is larger than %d MiB, so it can't be an event", maxFileBytes>>20)}
	}
	root, fault := parseDocument(decodeText(data))
	if fault != nil {
		return nil, []*Error{fault}
	}
	return decodeEvent(root)
}

// Line returns the line of a field as the server names it, such as
// event.tickets[1].daily_release.time_zone. For a field that the file leaves out,
// it returns the line of the nearest enclosing field.
func (f *File) Line(path string) int {
	path = strings.TrimPrefix(path, "event.")
	for path != "" && f.lines[path] == 0 {
		path = path[:max(strings.LastIndexAny(path, ".["), 0)]
	}
	return f.lines[path]
}

func faultAt(line int, format string, args ...any) *Error {
	return &Error{Line: line, Cause: fmt.Sprintf(format, args...)}
}
