// Package sheet reads and writes tables as spreadsheets save and open them, in CSV or xlsx.
package sheet

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"strings"

	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileBytes = 128 << 20
	maxRows      = 2_000_000
	// maxUnzippedBytes bounds what a small xlsx file can expand to.
	maxUnzippedBytes = 1 << 30
)

// An Error is a fault in one line of a file.
type Error struct {
	File  string
	Line  int
	Cause string
}

func (e *Error) Error() string { return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Cause) }

// A File is a table whose header has not been looked for yet.
type File struct {
	Name string
	// readings has one way to read the file, or for text one for each separator.
	readings []rows
}

// rows yields the rows that are not empty, and ends at the first error.
type rows iter.Seq2[Row, error]

// A Row is one line of a table. Its cells have no outer spaces.
type Row struct {
	Line  int
	Cells []string
}

// Open reads a whole file. It is xlsx if its name says so, and otherwise text.
func Open(name string, r io.Reader) (*File, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	f := &File{Name: name}
	switch {
	case len(data) > maxFileBytes:
		return nil, f.Errorf(1, "the file is larger than %d MiB: split it", maxFileBytes>>20)
	case strings.EqualFold(filepath.Ext(name), ".xlsx"):
		f.readings = []rows{f.xlsxRows(data)}
		return f, nil
	}
	if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil {
		return nil, f.Errorf(1, "the file is not text: %v", err)
	}
	data = []byte(lineEnds.Replace(string(data)))
	for _, separator := range ",;\t" {
		f.readings = append(f.readings, f.textRows(data, separator))
	}
	return f, nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Errorf returns an [*Error] about a line of the file.
func (f *File) Errorf(line int, format string, args ...any) error {
	return &Error{f.Name, line, fmt.Sprintf(format, args...)}
}

func (f *File) textRows(data []byte, separator rune) rows {
	return func(yield func(Row, error) bool) {
		in := csv.NewReader(bytes.NewReader(data))
		in.Comma, in.FieldsPerRecord, in.TrimLeadingSpace = separator, -1, separator != '\t'
		for {
			cells, err := in.Read()
			if e, ok := errors.AsType[*csv.ParseError](err); ok {
				yield(Row{}, f.Errorf(e.StartLine, "%v: put such a cell in quotes, and double the quotes within it", e.Err))
			}
			if err != nil {
				return
			}
			if line, _ := in.FieldPos(0); !f.emit(line, cells, yield) {
				return
			}
		}
	}
}

// xlsxRows reads the first sheet, with each cell as it is shown.
func (f *File) xlsxRows(data []byte) rows {
	return func(yield func(Row, error) bool) {
		fail := func(line int, err error) { yield(Row{}, f.Errorf(line, "the file can't be read as xlsx: %v", err)) }
		book, err := excelize.OpenReader(bytes.NewReader(data), excelize.Options{UnzipSizeLimit: maxUnzippedBytes})
		if err != nil {
			fail(1, err)
			return
		}
		defer book.Close()
		in, err := book.Rows(book.GetSheetName(0))
		if err != nil {
			fail(1, err)
			return
		}
		defer in.Close()
		for line := 1; in.Next(); line++ {
			cells, err := in.Columns()
			if err != nil {
				fail(line, err)
			}
			if err != nil || !f.emit(line, cells, yield) {
				return
			}
		}
	}
}

// emit yields a row without its empty cells at the end, unless it has no others. It reports whether to go on.
func (f *File) emit(line int, cells []string, yield func(Row, error) bool) bool {
	if line > maxRows {
		yield(Row{}, f.Errorf(line, "the file has more than %d lines: split it", maxRows))
		return false
	}
	used := 0
	for i, cell := range cells {
		if cells[i] = strings.TrimSpace(cell); strings.Trim(cells[i], ",;") != "" {
			used = i + 1
		}
	}
	return used == 0 || yield(Row{line, cells[:used]}, nil)
}
