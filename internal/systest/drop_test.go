package systest

import (
	"iter"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const (
	ownersWithPets = `CREATE TABLE owners (id INTEGER PRIMARY KEY); CREATE TABLE pets (owner REFERENCES owners ON DELETE CASCADE);
		CREATE CHANGEFEED billing ON owners; INSERT INTO owners VALUES (1), (2), (3); INSERT INTO pets VALUES (1), (1);`
	rebuildOwners = `CREATE TABLE new (id INTEGER PRIMARY KEY); INSERT INTO new SELECT * FROM owners;
		DROP TABLE owners; ALTER TABLE new RENAME TO owners; CREATE CHANGEFEED billing ON owners;`
)

func TestADropTellsTheLoggerWhatItTookAlong(t *testing.T) {
	const (
		cascade = `level=WARN msg="dropping table owners cascaded: foreign keys deleted or changed 2 rows of pets" dropped=owners rows=2`
		discard = `level=WARN msg="dropping change feed billing discarded 3 waiting events" dropped=billing rows=3`
	)
	for _, c := range []struct {
		options, script string
		want            []string
		pets            int64
	}{
		{"", "DROP TABLE owners", []string{cascade, discard}, 0},
		{"", "BEGIN; DROP TABLE owners; COMMIT", []string{cascade, discard}, 0},
		{"", "DROP CHANGEFEED billing", []string{discard}, 2},
		{"", "DELETE FROM billing; DROP CHANGEFEED billing", nil, 2},
		{"", "BEGIN;" + rebuildOwners + "COMMIT", nil, 2},
		{"&foreign_keys=on", "BEGIN;" + rebuildOwners + "COMMIT", []string{cascade}, 0},
		{"&_fk=1", "BEGIN;" + rebuildOwners + "COMMIT", []string{cascade}, 0},
		{"&foreign_keys=on", "BEGIN; DROP TABLE owners; ROLLBACK", nil, 2},
		{"&foreign_keys=on", "SAVEPOINT s; DROP TABLE owners; ROLLBACK TO s; RELEASE s", nil, 2},
		{"&foreign_keys=off", "DROP TABLE owners", []string{discard}, 2},
	} {
		db, lines := openLogged(t, ":memory:?slow=1h"+c.options)
		exec(t, db, ownersWithPets+c.script)
		var got []string
		for len(lines) > 0 {
			got = append(got, <-lines)
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s with %q: %s", c.script, c.options, diff)
		}
		wantRows(t, db, "SELECT count(*) FROM pets", []any{c.pets})
	}
}

func TestChangesGoesOnAcrossARebuildButNotAcrossAGap(t *testing.T) {
	db := openDB(t, ":memory:")
	exec(t, db, ownersWithPets)
	next, stop := iter.Pull2(db.Changes(t.Context(), "billing"))
	defer stop()
	for seq := int64(1); seq <= 4; seq++ {
		if change, err, _ := next(); err != nil || change.Seq != seq {
			t.Fatalf("got change %d and error %v, want change %d", change.Seq, err, seq)
		}
		if seq == 1 {
			exec(t, db, "BEGIN;"+rebuildOwners+"COMMIT; INSERT INTO owners VALUES (4)")
		}
	}
	exec(t, db, "DROP CHANGEFEED billing; INSERT INTO owners VALUES (5); CREATE CHANGEFEED billing ON owners; INSERT INTO owners VALUES (6)")
	_, err, _ := next()
	wantError(t, err, "billing has been dropped")
}

func TestADroppedFeedsCountOutlivesReopeningAndRestoring(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "db")
	db := openDB(t, dir)
	exec(t, db, ownersWithPets+"DROP CHANGEFEED billing; VACUUM")
	backup := backupOf(t, db)
	succeed(t, db.Close())
	for _, db := range []runner{openDB(t, dir), restored(t, backup, "")} {
		exec(t, db, "CREATE CHANGEFEED billing ON owners; INSERT INTO owners VALUES (4)")
		wantRows(t, db, "SELECT seq FROM billing", []any{int64(4)})
	}
}
