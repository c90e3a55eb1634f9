package localdb

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// The contents of Options.Dir. They share a prefix, as the folder may hold
// other things.
const (
	dataDir      = "mysql.data"
	stagingDir   = "mysql.data.new" // renamed to dataDir once complete
	tempDir      = "mysql.tmp"      // private, because a starting mysqld deletes other servers' temporary files
	lockFile     = "mysql.lock"
	logFile      = "mysql.log"
	pidFile      = "mysql.pid"
	passwordFile = "mysql.password"
	initFile     = "mysql.init.sql"

	flavorFile = "stockshard_flavor" // inside dataDir
)

const (
	// mysqld silently cuts paths at 512 bytes, and needs some for its own names.
	maxDirLength = 400
	// A server whose parent was just killed takes a moment to exit and release its lock.
	lockPatience = 2 * time.Second
	tailLines    = 15
)

var errInUse = errors.New("in use by another private MySQL")

// A folder is a server's place on disk, locked while it is open.
type folder struct {
	dir      string // absolute
	lock     *os.File
	password string
}

func openFolder(ctx context.Context, dir string) (*folder, error) {
	if dir == "" {
		return nil, errors.New("the private MySQL needs a data folder")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if len(dir) > maxDirLength {
		return nil, fmt.Errorf("the path of the data folder is %d bytes long, and MySQL can use %d: %s", len(dir), maxDirLength, dir)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the data folder: %w", err)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, lockPatience,
		fmt.Errorf("%s is %w: stop that one, or choose another folder", dir, errInUse))
	defer cancel()
	lock, err := awaitLock(ctx, filepath.Join(dir, lockFile))
	if err != nil {
		return nil, err
	}
	return &folder{dir: dir, lock: lock}, nil
}

// Remove deletes dir with all that it holds, unless a server is using it.
func Remove(ctx context.Context, dir string) error {
	f, err := openFolder(ctx, dir)
	if err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(f.dir), f.close())
}

func (f *folder) close() error { return f.lock.Close() }

func (f *folder) path(names ...string) string {
	return filepath.Join(f.dir, filepath.Join(names...))
}

// prepare makes the folder ready for m to serve from.
func (f *folder) prepare(ctx context.Context, m mysqld, log io.Writer) error {
	if err := os.MkdirAll(f.path(tempDir), 0o700); err != nil {
		return err
	}
	if _, err := os.Stat(f.path(dataDir)); errors.Is(err, fs.ErrNotExist) {
		fmt.Fprintf(log, "Creating a new database in %s\n", f.dir)
		if err := f.initialize(ctx, m); err != nil {
			return fmt.Errorf("%s could not create a database: %w%s", m, err, f.logTail())
		}
	}
	maker, err := os.ReadFile(f.path(dataDir, flavorFile))
	if err != nil {
		return fmt.Errorf("%s is not a database that stockshard made: %w", f.path(dataDir), err)
	}
	if flavor(maker) != m.flavor {
		return fmt.Errorf("%s was made by %s, which %s cannot open: set %s to a %[2]s server, or choose another folder",
			f.dir, maker, m, mysqlProgram.variable)
	}
	return f.preparePassword()
}

// initialize builds the data in a staging folder and then renames it, so that an
// interrupted attempt is never mistaken for a database.
func (f *folder) initialize(ctx context.Context, m mysqld) error {
	staging := f.path(stagingDir)
	if err := os.RemoveAll(staging); err != nil {
		return err
	}
	if err := os.Mkdir(staging, 0o700); err != nil {
		return err
	}
	cmd, err := m.initCommand(staging)
	if err != nil {
		return err
	}
	cmd.Dir = staging
	p, err := f.spawn(cmd)
	if err != nil {
		return err
	}
	if err := p.wait(ctx); err != nil {
		return err
	}
	if err := os.WriteFile(f.path(stagingDir, flavorFile), []byte(m.flavor), 0o600); err != nil {
		return err
	}
	return os.Rename(staging, f.path(dataDir))
}

// preparePassword has mysqld set root's password before it accepts any
// connection. It does so at every start, so a lost password file costs nothing.
func (f *folder) preparePassword() error {
	saved, err := os.ReadFile(f.path(passwordFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	f.password = strings.TrimSpace(string(saved))
	if f.password == "" {
		f.password = rand.Text()
	}
	if strings.ContainsAny(f.password, "'\\\r\n") {
		return fmt.Errorf("%s holds a quote, backslash or line break: delete it to get a new password", f.path(passwordFile))
	}
	script := "SET sql_log_bin = 0;\nALTER USER 'root'@'localhost' IDENTIFIED BY '" + f.password + "';\n"
	return errors.Join(
		os.WriteFile(f.path(passwordFile), []byte(f.password+"\n"), 0o600),
		os.WriteFile(f.path(initFile), []byte(script), 0o600),
	)
}

// spawn starts cmd with its output in a fresh log. The child shares the lock,
// so the folder is in use for as long as either process lives.
func (f *folder) spawn(cmd *exec.Cmd) (*process, error) {
	log, err := os.OpenFile(f.path(logFile), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	cmd.ExtraFiles = []*os.File{f.lock}
	return spawn(cmd)
}

// logTail quotes the end of the log, for appending to an error.
func (f *folder) logTail() string {
	log, err := os.ReadFile(f.path(logFile))
	if err != nil || len(log) == 0 {
		return ""
	}
	return "\n" + f.path(logFile) + " ends with:" + tail(string(log))
}

// tail returns the last lines of output, each on a new, indented line.
func tail(output string) string {
	lines := strings.FieldsFunc(output, func(r rune) bool { return r == '\n' })
	var b strings.Builder
	for _, line := range lines[max(0, len(lines)-tailLines):] {
		b.WriteString("\n    " + line)
	}
	return b.String()
}
