package sqltests

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/settdb/sett"
)

// Records run one at a time, so a transaction that holds one up will never end.
const dsnOptions = "?busy_timeout=200ms"

// A database lasts for one file.
type database struct {
	db          *sett.DB
	dir         string // empty in memory
	noOptimizer bool
	connections map[string]*sett.Conn
}

func openDatabase(opts Options) (d *database, err error) {
	d = &database{noOptimizer: opts.NoOptimizer, connections: map[string]*sett.Conn{}}
	dsn := ":memory:"
	if opts.OnDisk {
		if d.dir, err = os.MkdirTemp("", "sqltests"); err != nil {
			return nil, err
		}
		dsn = "file:" + url.PathEscape(d.dir)
	}
	if dsn += dsnOptions; opts.leafCache != "" {
		dsn += "&leaf_cache=" + opts.leafCache
	}
	if opts.open != nil {
		d.db, err = (*opts.open)(dsn)
	} else {
		d.db, err = sett.Open(dsn)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(d.dir))
	}
	return d, nil
}

func (d *database) close() error {
	var err error
	for _, conn := range d.connections {
		err = errors.Join(err, conn.Close())
	}
	return errors.Join(err, d.db.Close(), os.RemoveAll(d.dir))
}

// connection opens a connection the first time that it is named.
func (d *database) connection(ctx context.Context, name string) (*sett.Conn, error) {
	if conn, ok := d.connections[name]; ok {
		return conn, nil
	}
	conn := d.db.Conn()
	d.connections[name] = conn
	if !d.noOptimizer {
		return conn, nil
	}
	_, err := conn.Exec(ctx, "PRAGMA optimizer = off")
	return conn, err
}

// checkIntegrity checks what was committed, so it first ends the open transactions.
func (d *database) checkIntegrity(ctx context.Context) error {
	for _, conn := range d.connections {
		if conn.InTransaction() {
			if _, err := conn.Exec(ctx, "ROLLBACK"); err != nil {
				return err
			}
		}
	}
	conn, err := d.connection(ctx, defaultConnection)
	if err != nil {
		return err
	}
	faults, err := query(ctx, conn, "PRAGMA integrity_check", "T")
	if err != nil || slices.Equal(faults.values, []string{"ok"}) {
		return err
	}
	return fmt.Errorf("it found faults:\n%s", strings.Join(faults.values, "\n"))
}

// query renders each column of the result by its letter in types.
func query(ctx context.Context, conn *sett.Conn, sql, types string) (result, error) {
	r := result{columns: len(types)}
	rows, err := conn.Query(ctx, sql)
	if err != nil {
		return r, err
	}
	defer rows.Close()
	if n := len(rows.Columns()); n != len(types) {
		return r, fmt.Errorf("the types %s do not match the columns: the result has %d", types, n)
	}
	for row, err := range rows.All() {
		if err != nil {
			return r, err
		}
		for i, column := range row.Values() {
			r.values = append(r.values, render(column, types[i]))
		}
	}
	return r, nil
}
