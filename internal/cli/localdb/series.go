package localdb

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"
)

// A Series is a line of releases of MySQL or MariaDB.
type Series struct {
	flavor  flavor
	version string // the prefix of its version numbers, such as 8.4
}

// MySQL84 is the series that conda installs on a machine with no server.
var MySQL84 = Series{flavorMySQL, "8.4"}

// Supported lists the series that stockshard is tested on.
func Supported() []Series {
	return []Series{{flavorMySQL, "8.0"}, MySQL84, {flavorMySQL, "9"}, {flavorMariaDB, "10.11"}}
}

// String returns a name such as mysql-8.4.
func (s Series) String() string { return strings.ToLower(string(s.flavor)) + "-" + s.version }

// Includes reports whether a server's answer to SELECT VERSION() is of the series.
func (s Series) Includes(version string) bool {
	return strings.HasPrefix(version, s.version+".") && strings.Contains(version, "MariaDB") == (s.flavor == flavorMariaDB)
}

// Install returns the path of a server of the series, for [EnvMysqld]. If the machine has
// none, it puts one in the user's cache.
func (s Series) Install(ctx context.Context, log io.Writer) (path string, err error) {
	src := s.source()
	p := program{
		title: fmt.Sprintf("%s %s server", s.flavor, s.version),
		names: []string{filepath.Base(src.server)},
		dirs:  mysqlProgram.dirs,
		accept: func(version string) error {
			r, err := parseRelease(version)
			if err == nil && !strings.HasPrefix(r.String(), fmt.Sprintf("%s %s.", s.flavor, s.version)) {
				return fmt.Errorf("it is %s", r)
			}
			return err
		},
		sources: []source{src},
	}
	exe, err := p.find(ctx, log)
	return exe.path, err
}

func (s Series) source() source {
	if s.flavor == flavorMariaDB {
		return source{folder: s.String(), server: "usr/sbin/mariadbd", debs: mariaDBPackages}
	}
	return source{folder: s.String(), server: "bin/mysqld", conda: "mysql-server=" + s.version}
}
