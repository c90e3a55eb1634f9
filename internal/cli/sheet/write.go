package sheet

import (
	"encoding/csv"
	"io"
	"iter"
	"regexp"
	"slices"
	"strings"
)

// A Table is what is written. Its rows end at their first error.
type Table struct {
	Header []string
	// Numbers names the columns that hold whole numbers. All others are text, whatever they look like.
	Numbers []string
	Rows    iter.Seq2[[]string, error]
}

// WriteCSV writes a table so that no spreadsheet takes any of it for a formula.
func WriteCSV(w io.Writer, t Table) error {
	out := csv.NewWriter(w)
	if err := out.Write(t.Header); err != nil {
		return err
	}
	for cells, err := range t.Rows {
		if err != nil {
			return err
		}
		for i, cell := range cells {
			if !slices.Contains(t.Numbers, t.Header[i]) {
				cells[i] = inert(cell)
			}
		}
		if err := out.Write(cells); err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}

// formulaStart matches where a spreadsheet could begin a formula. Where the list
// separator is a semicolon, a cell starts after each one, whatever the quoting.
// An apostrophe is matched too, so that the escape can always be undone.
var formulaStart = regexp.MustCompile(`(^|;)('|[\s\pZ\p{Cf}"]*[-=+@－＝＋＠])`)

// inert puts an apostrophe before anything that a spreadsheet would evaluate.
func inert(text string) string {
	if text == "" || '0' <= text[0] && text[0] <= '9' && !strings.Contains(text, ";") { // Many cells are times.
		return text
	}
	return formulaStart.ReplaceAllString(text, "$1'$2")
}

var apostrophes = strings.NewReplacer(";'", ";")

// Unescape undoes what [WriteCSV] does to a cell.
func Unescape(cell string) string { return apostrophes.Replace(strings.TrimPrefix(cell, "'")) }
