//go:build unix

package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/examples/events"
	"github.com/stockshard/stockshard/internal/test/dbtest"
)

const root = "../../"

var (
	fileBlock    = regexp.MustCompile("(?s)```\\w+ file=(\\S+)\n(.*?)```")
	consoleBlock = regexp.MustCompile("(?s)```console( varies)?\n\\$ (.*?)```")
	commandLine  = regexp.MustCompile(`(?s)^((?:\\\n|[^\n])*)\n?(.*)`)
	// changing matches a serial, a day or a time.
	changing = regexp.MustCompile(`[A-Z2-7]{26}|\d{4}-\d\d-\d\d(T[\d:.]+Z)?`)
)

// A page's blocks marked file=NAME are saved, and its console blocks are run. Each command must print what the page shows,
// where "..." stands for any text. In a block marked "varies", only the first word of each line must agree.
func TestTheRecipesRunAsWritten(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob(root + "docs/recipes/*.md")
	require.NoError(t, err)
	require.NotEmpty(t, pages)
	for _, path := range append(pages, root+"docs/concepts/unknown-outcome.md", root+"docs/reference/http.md") {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			page, run := readText(t, path), newReader(t)
			for _, file := range fileBlock.FindAllStringSubmatch(page, -1) {
				run(fmt.Sprintf("cat > %s <<'END'\n%sEND", file[1], file[2]))
			}
			blocks := consoleBlock.FindAllStringSubmatch(page, -1)
			require.NotEmpty(t, blocks)
			for _, block := range blocks {
				for step := range strings.SplitSeq(block[2], "\n$ ") {
					parts := commandLine.FindStringSubmatch(step)
					require.Regexp(t, outputPattern(parts[2], block[1] != ""), squeeze(run(parts[1])), parts[1])
				}
			}
		})
	}
}

func TestTheReadmeBuysWithCurl(t *testing.T) {
	t.Parallel()
	run := newReader(t)
	run("stockshard apply - <<'END'\n" + events.Concert + "END")
	assert.Contains(t, run(regexp.MustCompile("(?s)```sh\n(curl.*?)```").FindStringSubmatch(readText(t, root+"README.md"))[1]),
		"STATE_CONFIRMED")
}

// newReader returns a function that runs a script in one folder, beside a server like that of dev.
func newReader(t *testing.T) func(script string) string {
	t.Helper()
	sh := newShell(t).with("STOCKSHARD_DSN=" + dbtest.New(t))
	sh.ok("migrate")
	addrs := sh.start("serve --http-api --listen 127.0.0.1:0 --http-listen 127.0.0.1:0").await(`(127\.0\.0\.1:\d+).* http=(\S+)`)
	sh = sh.with("STOCKSHARD_SERVER="+addrs[0], "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"), "no_proxy=*")
	dir := t.TempDir()
	return func(script string) string {
		cmd := exec.Command("sh", "-c", "exec 2>&1\n"+strings.ReplaceAll(script, "127.0.0.1:9464", addrs[1]))
		cmd.Dir, cmd.Env = dir, sh.env
		return finish(t, cmd).stdout
	}
}

// squeeze drops the white space, which protobuf's JSON varies, and what changes from run to run.
func squeeze(text string) string {
	return strings.Join(strings.Fields(changing.ReplaceAllString(text, "X")), "")
}

func outputPattern(shown string, varies bool) string {
	if varies && shown != "" {
		shown = regexp.MustCompile(`(?m)^(\S+).*`).ReplaceAllString(shown, "$1...")
	}
	return "^" + strings.ReplaceAll(regexp.QuoteMeta(squeeze(shown)), `\.\.\.`, ".*") + "$"
}

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	t.Parallel()
	link, notInAnchor := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`), regexp.MustCompile(`[^\w -]`)
	anchorsOf := func(path string) (anchors []string) {
		for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(readText(t, path), -1) {
			anchors = append(anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
		}
		return anchors
	}
	var pages []string
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md", "benchmarks/*.md", "examples/*/*.md"} {
		matches, err := filepath.Glob(root + pattern)
		require.NoError(t, err)
		require.NotEmpty(t, matches)
		pages = append(pages, matches...)
	}
	for _, page := range pages {
		for _, m := range link.FindAllStringSubmatch(readText(t, page), -1) {
			target := filepath.Join(filepath.Dir(page), cmp.Or(m[1], filepath.Base(page)))
			if _, err := os.Stat(target); assert.NoError(t, err, page) && m[2] != "" {
				assert.Contains(t, anchorsOf(target), m[2], "%s links to %s", page, target)
			}
		}
	}
}
