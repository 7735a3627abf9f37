package archive

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/settdb/sett/internal/archive/bucket"
	"github.com/settdb/sett/internal/archive/bucket/buckettest"
	"github.com/settdb/sett/internal/effort"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/commitlog"
	"github.com/settdb/sett/kv/local"
)

// withSegments returns a world whose archive has a checkpoint, at positions[0], and a segment for each later position.
func withSegments(t testing.TB, key []byte, count int) (w *world, d *database, positions []commitlog.Position) {
	w = newWorld(t, key)
	d = w.open("")
	d.commit("checkpointed", "a secret row")
	positions = append(positions, d.keep().sync().end())
	for range count {
		positions = append(positions, d.send("logged", "a secret row"))
	}
	return w, d, positions
}

func wantDamage(t testing.TB, err error, object string, lastGood time.Time) {
	t.Helper()
	wantError(t, err, sqlerr.ErrCorrupt, object)
	if damage := asDamage(err); damage.Object != object || damage.LastGood != lastGood || !lastGood.IsZero() && !strings.Contains(err.Error(), showTime(lastGood)) {
		t.Fatalf("got %v; want %s and %v", err, object, lastGood)
	}
}

// spoilings are the ways to spoil an object, given its bytes, a sibling's, and those of its like in another database's archive.
var spoilings = map[string]func(own, sibling, foreign []byte) []byte{
	"missing":  func(_, _, _ []byte) []byte { return nil },
	"empty":    func(_, _, _ []byte) []byte { return []byte{} },
	"cut":      func(own, _, _ []byte) []byte { return own[:len(own)-1] },
	"extended": func(own, _, _ []byte) []byte { return append(slices.Clone(own), 0) },
	"changed": func(own, _, _ []byte) []byte {
		own = slices.Clone(own)
		own[len(own)-30] ^= 1
		return own
	},
	"swapped": func(_, sibling, _ []byte) []byte { return sibling },
	"foreign": func(_, _, foreign []byte) []byte { return foreign },
}

func TestABadObjectIsNamedWithTheLastGoodMoment(t *testing.T) {
	for _, key := range effort.Pick([][]byte{testKey}, [][]byte{testKey}, [][]byte{nil, testKey}) {
		w, _, positions := withSegments(t, key, 4)
		other, _, _ := withSegments(t, key, 4)
		objects, otherNames := w.bucket.Objects(), other.names("")
		names := w.names("") // the checkpoint, the segments, the history's record, and the identity
		for i, lastGood := range map[int]time.Time{0: {}, 3: timeOf(positions[2].Time), 5: {}} {
			for how, spoil := range spoilings {
				t.Log(names[i], "is", how)
				w.bucket.Set(names[i], spoil(objects[names[i]], objects[names[1]], other.bucket.Objects()[otherNames[i]]))
				wantDamage(t, w.failToRestore(RestoreOptions{}), names[i], lastGood)
				_, err := w.Verify(t.Context(), nil)
				if wantDamage(t, err, names[i], lastGood); !lastGood.IsZero() {
					w.wantReach(RestoreOptions{At: lastGood}, positions[2])
					_, err = w.reach(t.Context(), RestoreOptions{At: lastGood.Add(1)})
					wantDamage(t, err, names[i], lastGood)
				}
			}
			w.bucket.Set(names[i], objects[names[i]])
		}
		w.wantRestore(RestoreOptions{}, positions[4])
	}
}

func TestABadIdentityLosesNothing(t *testing.T) {
	w, d, positions := withSegments(t, testKey, 1)
	other, _, _ := withSegments(t, []byte("fedcba9876543210"), 0)
	objects := w.bucket.Objects()
	for _, spoil := range spoilings {
		w.bucket.Set(identityName, spoil(objects[identityName], objects[historyName(1)], other.bucket.Objects()[identityName]))
		_, err := w.Verify(t.Context(), nil)
		wantDamage(t, err, identityName, timeOf(positions[1].Time))
		w.wantReach(RestoreOptions{}, positions[1])
		check(t, w.Check(t.Context(), d.log))
		wantError(t, w.Check(t.Context(), other.open("").store.Log()), ErrForeign)
	}
	w.bucket.Set(identityName, nil)
	w.bucket.Set(historyName(1), []byte("rubbish"))
	wantDamage(t, w.failToRestore(RestoreOptions{}), identityName, time.Time{})
}

func TestARestoreGoesAroundADamagedCheckpoint(t *testing.T) {
	w, d, positions := withSegments(t, nil, 2)
	d.forceCheckpoint()
	last := d.send("k", "v")
	second := w.names("checkpoints")[1]
	w.bucket.Set(second, spoilings["changed"](w.bucket.Objects()[second], nil, nil))
	if w.wantRestore(RestoreOptions{}, last); !w.logged.Has(second) {
		t.Error("the damage was not logged")
	}
	_, err := w.Verify(t.Context(), nil)
	wantDamage(t, err, second, timeOf(positions[2].Time-1))
	w.bucket.Set(w.names("segments")[1], nil)
	wantError(t, w.failToRestore(RestoreOptions{}), sqlerr.ErrCorrupt, second, "segments/000000000/002", showTime(timeOf(positions[1].Time)))
}

func TestLostLastObjectsAreMissedIfAnythingKnowsOfThem(t *testing.T) {
	w, d, positions := withSegments(t, nil, 3)
	segments, objects := w.names("segments"), w.bucket.Objects()
	child := w.restore(RestoreOptions{})
	between := child.commit("k", "1")
	child.commit("k", "2")
	child.keep().sync().send("k", "3")

	// The child's record says where its parent ended.
	w.bucket.Set(segments[2], nil)
	wantDamage(t, w.failToRestore(at(between)), segments[2], timeOf(positions[2].Time))
	_, err := w.Verify(t.Context(), nil)
	wantDamage(t, err, segments[2], timeOf(positions[2].Time))

	// So does a checkpoint.
	w.bucket.Set(segments[2], objects[segments[2]])
	d.forceCheckpoint()
	w.bucket.Set(segments[2], nil)
	wantDamage(t, w.failToRestore(RestoreOptions{History: 1, At: timeOf(positions[2].Time + 1)}), segments[2], timeOf(positions[2].Time))
	w.bucket.Set(segments[2], objects[segments[2]])

	// The child's segments say that it had a record.
	w.bucket.Set(historyName(2), nil)
	wantDamage(t, w.failToRestore(RestoreOptions{}), historyName(2), timeOf(positions[3].Time))
}

func TestAStrayRecordWithAHighNumberIsNamedAtOnce(t *testing.T) {
	w, _, positions := withSegments(t, nil, 1)
	stray := historyName(90_000_000)
	w.bucket.Set(stray, []byte("rubbish"))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err := w.Verify(ctx, nil)
	wantDamage(t, err, stray, timeOf(positions[1].Time))
}

func TestATimeOutsideTheArchiveNamesTheSpan(t *testing.T) {
	w, _, positions := withSegments(t, nil, 2)
	from, to := timeOf(positions[0].Time), timeOf(positions[2].Time)
	for _, moment := range []time.Time{from.Add(-1), to.Add(1), time.Date(1, 2, 3, 0, 0, 0, 0, time.UTC), time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)} {
		err := w.failToRestore(RestoreOptions{At: moment})
		if wantError(t, err, ErrOutside, showTime(moment), showTime(from)+" to "+showTime(to)); strings.Contains(err.Error(), "latest") != moment.After(to) {
			t.Errorf("the advice does not fit %v: %v", moment, err)
		}
	}
}

func TestAnotherDatabaseOrKeyIsRefusedAndChangesNothing(t *testing.T) {
	for _, test := range []struct {
		archived, given []byte
		want            error
	}{
		{nil, nil, ErrForeign}, {testKey, testKey, ErrForeign},
		{testKey, nil, sqlerr.ErrKey}, {nil, testKey, sqlerr.ErrKey}, {testKey, []byte("fedcba9876543210"), sqlerr.ErrKey},
	} {
		w, own, _ := withSegments(t, test.archived, 1)
		check(t, w.Check(t.Context(), own.log))
		untouched := w.unchanged()
		w.Archive = New(w.bucket, "memory", test.given)
		second := w.open("")
		wantError(t, w.Check(t.Context(), second.store.Log()), test.want, "archive memory")
		if n, err := loadNote(second.store.Log()); n != (note{}) || err != nil || second.store.Log().Span().Started {
			t.Errorf("the refused folder has the note %+v (%v), or a log", n, err)
		}
		// If the archive was away at the opening, it is the Keeper that finds out.
		k, err := w.Keep(t.Context(), second.store.Log(), KeeperOptions{})
		check(t, err)
		wantError(t, k.Await(t.Context(), 0), test.want)
		wantError(t, k.Close(t.Context()), test.want)
		if untouched(); errors.Is(test.want, sqlerr.ErrKey) {
			wantError(t, w.failToRestore(RestoreOptions{}), sqlerr.ErrKey)
		}
	}
}

func TestEmptyAwayAndRefusingAreToldApart(t *testing.T) {
	w := newWorld(t, nil)
	log := w.open("").store.Log()
	check(t, w.Check(t.Context(), log))
	wantError(t, w.failToRestore(RestoreOptions{}), ErrEmpty)
	w.away()
	check(t, w.Check(t.Context(), log))
	if err := w.failToRestore(RestoreOptions{}); errors.Is(err, ErrEmpty) || errors.Is(err, sqlerr.ErrCorrupt) {
		t.Errorf("an archive that is away gives %v", err)
	}
	w.bucket.SetFaults(func(string, string) buckettest.Fault { return buckettest.Refusal })
	wantError(t, w.Check(t.Context(), log), bucket.ErrRefused)
	wantError(t, w.failToRestore(RestoreOptions{}), bucket.ErrRefused)
	w.bucket.SetFaults(func(string, string) buckettest.Fault { return buckettest.Hang })
	w.patience, w.tries = time.Millisecond, 2
	check(t, w.Check(t.Context(), log))
	wantError(t, w.failToRestore(RestoreOptions{}), errStalled)
}

func TestAFolderThatHasGoneAwayIsNotMadeAgain(t *testing.T) {
	w, dir := newWorld(t, nil), filepath.Join(t.TempDir(), "new", "archive")
	var err error
	w.Archive, err = Open("file://"+filepath.ToSlash(dir), nil)
	check(t, err)
	wantError(t, w.failToRestore(RestoreOptions{}), bucket.ErrNoFolder)
	d := w.open("").keep().sync()
	check(t, os.Rename(dir, dir+"-away"))
	d.commit("k", "v")
	for range 2 {
		_, _ = d.turn()
		wantError(t, d.Status().Err, bucket.ErrNoFolder, dir)
		d.keep()
	}
	check(t, os.Rename(dir+"-away", dir))
	w.wantRestore(RestoreOptions{History: 1}, d.sync().end())
}

func TestAnEncryptedArchiveHoldsNothingInTheClear(t *testing.T) {
	for _, key := range [][]byte{nil, testKey} {
		w, d, _ := withSegments(t, key, 1)
		all := bytes.Join(slices.Collect(maps.Values(w.bucket.Objects())), nil)
		for _, text := range []string{"a secret row", "checkpointed", "logged", d.note.Database, reasonFirst} {
			if bytes.Contains(all, []byte(text)) != (key == nil) {
				t.Errorf("with the key %q, %q is in the clear: %t", key, text, key != nil)
			}
		}
	}
}

func TestAnEncryptedArchiveTakesNoObjectInTheClear(t *testing.T) {
	w, d, positions := withSegments(t, testKey, 1)
	s, err := d.writing.readSegment(t.Context(), 1)
	check(t, err)
	name := d.writing.segmentName(1)
	plain, err := New(w.bucket, "", nil).envelope(d.note.Database, name).Seal(s.encode())
	check(t, err)
	w.bucket.Set(name, plain)
	wantDamage(t, w.failToRestore(RestoreOptions{}), name, timeOf(positions[0].Time))
}

func TestACheckpointIsABackup(t *testing.T) {
	w, _, positions := withSegments(t, testKey, 0)
	dir := filepath.Join(t.TempDir(), "restored")
	checkpoint := w.bucket.Objects()[w.names("checkpoints")[0]]
	check(t, local.Restore(t.Context(), w.storeOptions(dir), bytes.NewReader(checkpoint), func(kv.Store) error { return nil }))
	if digestOf(w.open(dir).rows) != w.states[positions[0]].digest {
		t.Error("it has other rows")
	}
}

func TestARestoreOverwritesNothingAndLeavesNothingHalfDone(t *testing.T) {
	w, _, positions := withSegments(t, nil, 3)
	dir := t.TempDir()
	var reports []Progress
	restored, err := w.Restore(t.Context(), w.storeOptions(dir), RestoreOptions{Progress: func(p Progress) { reports = append(reports, p) }})
	if err != nil || restored != (Restored{1, positions[3]}) {
		t.Fatal(restored, err)
	}
	var total int64
	for _, name := range w.names(dataPrefix) {
		total += int64(len(w.bucket.Objects()[name]))
	}
	if len(reports) < 4 || reports[0].Total != total || reports[0].Done == total || reports[len(reports)-1] != (Progress{total, total}) {
		t.Errorf("the progress through %d bytes was %v", total, reports)
	}
	_, err = w.Restore(t.Context(), w.storeOptions(dir), at(positions[0]))
	if wantError(t, err, fs.ErrExist); w.open(dir).end() != positions[3] {
		t.Error("the database was overwritten")
	}
	refusal := errors.New("not accepted")
	wantError(t, w.failToRestore(RestoreOptions{Accept: func(kv.Store) error { return refusal }}), refusal)

	for _, done := range []int64{0, total - 1} {
		ctx, cancel := context.WithCancel(t.Context())
		parent := t.TempDir()
		_, err = w.Restore(ctx, w.storeOptions(filepath.Join(parent, "db")), RestoreOptions{Progress: func(p Progress) {
			if p.Done > done {
				cancel()
			}
		}})
		cancel()
		if left, _ := os.ReadDir(parent); !errors.Is(err, context.Canceled) || errors.Is(err, sqlerr.ErrCorrupt) || len(left) > 0 {
			t.Errorf("a restore that is cancelled after %d bytes returns %v, and leaves %v", done, err, left)
		}
	}
}

func TestARestoreResumesReadsThatAreCut(t *testing.T) {
	w := newWorld(t, testKey)
	d := w.open("")
	noise := make([]byte, 300<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	d.commit("checkpointed", string(noise))
	d.keep().sync().send("logged", string(noise))
	opens := map[string]int{}
	w.bucket.SetFaults(func(method, name string) buckettest.Fault {
		if opens[name]++; method == "Open" && opens[name] <= 5 {
			return buckettest.Cut
		}
		return buckettest.None
	})
	w.wantRestore(RestoreOptions{}, d.end())

	// A connection that stays broken is no damage, though it ends as a cut object would.
	opened := 0
	w.bucket.SetFaults(func(method, name string) buckettest.Fault {
		if method != "Open" || !strings.Contains(name, "checkpoints") {
			return buckettest.None
		}
		opened++
		return map[bool]buckettest.Fault{true: buckettest.Cut, false: buckettest.Drop}[opened == 1]
	})
	if err := w.failToRestore(RestoreOptions{}); !errors.Is(err, buckettest.ErrFault) || errors.Is(err, sqlerr.ErrCorrupt) {
		t.Errorf("got %v", err)
	}
}
