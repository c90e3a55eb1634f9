// Package proptest runs the tests of the pure packages repeatably.
package proptest

import (
	"flag"
	"testing"
	"time"
)

// Main runs a package's tests with seeded properties, and returns the exit code.
func Main(m *testing.M) int {
	// No rule may depend on the host's zone, so the tests run in an odd one.
	time.Local = time.FixedZone("odd", (13*60+45)*60)
	// The properties are repeatable. The command line overrides these flags.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "200", "rapid.steps": "60", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	return m.Run()
}
