// Package baseline holds the code to what the last release promised. Tests that use
// it are named TestReleased..., and tools/breaking.sh runs them to record a release.
package baseline

import (
	"errors"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A Mode says what a test does with its baseline.
type Mode string

const (
	// Check only compares.
	Check Mode = ""
	// Add compares, and records what is new.
	Add Mode = "add"
	// Replace records the present state over the last one.
	Replace Mode = "replace"
)

// Record is the value of the -record flag.
var Record = Check

func init() {
	flag.Func("record", "add to the baseline, or replace it", func(text string) error {
		if Record = Mode(text); Record != Add && Record != Replace {
			return errors.New("give add or replace")
		}
		return nil
	})
}

// Keeps fails unless present still has every line of a file.
func Keeps(t *testing.T, file string, present []string) {
	t.Helper()
	if Record != Replace {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		released := strings.Split(strings.TrimSpace(string(text)), "\n")
		gone := slices.DeleteFunc(released, func(line string) bool { return slices.Contains(present, line) })
		require.Empty(t, gone, "these were released, so they must stay as they are: see docs/operating/releases.md")
	}
	if Record != Check {
		lines := slices.Compact(slices.Sorted(slices.Values(present)))
		require.NoError(t, os.WriteFile(file, []byte(strings.Join(lines, "\n")+"\n"), 0o644))
	}
}
