package archive

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/settdb/sett/internal/archive/bucket/buckettest"
	"github.com/settdb/sett/internal/clock"
	"github.com/settdb/sett/internal/logtest"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/commitlog"
	"github.com/settdb/sett/kv/local"
)

var testKey = []byte("0123456789abcdef")

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, kind error, texts ...string) {
	t.Helper()
	if !errors.Is(err, kind) || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(err.Error(), text) }) {
		t.Fatalf("got the error %v; want %q with %q", err, kind, texts)
	}
}

// A world is a bucket, a clock, and a model of every state that any of its databases has had.
type world struct {
	testing.TB
	*Archive
	bucket *buckettest.Memory
	clock  *clock.Manual
	opts   KeeperOptions
	logged *logtest.Buffer
	states map[commitlog.Position]state
}

type state struct {
	parent commitlog.Position
	digest uint64
}

func newWorld(t testing.TB, key []byte) *world {
	w := &world{
		TB: t, bucket: &buckettest.Memory{}, clock: clock.NewManual(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)),
		logged: &logtest.Buffer{}, states: map[commitlog.Position]state{},
	}
	w.Archive = New(w.bucket, "memory", key)
	w.pause = 0
	w.opts = KeeperOptions{Clock: w.clock, Logger: slog.New(slog.NewTextHandler(w.logged, nil))}
	return w
}

func (w *world) storeOptions(dir string) kv.Options {
	opts := kv.Options{Dir: dir, NoSync: true, SpillBytes: 4 << 10, Clock: w.opts.Clock, Logger: w.opts.Logger}
	if dir != "" {
		opts.Key = w.key
	}
	return opts
}

func (w *world) away() {
	w.bucket.SetFaults(func(string, string) buckettest.Fault { return buckettest.Drop })
}

// names returns the objects whose names have a text, in order.
func (w *world) names(text string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(w.bucket.Objects())), func(name string) bool { return !strings.Contains(name, text) })
}

// unchanged returns a function that checks that the bucket is as it is now.
func (w *world) unchanged() func() {
	before := w.bucket.Objects()
	return func() {
		w.Helper()
		if !maps.EqualFunc(before, w.bucket.Objects(), bytes.Equal) {
			w.Fatalf("the archive was changed: it holds %q", w.names(""))
		}
	}
}

// lineage returns a position and its ancestors, newest first.
func (w *world) lineage(p commitlog.Position) (positions []commitlog.Position) {
	for ; p != (commitlog.Position{}); p = w.states[p].parent {
		positions = append(positions, p)
	}
	return positions
}

func digestOf(rows map[string]string) uint64 {
	sum := fnv.New64()
	for _, key := range slices.Sorted(maps.Keys(rows)) {
		fmt.Fprintf(sum, "%d %d %s%s", len(key), len(rows[key]), key, rows[key])
	}
	return sum.Sum64()
}

// A database is a store, a model of its rows, and a sender that the test steps by hand.
type database struct {
	*sender
	w     *world
	store kv.Store
	rows  map[string]string
}

// open opens the store in a folder, or a new one in memory.
func (w *world) open(dir string) *database {
	store, err := local.Open(w.storeOptions(dir))
	check(w, err)
	d := &database{w: w, store: store}
	d.readRows()
	w.Cleanup(d.shut)
	return d
}

func (d *database) readRows() {
	snapshot, err := d.store.Snapshot()
	check(d.w, err)
	defer snapshot.Close()
	d.rows = map[string]string{}
	cursor := snapshot.Scan(kv.Range{Start: []byte("a"), End: []byte("z")}, false)
	for cursor.Next() {
		value, err := cursor.Value()
		check(d.w, err)
		d.rows[string(cursor.Key())] = string(value)
	}
	check(d.w, cursor.Err())
}

func (d *database) end() commitlog.Position { return d.store.Log().Span().End }

// keep gives the database a new sender, as after a crash of the last.
func (d *database) keep() *database {
	if d.sender != nil {
		d.leave()
	}
	var err error
	d.sender, err = d.w.newSender(d.w.Context(), d.store.Log(), d.w.opts)
	check(d.w, err)
	if _, known := d.w.states[d.end()]; !known {
		d.w.states[d.end()] = state{digest: digestOf(d.rows)}
	}
	return d
}

func (d *database) shut() {
	if d.sender != nil {
		d.leave()
		d.sender = nil
	}
	_ = d.store.Close()
}

// commit writes pairs of a key and a value, a little later than the last commit. An empty value deletes.
func (d *database) commit(pairs ...string) commitlog.Position {
	d.w.clock.Advance(time.Millisecond)
	before := d.end()
	tx, err := d.store.Begin(d.w.Context())
	check(d.w, err)
	for pair := range slices.Chunk(pairs, 2) {
		if d.rows[pair[0]] = pair[1]; pair[1] == "" {
			delete(d.rows, pair[0])
			check(d.w, tx.Delete([]byte(pair[0])))
		} else {
			check(d.w, tx.Put([]byte(pair[0]), []byte(pair[1])))
		}
	}
	check(d.w, tx.Commit())
	if d.end() != before {
		d.w.states[d.end()] = state{before, digestOf(d.rows)}
	}
	return d.end()
}

// turn runs one step, and lets its jobs end. It reports whether there were any.
func (d *database) turn() (busy bool, err error) {
	err = d.step(d.w.Context())
	d.report(err)
	if d.upload != nil {
		<-d.upload.done
	}
	if d.pruner != nil {
		<-d.pruner.done
	}
	return d.upload != nil || d.pruner != nil, err
}

// sync steps until all is archived, which must take only a few steps.
func (d *database) sync() *database {
	d.w.Helper()
	for range 10 {
		busy, err := d.turn()
		check(d.w, err)
		if status := d.Status(); !busy && status.History != 0 && status.Confirmed == d.end() {
			return d
		}
	}
	d.w.Fatalf("the archive does not catch up: %+v", d.Status())
	return nil
}

// send makes one commit in a segment of its own, a second after the last.
func (d *database) send(key, value string) commitlog.Position {
	d.w.Helper()
	d.w.clock.Advance(time.Second)
	d.commit(key, value)
	return d.sync().end()
}

func (d *database) forceCheckpoint() {
	d.w.Helper()
	check(d.w, d.takeSnapshot())
	d.snapshot.segment = d.writing.head.number + 1
	d.sync()
}

// restore returns the restored database, after comparing its rows with the model's.
func (w *world) restore(opts RestoreOptions) *database {
	w.Helper()
	dir := filepath.Join(w.TempDir(), "restored")
	restored, err := w.Restore(w.Context(), w.storeOptions(dir), opts)
	check(w, err)
	d := w.open(dir)
	if want, known := w.states[restored.Position]; !known || want.digest != digestOf(d.rows) || d.end() != restored.Position {
		w.Fatalf("restored %+v (known: %t), with a log that ends at %+v, and %d rows that are not those of that commit", restored, known, d.end(), len(d.rows))
	}
	return d
}

func (w *world) wantRestore(opts RestoreOptions, want commitlog.Position) {
	w.Helper()
	d := w.restore(opts)
	defer d.shut()
	if d.end() != want {
		w.Fatalf("restored %+v, want %+v", d.end(), want)
	}
}

// failToRestore returns the error, after checking that nothing is left behind.
func (w *world) failToRestore(opts RestoreOptions) error {
	w.Helper()
	parent := w.TempDir()
	_, err := w.Restore(w.Context(), w.storeOptions(filepath.Join(parent, "restored")), opts)
	if left, _ := os.ReadDir(parent); err == nil || len(left) > 0 {
		w.Fatalf("the restore returned %v, and left %v", err, left)
	}
	return err
}

// reach does all that a restore does but fill a store, which takes far longer. The log's checksums vouch for the entries.
func (w *world) reach(ctx context.Context, opts RestoreOptions) (commitlog.Position, error) {
	s, h, r, err := w.plan(ctx, opts, nil)
	if err != nil {
		return commitlog.Position{}, err
	} else if r == nil {
		return commitlog.Position{}, s.explainNoRoute(ctx, h, opts.At, nil, nil)
	}
	at := cursorAt(r.checkpoint.at)
	for _, l := range r.legs {
		listed, err := l.segments(ctx)
		if err == nil {
			err = l.replay(ctx, listed, &at, func([]commitlog.Entry) error { return nil }, func(int64) {})
		}
		if err != nil {
			return commitlog.Position{}, err
		}
	}
	return at.commit, nil
}

func (w *world) wantReach(opts RestoreOptions, want commitlog.Position) {
	w.Helper()
	if got, err := w.reach(w.Context(), opts); err != nil || got != want {
		w.Fatalf("a restore to %v reaches %+v (%v), want %+v", opts.At, got, err, want)
	}
}

func at(p commitlog.Position) RestoreOptions { return RestoreOptions{At: timeOf(p.Time)} }

// wantSpans verifies the archive too.
func (w *world) wantSpans(want ...Span) {
	w.Helper()
	if got, err := w.Verify(w.Context(), nil); err != nil || !slices.Equal(got, want) {
		w.Fatalf("the spans are\n%+v (%v), want\n%+v", got, err, want)
	}
}
