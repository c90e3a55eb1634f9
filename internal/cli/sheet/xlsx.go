package sheet

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/xuri/excelize/v2"
)

const (
	textFormat  = 49 // Excel's number format "@"
	columnWidth = 22
)

// WriteXLSX writes a table as a workbook. Rows that don't fit on one sheet go on the next. Nothing is written
// unless all rows could be read.
func WriteXLSX(w io.Writer, t Table) (err error) {
	book := workbook{File: excelize.NewFile(), Table: t}
	defer book.Close()
	if book.text, err = book.NewStyle(&excelize.Style{NumFmt: textFormat}); err != nil {
		return err
	}
	if err := book.nextSheet(); err != nil {
		return err
	}
	for cells, err := range t.Rows {
		if err == nil && book.written == excelize.TotalRows {
			err = book.nextSheet()
		}
		if err == nil {
			err = book.add(cells)
		}
		if err != nil {
			return err
		}
	}
	if err := book.sheet.Flush(); err != nil {
		return err
	}
	return book.Write(w)
}

type workbook struct {
	*excelize.File
	Table
	text    int // the style of text
	sheet   *excelize.StreamWriter
	written int // rows on that sheet
}

func (b *workbook) nextSheet() (err error) {
	if b.sheet != nil {
		_, err := b.NewSheet(fmt.Sprint("Sheet", b.SheetCount+1))
		if err := cmp.Or(err, b.sheet.Flush()); err != nil {
			return err
		}
	}
	if b.sheet, err = b.NewStreamWriter(b.GetSheetName(b.SheetCount - 1)); err != nil {
		return err
	}
	b.written = 0
	return cmp.Or(b.sheet.SetColWidth(1, len(b.Header), columnWidth), b.add(b.Header))
}

func (b *workbook) add(cells []string) error {
	values := make([]any, len(cells))
	for i, cell := range cells {
		values[i] = excelize.Cell{StyleID: b.text, Value: cell}
		if slices.Contains(b.Numbers, b.Header[i]) && b.written > 0 {
			values[i], _ = strconv.ParseInt(cell, 10, 64) // The caller has formatted it.
		}
	}
	b.written++
	return b.sheet.SetRow("A"+strconv.Itoa(b.written), values)
}
