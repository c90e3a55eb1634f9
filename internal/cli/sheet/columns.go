package sheet

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// headerRows is how many of the first rows are searched for a header.
const headerRows = 20

// A Column is one that a reader looks for. Its first name is the one that messages use.
type Column struct {
	Names    []string
	Optional bool
}

var headerSpelling = strings.NewReplacer(" ", "", "_", "", "-", "", "\u00a0", "")

func (c Column) matches(cell string) bool {
	return slices.ContainsFunc(c.Names, func(name string) bool {
		return strings.EqualFold(headerSpelling.Replace(name), headerSpelling.Replace(cell))
	})
}

// A header says where the columns are.
type header struct {
	Row
	reading rows
	places  []int // -1 for a column that is absent
	missing []string
}

// findHeader returns the early row that lacks the fewest of the required columns.
func (f *File) findHeader(columns []Column) (best header) {
	for _, reading := range f.readings {
		seen := 0
		for row, err := range reading {
			if seen++; err != nil || seen > headerRows {
				break
			}
			h := header{Row: row, reading: reading}
			for _, c := range columns {
				h.places = append(h.places, slices.IndexFunc(row.Cells, c.matches))
				if !c.Optional && !slices.ContainsFunc(row.Cells, c.matches) {
					h.missing = append(h.missing, c.Names[0])
				}
			}
			if best.reading == nil || len(h.missing) < len(best.missing) {
				best = h
			}
		}
	}
	return best
}

// Table returns the rows below a header that has the columns, in any order and letter case. Each has one cell for each
// of the columns.
func (f *File) Table(columns ...Column) ([]Row, error) {
	h := f.findHeader(columns)
	if h.reading == nil {
		_, err := f.plainList() // This says why the file has no rows.
		return nil, err
	}
	if len(h.missing) > 0 {
		return nil, f.Errorf(h.Line, "no header here or nearby has the columns %s", strings.Join(h.missing, ", "))
	}
	for i, c := range columns {
		if place := h.places[i]; place >= 0 && slices.ContainsFunc(h.Cells[place+1:], c.matches) {
			return nil, f.Errorf(h.Line, "two columns could be %s: remove one", c.Names[0])
		}
	}
	return f.below(h)
}

func (f *File) below(h header) (table []Row, _ error) {
	for row, err := range h.reading {
		switch {
		case err != nil:
			return nil, err
		case row.Line <= h.Line, slices.Equal(row.Cells, h.Cells): // Files that were joined repeat the header.
			continue
		case len(row.Cells) > max(1, len(h.Cells)):
			return nil, f.Errorf(row.Line, "the line has %d cells, but only %d are expected: name the columns, "+
				"or quote a cell that has a separator in it", len(row.Cells), max(1, len(h.Cells)))
		}
		cells := make([]string, len(h.places))
		for i, place := range h.places {
			if place >= 0 && place < len(row.Cells) {
				cells[i] = row.Cells[place]
			}
			if err := f.checkCell(row.Line, cells[i]); err != nil {
				return nil, err
			}
		}
		table = append(table, Row{row.Line, cells})
	}
	if len(table) == 0 {
		return nil, f.Errorf(max(1, h.Line), "the file has no rows to read")
	}
	return table, nil
}

// rounded matches a long number as a spreadsheet shortens it.
var rounded = regexp.MustCompile(`^\d([.,]\d+)?E\+\d+$`)

func (f *File) checkCell(line int, cell string) error {
	switch {
	case !utf8.ValidString(cell):
		return f.Errorf(line, "%.40q is not UTF-8: save the file as \"CSV UTF-8\", or as xlsx", cell)
	case strings.Contains(cell, "E+") && rounded.MatchString(cell):
		return f.Errorf(line, "%q looks like a number that a spreadsheet has rounded: format the column as text, and enter it again", cell)
	}
	return nil
}

// List returns one column of a table, or the lines of a file that has no header.
func (f *File) List(names ...string) ([]Row, error) {
	column := Column{Names: names}
	if h := f.findHeader([]Column{column}); h.reading != nil && len(h.missing) == 0 {
		if err := cmp.Or(f.checkTitle(h), f.checkFooter(h)); err != nil {
			return nil, err
		}
		return f.Table(column)
	}
	list, err := f.plainList()
	if err != nil {
		return nil, err
	}
	for _, row := range list {
		if strings.ContainsAny(row.Cells[0], ";\t") {
			return nil, f.Errorf(row.Line, "the line may have several cells: add a header that has the column %s", names[0])
		}
	}
	if mayBeHeading(list) {
		return nil, f.Errorf(list[0].Line, "%.40q may be a title or a header: remove it, or put the header %s above the list",
			list[0].Cells[0], names[0])
	}
	return list, nil
}

// checkTitle refuses a header of one cell that has single words above it. All of them may be entries of the list.
func (f *File) checkTitle(h header) error {
	for row := range h.reading {
		switch {
		case len(h.Cells) > 1 || row.Line >= h.Line:
			return nil
		case strings.HasPrefix(row.Cells[0], "sep="): // Excel's line that names the separator
		case !strings.Contains(strings.Join(row.Cells, " "), " "):
			return f.Errorf(h.Line, "%q may be the header or an entry: put a header on the first line", h.Cells[0])
		}
	}
	return nil
}

// checkFooter refuses a last line that alone has a single cell, such as "Total". It would be an easy code to guess.
func (f *File) checkFooter(h header) error {
	var single, last Row
	for row := range h.reading {
		if last = row; row.Line > h.Line && len(row.Cells) == 1 && single.Cells == nil {
			single = row
		}
	}
	if len(h.Cells) > 1 && single.Cells != nil && single.Line == last.Line && last.Line > h.Line+1 {
		return f.Errorf(last.Line, "%.40q may be a footer: remove it, or fill in another of its cells", last.Cells[0])
	}
	return nil
}

func (f *File) plainList() ([]Row, error) {
	return f.below(header{reading: f.readings[0], places: []int{0}})
}

// mayBeHeading reports whether the first of a list is unlike all the others. A heading that was taken for an access code
// would be easy to guess.
func mayBeHeading(list []Row) bool {
	onlyFirst := func(is func(string) bool) bool {
		return len(list) > 1 && is(list[0].Cells[0]) && !slices.ContainsFunc(list[1:], func(r Row) bool { return is(r.Cells[0]) })
	}
	return onlyFirst(func(s string) bool { return strings.Contains(s, " ") }) ||
		onlyFirst(func(s string) bool { return !strings.ContainsAny(s, "0123456789-@") })
}
