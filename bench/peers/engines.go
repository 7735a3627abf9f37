package main

import (
	"database/sql"
	"path/filepath"
	"strings"

	"github.com/mattn/go-sqlite3"
	_ "modernc.org/sqlite"

	_ "github.com/settdb/sett"
)

// engines maps the -engine flag to a way of opening a database in a folder.
var engines = map[string]opener{
	"mattn": sqlEngine{
		driver: "sqlite3-tuned",
		dsn: func(dir string, durable bool) string {
			return sqliteFile(dir) + "&_mutex=no&_synchronous=" + synchronous(durable)
		},
		rewrite: sqliteDialect,
	}.open,
	"modernc": sqlEngine{
		driver: "sqlite",
		dsn: func(dir string, durable bool) string {
			return sqliteFile(dir) + "&_pragma=" + strings.Join(sqlitePragmas, "&_pragma=") +
				"&_pragma=synchronous(" + synchronous(durable) + ")"
		},
		rewrite: sqliteDialect,
	}.open,
	"redis": openRedis,
	"sett": sqlEngine{
		driver: "sett",
		dsn: func(dir string, durable bool) string {
			if durable {
				return dir + "?" + *optionsFlag
			}
			return dir + "?sync=off&" + *optionsFlag
		},
		rewrite: settDialect,
	}.open,
}

var sqlitePragmas = []string{
	"busy_timeout(10000)",
	"journal_mode(WAL)",
	"cache_size(-262144)",       // 256 MiB per connection
	"mmap_size(1073741824)",     // 1 GiB
	"wal_autocheckpoint(16384)", // 64 MiB; the default 4 MiB checkpoints after every bulk transaction
	"temp_store(MEMORY)",
}

func init() {
	// mattn's DSN can't set mmap_size, so the pragmas go through a hook.
	sql.Register("sqlite3-tuned", &sqlite3.SQLiteDriver{
		ConnectHook: func(c *sqlite3.SQLiteConn) error {
			_, err := c.Exec("PRAGMA "+strings.Join(sqlitePragmas, "; PRAGMA "), nil)
			return err
		},
	})
}

func sqliteFile(dir string) string {
	return "file:" + filepath.Join(dir, "bench.db") + "?_txlock=immediate"
}

func synchronous(durable bool) string {
	if durable {
		return "FULL"
	}
	return "NORMAL"
}

// sqliteDialect clusters scores on its text key, as an expert would.
func sqliteDialect(query string) string {
	if query == createScores {
		return query + " WITHOUT ROWID"
	}
	return query
}

func settDialect(query string) string {
	if strings.HasPrefix(query, "CREATE INDEX scores_score") {
		return query + " RANKED"
	}
	return query
}
