//go:build linux

package allatonce

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/effort"
)

// Every database has an archive, which no strike reaches. After a strike, and before anything opens the folder with that
// archive again, the archive is restored to its latest commit and to random moments. Like any state, each result says which steps
// it must hold. The times of the steps say whether those are the right ones: a restore to a moment has every step
// that was acknowledged before it, and none that was sent after it.

var (
	archiveURL  = flag.String("archive", "", "the URL under which each database gets an archive, if not in a folder; or off")
	archiveKeep = flag.Duration("archive-keep", time.Hour, "the option archive_keep; a few seconds have old objects deleted all the time")
	momentCount = flag.Int("moments", 0, "to how many random moments the archive is restored after each strike; by default 1, or 4 with SETT_LONG=1")
)

// newArchive returns a URL that no database has used, or nothing if there are to be no archives.
func (h *harness) newArchive() (string, error) {
	if *archiveURL == "off" {
		return "", nil
	}
	folders := filepath.Join(h.scratch, "archives")
	return fmt.Sprint(cmp.Or(*archiveURL, "file://"+folders), "/", time.Now().UnixNano()), os.RemoveAll(folders)
}

// archiveWaits waits for the archive, which must then have every step that a reader saw beforehand.
var archiveWaits = feature{
	name: "archive-waits", pause: time.Second,
	prepare: func(ctx context.Context, w *worker, _ int) error {
		if w.source.Archive == "" {
			return nil
		}
		at, err := readPosition(ctx, w.db)
		if err == nil {
			err = w.db.WaitForArchive(ctx)
		}
		if err != nil {
			return err
		}
		for name, n := range at {
			tell(event{Kind: archived, Feature: name, Step: n})
		}
		return nil
	},
}

// A timeline has the acknowledged steps since the database last lost any, or may have left a gap in its archive.
type timeline []event

// check holds the position of a restore against the times of the steps.
func (steps timeline) check(at position, moment time.Time) error {
	for _, e := range steps {
		switch has := at[e.Feature] >= e.Step; {
		case !has && e.Answered.Before(moment):
			return fmt.Errorf("%w: it lacks step %d of %s, which was acknowledged %v earlier", errWrong, e.Step, e.Feature, moment.Sub(e.Answered))
		case has && e.Sent.After(moment):
			return fmt.Errorf("%w: it has step %d of %s, which was sent %v later", errWrong, e.Step, e.Feature, e.Sent.Sub(moment))
		}
	}
	return nil
}

// moments returns times between two bounds at which some step was under way. The feature is chosen
// first, so that the rare and long steps, such as those that spill, get their share.
func (steps timeline) moments(count int, from, to time.Time, random *rand.Rand) (chosen []time.Time) {
	within := map[string][]event{}
	for _, e := range steps {
		if e.Sent.After(from) && e.Answered.Before(to) {
			within[e.Feature] = append(within[e.Feature], e)
		}
	}
	for names := slices.Sorted(maps.Keys(within)); len(names) > 0 && len(chosen) < count; {
		e := pick(random, within[pick(random, names...)]...)
		chosen = append(chosen, e.Sent.Add(upTo(random, e.Answered.Sub(e.Sent))))
	}
	return chosen
}

// inspectArchive checks the archive as a strike has left it, and returns the position of its latest commit.
func (h *harness) inspectArchive(ctx context.Context, r round, random *rand.Rand) (position, error) {
	kept := time.Now().Add(-*archiveKeep)
	latest, until, err := h.restore(ctx, time.Time{})
	if err == nil {
		err = errors.Join(h.promised.checkArchived(latest), h.timeline.check(latest, until), h.checkSecrecy(ctx))
	}
	if err != nil {
		return nil, fmt.Errorf("the archive, restored to its latest commit: %w", err)
	}
	h.summary.restores++
	for _, moment := range h.timeline.moments(cmp.Or(*momentCount, effort.Pick(1, 1, 4)), kept, until, random) {
		at, _, err := h.restore(ctx, moment)
		switch {
		case err == nil:
			err = h.timeline.check(at, moment)
			h.summary.restoredMoments++
		case r.strike == noSpace && strings.Contains(err.Error(), "the archive does not cover that"): // the log gives way to commits
			err = nil
			h.summary.gaps++
		}
		if err != nil {
			return nil, fmt.Errorf("the archive, restored to %s: %w", moment.Format(time.RFC3339Nano), err)
		}
	}
	return latest, nil
}

// restore holds the archive's state at a moment against the model. It leaves the folder behind after an error.
func (h *harness) restore(ctx context.Context, moment time.Time) (at position, until time.Time, err error) {
	target := h.database.copyIn(filepath.Join(h.scratch, "from-archive"))
	target.Sync = syncOff
	if until, err = sett.RestoreArchive(ctx, target.dsn(), sett.ArchiveSource{URL: h.database.Archive, At: moment}, target.options()...); err != nil {
		return nil, until, err
	}
	if at, err = target.verify(ctx); err != nil {
		return nil, until, err
	}
	return at, until, os.RemoveAll(target.Dir)
}

// loseFolder throws the folder away, and has Open restore it. The database then goes on from the archive's latest commit.
func (h *harness) loseFolder(ctx context.Context, latest position) error {
	if err := os.RemoveAll(h.database.Dir); err != nil {
		return err
	}
	d := h.database
	d.Options = "archive_restore=on&" + d.Options
	at, err := d.verify(ctx)
	if err == nil && !maps.Equal(at, latest) {
		err = fmt.Errorf("%w: it is at %v, and the archive at %v", errWrong, at, latest)
	}
	if err != nil {
		return fmt.Errorf("the folder that Open has restored: %w", err)
	}
	h.summary.lostFolders++
	return nil
}

// checkSecrecy looks for the schema and for rows in an archive's files. That it finds them in a plain one shows that it can.
func (h *harness) checkSecrecy(ctx context.Context) error {
	if h.database.Encrypted {
		_, err := sett.RestoreArchive(ctx, filepath.Join(h.scratch, "keyless"), sett.ArchiveSource{URL: h.database.Archive})
		if !errors.Is(err, sett.ErrKey) {
			return fmt.Errorf("a restore without the key gave %w, want ErrKey", err)
		}
	}
	folder, isFolder := strings.CutPrefix(h.database.Archive, "file://")
	if !isFolder {
		return nil
	}
	var readable []string
	err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		for _, text := range []string{"CREATE TABLE", "guest_steps", "accounts", "champion", "user 1501", "savepoints"} {
			if bytes.Contains(data, []byte(text)) {
				readable = append(readable, fmt.Sprintf("%q in %s", text, path))
			}
		}
		return err
	})
	if err == nil && (len(readable) == 0) != h.database.Encrypted {
		err = fmt.Errorf("encrypted: %t, and in the clear: %v", h.database.Encrypted, readable)
	}
	return err
}
