package sett

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"sync"

	"github.com/settdb/sett/internal/dsn"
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
		driver.NamedValueChecker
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
	} = (*sqlRows)(nil)
)

type sqlDriver struct{}

func (sqlDriver) Open(name string) (driver.Conn, error) {
	db, err := Open(name)
	if err != nil {
		return nil, err
	}
	return &sqlConn{session: db.database.Connect(), owned: db}, nil
}

func (sqlDriver) OpenConnector(name string) (driver.Connector, error) {
	config, err := dsn.Parse(name)
	return &connector{config: config}, err
}

// A connector gives all connections of a sql.DB one DB, which it opens for the first.
type connector struct {
	config   dsn.Config
	borrowed bool // the DB is the user's to close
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
	s := c.db.database.Connect()
	if err := s.Status().Err; err != nil {
		_ = s.Close() // it has done nothing that could fail to be undone
		return nil, err
	}
	return &sqlConn{session: s}, nil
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
