package results

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
)

// A Report is all that one invocation measured.
type Report struct {
	Time  time.Time `json:"time"`
	Setup []Fact    `json:"setup"`
	Cases []Case    `json:"cases"`
}

// A Fact describes the hardware, a version or a setting.
type Fact struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// A Case is the result of one benchmark.
type Case struct {
	Name    string   `json:"name"`
	Summary string   `json:"summary"`
	Figures []Figure `json:"figures"`
	Notes   []string `json:"notes,omitempty"`
	Charts  []Chart  `json:"-"` // left out of the JSON, since Figures has their values
	// Failure says why the case did not run to its end, such as a failed audit.
	Failure string `json:"failure,omitempty"`
}

// Err lists the cases that failed and the guarantees that were broken. If strict is set, it
// also lists the other checks that failed.
func (r *Report) Err(strict bool) error {
	var errs []error
	for _, c := range r.Cases {
		if c.Failure != "" {
			errs = append(errs, fmt.Errorf("%s failed: %s", c.Name, c.Failure))
		}
		for _, f := range c.Figures {
			switch {
			case f.Verdict == Broken:
				errs = append(errs, fmt.Errorf("%s broke a guarantee: %s", c.Name, f.Name))
			case f.Verdict == Failed && strict:
				errs = append(errs, fmt.Errorf("%s failed a check: %s", c.Name, f.Name))
			}
		}
	}
	return errors.Join(errs...)
}

// PrintSetup writes the facts as a table.
func (r *Report) PrintSetup(w io.Writer) {
	rows := make([][]string, len(r.Setup))
	for i, fact := range r.Setup {
		rows[i] = []string{fact.Name, fact.Value}
	}
	printTable(w, "", rows)
}

// Print writes the case as a table, with its series and notes below.
func (c *Case) Print(w io.Writer) {
	fmt.Fprintf(w, "\n%s: %s\n", c.Name, c.Summary)
	rows := [][]string{{"FIGURE", "MEASURED", "CHECK", "RESULT"}}
	var notes []string
	for _, f := range c.Figures {
		var check string
		if f.Check != nil {
			check = f.Check.Relation + " " + Value(f.Check.Bound).format(f.Unit)
		}
		rows = append(rows, []string{f.Name, f.Value.format(f.Unit), check, string(f.Verdict)})
		if len(f.Series) > 1 {
			notes = append(notes, f.Name+", from: "+f.formatSeries())
		}
	}
	printTable(w, "  ", rows)
	for _, note := range append(notes, c.Notes...) {
		fmt.Fprintln(w, "  -", note)
	}
	if c.Failure != "" {
		fmt.Fprintln(w, "  FAILED:", c.Failure)
	}
}

// formatSeries thins a long series to what fits on a line. The JSON has all of it.
func (f Figure) formatSeries() string {
	const most = 15
	var texts []string
	for i := 0; i < len(f.Series); i += (len(f.Series) + most - 1) / most {
		texts = append(texts, fmt.Sprintf("%.0f", f.Series[i]))
	}
	return strings.Join(texts, " ")
}

func printTable(w io.Writer, indent string, rows [][]string) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	table.Flush()
	for line := range strings.Lines(text.String()) {
		fmt.Fprintln(w, indent+strings.TrimRight(line, " \n"))
	}
}
