//go:build backup

package backup

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	// A block of commands has its name after its language, where a reader of the page doesn't see it.
	blockPattern = regexp.MustCompile("(?ms)^```sh *(\\S*)\n(.*?)^```$")
	// A row of the table for MariaDB gives a word, and either another or "Nothing".
	differencePattern = regexp.MustCompile("(?m)^\\| `(\\S+)` \\| (?:`(\\S+)`|Nothing) \\|$")
)

// A manual is the blocks of commands in docs/operating/backup.md, by name.
type manual map[string]string

// readManual returns the commands as the page gives them for MySQL, or as it says to change them for MariaDB.
func readManual(t *testing.T, mariaDB bool) manual {
	t.Helper()
	page, err := os.ReadFile("../../../docs/operating/backup.md")
	require.NoError(t, err)
	m := make(manual)
	for _, block := range blockPattern.FindAllStringSubmatch(string(page), -1) {
		name, commands := block[1], block[2]
		require.NotContains(t, m, name, "two blocks have one name")
		m[name] = commands
	}
	if mariaDB {
		_, section, _ := strings.Cut(string(page), "\n## MariaDB\n")
		m.changeForMariaDB(section)
	}
	delete(m, "apply-on-mariadb")
	tested := []string{"grant", "dump", "copy-log", "restore", "read-to-end", "find-mistake", "read-to-mistake", "apply"}
	require.ElementsMatch(t, tested, slices.Collect(maps.Keys(m)), "every block of commands needs a name and a test")
	return m
}

func (m manual) changeForMariaDB(section string) {
	m["apply"] = m["apply-on-mariadb"]
	for _, row := range differencePattern.FindAllStringSubmatch(section, -1) {
		for name, commands := range m {
			m[name] = strings.ReplaceAll(commands, row[1]+" ", row[2]+" ")
		}
	}
}
