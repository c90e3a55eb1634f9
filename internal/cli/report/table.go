// Package report writes the API's messages for people, and as tables for spreadsheets.
package report

import (
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
)

// none fills an empty cell, so that a table's lines all have as many words.
const none = "-"

// table aligns rows in columns.
type table struct{ rows [][]string }

func newTable(headings ...string) *table { return &table{rows: [][]string{headings}} }

func (t *table) add(cells ...any) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = printable(fmt.Sprint(cell))
	}
	t.rows = append(t.rows, row)
}

func (t *table) String() string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range t.rows {
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	w.Flush()
	return text.String()
}

// section returns the table as the one element of a list, or nothing if it has only its headings.
func (t *table) section() []string {
	if len(t.rows) == 1 {
		return nil
	}
	return []string{t.String()}
}

// printable quotes text that could move a terminal's cursor or pose as other text.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return strconv.QuoteToGraphic(text)
	}
	return text
}

func showTime(t *timestamppb.Timestamp) string {
	if t == nil {
		return none
	}
	return t.AsTime().Format(time.RFC3339)
}

func yesOrNo(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}

// short drops the prefix that an enum's values share.
func short(value fmt.Stringer, prefix string) string {
	return strings.TrimPrefix(value.String(), prefix)
}

// Count puts n before a noun, which takes an s unless n is 1.
func Count(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func bullets(lines []string) string {
	var text strings.Builder
	for _, line := range lines {
		fmt.Fprintf(&text, "  %s\n", printable(line))
	}
	return text.String()
}
