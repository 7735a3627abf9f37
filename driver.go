package sett

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"sync"
)

func init() { sql.Register("sett", sqlDriver{}) }

// database/sql finds these by assertion, so it would pass over a wrong signature in silence.
var (
	_ driver.DriverContext = sqlDriver{}
	_ interface {
		driver.ConnBeginTx
		driver.ConnPrepareContext
		driver.ExecerContext
		driver.QueryerContext
		driver.Pinger
		driver.SessionResetter
		driver.Validator
	} = (*sqlConn)(nil)
	_ interface {
		driver.StmtExecContext
		driver.StmtQueryContext
	} = (*sqlStmt)(nil)
	_ interface {
		driver.RowsColumnTypeDatabaseTypeName
		driver.RowsColumnTypeLength
		driver.RowsColumnTypeNullable
		driver.RowsColumnTypePrecisionScale
		driver.RowsColumnTypeScanType
	} = sqlRows{}
)

type sqlDriver struct{}

func (sqlDriver) Open(dsn string) (driver.Conn, error) {
	db, err := Open(dsn)
	if err != nil {
		return nil, err
	}
	return &sqlConn{conn: db.Conn(), ownsDB: true}, nil
}

func (sqlDriver) OpenConnector(dsn string) (driver.Connector, error) {
	config, err := parseDSN(dsn)
	return &connector{config: config}, err
}

// A connector gives all connections of a sql.DB one store, which it opens for the first.
type connector struct {
	config   config
	borrowed bool
	mu       sync.Mutex
	db       *DB
	closed   bool
}

func (c *connector) Connect(context.Context) (driver.Conn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, ErrClosed
	}
	if c.db == nil {
		db, err := open(c.config)
		if err != nil {
			return nil, err
		}
		c.db = db
	}
	if c.db.closed.Load() {
		return nil, ErrClosed
	}
	return &sqlConn{conn: c.db.Conn()}, nil
}

func (*connector) Driver() driver.Driver { return sqlDriver{} }

func (c *connector) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed = true; c.db == nil || c.borrowed {
		return nil
	}
	return c.db.Close()
}
