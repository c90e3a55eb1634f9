package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCompletion(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	for line, want := range map[string]string{"reh": "rehearse\n", "codes rev": "revoke\n", "serve --http-a": "--http-api\n"} {
		assert.Equal(t, want, sh.with("COMP_LINE=stockshard "+line).ok(""))
	}
}

// Bash and zsh complete only at a terminal, so they are asked which program they would call.
func TestCompletionLoadsInANewUsersShell(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct{ shell, script, want string }{
		{"bash", "source <(stockshard completion bash); complete -p stockshard", "-C '?stockshard"},
		{"zsh", "source <(stockshard completion zsh); print $_comps[stockshard]", "-C stockshard"},
		{"fish", "stockshard completion fish | source; complete -C 'stockshard reh'", "rehearse"},
	} {
		t.Run(tc.shell, func(t *testing.T) {
			t.Parallel()
			program, err := exec.LookPath(tc.shell)
			if err != nil {
				t.Skip(err)
			}
			cmd := exec.Command(program, "-c", tc.script)
			cmd.Env = []string{"HOME=" + t.TempDir(), "PATH=" + filepath.Dir(binary) + string(os.PathListSeparator) + os.Getenv("PATH")}
			r := finish(t, cmd)
			assert.Empty(t, r.stderr)
			assert.Regexp(t, tc.want, r.stdout)
		})
	}
}
