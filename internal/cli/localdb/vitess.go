package localdb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// The contents of a private Vitess's folder, beside one folder for each keyspace.
const (
	vitessDir         = "vitess"
	vitessProgram     = "vtcombo"
	vitessLogFile     = "vitess.log"
	vitessSecretsFile = "credentials.json" // keeps MySQL's password off the command line
)

// VitessShards names the shards of each keyspace.
var VitessShards = []string{"-80", "80-"}

// VitessOptions configure a Vitess.
type VitessOptions struct {
	// Dir holds the files of Vitess and of its MySQL. It is made searchable by all.
	Dir string
	// Log receives progress meant for people. It may be nil.
	Log io.Writer
	// Program is the path of vtcombo.
	Program string
	// Keyspaces are created empty, each with VSchema.
	Keyspaces []string
	VSchema   []byte
}

// Vitess is a running vtcombo: a vtgate, and tablets whose shards are databases of one
// private MySQL. It refuses transactions that span shards. It is safe for concurrent use.
type Vitess struct {
	daemon
	mysql     *Server
	dir       string
	keyspaces []string
}

// StartVitess returns once every shard answers through vtgate. ctx bounds the start
// only: both servers run until Stop.
func StartVitess(ctx context.Context, opts VitessOptions) (*Vitess, error) {
	server, err := Start(ctx, Options{Dir: opts.Dir, Log: opts.Log, Flags: []string{"--gtid-mode=ON", "--enforce-gtid-consistency=ON"}})
	if err != nil {
		return nil, err
	}
	v := &Vitess{mysql: server, dir: server.folder.path(vitessDir), keyspaces: opts.Keyspaces}
	if err := v.start(ctx, opts); err != nil {
		return nil, errors.Join(err, v.release())
	}
	return v, nil
}

func (v *Vitess) start(ctx context.Context, opts VitessOptions) error {
	// vtcombo is copied, because it may run as another user who can't reach the original.
	program, err := os.ReadFile(opts.Program)
	if err != nil {
		return err
	}
	files := map[string][]byte{
		vitessProgram:     program,
		vitessSecretsFile: fmt.Appendf(nil, `{"root": [%q]}`, v.mysql.folder.password),
	}
	for _, keyspace := range v.keyspaces {
		files[filepath.Join(keyspace, "vschema.json")] = opts.VSchema
		for _, shard := range VitessShards {
			if err := runStatement(ctx, v.mysql.config(""), "CREATE DATABASE IF NOT EXISTS `vt_"+keyspace+"_"+shard+"`"); err != nil {
				return err
			}
		}
	}
	for name, content := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(v.file(name)), 0o700), os.WriteFile(v.file(name), content, 0o700)); err != nil {
			return err
		}
	}
	if err := errors.Join(os.Chmod(v.mysql.folder.dir, 0o711), giveAway(v.dir)); err != nil {
		return err
	}
	fmt.Fprintf(cmp.Or(opts.Log, io.Discard), "Starting Vitess (%s) in %s\n", opts.Program, v.dir)
	return v.begin(ctx, v)
}

// DSN returns the go-sql-driver address of a keyspace. An empty name selects none.
func (v *Vitess) DSN(keyspace string) string { return v.config(keyspace).FormatDSN() }

func (v *Vitess) config(target string) *mysql.Config {
	cfg := v.mysql.config(target)
	cfg.Addr, cfg.Passwd = v.Addr(), ""
	return cfg
}

func (v *Vitess) file(name string) string { return filepath.Join(v.dir, name) }

// flags leave the limits of vtgate and the tablets at their defaults.
func (v *Vitess) flags() []string {
	var topology strings.Builder
	for _, keyspace := range v.keyspaces {
		// Each shard gets only a primary, because another tablet fails to start if its primary is
		// already up. The count is -1 because 0 means the default.
		fmt.Fprintf(&topology, "keyspaces: {name: %q replica_count: 1 rdonly_count: -1", keyspace)
		for _, shard := range VitessShards {
			fmt.Fprintf(&topology, " shards: {name: %q}", shard)
		}
		topology.WriteString("} ")
	}
	flags := []string{
		"--proto-topo", topology.String(), "--schema-dir", v.dir,
		"--transaction-mode", "SINGLE", "--vschema-ddl-authorized-users", "%",

		"--bind-address", loopback, "--grpc-bind-address", loopback, "--mysql-server-bind-address", loopback,
		"--mysql-server-port", strconv.Itoa(v.port), "--tablet-hostname", loopback,
		"--mysql-auth-server-impl", "none", // vtcombo has no other

		"--db-host", loopback, "--db-port", strconv.Itoa(v.mysql.port), "--db-credentials-file", v.file(vitessSecretsFile),
		"--mycnf-server-id", "1",
		"--tablet-types-to-wait", "PRIMARY",
	}
	for _, role := range []string{"app", "appdebug", "allprivs", "dba", "filtered", "repl"} {
		flags = append(flags, "--db-"+role+"-user", "root")
	}
	return flags
}

func (v *Vitess) spawn() (*process, error) {
	log, err := os.Create(v.file(vitessLogFile))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(v.file(vitessProgram), v.flags()...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = v.dir, log, log
	cmd.Env = append(os.Environ(), "VTDATAROOT="+v.dir, "TMPDIR="+v.dir)
	cmd.SysProcAttr = unprivilegedAttr() // Vitess refuses to run as root
	return spawn(cmd)
}

func (v *Vitess) ready(ctx context.Context) (bool, error) { return v.answers(ctx), nil }

func (v *Vitess) answers(ctx context.Context) bool {
	for _, keyspace := range v.keyspaces {
		for _, shard := range VitessShards {
			if runStatement(ctx, v.config(keyspace+":"+shard), "SHOW TABLES") != nil {
				return false
			}
		}
	}
	return true
}

func (v *Vitess) failure(what string, cause error) error {
	log, _ := os.ReadFile(v.file(vitessLogFile)) // if the log is unreadable, the cause alone is reported
	return fmt.Errorf("%s %s: %w%s", vitessProgram, what, cause, tail(string(log)))
}

func (v *Vitess) release() error { return v.mysql.Stop() }
