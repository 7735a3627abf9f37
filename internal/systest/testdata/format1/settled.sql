-- What the database holds when it is closed for the first time.
PRAGMA user_version = 7;

-- Every kind of value, in records and in keys of both directions.
CREATE TABLE kinds (n INTEGER PRIMARY KEY, v);
CREATE INDEX kinds_up ON kinds (v);
CREATE INDEX kinds_down ON kinds (v DESC);

CREATE TABLE users (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    email TEXT COLLATE NOCASE CONSTRAINT one_email UNIQUE ON CONFLICT IGNORE,
    fax TEXT,
    name TEXT NOT NULL ON CONFLICT REPLACE DEFAULT 'anonymous',
    age INTEGER CONSTRAINT adult CHECK (age >= 18),
    extra ANY
) STRICT;
INSERT INTO users VALUES (1, 'Ada@example.com', '555', 'Ada', 36, '1'), (2, NULL, NULL, 'Bob', 20, 2.0), (9, NULL, NULL, 'Gone', 99, NULL);
DELETE FROM users WHERE id = 9;
ALTER TABLE users DROP COLUMN fax;
ALTER TABLE users ADD COLUMN plan TEXT DEFAULT 'free';
CREATE INDEX seniors ON users (lower(name)) INCLUDE (age) WHERE age > 30;
CREATE VIEW names (who) AS SELECT name FROM users;
CREATE CHANGEFEED user_changes ON users;
UPDATE users SET age = 21 WHERE id = 2;
DELETE FROM user_changes;
UPDATE users SET age = 22 WHERE id = 2;

CREATE TABLE sales (
    shop TEXT COLLATE RTRIM,
    n INTEGER,
    total REAL,
    buyer INTEGER CONSTRAINT bought_by REFERENCES users (id) ON DELETE CASCADE ON UPDATE SET NULL DEFERRABLE INITIALLY DEFERRED,
    CONSTRAINT sale PRIMARY KEY (shop, n DESC) ON CONFLICT REPLACE
) PARTITION BY HASH (shop) PARTITIONS 4;
CREATE INDEX by_total ON sales (total) LOCAL RANKED;
CREATE INDEX by_buyer ON sales (buyer) GLOBAL;
INSERT INTO sales VALUES ('north ', 1, 10, 1), ('north', 2, 2.5, 2), ('south', 1, 7, 1), ('west', 1, 30, NULL);

CREATE TABLE tags (tag TEXT PRIMARY KEY, uses INTEGER) HEAP PARTITION BY HASH (tag) PARTITIONS 2;
CREATE INDEX by_uses ON tags (uses) ASYNC;
INSERT INTO tags VALUES ('go', 3), ('sql', 5);
WAIT FOR INDEX by_uses;

-- No primary key, and enough rows for an index to be built beside writers.
CREATE TABLE numbers (n);
INSERT INTO numbers WITH RECURSIVE c (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 1000) SELECT n FROM c;

CREATE TABLE doomed (a);
INSERT INTO doomed VALUES (1), (2);

ZADD board 1.5 ada -inf bob +inf "c\x00\xff"
ANALYZE;
