package sqltext

// The definitions of the built-in table of sorted sets and of its index, which sqlite_schema leaves out.
const (
	SetsTable = "CREATE TABLE zsets (key TEXT, member TEXT, score REAL NOT NULL, PRIMARY KEY (key, member)) STRICT"
	SetsIndex = "CREATE INDEX zsets_by_score ON zsets (key, score) RANKED"
)
