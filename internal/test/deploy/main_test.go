//go:build deploy

// Package deploy_test tests the Helm chart, the dashboard and the alert rules, with the programs that "make test-deploy"
// puts in bin/.
package deploy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

const (
	bin    = "../../../bin/"
	deploy = "../../../deploy/"
)

// start runs a program until the test ends, and returns the first group of a pattern, once its log has that.
func start(t *testing.T, pattern, program string, args ...string) string {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer log.Close()
	cmd := exec.CommandContext(t.Context(), bin+program, args...)
	cmd.Stderr = log
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // It was killed.

	var match []string
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		text, err := os.ReadFile(log.Name())
		require.NoError(t, err)
		match = regexp.MustCompile(pattern).FindStringSubmatch(string(text))
		require.NotNil(t, match, string(text))
	}, harness.Patience, 50*time.Millisecond)
	return match[1]
}
