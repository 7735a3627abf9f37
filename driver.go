package sett

import (
	"database/sql"
	"database/sql/driver"

	"github.com/settdb/sett/internal/sqldriver"
)

func init() { sql.Register("sett", sqlDriver{}) }

type sqlDriver struct{}

var (
	_         driver.DriverContext = sqlDriver{}
	ownFlavor                      = sqldriver.Flavor{Driver: sqlDriver{}}
)

func (sqlDriver) Open(name string) (driver.Conn, error) { return ownFlavor.Open(name) }

func (sqlDriver) OpenConnector(name string) (driver.Connector, error) {
	return ownFlavor.OpenConnector(name)
}
