package sheet_test

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding/unicode"

	"github.com/stockshard/stockshard/internal/cli/sheet"
)

func open(t *testing.T, name, text string) *sheet.File {
	t.Helper()
	file, err := sheet.Open(name, strings.NewReader(text))
	require.NoError(t, err)
	return file
}

var columns = []sheet.Column{{Names: []string{"user_id"}}, {Names: []string{"quantity", "qty"}}}

func cellsOf(rows []sheet.Row) (cells [][]string) {
	for _, row := range rows {
		cells = append(cells, row.Cells)
	}
	return cells
}

func TestATableIsReadAsSpreadsheetsSaveIt(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("user_id\tqty\r\n007\t1\r\n李, 娜\t2\r\n")
	require.NoError(t, err)
	for name, text := range map[string]string{
		"plain":          "user_id,quantity\n007,1\n\"李, 娜\",2\n",
		"BOM and CRLF":   "\ufeffuser_id,quantity\r\n007,1\r\n\"李, 娜\",2",
		"semicolons":     "user_id;quantity\n007;1\n李, 娜;2\n",
		"other spelling": "Note;QTY;User ID\n;1;007\nx;2;李, 娜\n",
		"title and gaps": "Orders, March;;\n;;\nuser_id;quantity;\n\n007;1;\n;;\n 李, 娜 ;2;\n",
		"joined files":   "user_id;quantity\n007;1\nuser_id;quantity\n李, 娜;2\n",
		"Unicode text":   utf16,
	} {
		rows, err := open(t, "f.csv", text).Table(columns...)
		require.NoError(t, err, name)
		assert.Equal(t, [][]string{{"007", "1"}, {"李, 娜", "2"}}, cellsOf(rows), name)
	}
}

func TestWhatIsAmbiguousInATableNamesItsLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                    "f.csv:1: the file has no rows",
		"user_id,quantity\n":                  "f.csv:1: the file has no rows",
		"title\nuser_id,amount\na,1\n":        "f.csv:2: no header here or nearby has the columns quantity",
		"user_id,qty,quantity\na,1,2\n":       "f.csv:1: two columns could be quantity",
		"user_id,quantity\na,1\nb,1,000\n":    "f.csv:3: the line has 3 cells",
		"user_id,quantity\n\n1.38E+10,1\n":    `f.csv:3: "1.38E+10" looks like a number that a spreadsheet has rounded`,
		"user_id,quantity\nJos\xe9,1\n":       `f.csv:2: "Jos\xe9" is not UTF-8`,
		"user_id,quantity\na,1\n\"b,1\nc,1\n": "f.csv:3: extraneous or missing \" in quoted-field",
	} {
		_, err := open(t, "f.csv", text).Table(columns...)
		assert.ErrorContains(t, err, want, "%q", text)
	}
}

func TestAListNeedsNoHeaderButATitleIsNeverTakenForAnEntry(t *testing.T) {
	for _, text := range []string{
		"A-1\nB-2\nC-3", "sep=,\ncode\nA-1\nB-2\nC-3",
		"Members\n\nName;Code\nAnn;A-1\nBo;B-2\nCy;C-3\n", "A-1,,\r\n,,\r\nB-2,,\r\nC-3,,\r\n",
	} {
		rows, err := open(t, "f", text).List("code")
		require.NoError(t, err, "%q", text)
		assert.Equal(t, [][]string{{"A-1"}, {"B-2"}, {"C-3"}}, cellsOf(rows))
	}
	for text, want := range map[string]string{
		"Spring presale\nA-1\nB-2":  `f:1: "Spring presale" may be a title`,
		"Voucher\nA-1\nB-2":         `f:1: "Voucher" may be a title`,
		"code,name\nA-1,Ann\nTotal": `f:3: "Total" may be a footer`,
		"Voucher\nA-1":              `f:1: "Voucher" may be a title`,
		"A-1\nB-2\ncode\nC-3":       `f:3: "code" may be the header or an entry`,
		"Ann;A-1\nBo;B-2":           "f:1: the line may have several cells",
		"A-1\nBo,B-2":               "f:2: the line has 2 cells",
	} {
		_, err := open(t, "f", text).List("code")
		assert.ErrorContains(t, err, want)
	}
}

func TestAFileOverTheLimitsIsRefused(t *testing.T) {
	_, err := sheet.Open("f", rand.NewChaCha8([32]byte{})) // It never ends.
	require.ErrorContains(t, err, "f:1: the file is larger than 128 MiB")
	_, err = open(t, "f", "code"+strings.Repeat("\n", 2_000_000)+"A-1").List("code")
	require.ErrorContains(t, err, "f:2000001: the file has more than 2000000 lines")
	_, err = open(t, "f.xlsx", "code\nA-1").List("code")
	require.ErrorContains(t, err, "f.xlsx:1: the file can't be read as xlsx")
}

func TestXLSXKeepsIDsAsTextAndCountsAsNumbers(t *testing.T) {
	want := [][]string{{"000000123", "1"}, {"12E45", "2"}, {"李娜", "3"}, {"=1+1", "4"}, {"2027-03-01", "5"}}
	var out bytes.Buffer
	require.NoError(t, sheet.WriteXLSX(&out, sheet.Table{
		Header: []string{"user_id", "quantity"}, Numbers: []string{"quantity"},
		Rows: func(yield func([]string, error) bool) {
			for _, cells := range want {
				yield(cells, nil)
			}
		},
	}))
	rows, err := open(t, "f.XLSX", out.String()).Table(columns...)
	require.NoError(t, err)
	assert.Equal(t, want, cellsOf(rows))

	book, err := excelize.OpenReader(&out)
	require.NoError(t, err)
	for cell, want := range map[string]excelize.CellType{
		"A2": excelize.CellTypeInlineString, "A3": excelize.CellTypeInlineString, "A5": excelize.CellTypeInlineString,
		"B2": excelize.CellTypeUnset, // A cell with no type is a number.
	} {
		got, err := book.GetCellType("Sheet1", cell)
		require.NoError(t, err)
		assert.Equal(t, want, got, cell)
	}
}
