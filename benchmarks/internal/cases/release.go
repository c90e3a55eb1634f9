package cases

import (
	"context"

	"github.com/stockshard/stockshard/benchmarks/internal/results"
	"github.com/stockshard/stockshard/benchmarks/internal/rig"
)

func init() {
	register(Case{Name: "release", Summary: "each kind of crowd, against an earlier commit", run: againstEarlier})
}

// A pairing is one load, on the present build and on an earlier one.
type pairing struct {
	name         string
	now, earlier *entry
}

func againstEarlier(ctx context.Context, b *bench) error {
	goClient := rig.Setup{GoClient: true}
	pairings, err := b.raceEarlier(ctx,
		entry{name: "1 caller", load: b.holds(1)},
		entry{name: "300 callers", load: b.holds(crowd)},
		entry{name: "200 events", setup: rig.Setup{Events: 200}, load: b.holds(crowd)},
		entry{name: "300 callers, Go client", setup: goClient, load: b.holds(crowd)},
		entry{name: "3,000 callers, Go client", setup: goClient, load: b.holds(10 * crowd)},
		entry{name: "Reserve then Confirm, Go client", setup: goClient, load: b.pairs},
		entry{name: "repeats and limits, Go client", setup: goClient, load: b.repeatsAndRefusals},
	)
	if err != nil {
		return err
	}
	alone := pairings[0]
	b.report(
		results.Number("1 caller: median latency", alone.now.p50(), results.Milliseconds),
		results.Ratio("1 caller: median latency against the earlier commit", alone.now.p50(), alone.earlier.p50()),
	)
	return nil
}

// raceEarlier runs each entry on the present build and on the earlier commit, and reports the ratios of their rates.
func (b *bench) raceEarlier(ctx context.Context, entries ...entry) ([]pairing, error) {
	b.progress("building the earlier commit")
	binary, commit, err := b.rig.BuildEarlier(ctx)
	if err != nil {
		return nil, err
	}
	b.note("The earlier commit is %s.", commit)
	var (
		pairings []pairing
		field    []*entry
	)
	for _, now := range entries {
		earlier := now
		earlier.name, earlier.setup.Binary = now.name+", earlier commit", binary
		pairings, field = append(pairings, pairing{now.name, &now, &earlier}), append(field, &now, &earlier)
	}
	if err := b.race(ctx, field...); err != nil {
		return nil, err
	}
	for _, p := range pairings {
		b.report(results.Ratio(p.name+": rate against the earlier commit", p.now.rate(), p.earlier.rate()))
	}
	return pairings, nil
}
