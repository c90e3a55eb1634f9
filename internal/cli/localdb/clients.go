package localdb

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"
)

// Clients returns the folder of the client programs that suit the server: mysql, mysqldump and
// mysqlbinlog, or MariaDB's. If the machine has none, it puts them in the user's cache.
func (s *Server) Clients(ctx context.Context, log io.Writer) (dir string, err error) {
	p := s.mysqld.clients()
	exe, err := p.find(ctx, log)
	if err != nil {
		return "", err
	}
	return filepath.Dir(exe.path), nil
}

// clients describes how to find or install the client programs. The search is for the reader of binary
// logs, because that is the program most often missing.
func (r release) clients() program {
	if r.flavor == flavorMariaDB {
		return program{
			title:  "MariaDB client",
			names:  []string{"mariadb-binlog"},
			dirs:   mysqlProgram.dirs,
			accept: func(string) error { return nil }, // Its version does not name a release.
			sources: []source{{
				folder: "mariadb-client", server: "usr/bin/mariadb-binlog", others: []string{"usr/bin/mariadb", "usr/bin/mariadb-dump"},
				debs: []string{"mariadb-client", "mariadb-client-core"},
			}},
		}
	}
	series := fmt.Sprintf("%d.%d", r.version[0], r.version[1])
	return program{
		title: "MySQL " + series + " client",
		names: []string{"mysqlbinlog"},
		dirs:  mysqlProgram.dirs,
		accept: func(version string) error {
			if !strings.Contains(version, "Ver "+series+".") {
				return fmt.Errorf("it is not of MySQL %s", series)
			}
			return nil
		},
		sources: []source{{folder: "mysql-client-" + series, server: "bin/mysqlbinlog", conda: "mysql-client=" + series}},
	}
}
