package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett/internal/archive"
	"github.com/settdb/sett/internal/archive/bucket/buckettest"
	"github.com/settdb/sett/internal/cluster/coord"
	"github.com/settdb/sett/internal/cluster/memcoord"
	"github.com/settdb/sett/internal/logtest"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local"
)

// patience is far longer than anything that works takes, even on a machine that stalls.
const patience = 2 * time.Minute

// A world is a coordinator and an archive, with the options that its nodes start from.
type world struct {
	t       *testing.T
	service *memcoord.Service
	bucket  *buckettest.Memory
	coord   coord.Options
	key     []byte
	keeper  archive.KeeperOptions
	// timeout is long, unless the test waits for one.
	timeout, maxLag time.Duration
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	return worldOf(t)
}

// inFakeTime runs a test in a world whose clock moves only when all its goroutines wait.
func inFakeTime(t *testing.T, test func(*testing.T, *world)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(t, worldOf(t)) })
}

func worldOf(t *testing.T) *world {
	return &world{
		t: t, service: memcoord.New(), bucket: new(buckettest.Memory), coord: coord.Options{Lease: 100 * time.Millisecond},
		keeper: archive.KeeperOptions{Interval: 20 * time.Millisecond}, timeout: DefaultTimeout, maxLag: patience,
	}
}

// A machine is a folder and a link, on which nodes come and go.
type machine struct {
	*Node
	t    *testing.T
	link *memcoord.Link
	opts Options
	log  *logtest.Buffer
}

// prepared is the key that the nodes' Prepare writes.
const prepared = "prepared"

func (w *world) machine() *machine {
	m := &machine{t: w.t, link: w.service.Link(), log: new(logtest.Buffer)}
	dir := filepath.Join(w.t.TempDir(), "db")
	m.opts = Options{
		Store:   kv.Options{Dir: dir, Key: w.key, NoSync: true, SpillBytes: 8 << 10, Logger: slog.New(slog.NewTextHandler(m.log, nil))},
		Dial:    func(ctx context.Context) (coord.Coordinator, error) { return m.link.Dial(ctx, w.coord) },
		Archive: archive.New(w.bucket, "memory", w.key),
		Secret:  []byte("the cluster's secret"), Address: filepath.Base(filepath.Dir(dir)) + ":1",
		Prepare: func(_ context.Context, store kv.Store) error { return put(store, prepared, "yes") },
		Keeper:  w.keeper, Timeout: w.timeout, MaxLag: w.maxLag,
	}
	w.t.Cleanup(func() {
		if m.Node != nil {
			m.link.Intercept(nil)
			m.link.Heal()
			_ = m.Close() // a test may have damaged the folder
		}
		if w.t.Failed() {
			w.t.Logf("the log of %s:\n%s", m.opts.Address, m.log)
		}
	})
	return m
}

func (w *world) start() *machine { return w.machine().open() }

// pair returns a primary and a follower.
func (w *world) pair() (primary, follower *machine) {
	primary = w.start()
	primary.lead()
	return primary, w.start()
}

func (m *machine) tryOpen() (err error) {
	m.Node, err = Open(m.t.Context(), m.opts)
	return err
}

func (m *machine) open() *machine {
	m.t.Helper()
	must(m.t, untilAvailable(m.tryOpen))
	return m
}

// die leaves the node's term and its commits as a killed process would.
func (m *machine) die() {
	m.link.Cut()
	m.stop(errors.New("the node has died"))
	_ = m.coordinator.Close()
	_ = m.Close()
}

// lead waits until the node is the primary.
func (m *machine) lead() (term *Term) {
	m.t.Helper()
	eventually(m.t, "the node leads", func() bool {
		term, _ = m.terms.get()
		return term != nil && term.Store != nil && !isClosed(term.Done)
	})
	return term
}

func (m *machine) put(pairs ...string) {
	m.t.Helper()
	must(m.t, put(m.lead().Store, pairs...))
}

// latest returns all that the node has after a barrier, but for the key of Prepare.
func (m *machine) latest() map[string]string {
	m.t.Helper()
	must(m.t, untilAvailable(func() error { return m.Barrier(m.t.Context()) }))
	return contentOf(m.t, m.Store())
}

func (m *machine) expect(pairs ...string) {
	m.t.Helper()
	want := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		want[pairs[i]] = pairs[i+1]
	}
	equal(m.t, m.latest(), want)
}

// alone opens the folder as a lone database.
func (m *machine) alone(use func(kv.Store)) {
	m.t.Helper()
	store, err := local.Open(m.opts.Store)
	must(m.t, err)
	defer func() { must(m.t, store.Close()) }()
	use(store)
}

// damage overwrites the middle of each of the folder's tables.
func (m *machine) damage() {
	m.t.Helper()
	tables, _ := filepath.Glob(filepath.Join(m.opts.Store.Dir, "*.sst"))
	if len(tables) == 0 {
		m.t.Fatal("the folder has no table")
	}
	for _, table := range tables {
		file, err := os.OpenFile(table, os.O_WRONLY, 0)
		must(m.t, err)
		_, err = file.WriteAt([]byte("damaged!"), 20)
		must(m.t, errors.Join(err, file.Close()))
	}
}

// archived waits until the coordinator has let go of all its commits.
func (w *world) archived() {
	w.t.Helper()
	eventually(w.t, "the log is trimmed", func() bool { data := w.service.Data(); return data.Trimmed == data.End.Number })
}

func (w *world) archiveAway() {
	w.bucket.SetFaults(func(string, string) buckettest.Fault { return buckettest.Drop })
}

func put(store kv.Store, pairs ...string) error {
	tx, err := store.Begin(context.Background())
	if err != nil {
		return err
	}
	for i := 0; i < len(pairs); i += 2 {
		if err := tx.Put([]byte(pairs[i]), []byte(pairs[i+1])); err != nil {
			_ = tx.Rollback()
			return err
		}
	}
	return tx.Commit()
}

// bulk returns pairs of about a kilobyte each. Eight fill a buffer, so more make a commit of several parts.
func bulk(prefix string, count int) (pairs []string) {
	for i := range count {
		pairs = append(pairs, fmt.Sprint(prefix, i), strings.Repeat(fmt.Sprint(i%10), 1000))
	}
	return pairs
}

func contentOf(t *testing.T, store kv.Store) map[string]string {
	t.Helper()
	snapshot, err := store.Snapshot()
	must(t, err)
	defer snapshot.Close()
	content, cursor := map[string]string{}, snapshot.Scan(kv.Range{Start: []byte("0"), End: []byte("~")}, false)
	for cursor.Next() {
		value, err := cursor.Value()
		must(t, err)
		content[string(cursor.Key())] = string(value)
	}
	must(t, cursor.Err())
	delete(content, prepared)
	return content
}

// untilAvailable outlasts the time-outs that a busy machine causes.
func untilAvailable(try func() error) (err error) {
	for began := time.Now(); ; time.Sleep(2 * time.Millisecond) {
		if err = try(); !errors.Is(err, sqlerr.ErrUnavailable) || errors.Is(err, ErrForgotten) || time.Since(began) > patience {
			return err
		}
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Since(began) > patience {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func is(t *testing.T, err, want error, words ...string) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Fatalf("the error %q does not say %q", err, word)
		}
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if difference := cmp.Diff(want, got, cmp.Comparer(bytes.Equal)); difference != "" {
		t.Fatalf("(-want +got)\n%.2000s", difference)
	}
}
