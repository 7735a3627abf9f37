package systest

import (
	"testing"
	"time"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/testhook"
)

func TestALogThatGivesWayOnAFullDiskLeavesAGapThatIsReported(t *testing.T) {
	t.Parallel()
	a, log := newArchived(t), new(sharedBuffer)
	runAndClose(t, a.dsn(), makeT+"; CREATE TABLE large (b); INSERT INTO large VALUES (NULL)")
	free := func() (int64, error) { return 64<<20 - spaceTakenBy(a.dir), nil }
	db := openHere(t, a.dir+"?sync=off", log.option(), testhook.WithFreeSpace(free).(sett.Option))
	exec(t, db, "INSERT INTO t VALUES (2)")
	inGap := time.Now()
	for before := int64(0); db.Stats().ArchiveBacklog > before; { // all that grows is the log
		before = db.Stats().ArchiveBacklog
		exec(t, db, "UPDATE large SET b = randomblob(50000)")
	}
	log.want(t, "the disk is nearly full")
	succeed(t, db.Close())

	db = openHere(t, a.dsn(), log.option())
	succeed(t, db.WaitForArchive(t.Context()))
	if n := db.Stats(); n.ArchiveGapStart.IsZero() || n.ArchiveGapStart.After(inGap) || n.ArchiveGapEnd.Before(inGap) {
		t.Errorf("%v is in the gap: %+v", inGap, n)
	}
	log.want(t, "a span of time cannot be restored")
	_, err := sett.RestoreArchive(t.Context(), t.TempDir(), sett.ArchiveSource{URL: a.url, At: inGap})
	wantError(t, err, "does not cover")
	a.want(t, "1 2")
}
