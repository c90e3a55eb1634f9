//go:build unix

package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/stockshard/stockshard/internal/test/fault/checker"
	"github.com/stockshard/stockshard/internal/test/fault/faults"
	"github.com/stockshard/stockshard/internal/test/fault/history"
	"github.com/stockshard/stockshard/internal/test/fault/traffic"
)

// A tally is what a run did.
type tally struct {
	calls   map[traffic.Kind]int64
	faults  map[string]int             // by the kind's name
	resumed map[string][]time.Duration // of each failover, by the kind's name
	feats   map[checker.Feat]int
}

func newTally() tally {
	return tally{faults: make(map[string]int), resumed: make(map[string][]time.Duration), feats: make(map[checker.Feat]int)}
}

func (t tally) add(r faults.Report) {
	t.faults[r.Kind.Name]++
	if r.Kind.IsFailover() {
		t.resumed[r.Kind.Name] = append(t.resumed[r.Kind.Name], r.Resumed)
	}
}

func (t tally) failovers() (n int) {
	for _, times := range t.resumed {
		n += len(times)
	}
	return n
}

func (t tally) print(out io.Writer) {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	defer w.Flush()
	fmt.Fprintln(w, "\nRPC\tOK\tUNKNOWN\tNOT DONE\tREFUSED")
	for _, rpc := range history.RPCs {
		var refusals []string
		for kind, n := range t.calls {
			if kind.RPC == rpc && kind.Outcome.Answered() && kind.Outcome != history.OK {
				refusals = append(refusals, fmt.Sprint(kind.Outcome, " ", n))
			}
		}
		slices.Sort(refusals)
		count := func(o history.Outcome) int64 { return t.calls[traffic.Kind{RPC: rpc, Outcome: o}] }
		fmt.Fprintf(w, "%s\t%d\t%d\t%d\t%s\n",
			rpc, count(history.OK), count(history.Unknown), count(history.NotDone), strings.Join(refusals, ", "))
	}
	fmt.Fprintln(w, "\nFAULT\tTIMES")
	for _, kind := range faults.Kinds {
		fmt.Fprintf(w, "%s\t%d\n", kind.Name, t.faults[kind.Name])
	}
	fmt.Fprintln(w, "\nSELLING RESUMED AFTER\tTIMES\tMEDIAN\tWORST\tLIMIT")
	for _, kind := range faults.Kinds {
		if times := slices.Sorted(slices.Values(t.resumed[kind.Name])); len(times) > 0 {
			median, worst := times[len(times)/2], times[len(times)-1]
			fmt.Fprintf(w, "%s\t%d\t%.2fs\t%.2fs\t%s\n", kind.Name, len(times), median.Seconds(), worst.Seconds(), kind.ResumeWithin)
		}
	}
	fmt.Fprintln(w, "\nCHECKED\tTIMES")
	for _, feat := range checker.Feats {
		fmt.Fprintf(w, "%s\t%d\n", feat, t.feats[feat])
	}
}

// checkCoverage fails a run that found no violation because it did too little.
func (t tally) checkCoverage() error {
	wanted := []traffic.Kind{{RPC: history.Reserve, Outcome: history.SoldOut}, {RPC: history.Reserve, Outcome: history.UserLimit}}
	for _, rpc := range history.RPCs {
		wanted = append(wanted, traffic.Kind{RPC: rpc, Outcome: history.OK})
	}
	var missing []string
	for _, kind := range wanted {
		if t.calls[kind] == 0 {
			missing = append(missing, fmt.Sprintf("%s with %s", kind.RPC, kind.Outcome))
		}
	}
	for _, kind := range faults.Kinds {
		if t.faults[kind.Name] == 0 {
			missing = append(missing, kind.Name)
		}
	}
	for _, feat := range checker.Feats {
		if t.feats[feat] == 0 {
			missing = append(missing, string(feat))
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("the run proves too little, as it had no %s", strings.Join(missing, "; no "))
	}
	return nil
}
