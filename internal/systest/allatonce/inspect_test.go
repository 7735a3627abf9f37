//go:build linux

package allatonce

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/settdb/sett"
)

// openings tells how often a struck folder is opened. The first opening recovers it, and what
// that has done wrong may show only after a compaction, or at the next recovery.
func openings() int {
	if testing.Short() {
		return 2
	}
	return 3
}

// inspect holds a struck folder against its promises and the model, and then does the same for a backup:
// the victim's last, or else a new one. It returns the positions at which it finds the folder and leaves it.
func inspect(ctx context.Context, d database, promised promises, backups string, random *rand.Rand) (found, left position, _ error) {
	for i := 1; i <= openings(); i++ {
		opened := d
		if i == openings()-1 { // as by the shell, so that the last opening must send what this one has logged
			opened.Archive = ""
		}
		err := opened.use(ctx, func(db *sett.DB) error {
			at, err := verifyAtRest(ctx, db)
			switch {
			case err != nil:
				return err
			case i == 1:
				found, err = maps.Clone(at), promised.check(at)
			case !maps.Equal(at, left):
				err = fmt.Errorf("the database was closed at %v, and opens at %v", left, at)
			}
			if left = at; err != nil {
				return err
			}
			if i < openings() {
				return stir(ctx, db, left, random)
			}
			if !hasBackup(backups) {
				return writeBackup(ctx, db, backups, 0)
			}
			return nil
		})
		if err != nil {
			return nil, nil, fmt.Errorf("opening %d of %d: %w", i, openings(), err)
		}
	}
	if err := verifyBackup(ctx, backups, d.copyIn(filepath.Join(backups, "restored"))); err != nil {
		return nil, nil, fmt.Errorf("the restored backup: %w", err)
	}
	return found, left, os.RemoveAll(backups)
}

// stir gives Badger cause to compact, and advances at by the steps that it takes. VACUUM merges all
// tables at once, whereas a load adds several to level 0, of which Badger may merge only the oldest.
func stir(ctx context.Context, db *sett.DB, at position, random *rand.Rand) error {
	if oneIn(random, 8) {
		_, err := db.Exec(ctx, "VACUUM")
		return err
	}
	for _, f := range pick(random, nil, []feature{small}, []feature{small, sets, drops}, []feature{spills}, []feature{loads}) {
		w := worker{feature: f, db: db, random: random}
		at[f.name]++
		if err := w.take(ctx, at[f.name]); err != nil {
			return err
		}
	}
	return nil
}
