package localdb

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// EnvMysqld is the variable that names the mysqld or mariadbd to start.
const EnvMysqld = "STOCKSHARD_MYSQLD"

var mysqlProgram = program{
	title:    "MySQL or MariaDB server",
	variable: EnvMysqld,
	names:    []string{"mysqld", "mariadbd"},
	dirs: []string{
		"/usr/sbin", "/usr/libexec", "/usr/local/sbin", "/usr/local/bin", "/usr/local/mysql/bin",
		"/opt/homebrew/opt/mysql*/bin", "/opt/homebrew/opt/mariadb*/bin",
		"/usr/local/opt/mysql*/bin", "/usr/local/opt/mariadb*/bin",
		"/home/linuxbrew/.linuxbrew/opt/mysql*/bin", "/home/linuxbrew/.linuxbrew/opt/mariadb*/bin",
	},
	accept: func(version string) error {
		_, err := parseRelease(version)
		return err
	},
	sources: []source{
		MySQL84.source(),
		{folder: "mariadb", server: "usr/sbin/mariadbd", debs: mariaDBPackages},
		// Ubuntu 22.04's MariaDB is too old, but there this package brings MySQL 8.0.
		{folder: "mysql", server: "usr/sbin/mysqld", debs: []string{"default-mysql-server-core"}},
	},
	// None of these starts a service: Debian's "core" packages hold only the programs.
	commands: []string{
		"sudo apt-get install default-mysql-server-core default-mysql-client-core",
		"sudo dnf install mysql-server",
		"brew install mysql@8.4",
	},
}

// mariaDBPackages include the client's, because mariadb-install-db uses its tools.
var mariaDBPackages = []string{"mariadb-server-core", "mariadb-client-core"}

// A flavor is a family of servers. One cannot open another's data.
type flavor string

const (
	flavorMySQL   flavor = "MySQL"
	flavorMariaDB flavor = "MariaDB"
)

type release struct {
	flavor  flavor
	version [3]int
}

func (r release) String() string {
	return fmt.Sprintf("%s %d.%d.%d", r.flavor, r.version[0], r.version[1], r.version[2])
}

var versionPattern = regexp.MustCompile(`\bVer (\d+)\.(\d+)\.(\d+)(\S*)`)

// parseRelease reads the output of --version, and refuses a server too old to use.
func parseRelease(output string) (release, error) {
	match := versionPattern.FindStringSubmatch(output)
	if match == nil {
		return release{}, fmt.Errorf("not a MySQL or MariaDB server: its version is %q", strings.TrimSpace(output))
	}
	oldest := release{flavorMySQL, [3]int{8, 0, 16}} // the first to enforce CHECK
	if strings.Contains(match[4], "MariaDB") {
		oldest = release{flavorMariaDB, [3]int{10, 11, 0}} // the oldest that the store accepts
	}
	r := release{flavor: oldest.flavor}
	for i := range r.version {
		r.version[i], _ = strconv.Atoi(match[i+1]) // digits, by the pattern
	}
	if slices.Compare(r.version[:], oldest.version[:]) < 0 {
		return release{}, fmt.Errorf("%s is too old: %s or later is needed", r, oldest)
	}
	return r, nil
}

// mysqld is an installed server program.
type mysqld struct {
	release
	path string
}

func (m mysqld) String() string { return fmt.Sprintf("%s (%s)", m.release, m.path) }

func findMysqld(ctx context.Context, log io.Writer) (mysqld, error) {
	exe, err := mysqlProgram.find(ctx, log)
	if err != nil {
		return mysqld{}, err
	}
	r, err := parseRelease(exe.version)
	return mysqld{release: r, path: exe.path}, err
}

// The server runs inside its data folder. This path is relative because a
// colon in an absolute one would be read as a separator.
const tempDirFlag = "--tmpdir=../" + tempDir

// initCommand returns the command that fills an empty folder with a new database.
func (m mysqld) initCommand(dir string) (*exec.Cmd, error) {
	if m.flavor == flavorMySQL {
		// Root has no password until the first start sets one, and nothing listens before then.
		flags := []string{"--no-defaults", "--initialize-insecure", "--datadir=" + dir, tempDirFlag}
		return exec.Command(m.path, slices.Concat(flags, m.hostFlags())...), nil
	}
	base := m.baseDir()
	script, err := exec.LookPath(filepath.Join(base, "bin", "mariadb-install-db"))
	if err != nil { // as in MariaDB's own archives
		script, err = exec.LookPath(filepath.Join(base, "scripts", "mariadb-install-db"))
	}
	if err != nil {
		return nil, errors.New("mariadb-install-db is missing from " + filepath.Join(base, "bin"))
	}
	// The script splits paths at spaces, so it gets a relative one.
	return exec.Command(script, "--no-defaults", "--basedir="+base, "--datadir=./", tempDirFlag,
		"--force", "--skip-test-db", "--auth-root-socket-user=root"), nil
}

// serveFlags returns mysqld's command line. Of two flags, the later one wins.
func (m mysqld) serveFlags(f *folder, port int, extra []string) []string {
	settings := []string{
		"--no-defaults", // must come first

		// Commits are as durable as in production, so that measurements mean something.
		"--log-bin=binlog",
		"--binlog-format=ROW",
		"--sync-binlog=1",
		"--innodb-flush-log-at-trx-commit=1",
		"--server-id=1",

		// Old binary logs are deleted only when a new one starts, so each is kept small.
		"--binlog-expire-logs-seconds=600",
		"--max-binlog-size=128M",

		"--innodb-buffer-pool-size=512M",
		"--max-connections=1000",
		"--performance-schema=OFF",
		"--character-set-server=utf8mb4",
	}
	fixed := []string{
		"--bind-address=" + loopback,
		"--port=" + strconv.Itoa(port),
		"--socket=", // none: a socket's path is limited to about 100 bytes
		"--datadir=" + f.path(dataDir),
		"--pid-file=" + f.path(pidFile),
		"--init-file=" + f.path(initFile),
		tempDirFlag,
	}
	return slices.Concat(settings, m.hostFlags(), extra, fixed)
}

// hostFlags turn off the packagers' defaults that depend on the system's folders, ports or users.
func (m mysqld) hostFlags() []string {
	var flags []string
	switch m.flavor {
	case flavorMySQL:
		flags = []string{"--loose-mysqlx=OFF", "--secure-file-priv=NULL"}
	case flavorMariaDB:
		flags = []string{"--basedir=" + m.baseDir()}
	}
	if os.Geteuid() == 0 {
		// Another user could not reach a folder under root's home, and changing
		// user would cancel the signal that ends mysqld with its parent.
		flags = append(flags, "--user=root")
	}
	return flags
}

// baseDir returns the root of the installation, above bin or sbin.
func (m mysqld) baseDir() string {
	path, err := filepath.EvalSymlinks(m.path)
	if err != nil {
		path = m.path
	}
	return filepath.Dir(filepath.Dir(path))
}
