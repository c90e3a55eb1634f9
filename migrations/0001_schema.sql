-- Ids are VARBINARY, because collations fold case or ignore trailing spaces.
-- Times are UTC. event_id leads every key, so that the schema shards by event.

-- A server that knows version V runs on any schema whose newest row here has
-- version >= V and oldest_server <= V.
CREATE TABLE IF NOT EXISTS schema_versions (
  version       INT NOT NULL,
  oldest_server INT NOT NULL,
  PRIMARY KEY (version)
) ENGINE=InnoDB;

-- Administration locks an event's row. Purchases only read it.
CREATE TABLE IF NOT EXISTS events (
  event_id     VARBINARY(64) NOT NULL,
  revision     BIGINT NOT NULL COMMENT 'microseconds since 1970; rises with each change',
  fence        BIGINT NOT NULL COMMENT 'revision of the last change that purchases must obey',
  epoch        BIGINT NOT NULL COMMENT 'random; tells this event from an earlier one with its id',
  deleting     BOOLEAN NOT NULL,
  was_hot      BOOLEAN NOT NULL COMMENT 'Redis may hold orders for it',
  last_opening DATETIME(6) NULL COMMENT 'the last sale start or daily release',
  settings     MEDIUMTEXT CHARACTER SET ascii NOT NULL COMMENT 'JSON',
  releases     MEDIUMTEXT CHARACTER SET ascii NOT NULL COMMENT 'JSON: progress of daily releases',
  PRIMARY KEY (event_id),
  KEY by_revision (revision),
  KEY by_was_hot (was_hot)
) ENGINE=InnoDB;

-- What is left of each ticket or pool, split over rows.
CREATE TABLE IF NOT EXISTS stock (
  event_id    VARBINARY(64) NOT NULL,
  resource_id VARBINARY(64) NOT NULL,
  row_no      SMALLINT NOT NULL COMMENT '1024 is the share of a hot ticket',
  remaining   BIGINT UNSIGNED NOT NULL COMMENT 'unsigned, so an oversell is an error',
  fence       BIGINT NOT NULL COMMENT 'a batch decided under another fence matches no row',
  takes       BIGINT NOT NULL DEFAULT 0,
  conflicts   BIGINT NOT NULL DEFAULT 0,
  fallbacks   BIGINT NOT NULL DEFAULT 0,
  PRIMARY KEY (event_id, resource_id, row_no)
) ENGINE=InnoDB;

CREATE TABLE IF NOT EXISTS reservations (
  event_id       VARBINARY(64) NOT NULL,
  reservation_id VARBINARY(128) NOT NULL,
  user_id        VARBINARY(128) NOT NULL COMMENT 'empty if cancelled before it arrived',
  state          ENUM('QUEUED', 'HELD', 'EXPIRED', 'CONFIRMED', 'RETURNED', 'CANCELLED', 'REJECTED') NOT NULL,
  version        INT NOT NULL,
  sell_at_once   BOOLEAN NOT NULL,
  items          VARCHAR(4000) CHARACTER SET ascii NOT NULL COMMENT 'JSON',
  create_time    DATETIME(6) NOT NULL,
  update_time    DATETIME(6) NOT NULL,
  deadline       DATETIME(6) NOT NULL COMMENT 'when a hold or wait ends; never NULL, so by_deadline grows in order',
  confirm_time   DATETIME(6) NULL,
  position       BIGINT NULL COMMENT 'in line; this and the rest are for submitted orders only',
  hold_ttl_us    BIGINT NULL,
  hold_start     DATETIME(6) NULL,
  reason         VARCHAR(32) CHARACTER SET ascii NULL,
  PRIMARY KEY (event_id, reservation_id),
  KEY by_user (event_id, user_id, reservation_id),
  KEY by_deadline (state, deadline),
  -- A write that was decided on a stale read sets version to 0.
  CONSTRAINT reservation_is_current CHECK (version > 0)
) ENGINE=InnoDB;

-- What each user holds and owns. The check is what enforces per-user limits.
CREATE TABLE IF NOT EXISTS allowances (
  event_id VARBINARY(64) NOT NULL,
  user_id  VARBINARY(128) NOT NULL,
  scope    VARBINARY(64) NOT NULL COMMENT 'a ticket_id, ~event for the limit over all tickets, or ~queue for orders in line',
  period   INT NOT NULL COMMENT 'a daily release as YYYYMMDD, or 0 for the whole event',
  used     BIGINT NOT NULL,
  cap      BIGINT NULL COMMENT 'as of the last purchase; NULL means no limit',
  PRIMARY KEY (event_id, user_id, scope, period),
  CONSTRAINT allowance_within_cap CHECK (used <= cap)
) ENGINE=InnoDB;

CREATE TABLE IF NOT EXISTS ticket_returns (
  event_id       VARBINARY(64) NOT NULL,
  reservation_id VARBINARY(128) NOT NULL,
  return_id      VARBINARY(128) NOT NULL,
  return_all     BOOLEAN NOT NULL,
  items          VARCHAR(4000) CHARACTER SET ascii NOT NULL COMMENT 'JSON',
  return_time    DATETIME(6) NOT NULL,
  PRIMARY KEY (event_id, reservation_id, return_id)
) ENGINE=InnoDB;

-- The line: one row per QUEUED reservation.
CREATE TABLE IF NOT EXISTS queue (
  event_id       VARBINARY(64) NOT NULL,
  strand         VARBINARY(1500) NOT NULL COMMENT 'the basket waited for, or empty for an order that does not wait',
  position       BIGINT NOT NULL,
  reservation_id VARBINARY(128) NOT NULL,
  PRIMARY KEY (event_id, strand, position, reservation_id)
) ENGINE=InnoDB;

-- The change feed: one row per batch, numbered after it has committed.
CREATE TABLE IF NOT EXISTS changes (
  event_id     VARBINARY(64) NOT NULL,
  stamp        DATETIME(6) NOT NULL,
  batch_id     BIGINT NOT NULL COMMENT 'random',
  seq          BIGINT NULL,
  reservations MEDIUMBLOB NOT NULL,
  PRIMARY KEY (event_id, stamp, batch_id),
  KEY by_seq (event_id, seq, stamp, batch_id)
) ENGINE=InnoDB;

-- Locked to number or trim an event's changes. Purchases never touch it.
CREATE TABLE IF NOT EXISTS feeds (
  event_id    VARBINARY(64) NOT NULL,
  epoch       BIGINT NOT NULL COMMENT 'as in events',
  last_seq    BIGINT NOT NULL,
  trimmed_seq BIGINT NOT NULL,
  PRIMARY KEY (event_id)
) ENGINE=InnoDB;

-- Every unit that entered or left a sale other than by an order. Append-only.
CREATE TABLE IF NOT EXISTS ledger (
  event_id    VARBINARY(64) NOT NULL,
  entry_time  DATETIME(6) NOT NULL,
  entry_id    BIGINT NOT NULL COMMENT 'random',
  resource_id VARBINARY(64) NOT NULL,
  kind        ENUM('CAPACITY', 'RELEASE', 'LAPSE') NOT NULL,
  period      INT NOT NULL,
  units       BIGINT NOT NULL,
  PRIMARY KEY (event_id, entry_time, entry_id)
) ENGINE=InnoDB;

-- Who changed an event, when, and how. It outlives the event.
CREATE TABLE IF NOT EXISTS history (
  event_id    VARBINARY(64) NOT NULL,
  revision    BIGINT NOT NULL,
  change_time DATETIME(6) NOT NULL,
  actor       VARBINARY(512) NOT NULL,
  action      VARCHAR(16) CHARACTER SET ascii NOT NULL,
  changes     MEDIUMBLOB NOT NULL COMMENT 'one per line',
  PRIMARY KEY (event_id, revision)
) ENGINE=InnoDB;

-- Rate limits belong to no event. Each replica reads those in force twice a second.
CREATE TABLE IF NOT EXISTS rate_limits (
  limit_id    VARBINARY(64) NOT NULL,
  methods     VARCHAR(1000) CHARACTER SET ascii NOT NULL COMMENT 'with spaces between, or empty for all',
  service     VARBINARY(128) NOT NULL,
  user_id     VARBINARY(128) NOT NULL,
  per_service BOOLEAN NOT NULL,
  per_user    BOOLEAN NOT NULL,
  calls       BIGINT NOT NULL,
  period_us   BIGINT NOT NULL,
  burst       BIGINT NOT NULL,
  warm_up_us  BIGINT NOT NULL,
  fleet       BOOLEAN NOT NULL COMMENT 'counted across replicas, in Redis',
  removed     BOOLEAN NOT NULL COMMENT 'the row stays, to say who removed it and when',
  actor       VARBINARY(512) NOT NULL,
  update_time DATETIME(6) NOT NULL,
  PRIMARY KEY (limit_id),
  KEY in_force (removed)
) ENGINE=InnoDB;

INSERT INTO schema_versions (version, oldest_server) VALUES (1, 1)
  ON DUPLICATE KEY UPDATE oldest_server = 1;
