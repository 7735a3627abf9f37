package systest

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/testhook"
)

var smallDiskPath = flag.String("small-disk", "", "an empty file system of 128 MiB to fill, in place of a simulated one")

// A smallDisk holds a database, and what other programs have put beside it.
type smallDisk struct {
	t      *testing.T
	dir    string
	others atomic.Int64
}

func newSmallDisk(t *testing.T) *smallDisk {
	if *smallDiskPath == "" {
		return &smallDisk{t: t, dir: t.TempDir()}
	}
	d := &smallDisk{t: t, dir: filepath.Join(*smallDiskPath, "db")}
	t.Cleanup(func() {
		if err := errors.Join(os.RemoveAll(d.dir), os.RemoveAll(d.dir+".other")); err != nil {
			t.Error(err)
		}
	})
	return d
}

func (d *smallDisk) open() (*sett.DB, error) {
	if *smallDiskPath != "" {
		return sett.Open(d.dir + "?sync=off")
	}
	return sett.Open(d.dir+"?sync=off", testhook.WithFreeSpace(func() (int64, error) {
		free := 128<<20 - spaceTakenBy(d.dir)
		if free < 0 {
			d.t.Errorf("the database takes %d bytes more than the disk has", -free)
		}
		return max(0, free-d.others.Load()), nil
	}).(sett.Option))
}

// share lets other programs take this much, or all that is left.
func (d *smallDisk) share(size int64) {
	if *smallDiskPath == "" {
		d.others.Store(size)
	} else if err := os.WriteFile(d.dir+".other", make([]byte, size), 0o600); err != nil && !errors.Is(err, syscall.ENOSPC) {
		d.t.Fatal(err)
	}
}

func spaceTakenBy(dir string) (size int64) {
	files, _ := os.ReadDir(dir) // the folder may not be there yet
	for _, file := range files {
		if info, err := file.Info(); err == nil {
			size += info.Sys().(*syscall.Stat_t).Blocks * 512
		}
	}
	return size
}

const (
	createBlobs = `CREATE TABLE IF NOT EXISTS t (id INTEGER PRIMARY KEY, score INT, v BLOB);
		CREATE INDEX IF NOT EXISTS by_score ON t (score) RANKED`
	addBlobs = series + "INSERT INTO t (score, v) SELECT i, zeroblob(10000) FROM n"
)

// filled returns a database that has just refused a write, and the rows that it took before.
func filled(t *testing.T, d *smallDisk) (db *sett.DB, rows int) {
	db = must(d.open())
	t.Cleanup(func() { db.Close() })
	exec(t, db, createBlobs)
	for ; rows < 20_000; rows += 20 {
		if _, err := db.Exec(t.Context(), addBlobs, 20); err != nil {
			wantIs(t, err, sett.ErrFull)
			wantError(t, err, "disk is too full", "is free")
			wantBlobs(t, db, rows)
			return db, rows
		}
	}
	t.Fatal("the disk never filled")
	return nil, 0
}

func wantBlobs(t *testing.T, db *sett.DB, rows int) {
	t.Helper()
	wantRows(t, db, "SELECT count(*), coalesce(sum(length(v)), 0) FROM t", []any{rows, rows * 10_000})
	wantRows(t, db, "SELECT count(*) FROM t WHERE score >= 0", []any{rows})
	wantRows(t, db, "PRAGMA integrity_check", []any{"ok"})
}

func TestWritingResumesWhenAFullDiskHasRoom(t *testing.T) {
	d := newSmallDisk(t)
	d.share(60 << 20)
	db, rows := filled(t, d)
	d.share(0)
	exec(t, db, addBlobs, 20)
	wantBlobs(t, db, rows+20)
}

func TestDeletingLeadsOutOfAFullDisk(t *testing.T) {
	for _, way := range []string{"DELETE FROM t", "DELETE FROM t; VACUUM", "DROP TABLE t", "DROP TABLE t; VACUUM"} {
		t.Run(way, func(t *testing.T) {
			db, rows := filled(t, newSmallDisk(t))
			exec(t, db, way)
			eventually(t, "room for half as much again", func() bool {
				_, err := db.Exec(t.Context(), createBlobs+";"+addBlobs, rows/2)
				return err == nil
			})
			wantBlobs(t, db, rows/2)
		})
	}
}

// The deletions of small rows take about as much room as the rows.
func TestAFullDiskOfSmallRowsIsFreed(t *testing.T) {
	const add = series + "INSERT INTO t (k) SELECT randomblob(40) FROM n"
	for _, way := range []string{"DELETE FROM t", "DELETE FROM t LIMIT 5000", "DROP TABLE IF EXISTS t", "BEGIN; DELETE FROM t; ROLLBACK; VACUUM; DELETE FROM t"} {
		t.Run(way, func(t *testing.T) {
			if testing.Short() && way != "DELETE FROM t" {
				t.Skip("each way fills the disk anew")
			}
			d := newSmallDisk(t)
			d.share(48 << 20)
			db := must(d.open())
			defer func() { db.Close() }()
			exec(t, db, "CREATE TABLE t (id INTEGER PRIMARY KEY, k); CREATE INDEX by_k ON t (k)")
			var err error
			for err == nil {
				_, err = db.Exec(t.Context(), add, 1000)
			}
			wantIs(t, err, sett.ErrFull)
			for must(db.Exec(t.Context(), way)).RowsAffected > 0 {
				continue
			}
			exec(t, db, "VACUUM; CREATE TABLE other (v); INSERT INTO other VALUES (1)")
			if taken := spaceTakenBy(d.dir); taken > 1<<20 {
				t.Errorf("the folder still takes %d bytes", taken)
			}
		})
	}
}

func TestAFullDiskIsFreedBesideFeedsAndAsynchronousIndexes(t *testing.T) {
	for size, step := range map[int]int{100: 1000, 600_000: 1} {
		d := newSmallDisk(t)
		d.share(84 << 20)
		db := must(d.open())
		exec(t, db, "CREATE TABLE t (id INTEGER PRIMARY KEY, v); CREATE INDEX late ON t (id + 1) ASYNC")
		for err := error(nil); err == nil; {
			_, err = db.Exec(t.Context(), series+"INSERT INTO t (v) SELECT randomblob(?) FROM n", step, size)
		}
		exec(t, db, "CREATE CHANGEFEED f ON t; CREATE CHANGEFEED g ON t")
		for must(db.Exec(t.Context(), "DELETE FROM t LIMIT ?", step)).RowsAffected > 0 {
			exec(t, db, "DELETE FROM f; DELETE FROM g; WAIT FOR INDEX late; VACUUM")
		}
		exec(t, db, "INSERT INTO t (v) VALUES (1)")
		mustDo(errors.Join(db.Close(), os.RemoveAll(d.dir)))
	}
}

func TestADeleteThatIsRefusedLeavesAWayOut(t *testing.T) {
	const rows = 100_000
	d := newSmallDisk(t)
	db := must(d.open())
	defer func() { db.Close() }()
	exec(t, db, "CREATE TABLE t (id INTEGER PRIMARY KEY, k); CREATE INDEX by_k ON t (k)")
	exec(t, db, series+"INSERT INTO t (k) SELECT randomblob(40) FROM n", rows)
	exec(t, db, "VACUUM")
	d.share(128<<20 - 2*spaceTakenBy(d.dir) - 26<<20) // which leaves the room to compact, and little more
	_, err := db.Exec(t.Context(), "DELETE FROM t")
	wantIs(t, err, sett.ErrFull)
	mustDo(db.Close())

	db = must(d.open())
	wantRows(t, db, "SELECT count(*) FROM t", []any{rows})
	exec(t, db, "DROP TABLE t; VACUUM")
	exec(t, db, createBlobs)
	exec(t, db, addBlobs, 20)
	wantBlobs(t, db, 20)
}

func TestATransactionLargerThanTheDiskLeavesNothing(t *testing.T) {
	db := must(newSmallDisk(t).open())
	defer db.Close()
	exec(t, db, createBlobs)
	exec(t, db, addBlobs, 20)
	wantBlobs(t, db, 20)
	_, err := db.Exec(t.Context(), addBlobs, 20_000)
	wantIs(t, err, sett.ErrFull)
	wantBlobs(t, db, 20)
	exec(t, db, "VACUUM")
	exec(t, db, addBlobs, 1000)
	wantBlobs(t, db, 1020)
}

func TestADiskThatOthersFillUnderASpilledTransaction(t *testing.T) {
	d := newSmallDisk(t)
	db := must(d.open())
	exec(t, db, createBlobs)
	exec(t, db, addBlobs, 20)
	wantBlobs(t, db, 20)
	conn := openConn(t, db)
	for _, then := range []func(){
		func() {
			_, err := db.Exec(t.Context(), addBlobs, 1)
			wantIs(t, err, sett.ErrFull)
			d.share(0)
		},
		func() {
			mustDo(db.Close())
			db = must(d.open())
			wantBlobs(t, db, 20)
			d.share(0)
		},
	} {
		exec(t, conn, "BEGIN; DELETE FROM t WHERE id > 10; "+addBlobs, 600)
		d.share(128 << 20)
		_, err := conn.Exec(t.Context(), "COMMIT")
		wantIs(t, err, sett.ErrFull)
		wantBlobs(t, db, 20)
		then()
		exec(t, db, "UPDATE t SET score = score + 1")
		wantBlobs(t, db, 20)
	}
	if err := db.Close(); err != nil {
		t.Fatal(err)
	}

	d.share(128 << 20)
	db = must(d.open())
	defer db.Close()
	wantBlobs(t, db, 20)
	_, err := db.Exec(t.Context(), addBlobs, 1)
	wantIs(t, err, sett.ErrFull)
}

func TestSpaceComesBack(t *testing.T) {
	const deleteMost = "DELETE FROM t WHERE id % 10 > 0"
	for _, removal := range []string{deleteMost, "DROP TABLE t", deleteMost + "; VACUUM", "DROP TABLE t; VACUUM", "UPDATE t SET v = NULL; VACUUM"} {
		t.Run(removal, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			db := openDB(t, dir+"?sync=off")
			exec(t, db, createBlobs)
			exec(t, db, addBlobs, 2000)
			if err := db.Close(); err != nil {
				t.Fatal(err)
			}
			db, before := openDB(t, dir+"?sync=off"), spaceTakenBy(dir)
			exec(t, db, removal)
			most := before / 5
			if removal == "DROP TABLE t" {
				// The rows go in batches. If a vacuum falls between two, the rest may be less than the 8 MiB that call for another.
				most = before/10 + 8<<20
			}
			shrunk := func() bool { return spaceTakenBy(dir) < most }
			if !strings.HasSuffix(removal, "VACUUM") {
				eventually(t, "a smaller folder", shrunk)
			} else if !shrunk() {
				t.Errorf("the folder took %d bytes, and takes %d after VACUUM", before, spaceTakenBy(dir))
			}
			wantRows(t, db, "PRAGMA integrity_check", []any{"ok"})
		})
	}
}

func TestVacuumKeepsWhatAnOpenSnapshotSees(t *testing.T) {
	db := openDB(t, t.TempDir()+"?sync=off")
	exec(t, db, createBlobs)
	exec(t, db, addBlobs, 100)
	err := db.View(t.Context(), func(tx *sett.Tx) error {
		exec(t, db, "DROP TABLE t; VACUUM")
		wantRows(t, tx, "SELECT count(*), sum(length(v)) FROM t", []any{100, 1_000_000})
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	_, err = db.Exec(t.Context(), "BEGIN; VACUUM")
	wantError(t, err, "VACUUM", "transaction")
}

func TestVacuumKeepsWhatASpilledTransactionGoesBackTo(t *testing.T) {
	db := openDB(t, t.TempDir()+"?sync=off")
	exec(t, db, createBlobs)
	exec(t, db, addBlobs, 1000)
	conn := openConn(t, db)
	exec(t, conn, "BEGIN; UPDATE t SET v = zeroblob(9000); SELECT count(v) FROM t")
	exec(t, db, "VACUUM")
	exec(t, conn, "ROLLBACK")
	wantBlobs(t, db, 1000)
}

var churnRounds = flag.Int("churn", 2000, "batches of 200 kB that pass through the queue")

func TestAQueueUnderChurnStaysAtASteadySize(t *testing.T) {
	if testing.Short() {
		t.Skip("the queue has to turn over many memtables")
	}
	dir := t.TempDir()
	db := openDB(t, dir+"?sync=off")
	exec(t, db, createBlobs)
	exec(t, db, addBlobs, 200)
	var peak int64
	for range *churnRounds {
		exec(t, db, addBlobs+"; DELETE FROM t WHERE id IN (SELECT id FROM t ORDER BY id LIMIT 20)", 20)
		peak = max(peak, spaceTakenBy(dir))
	}
	t.Logf("peak of %d MB, after %d MB were written", peak>>20, *churnRounds/5)
	if peak > 160<<20 {
		t.Errorf("the folder reached %d MB", peak>>20)
	}
}
