-- The tickets that waiters want, so that an order need not read the queue to know that it jumps nobody.
-- It may also name tickets that nobody waits for any more.
CREATE TABLE IF NOT EXISTS waited_for (
  event_id  VARBINARY(64) NOT NULL,
  ticket_id VARBINARY(64) NOT NULL,
  PRIMARY KEY (event_id, ticket_id)
) ENGINE=InnoDB;

-- Servers of version 1 leave the column at its default, so their waiters are never passed over.
ALTER TABLE queue
  ADD COLUMN listed BOOLEAN NOT NULL DEFAULT FALSE COMMENT 'waited_for has every ticket of this order',
  ADD KEY by_listed (event_id, listed, position);

ALTER TABLE reservations
  ADD COLUMN details MEDIUMBLOB NULL COMMENT 'JSON: issued tickets, metadata and the like; NULL for a plain order';

ALTER TABLE ticket_returns
  ADD COLUMN details MEDIUMBLOB NULL COMMENT 'JSON: write_off, and the serials that it revoked';

-- Servers of version 1 don't read the column, so they can still read the feed.
ALTER TABLE changes
  ADD COLUMN details MEDIUMBLOB NULL COMMENT 'JSON: the kinds of the changes, and what a plain order lacks';

CREATE TABLE IF NOT EXISTS amendments (
  event_id       VARBINARY(64) NOT NULL,
  reservation_id VARBINARY(128) NOT NULL,
  amend_id       VARBINARY(128) NOT NULL,
  details        MEDIUMBLOB NOT NULL COMMENT 'JSON: the request',
  amend_time     DATETIME(6) NOT NULL,
  PRIMARY KEY (event_id, reservation_id, amend_id)
) ENGINE=InnoDB;

-- The order that each serial was issued to. The key is what gives a serial one owner.
CREATE TABLE IF NOT EXISTS serials (
  event_id       VARBINARY(64) NOT NULL,
  serial         VARBINARY(128) NOT NULL,
  reservation_id VARBINARY(128) NOT NULL,
  PRIMARY KEY (event_id, serial)
) ENGINE=InnoDB;

CREATE TABLE IF NOT EXISTS check_ins (
  event_id      VARBINARY(64) NOT NULL,
  check_in_id   VARBINARY(128) NOT NULL,
  serial        VARBINARY(128) NOT NULL,
  pool_id       VARBINARY(64) NOT NULL COMMENT 'empty for the whole ticket',
  check_in_time DATETIME(6) NOT NULL,
  PRIMARY KEY (event_id, check_in_id)
) ENGINE=InnoDB;

-- As allowances, for the people that tickets name. The check is what enforces per-holder limits.
CREATE TABLE IF NOT EXISTS holder_allowances (
  event_id  VARBINARY(64) NOT NULL,
  holder_id VARBINARY(128) NOT NULL,
  scope     VARBINARY(64) NOT NULL COMMENT 'a ticket_id, or ~event for the limits over several tickets',
  period    INT NOT NULL COMMENT 'always 0',
  used      BIGINT NOT NULL,
  cap       BIGINT NULL COMMENT 'as of the last purchase; NULL means no limit',
  PRIMARY KEY (event_id, holder_id, scope, period),
  CONSTRAINT holder_within_cap CHECK (used <= cap)
) ENGINE=InnoDB;

CREATE TABLE IF NOT EXISTS access_codes (
  event_id      VARBINARY(64) NOT NULL,
  code_hash     VARBINARY(32) NOT NULL COMMENT 'hex',
  allocation_id VARBINARY(64) NOT NULL,
  max_uses      BIGINT NOT NULL,
  revoked       BOOLEAN NOT NULL,
  PRIMARY KEY (event_id, code_hash)
) ENGINE=InnoDB;

-- As allowances, for the orders that each access code has. The check is what enforces max_uses.
CREATE TABLE IF NOT EXISTS code_allowances (
  event_id  VARBINARY(64) NOT NULL,
  code_hash VARBINARY(32) NOT NULL,
  scope     VARBINARY(64) NOT NULL COMMENT 'always ~orders',
  period    INT NOT NULL COMMENT 'always 0',
  used      BIGINT NOT NULL,
  cap       BIGINT NULL COMMENT 'as of the last purchase; NULL means no limit',
  PRIMARY KEY (event_id, code_hash, scope, period),
  CONSTRAINT code_within_cap CHECK (used <= cap)
) ENGINE=InnoDB;

CREATE TABLE IF NOT EXISTS adjustments (
  event_id      VARBINARY(64) NOT NULL,
  adjustment_id VARBINARY(128) NOT NULL,
  resource_id   VARBINARY(64) NOT NULL,
  units         BIGINT NOT NULL,
  standing      BIGINT NOT NULL COMMENT 'in the latest row of a ticket or pool, the sum of its adjustments; otherwise 0',
  PRIMARY KEY (event_id, adjustment_id, resource_id),
  KEY by_resource (event_id, resource_id, standing)
) ENGINE=InnoDB;

-- A bit for each seat of a ticket or pool, in the order of its plan. The check is what gives a seat one owner.
CREATE TABLE IF NOT EXISTS seats (
  event_id    VARBINARY(64) NOT NULL,
  resource_id VARBINARY(64) NOT NULL,
  word_no     INT NOT NULL,
  free        BIGINT NOT NULL COMMENT '63 seats, lowest bit first; a write that takes a seat twice sets it to -1',
  writes      BIGINT NOT NULL COMMENT 'how many batches have changed the row',
  PRIMARY KEY (event_id, resource_id, word_no),
  CONSTRAINT seat_taken_once CHECK (free >= 0)
) ENGINE=InnoDB;

-- How far each consumer of PullChanges has acknowledged each feed. A row with an empty event_id only names the consumer.
CREATE TABLE IF NOT EXISTS consumers (
  event_id   VARBINARY(64) NOT NULL,
  consumer   VARBINARY(64) NOT NULL,
  epoch      BIGINT NOT NULL,
  next_seq   BIGINT NOT NULL COMMENT 'the row of changes that has its next change',
  next_index BIGINT NOT NULL COMMENT 'within that row',
  mark       BIGINT NOT NULL COMMENT 'of the row that had its last change',
  PRIMARY KEY (event_id, consumer),
  KEY by_consumer (consumer)
) ENGINE=InnoDB;

ALTER TABLE ledger
  MODIFY COLUMN kind ENUM('CAPACITY', 'RELEASE', 'LAPSE', 'ADJUST') NOT NULL;

-- Unlocking the database raises oldest_server, which running this file again must not undo.
INSERT INTO schema_versions (version, oldest_server) VALUES (2, 1)
  ON DUPLICATE KEY UPDATE oldest_server = oldest_server;
