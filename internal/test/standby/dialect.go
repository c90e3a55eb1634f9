//go:build unix

package standby

import (
	"context"
	"strings"
)

// A dialect is the SQL in which MySQL and MariaDB differ.
type dialect struct {
	install []string // prepares a new server for semi-sync

	readOnly     string
	wait         string // makes a primary's commits wait for a standby, for far longer than any test
	stopWaiting  string
	acknowledge  string // makes a standby acknowledge what it receives
	changeSource string // a format for the host, port, user and password

	executed     string // selects the server's GTID position
	awaitApplied string // waits a moment for a position, and selects 0 if it has been applied
	isAhead      string // selects 0 unless the server has a transaction beyond a position

	// The columns of SHOW REPLICA STATUS that say how much the standby has received.
	receivedColumn, fileColumn, offsetColumn string
}

var mySQL = dialect{
	install: []string{
		"INSTALL PLUGIN rpl_semi_sync_source SONAME 'semisync_source.so'",
		"INSTALL PLUGIN rpl_semi_sync_replica SONAME 'semisync_replica.so'",
	},

	readOnly: "SET GLOBAL super_read_only = ON",
	wait: `SET GLOBAL rpl_semi_sync_source_wait_point = AFTER_SYNC, GLOBAL rpl_semi_sync_source_timeout = 1000000000,
		GLOBAL rpl_semi_sync_source_enabled = ON`,
	stopWaiting: "SET GLOBAL rpl_semi_sync_source_enabled = OFF",
	acknowledge: "SET GLOBAL rpl_semi_sync_replica_enabled = ON",
	changeSource: `CHANGE REPLICATION SOURCE TO SOURCE_HOST = '%s', SOURCE_PORT = %s, SOURCE_USER = '%s', SOURCE_PASSWORD = '%s',
		SOURCE_AUTO_POSITION = 1, SOURCE_CONNECT_RETRY = 1, GET_SOURCE_PUBLIC_KEY = 1, SOURCE_SSL = 0`,

	executed:     "SELECT @@global.gtid_executed",
	awaitApplied: "SELECT WAIT_FOR_EXECUTED_GTID_SET(?, 0.2)",
	isAhead:      "SELECT NOT GTID_SUBSET(@@global.gtid_executed, ?)",

	receivedColumn: "Retrieved_Gtid_Set", fileColumn: "Source_Log_File", offsetColumn: "Read_Source_Log_Pos",
}

var mariaDB = dialect{
	readOnly: "SET GLOBAL read_only = ON",
	wait: `SET GLOBAL rpl_semi_sync_master_wait_point = AFTER_SYNC, GLOBAL rpl_semi_sync_master_timeout = 1000000000,
		GLOBAL rpl_semi_sync_master_enabled = ON`,
	stopWaiting: "SET GLOBAL rpl_semi_sync_master_enabled = OFF",
	// A former primary goes on from the end of its own log.
	acknowledge: "SET GLOBAL rpl_semi_sync_slave_enabled = ON, GLOBAL gtid_slave_pos = @@global.gtid_binlog_pos",
	changeSource: `CHANGE MASTER TO MASTER_HOST = '%s', MASTER_PORT = %s, MASTER_USER = '%s', MASTER_PASSWORD = '%s',
		MASTER_USE_GTID = slave_pos, MASTER_CONNECT_RETRY = 1, MASTER_SSL = 0`,

	executed:     "SELECT @@global.gtid_binlog_pos",
	awaitApplied: "SELECT MASTER_GTID_WAIT(?, 0.2)",
	// There is one domain, so a position is one GTID, which ends with its sequence number.
	isAhead: "SELECT SUBSTRING_INDEX(@@global.gtid_binlog_pos, '-', -1) + 0 > SUBSTRING_INDEX(?, '-', -1) + 0",

	receivedColumn: "Gtid_IO_Pos", fileColumn: "Master_Log_File", offsetColumn: "Read_Master_Log_Pos",
}

func dialectOf(ctx context.Context, n *node) (*dialect, error) {
	version, err := n.value(ctx, "SELECT VERSION()")
	if strings.Contains(version, "MariaDB") {
		return &mariaDB, err
	}
	return &mySQL, err
}
