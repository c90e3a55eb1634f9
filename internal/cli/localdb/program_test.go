//go:build unix

package localdb

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

// writeScript writes a program that can use the machine's tools, whatever PATH is.
func writeScript(t *testing.T, path, body string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte("#!/bin/sh\nPATH=$PATH:/usr/bin:/bin\n"+body+"\n"), 0o755))
}

func awaitFile(t *testing.T, path string) {
	t.Helper()
	require.Eventually(t, func() bool { return exists(path) }, patience, pollInterval)
}

// A machine is an empty PATH and cache, so that only a test's scripts can run.
type machine struct {
	program
	t    *testing.T
	root string
}

func newMachine(t *testing.T) *machine {
	t.Helper()
	m := &machine{program: mysqlProgram, t: t, root: t.TempDir()}
	m.dirs = []string{m.path("opt/*/sbin")}
	t.Setenv("PATH", m.path("bin"))
	t.Setenv("HOME", m.root)
	for _, name := range []string{m.variable, "XDG_CACHE_HOME", "MAMBA_EXE", "CONDA_EXE"} {
		t.Setenv(name, "")
	}
	writeScript(t, m.path("package/mysqld"), `echo "mysqld  Ver 8.4.2 for Linux"`)
	return m
}

func (m *machine) path(name string) string { return filepath.Join(m.root, name) }

// cached returns the path of the server that conda installs.
func (m *machine) cached() string { return m.inCache("mysql-8.4/bin/mysqld") }

func (m *machine) server(path, version string) string {
	writeScript(m.t, path, `echo "mysqld  Ver `+version+` for Linux"`)
	return path
}

// tool puts a program on PATH that records how it was called.
func (m *machine) tool(name, body string) {
	writeScript(m.t, m.path("bin/"+name), `echo "`+name+` $*" >>"$HOME/calls"`+"\n"+body)
}

func (m *machine) calls() []string {
	calls, err := os.ReadFile(m.path("calls"))
	require.NoError(m.t, err)
	return strings.Split(strings.TrimSpace(string(calls)), "\n")
}

func (m *machine) found() string {
	m.t.Helper()
	exe, err := m.find(m.t.Context(), io.Discard)
	require.NoError(m.t, err)
	return exe.path
}

// withApt adds an apt-get that can download the given packages, and a dpkg-deb that
// unpacks a server from them. A call of sudo would be recorded with theirs.
func (m *machine) withApt(server, version string, packages ...string) {
	m.server(m.path("deb/"+server), version)
	m.tool("sudo", "exit 1")
	writeScript(m.t, m.path("bin/readlink"), `echo "$2"`) // for the launcher
	m.tool("dpkg-deb", `cp -R "$HOME/deb/." "$3"`)
	m.tool("apt-get", `case "$*" in
*" update") ;;
*" `+strings.Join(packages, " ")+`") touch "${2%/*}/archives/server.deb" ;;
*) echo "E: Unable to locate package"; exit 100 ;;
esac`)
}

func (m *machine) withDebian() {
	m.withApt("usr/sbin/mariadbd", "10.11.6-MariaDB", "mariadb-server-core", "mariadb-client-core")
}

func (m *machine) inCache(name string) string {
	cache, err := os.UserCacheDir()
	require.NoError(m.t, err)
	return filepath.Join(cache, "stockshard", name)
}

// condaCreate, like conda, refuses a folder that exists.
const condaCreate = `mkdir "$5" "$5/bin" && cp "$HOME/package/mysqld" "$5/bin/"`

func TestSearchOrder(t *testing.T) {
	m := newMachine(t)
	assert.Equal(t, m.server(m.cached(), "8.4.2"), m.found())
	assert.Equal(t, m.server(m.path("opt/db/sbin/mysqld"), "9.6.0"), m.found())
	assert.Equal(t, m.server(m.path("bin/mariadbd"), "10.11.6-MariaDB"), m.found())
	t.Setenv(m.variable, m.path("mine"))
	assert.Equal(t, m.server(m.path("mine"), "8.0.33"), m.found())
}

func TestSearchPassesOverWhatCannotBeUsed(t *testing.T) {
	m := newMachine(t)
	m.server(m.path("bin/mysqld"), "5.7.44")
	m.tool("mariadbd", "echo libaio is missing; exit 127")
	want := m.server(m.cached(), "8.4.2")

	var log strings.Builder
	exe, err := m.find(t.Context(), &log)
	require.NoError(t, err)
	assert.Equal(t, want, exe.path)
	assert.Contains(t, log.String(), "MySQL 5.7.44 is too old")
	assert.Contains(t, log.String(), "libaio is missing")
}

func TestVariableIsNeverPassedOver(t *testing.T) {
	m := newMachine(t)
	m.server(m.cached(), "8.4.2")
	t.Setenv(m.variable, m.path("typo"))
	_, err := m.find(t.Context(), io.Discard)
	require.ErrorContains(t, err, "STOCKSHARD_MYSQLD="+m.path("typo"))
}

func TestParseRelease(t *testing.T) {
	for output, want := range map[string]string{
		"/usr/sbin/mysqld  Ver 8.0.39-0ubuntu0.22.04.1 for Linux on x86_64 ((Ubuntu))":   "MySQL 8.0.39",
		"/opt/MariaDB/mysqld  Ver 9.6.0 for macos15.2 on arm64 (Homebrew)":               "MySQL 9.6.0",
		"mysqld  Ver 10.11.19-MariaDB-0+deb12u1 for debian-linux-gnu on x86_64 (Debian)": "MariaDB 10.11.19",
	} {
		r, err := parseRelease(output)
		require.NoError(t, err)
		assert.Equal(t, want, r.String())
	}
	for output, want := range map[string]string{
		"mysqld  Ver 8.0.15 for Linux":          "MySQL 8.0.16 or later",
		"mysqld  Ver 10.6.22-MariaDB for Linux": "MariaDB 10.11.0 or later",
		"postgres (PostgreSQL) 15.1":            "not a MySQL",
	} {
		_, err := parseRelease(output)
		require.ErrorContains(t, err, want)
	}
}

func TestCondaInstallsOnce(t *testing.T) {
	for _, tool := range []string{"micromamba", "mamba", "conda"} {
		t.Run(tool, func(t *testing.T) {
			m := newMachine(t)
			m.tool(tool, condaCreate)
			m.withDebian()

			var group errgroup.Group
			for range 4 {
				group.Go(func() error {
					_, err := m.find(t.Context(), io.Discard)
					return err
				})
			}
			require.NoError(t, group.Wait())
			assert.Equal(t, m.cached(), m.found())
			prefix := filepath.Dir(filepath.Dir(m.cached()))
			assert.Equal(t, []string{
				tool + " create --yes --quiet --prefix " + prefix + " --override-channels --channel conda-forge mysql-server=8.4",
			}, m.calls())
		})
	}
}

func TestInterruptedInstallIsDoneAgain(t *testing.T) {
	m := newMachine(t)
	m.tool("micromamba", condaCreate+`; touch "$HOME/half-way"; sleep 120`)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := make(chan error, 1)
	go func() {
		_, err := m.find(ctx, io.Discard)
		result <- err
	}()
	awaitFile(t, m.path("half-way"))
	cancel()
	require.ErrorIs(t, <-result, context.Canceled)

	m.tool("micromamba", condaCreate)
	assert.Equal(t, m.cached(), m.found())
	assert.Len(t, m.calls(), 2)
}

func TestCancelledSearchKeepsTheInstallation(t *testing.T) {
	m := newMachine(t)
	m.tool("micromamba", condaCreate)
	m.server(m.cached(), "8.4.2")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := m.find(ctx, io.Discard)
	require.ErrorIs(t, err, context.Canceled)
	assert.FileExists(t, m.cached())
}

func TestUnpackingFollowsConda(t *testing.T) {
	m := newMachine(t)
	m.tool("conda", "exit 1")
	m.withDebian()
	prefix := m.inCache("mariadb")
	for range 2 { // the second search finds what the first unpacked
		assert.Equal(t, prefix+"/usr/sbin/mariadbd", m.found())
	}

	// Whatever apt writes is in the cache, and it only downloads.
	apt := strings.ReplaceAll("apt-get --config-file DIR/apt.conf -o Dir::State::Lists=DIR/lists -o Dir::Cache=DIR "+
		"-o Dir::Cache::Archives=DIR/archives -o Debug::NoLocking=true ", "DIR", prefix+"/apt")
	calls := m.calls()
	assert.Regexp(t, "^conda create ", calls[0])
	assert.Equal(t, []string{
		apt + "update",
		apt + "install --download-only --reinstall --yes --no-install-recommends mariadb-server-core mariadb-client-core",
		"dpkg-deb --extract " + prefix + "/apt/archives/server.deb " + prefix,
	}, calls[1:])
	assert.NoDirExists(t, prefix+"/apt")
}

func TestUnpackingFallsBackToTheSystemsMySQL(t *testing.T) {
	m := newMachine(t)
	m.withApt("usr/sbin/mysqld", "8.0.39", "default-mysql-server-core")
	assert.Equal(t, m.inCache("mysql/usr/sbin/mysqld"), m.found())
}

func TestUnpackedServerFindsItsLibraries(t *testing.T) {
	m := newMachine(t)
	m.withApt("usr/sbin/mariadbd", "10.11.6-MariaDB with $LD_LIBRARY_PATH", mariaDBPackages...)
	require.NoError(t, os.MkdirAll(m.path("deb/usr/lib/x86_64-linux-gnu"), 0o755))
	exe, err := m.find(t.Context(), io.Discard)
	require.NoError(t, err)
	assert.Contains(t, exe.version, "/stockshard/mariadb/usr/sbin/../lib/x86_64-linux-gnu")
}

func TestASystemPackageIsLeftToTheUser(t *testing.T) {
	for manager, command := range map[string]string{"dnf": "sudo dnf install mysql-server", "brew": "brew install mysql@8.4"} {
		t.Run(manager, func(t *testing.T) {
			m := newMachine(t)
			m.tool(manager, "")
			m.tool("sudo", "")
			_, err := m.find(t.Context(), io.Discard)
			require.ErrorContains(t, err, "Run:\n    "+command+"\nor put micromamba")
			assert.NoFileExists(t, m.path("calls"))
		})
	}
}

func TestNothingToInstallWith(t *testing.T) {
	m := newMachine(t)
	_, err := m.find(t.Context(), io.Discard)
	require.EqualError(t, err, `no MySQL or MariaDB server was found, and none could be installed. Run one of:
    sudo apt-get install default-mysql-server-core default-mysql-client-core
    sudo dnf install mysql-server
    brew install mysql@8.4
or put micromamba, mamba or conda on PATH, or set STOCKSHARD_MYSQLD to the path of mysqld or mariadbd`)

	m.tool("micromamba", "echo the network is down; exit 1")
	_, err = m.find(t.Context(), io.Discard)
	require.ErrorContains(t, err, "Run one of")
	require.ErrorContains(t, err, "the network is down")
}

func TestASeriesTakesNoOtherVersion(t *testing.T) {
	m := newMachine(t)
	m.server(m.path("bin/mysqld"), "8.4.2")
	m.withDebian()
	series := Series{flavorMySQL, "99"}
	_, err := series.Install(t.Context(), io.Discard)
	require.EqualError(t, err, "no MySQL 99 server was found, and none could be installed. "+
		"Put one on PATH, or else micromamba, mamba or conda")

	m.tool("micromamba", condaCreate)
	_, err = series.Install(t.Context(), io.Discard)
	require.ErrorContains(t, err, "has no server that can be used")

	m.server(m.path("package/mysqld"), "99.1.0")
	path, err := series.Install(t.Context(), io.Discard)
	require.NoError(t, err)
	assert.Contains(t, path, "mysql-99")
	assert.Equal(t, m.path("bin/mysqld"), m.found(), "the default stays as it was")

	assert.True(t, series.Includes("99.1.0"))
	assert.False(t, series.Includes("990.1.0"))
	assert.False(t, series.Includes("99.1.0-MariaDB-log"))
}
