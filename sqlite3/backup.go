package sqlite3

import "github.com/settdb/sett/internal/sqlerr"

var errNoBackupAPI = sqlerr.ForSQLite(sqlerr.Unsupported("SQLite's backup API: use VACUUM INTO"))

// SQLiteBackup is declared so that a program with a backup command compiles, and the rest of it runs. None is ever made.
type SQLiteBackup struct{}

// Backup fails with errors.ErrUnsupported. VACUUM INTO copies a live database.
func (*SQLiteConn) Backup(string, *SQLiteConn, string) (*SQLiteBackup, error) {
	return nil, errNoBackupAPI
}

// Step fails as Backup does.
func (*SQLiteBackup) Step(int) (done bool, err error) { return false, errNoBackupAPI }

// Finish fails as Backup does.
func (*SQLiteBackup) Finish() error { return errNoBackupAPI }

// Close fails as Backup does.
func (*SQLiteBackup) Close() error { return errNoBackupAPI }

// Remaining returns 0.
func (*SQLiteBackup) Remaining() int { return 0 }

// PageCount returns 0.
func (*SQLiteBackup) PageCount() int { return 0 }
