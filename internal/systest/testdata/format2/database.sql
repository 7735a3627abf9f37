PRAGMA compat = sqlite;
PRAGMA application_id = 7;
CREATE TABLE docs (
  code TEXT PRIMARY KEY,
  body BLOB CHECK (json_valid(body, 8) AND jsonb(body) = body),
  score INTEGER AS (body ->> 'score'),
  label AS (upper(code)) STORED
);
CREATE INDEX by_score ON docs (score) RANKED;
CREATE TABLE parts (number TEXT COLLATE uint UNIQUE);
CREATE TABLE bare (n INTEGER PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE log (code, score);
CREATE VIEW middle AS SELECT median(score) AS score FROM docs;
CREATE TRIGGER logged AFTER INSERT ON docs BEGIN INSERT INTO log VALUES (new.label, new.score); END;
CREATE TRIGGER fixed INSTEAD OF DELETE ON middle BEGIN SELECT RAISE(ABORT, 'the middle stays'); END;
INSERT INTO docs VALUES ('z', jsonb('{"score":30}')), (NULL, jsonb('{"score":"8"}')), ('a', jsonb('{"score":12}'));
INSERT INTO parts VALUES ('10'), ('9');
INSERT INTO bare VALUES ('text'), (1);
CREATE TABLE passes (holder TEXT PRIMARY KEY, issued INTEGER);
CREATE INDEX by_issue ON passes (issued) EXPIRE AFTER 60;
INSERT INTO passes VALUES ('lapsed', 1), ('valid', 90000000000), ('for life', NULL);
WITH RECURSIVE numbers(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM numbers LIMIT 256) INSERT INTO zsets SELECT 'season', n, n FROM numbers;
DEL season;
ZADD season 5 1 6 ann;
EXPIREAT season 90000000000;
ZADD ended 1 bob;
EXPIREAT ended 1;
INSERT INTO sqlite_queues VALUES ('mail', 2, 0.5, 60);
INSERT INTO zsets VALUES ('mail', 'waiting', 1700000000);
INSERT INTO sqlite_jobs VALUES ('mail', 'waiting', x'0001', 1, '451');
INSERT INTO sqlite_dead_jobs VALUES ('mail', 'dead', 'text', 2, '550', 1700000000.5);
