//go:build shipping

package shipping

import (
	"bytes"
	"debug/elf"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/dbtest"
)

// Either directive would make go install refuse the module.
func TestModuleHasNoReplaceOrExclude(t *testing.T) {
	var directives map[string]json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(newShell(t, checkout).ok("go", "mod edit -json")), &directives))
	require.Contains(t, directives, "Require")
	for _, name := range []string{"Replace", "Exclude"} {
		assert.Contains(t, []string{"", "null"}, string(directives[name]), name)
	}
}

// The builds run one after the other, so that the second finds the first's work in
// Go's build cache.
func TestShipping(t *testing.T) {
	repository := publish(t)
	goEnv := privateModules(t)
	newShell(t, repository).with(goEnv...).ok("make", "dist")
	dist := filepath.Join(t.TempDir(), "stockshard")
	require.NoError(t, os.Rename(filepath.Join(repository, "dist", "stockshard"), dist))

	t.Run("make dist", func(t *testing.T) {
		t.Parallel()
		assert.Equal(t, version{releaseTag, newShell(t, repository).ok("git", "rev-parse HEAD")}, versionOf(t, dist))
		assertSelfContained(t, dist, repository)
		runSale(t, dist)
	})
	t.Run("go install", func(t *testing.T) {
		t.Parallel()
		installed := install(t, repository, goEnv)
		assert.Equal(t, version{Version: releaseTag}, versionOf(t, installed))
		runSale(t, installed)
	})
	t.Run("Node.js", func(t *testing.T) {
		t.Parallel()
		testNode(t, repository, dist)
	})
}

// privateModules returns variables that keep the made-up release out of the user's
// module cache, which serves as the first proxy instead. With -trimpath, the build
// cache ignores where a module lies.
func privateModules(t *testing.T) []string {
	t.Helper()
	sh := newShell(t, t.TempDir())
	return []string{
		"GOMODCACHE=" + sh.dir, "GOFLAGS=-modcacherw " + sh.ok("go", "env GOFLAGS"),
		fmt.Sprintf("GOPROXY=file://%s/cache/download,%s", sh.ok("go", "env GOMODCACHE"), sh.ok("go", "env GOPROXY")),
		"GONOPROXY=" + module, "GOSUMDB=off", // make dist fills the cache, and checks it against go.sum
	}
}

// install runs go install with the flags of make dist, and with git fetching the
// module's URL from repository.
func install(t *testing.T, repository string, goEnv []string) (binary string) {
	t.Helper()
	dir := t.TempDir()
	config := filepath.Join(dir, "gitconfig")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, "[url %q]\ninsteadOf = https://%s\n", "file://"+repository, module), 0o600))

	sh := newShell(t, dir).with(goEnv...).with("GIT_CONFIG_GLOBAL="+config, "GIT_ALLOW_PROTOCOL=file", "GOBIN="+dir, "CGO_ENABLED=0")
	sh.ok("go", "install -trimpath -ldflags=-s "+module+"/cmd/stockshard@latest")
	return filepath.Join(dir, "stockshard")
}

type version struct{ Version, Commit string }

func versionOf(t *testing.T, binary string) (v version) {
	t.Helper()
	sh := newShell(t, t.TempDir())
	require.NoError(t, json.Unmarshal([]byte(sh.ok(binary, "version --json")), &v))
	assert.Contains(t, sh.ok(binary, "version"), "stockshard "+v.Version+",")
	return v
}

func assertSelfContained(t *testing.T, binary, builtIn string) {
	t.Helper()
	content, err := os.ReadFile(binary)
	require.NoError(t, err)
	assert.False(t, bytes.Contains(content, []byte(builtIn)), "it holds the path that it was built in")
	// A zone's file starts with TZif, and in Go's archive it follows its name.
	assert.True(t, bytes.Contains(content, []byte("Pacific/ChathamTZif")), "it has no time zones of its own")

	if runtime.GOOS == "linux" { // elsewhere, every program uses the system's library
		program, err := elf.NewFile(bytes.NewReader(content))
		require.NoError(t, err)
		libraries, err := program.ImportedLibraries()
		require.NoError(t, err)
		assert.Empty(t, libraries)
	}
}

func runSale(t *testing.T, binary string) {
	t.Helper()
	sh := serve(t, binary, dbtest.New(t))
	sh.apply(binary, fmt.Sprintf(`
event_id: gig
tickets:
  - ticket_id: seat
    daily_release: {first_day: %s, days: 1, time: "10:00", time_zone: Pacific/Chatham, quantity: 3, carry_over: true}
`, time.Now().AddDate(0, 0, -2).Format(time.DateOnly)))

	assert.Contains(t, sh.ok(binary, "reserve gig o1 ann seat=2"), "HELD")
	assert.Contains(t, sh.ok(binary, "confirm gig o1"), "CONFIRMED")
	_, complaint := sh.exits(1, binary, "reserve gig o2 bob seat=2")
	assert.Contains(t, complaint, "SOLD_OUT")
	assert.Contains(t, sh.ok(binary, "reserve gig o2 bob seat=1 --confirm"), "CONFIRMED")
	assert.Equal(t, int64(3), sh.sold(binary))
}
