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

INSERT INTO schema_versions (version, oldest_server) VALUES (2, 1)
  ON DUPLICATE KEY UPDATE oldest_server = 1;
