package cluster

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/settdb/sett/internal/archive/bucket"
	"github.com/settdb/sett/internal/archive/bucket/buckettest"
	"github.com/settdb/sett/internal/cluster/memcoord"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
)

const startsAgain = "starts again from the archive"

func TestANodeBehindTheCoordinatorCatchesUpFromSegments(t *testing.T) {
	w := newWorld(t)
	primary, closed := w.pair()
	stalled := w.start()
	must(t, closed.Close())
	stalled.link.Stall()
	want := append(bulk("large", 30), "a", "1")
	primary.put(want[:60]...)
	w.archived()
	primary.put("a", "1")
	stalled.link.Heal()
	for _, m := range []*machine{closed.open(), stalled} {
		m.expect(want...)
		equal(t, m.log.Has(startsAgain), false)
	}
}

// outrun commits until the archive has let go of the first segment, and returns the pairs.
func (w *world) outrun(primary *machine) []string {
	w.t.Helper()
	pairs, from := bulk("k", 100), primary.window.position()
	eventually(w.t, "the archive is pruned", func() bool {
		primary.put(pairs...)
		w.archived()
		for _, err := range primary.opts.Archive.Entries(w.t.Context(), primary.ClusterID(), from) {
			return errors.Is(err, kv.ErrTrimmed)
		}
		return false
	})
	return pairs
}

func TestANodeBehindTheArchiveStartsAgain(t *testing.T) {
	w := newWorld(t)
	w.keeper.Keep = 50 * time.Millisecond
	primary, closed := w.pair()
	stalled := w.start()
	must(t, closed.Close())
	stalled.link.Stall()
	store, wake := stalled.Store(), make(chan struct{}, 1)
	defer store.Watch([]byte("late"), wake)()
	before, err := store.Snapshot()
	must(t, err)
	defer before.Close()

	want := w.outrun(primary)
	stalled.link.Heal()
	for _, m := range []*machine{closed.open(), stalled} {
		m.expect(want...)
		equal(t, m.log.Has(startsAgain), true)
	}
	after, err := store.Snapshot()
	must(t, err)
	defer after.Close()
	equal(t, after.Epoch() > before.Epoch(), true)
	<-wake
	primary.put("late", "1")
	<-wake

	must(t, primary.Close())
	must(t, closed.Close())
	stalled.put("later", "2")
	w.archived()
	w.start().expect(append(want, "late", "1", "later", "2")...)
}

func TestADamagedFolderStartsAgainAtOpen(t *testing.T) {
	t.Parallel()
	remove := func(m *machine, patterns ...string) {
		for _, pattern := range patterns {
			files, _ := filepath.Glob(filepath.Join(m.opts.Store.Dir, pattern))
			for _, file := range files {
				must(m.t, os.Remove(file))
			}
		}
	}
	for name, harm := range map[string]func(*machine){
		"a changed table":  (*machine).damage,
		"no manifest":      func(m *machine) { remove(m, "MANIFEST") },
		"no files at all":  func(m *machine) { remove(m, "MANIFEST", "*.sst", "*.vlog", "KEYREGISTRY", "DISCARD") },
		"half replacement": func(m *machine) { must(m.t, os.Mkdir(filepath.Join(m.opts.Store.Dir, "SETT-REPLACING"), 0o700)) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			m := w.start()
			m.put("a", "1")
			must(t, m.Close())
			harm(m)
			own := filepath.Join(m.opts.Store.Dir, "notes.txt")
			must(t, os.WriteFile(own, nil, 0o600))
			m.open().expect("a", "1")
			equal(t, m.log.Has(startsAgain), true)
			_, err := os.Stat(own)
			must(t, err)
			m.put("b", "2")
			must(t, m.Close())
			m.open().expect("a", "1", "b", "2")
			equal(t, strings.Count(m.log.String(), startsAgain), 1)
		})
	}
}

func filesOf(m *machine) map[string][]byte {
	files := map[string][]byte{}
	entries, err := os.ReadDir(m.opts.Store.Dir)
	must(m.t, err)
	for _, entry := range entries {
		files[entry.Name()], _ = os.ReadFile(filepath.Join(m.opts.Store.Dir, entry.Name()))
	}
	return files
}

func TestADamagedFolderIsKeptUnlessTheClusterSurelyHasItsData(t *testing.T) {
	w := newWorld(t)
	other := *w
	other.service, other.bucket = memcoord.New(), new(buckettest.Memory)
	member, stranger, lone := w.start(), other.start(), w.machine()
	must(t, errors.Join(member.Close(), stranger.Close()))
	lone.alone(func(store kv.Store) { must(t, put(store, "mine", "1")) })
	stranger.opts.Dial, stranger.opts.Archive = member.opts.Dial, member.opts.Archive
	for m, want := range map[*machine]error{lone: sqlerr.ErrCorrupt, stranger: ErrForeign, member: bucket.ErrRefused} {
		m.damage()
		before := filesOf(m)
		w.bucket.SetFaults(func(method, name string) buckettest.Fault {
			if m == member && method == "Open" && strings.Contains(name, "checkpoints") {
				return buckettest.Refusal
			}
			return buckettest.None
		})
		is(t, m.tryOpen(), want)
		equal(t, filesOf(m), before)
	}
}

func TestARunningNodeStartsAgainAndItsReadsNeverGoBack(t *testing.T) {
	w := newWorld(t)
	w.keeper.Interval = time.Hour
	primary, follower := w.pair()
	primary.put("a", "1") // which only the coordinator has
	follower.expect("a", "1")
	follower.link.Stall()
	follower.damage()
	follower.Recheck()
	eventually(t, "the folder is restored", func() bool {
		_, err := os.Stat(filepath.Join(follower.opts.Store.Dir, "SETT-REPLACEMENT"))
		return follower.log.Has(startsAgain) && err != nil
	})
	for range 20 {
		_, err := follower.Store().Snapshot()
		is(t, err, sqlerr.ErrUnavailable)
		time.Sleep(10 * time.Millisecond)
	}
	follower.link.Heal()
	follower.expect("a", "1")

	// A sound primary that rechecks ends its term, and keeps its folder.
	must(t, follower.Close())
	term := primary.lead()
	primary.Recheck()
	<-term.Done
	primary.put("b", "2")
	primary.expect("a", "1", "b", "2")
	equal(t, primary.log.Has("reopens its folder") && !primary.log.Has(startsAgain), true)
}

func TestOnlyASoundNodeStartsWhileTheArchiveIsAway(t *testing.T) {
	w := newWorld(t)
	w.timeout = time.Second / 2
	m := w.start()
	m.put("a", "1")
	must(t, m.Close())
	w.archiveAway()
	m.open().put("b", "2")
	empty := w.machine()
	if err := empty.tryOpen(); err == nil {
		t.Fatal("an empty node has started without the archive")
	}
	w.bucket.SetFaults(nil)
	empty.open().expect("a", "1", "b", "2")
}
