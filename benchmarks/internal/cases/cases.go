// Package cases holds the benchmarks, one to a file. To add one, add a file like
// rush.go.
package cases

import (
	"context"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/stockshard/stockshard/benchmarks/internal/results"
	"github.com/stockshard/stockshard/benchmarks/internal/rig"
)

// A Case is one benchmark.
type Case struct {
	Name    string
	Summary string
	// Default cases run when none is named.
	Default bool
	run     func(context.Context, *bench) error
}

var all []Case

func register(c Case) { all = append(all, c) }

// All returns every case.
func All() []Case { return slices.Clone(all) }

// Choose returns the named cases. "all" names every one, and no name the defaults.
func Choose(names []string) ([]Case, error) {
	if len(names) == 0 {
		return slices.DeleteFunc(All(), func(c Case) bool { return !c.Default }), nil
	}
	var chosen []Case
	for _, name := range names {
		matches := slices.DeleteFunc(All(), func(c Case) bool { return name != c.Name && name != "all" })
		if len(matches) == 0 {
			return nil, fmt.Errorf("there is no case named %q; choose from %s, or all", name, strings.Join(allNames(), ", "))
		}
		chosen = append(chosen, matches...)
	}
	return chosen, nil
}

func allNames() (names []string) {
	for _, c := range all {
		names = append(names, c.Name)
	}
	return names
}

// A Scale says how long the cases run.
type Scale struct {
	// Length is how long one measured run lasts. Cases derive their other times from it.
	Length time.Duration
	// Rounds is how many runs a median is taken over.
	Rounds int
}

func (s Scale) warmUp() time.Duration { return s.Length / 5 }

// turns yields each round and contender in an interleaved order, so that a change in
// the machine's speed affects all contenders alike.
func (s Scale) turns(contenders int) iter.Seq2[int, int] {
	return func(yield func(round, contender int) bool) {
		for round := range s.Rounds {
			for turn := range contenders {
				if !yield(round, (round+turn)%contenders) {
					return
				}
			}
		}
	}
}

// A Suite runs cases on one rig.
type Suite struct {
	Scale
	rig *rig.Rig
	log io.Writer
	// tuned holds each rival's best setup, so that it is searched for once.
	tuned map[string]rig.Setup
}

// NewSuite returns a suite that writes its progress to log.
func NewSuite(r *rig.Rig, scale Scale, log io.Writer) *Suite {
	return &Suite{Scale: scale, rig: r, log: log, tuned: make(map[string]rig.Setup)}
}

// Run runs a case.
func (s *Suite) Run(ctx context.Context, c Case) results.Case {
	b := &bench{Suite: s, result: results.Case{Name: c.Name, Summary: c.Summary}}
	if err := c.run(ctx, b); err != nil {
		b.result.Failure = err.Error()
		return b.result
	}
	b.note("Clean audits: %d. The %d stored orders agree with what their buyers were told.", b.audits, b.orders)
	return b.result
}

// A bench runs one case's sales, and collects its figures.
type bench struct {
	*Suite
	result         results.Case
	audits, orders int
}

// sale runs load on a fresh sale, and audits it.
func (b *bench) sale(ctx context.Context, setup rig.Setup, load func(*rig.Sale) error) error {
	orders, err := b.rig.Run(ctx, setup, load)
	b.audits++
	b.orders += orders
	return err
}

func (b *bench) progress(format string, args ...any) {
	fmt.Fprintf(b.log, "%s: %s\n", b.result.Name, fmt.Sprintf(format, args...))
}

func (b *bench) report(figures ...results.Figure) {
	b.result.Figures = append(b.result.Figures, figures...)
}

func (b *bench) chart(c results.Chart) { b.result.Charts = append(b.result.Charts, c) }

func (b *bench) note(format string, args ...any) {
	b.result.Notes = append(b.result.Notes, fmt.Sprintf(format, args...))
}
