//go:build upgrade

package upgrade

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	namedFile    = `{event_id: %s, tickets: [{ticket_id: seat, capacity: 5, per_holder_limit: 1}]}`
	setAsideFile = `{event_id: %s, tickets: [{ticket_id: seat, capacity: 5}],
		allocations: [{allocation_id: a, set_aside: [{id: seat, quantity: 1}]}]}`
)

// testLocked makes sure that nothing which the old release can't read is stored while it may be running.
func (f fleet) testLocked(t *testing.T) {
	c := f.new.cli(t)
	c.apply(plainFile, "locked", 5)
	c.expect("reserve locked sold ann seat=2 --confirm", "CONFIRMED v1")
	c.stdin = fmt.Sprintf(namedFile, "named")
	for _, line := range []string{
		"apply -", "amend locked sold a --add seat", "transfer locked sold gift bob seat", "return locked sold r seat --write-off",
		"reserve locked new bob seat --override", "reserve locked new bob seat --metadata a=b", "submit locked new bob seat --metadata a=b",
		"adjust locked a seat=+1", "pause locked seat",
	} {
		c.expect(line, "UNLOCK_REQUIRED")
	}
	c.ok("erase --user ann --yes")
	f.old.cli(t).expect("return locked sold r seat", "CONFIRMED v3")
	assert.Equal(t, []string{"sold CONFIRMED v1", "sold CONFIRMED v2", "sold CONFIRMED v3"},
		describe(f.old.cli(t).stream("changes locked", 3)))
}

// testStraggler leaves a replica of the old release running after the unlock. It has each event in its cache when that
// first uses something new, and must then refuse to sell, edit or repair it.
func (f fleet) testStraggler(t *testing.T) {
	onOld, onNew := f.old.cli(t), f.new.cli(t)
	for event, use := range map[string]func(event string){
		"named": func(event string) {
			onNew.expect("return "+event+" sold r --all", "RETURNED v2")
			onNew.expect("cancel "+event+" held", "CANCELLED v2")
			onNew.apply(namedFile, event)
		},
		"amended":     func(event string) { onNew.expect("amend "+event+" held a --add seat", "HELD v2") },
		"transferred": func(event string) { onNew.expect("transfer "+event+" sold gift bob seat", "CONFIRMED v2") },
		"written-off": func(event string) { onNew.expect("return "+event+" sold r seat --write-off", "CONFIRMED v2") },
		"adjusted":    func(event string) { onNew.ok("adjust " + event + " a seat=+1") },
		"set-aside":   func(event string) { onNew.apply(setAsideFile, event) },
		"noted":       func(event string) { onNew.expect("reserve "+event+" noted cy seat --metadata a=b", "HELD v1") },
	} {
		onOld.apply(plainFile, event, 5)
		onOld.expect("reserve "+event+" sold ann seat=2 --confirm", "CONFIRMED v1")
		onOld.expect("reserve "+event+" held dee seat", "HELD v1")
		use(event)
		stored := func() string { return string(onNew.ok("export "+event)) + string(onNew.ok("audit "+event)) }
		before := stored()

		onOld.stdin = fmt.Sprintf(plainFile, event, 9)
		for _, line := range []string{
			"reserve %s new eve seat --confirm", "submit %s new eve seat", "confirm %s held", "return %s sold r2 seat",
			"audit %s --repair", "reshard %s seat 2", "pause %s", "apply -%.0s",
		} {
			_, failure := onOld.run(fmt.Sprintf(line, event))
			assert.NotEmpty(t, failure, line, event)
		}
		assert.Equal(t, before, stored(), event)
	}

	onOld.expect("reserve locked still-plain eve seat --confirm", "CONFIRMED v1")
	require.NoError(t, f.old.Stop())
	assert.Error(t, f.old.Start(bounded(t)), "the old release must not start on an unlocked database")
}
