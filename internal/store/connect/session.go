package connect

import "strings"

// A Session is the SQL that sets up a connection. It runs once for each connection, which
// saves a round trip in every transaction.
type Session string

const (
	// unidentified is for finding out whether a server is Vitess, which refuses some of what other servers need.
	unidentified Session = "SET NAMES utf8mb4"

	// Basic is for migrations and checks, and the other sessions build on it.
	Basic Session = "SET NAMES utf8mb4; SET autocommit = 1, sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'"

	// Short is for short transactions. A writer that meets a lock gives its connection back
	// within seconds, and one that vanishes in mid-transaction loses its locks after wait_timeout.
	Short = Basic + "; SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED; " +
		"SET innodb_lock_wait_timeout = 1, lock_wait_timeout = 1, wait_timeout = 30"

	// Scan is for a long job that reads one snapshot, locks nothing, and may wait for a slow reader.
	Scan = Basic + "; SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ; SET wait_timeout = 600"
)

// A Setting is a server variable with the value that the store needs. Every one of them is
// the server's default, but a DBA can change that for the whole server.
type Setting struct{ Name, Value string }

// Settings lists the variables that could change an answer, or fail a sound statement. Each
// connection sets them for itself, except on Vitess, where the shards' own are checked instead.
func Settings() []Setting {
	return []Setting{
		{"sql_select_limit", "18446744073709551615"}, // A limit would hide stock rows, and cause a false SOLD_OUT.
		{"sql_big_selects", "ON"},                    // This lifts max_join_size.
		{"sql_safe_updates", "OFF"},
		{"completion_type", "NO_CHAIN"},
		{"unique_checks", "ON"},
		{"max_sort_length", "1024"}, // Ids that differ only near their ends would sort as equal.
	}
}

// onOneFlavor sets the variables that only MySQL or only MariaDB has. Each part is in a comment that only
// its own kind of server runs.
const onOneFlavor = " /*!80000 , max_execution_time = 0 */ /*M! , max_statement_time = 0, check_constraint_checks = ON */"

// sql returns all that a new connection must run.
func (s Session) sql(vitess bool) string {
	switch {
	case s == unidentified:
		return string(s)
	case vitess:
		return string(vitessSession + s)
	}
	var assignments []string
	for _, setting := range Settings() {
		assignments = append(assignments, setting.Name+" = "+setting.Value)
	}
	return string(s) + "; SET " + strings.Join(assignments, ", ") + onOneFlavor
}
