// Metrics exports a database's counters and its costliest statements through expvar.
//
// A service that serves http.DefaultServeMux then has them at /debug/vars. This program
// serves nothing: it does a little work, and prints what a collector would be sent.
package main

import (
	"context"
	"errors"
	"expvar"
	"fmt"
	"log"
	"net/url"
	"os"
	"path"
	"path/filepath"

	"github.com/settdb/sett"
)

type statement struct {
	Text            string
	Calls, KeysRead int64
	Time, Waiting   float64 // in seconds
}

// export publishes functions, which expvar calls for each request. Neither waits for a writer.
func export(db *sett.DB) {
	expvar.Publish("sett", expvar.Func(func() any { return db.Stats() }))
	expvar.Publish("sett_statements", expvar.Func(func() any {
		statements, err := costliest(context.Background(), db)
		if err != nil {
			return err.Error()
		}
		return statements
	}))
}

func costliest(ctx context.Context, db *sett.DB) (statements []statement, _ error) {
	rows, err := db.Query(ctx, "SELECT statement, calls, keys_read, time, waiting FROM sett_statements ORDER BY time DESC LIMIT 10")
	if err != nil {
		return nil, err
	}
	for row, err := range rows.All() {
		var s statement
		if err == nil {
			err = row.Scan(&s.Text, &s.Calls, &s.KeysRead, &s.Time, &s.Waiting)
		}
		if err != nil {
			return nil, err
		}
		statements = append(statements, s)
	}
	return statements, nil
}

// run calls collect while a reader has a snapshot open.
func run(ctx context.Context, collect func()) (err error) {
	dir, err := os.MkdirTemp("", "metrics")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	// With an archive, the figure to alert on is ArchiveLag. A real one lies on another disk, or on S3.
	archive := url.URL{Scheme: "file", Path: path.Join("/", filepath.ToSlash(dir), "archive")}
	db, err := sett.Open(filepath.Join(dir, "db") + "?archive=" + url.QueryEscape(archive.String()))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	export(db)

	if _, err := db.Exec(ctx, "CREATE TABLE visits (page TEXT)"); err != nil {
		return err
	}
	for _, page := range []string{"/", "/shop", "/"} {
		if _, err := db.Exec(ctx, "INSERT INTO visits VALUES (?)", page); err != nil {
			return err
		}
	}
	if err := db.WaitForArchive(ctx); err != nil {
		return err
	}
	return db.View(ctx, func(*sett.Tx) error {
		collect()
		return nil
	})
}

func main() {
	err := run(context.Background(), func() {
		fmt.Println(expvar.Get("sett"))
		fmt.Println(expvar.Get("sett_statements"))
	})
	if err != nil {
		log.Fatal(err)
	}
}
