package schema

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/stockshard/stockshard/internal/store/connect"
)

// variables are the server's global settings and its replication's status, by their names in lower case.
type variables map[string]string

func readVariables(ctx context.Context, db *sql.DB) (variables, error) {
	vars := make(variables)
	for _, what := range []string{"GLOBAL VARIABLES", "GLOBAL STATUS LIKE 'Rpl_semi_sync%'"} {
		rows, err := connect.Show(ctx, db, what)
		if err != nil {
			return nil, fmt.Errorf("read the database's settings: %w", err)
		}
		for _, row := range rows {
			vars[strings.ToLower(row[0])] = row[1]
		}
	}
	return vars, nil
}

func (v variables) int(name string) int64 {
	n, _ := strconv.ParseInt(v[name], 10, 64) // An absent setting reads as 0.
	return n
}

func (v variables) grade(name string, ok bool, otherwise CheckResult, advice string) Check {
	return grade(name, v[name], ok, otherwise, advice)
}

func (v variables) logsStatements() bool {
	return connect.IsOn(v["log_bin"]) && v["binlog_format"] == "STATEMENT"
}

// checkSafety checks the settings that the guarantees depend on.
func (v variables) checkSafety(vitess bool) []Check {
	readOnlyBy := v.readOnlyBy()
	binlog := connect.IsOn(v["log_bin"])
	checks := []Check{
		v.grade("version", supported(v["version"]), CheckFailure,
			"use MySQL 8.0.16 or later, or MariaDB 10.11 or later: limits rest on CHECK constraints").required(),
		v.grade("binlog_format", !v.logsStatements(), CheckFailure,
			"set binlog_format=ROW: statements can't be logged at READ COMMITTED").required(),
		v.grade("innodb_flush_log_at_trx_commit", v.int("innodb_flush_log_at_trx_commit")%2 == 1, CheckFailure,
			"set it to 1, or a crash can lose acknowledged orders"),
		v.grade("log_bin", binlog, CheckWarning,
			"turn it on: replicas and point-in-time recovery need it"),
		v.grade("sync_binlog", !binlog || v.int("sync_binlog") == 1, CheckFailure,
			"set it to 1, or a crash can lose acknowledged orders"),
		v.grade("innodb_doublewrite", connect.IsOn(v["innodb_doublewrite"]), CheckWarning,
			"turn it on, unless the storage writes pages atomically"),
		v.grade(cmp.Or(readOnlyBy, "read_only"), readOnlyBy == "", CheckFailure,
			"point the DSN at the primary"),
	}
	if _, ok := v["check_constraint_checks"]; ok { // MariaDB only
		checks = append(checks, v.grade("check_constraint_checks", connect.IsOn(v["check_constraint_checks"]), CheckFailure,
			"turn it on: limits rest on CHECK constraints").required())
	}
	if vitess {
		checks = append(checks, v.checkDefaults()...)
	}
	return append(checks, v.checkReplication()...)
}

// readOnlyBy returns the variable that keeps the server from taking writes, or "" if none does.
func (v variables) readOnlyBy() string {
	for _, name := range []string{"read_only", "innodb_read_only", "transaction_read_only", "tx_read_only"} {
		if connect.IsOn(v[name]) {
			return name
		}
	}
	return ""
}

// checkDefaults refuses the server-wide settings that a connection through vtgate can't set for itself.
func (v variables) checkDefaults() (checks []Check) {
	for _, s := range connect.Settings() {
		if v[s.Name] != s.Value {
			advice := fmt.Sprintf("set it to %s on every shard: through Vitess, a connection can't set it for itself", s.Value)
			checks = append(checks, v.grade(s.Name, false, CheckFailure, advice).required())
		}
	}
	return checks
}

func supported(version string) bool {
	n := make([]int, 3)
	if _, err := fmt.Sscanf(version, "%d.%d.%d", &n[0], &n[1], &n[2]); err != nil {
		return false
	}
	if strings.Contains(version, "MariaDB") {
		return slices.Compare(n, []int{10, 11, 0}) >= 0
	}
	return slices.Compare(n, []int{8, 0, 16}) >= 0
}

// checkCapacity checks the settings that speed depends on. connections is how many each replica
// opens.
func (v variables) checkCapacity(dataBytes int64, connections int) []Check {
	const mib, spareConnections = 1 << 20, 10
	pool := v.int("innodb_buffer_pool_size")
	wantPool := max(512*mib, dataBytes+dataBytes/4)
	packet := v.int("max_allowed_packet")
	limit := v.int("max_connections")
	if perUser := v.int("max_user_connections"); perUser > 0 {
		limit = min(limit, perUser)
	}
	replicas := max(0, limit-spareConnections) / int64(connections)
	return []Check{
		grade("innodb_buffer_pool_size", fmt.Sprintf("%d MiB for %d MiB of data", pool/mib, dataBytes/mib), pool >= wantPool, CheckWarning,
			fmt.Sprintf("raise it to %d MiB or more: purchases slow down sharply once the indexes no longer fit", (wantPool+mib-1)/mib)),
		grade("max_connections", fmt.Sprintf("%d, enough for %d replicas of %d", limit, replicas, connections), replicas >= 2, CheckWarning,
			fmt.Sprintf("raise it to %d per replica plus %d, counting replicas that overlap in a restart", connections, spareConnections)),
		grade("max_allowed_packet", fmt.Sprintf("%d MiB", packet/mib), packet >= 16*mib, CheckWarning,
			"raise it to 16 MiB, which the largest batches need"),
		v.grade("innodb_deadlock_detect", connect.IsOn(v["innodb_deadlock_detect"]), CheckWarning,
			"turn it on, or a rare deadlock stalls a batch for a second"),
	}
}
