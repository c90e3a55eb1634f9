//go:build backup

package backup

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"
)

// A site is an operator's two servers, and the shell in which the manual's commands are typed.
type site struct {
	primary, spare *database
	manual         manual
	clients        string // the folder of the client programs
	home           string // the folder of the option files
}

// newSite starts the servers, and follows the manual's "Setting up".
func newSite(t *testing.T) *site {
	t.Helper()
	s := &site{primary: startDatabase(t, 1), spare: startDatabase(t, 2), home: t.TempDir()}
	s.manual = readManual(t, s.primary.mariaDB)
	var err error
	s.clients, err = s.primary.Clients(t.Context(), t.Output())
	require.NoError(t, err)

	s.administer(t, s.primary)
	s.run(t, s.home, "grant")
	s.writeOptions(t, "backup.cnf", s.primary, "stockshard_backup", "a third password")
	return s
}

// administer points admin.cnf at a server.
func (s *site) administer(t *testing.T, d *database) {
	t.Helper()
	root, err := mysql.ParseDSN(d.DSN(""))
	require.NoError(t, err)
	s.writeOptions(t, "admin.cnf", d, root.User, root.Passwd)
}

func (s *site) writeOptions(t *testing.T, file string, d *database, user, password string) {
	t.Helper()
	host, port, err := net.SplitHostPort(d.Addr())
	require.NoError(t, err)
	options := fmt.Sprintf("[client]\nhost = %s\nport = %s\nuser = %s\npassword = %q\n", host, port, user, password)
	require.NoError(t, os.WriteFile(filepath.Join(s.home, file), []byte(options), 0o600))
}

// run runs one of the manual's blocks in a folder, with variables such as "stop=4", and returns its output.
func (s *site) run(t *testing.T, dir, block string, variables ...string) string {
	t.Helper()
	commands := s.manual[block]
	require.NotEmpty(t, commands, "the manual has no block named %q", block)

	var complaints strings.Builder
	cmd := exec.CommandContext(t.Context(), "sh", "-euc", commands)
	cmd.Dir, cmd.Stderr = dir, &complaints
	// Nothing else is inherited, so no setting of the user's can send a client to another server.
	cmd.Env = append([]string{"HOME=" + s.home, "PATH=" + s.clients + ":" + os.Getenv("PATH")}, variables...)
	output, err := cmd.Output()
	require.NoError(t, err, "%s%s", commands, &complaints)
	// mysqldump reports some missing privileges and still exits with 0, and a pipe hides its first command's status.
	require.Empty(t, complaints.String(), commands)
	return string(output)
}
