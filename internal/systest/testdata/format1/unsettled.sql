-- What is committed after that, while no background work runs.
INSERT INTO tags VALUES ('kv', 1);
UPDATE tags SET uses = 4 WHERE tag = 'go';
DROP TABLE doomed;
CREATE TEMP TABLE scratch (a);
INSERT INTO scratch VALUES (1);
