package systest

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/settdb/sett"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/backup"
	"github.com/settdb/sett/kv/local"
)

var remakeFormat = flag.Bool("remake-format", false, "write "+formatFolder+" anew; never after a release")

// A stalledStore keeps work half done: it refuses the transactions of the background, and holds an index build.
type stalledStore struct {
	kv.Store
	loaded, resume chan struct{}
}

// inForeground marks the context of a test's own statement.
type inForeground struct{}

var errStalled = errors.New("stalled")

func (s stalledStore) Begin(ctx context.Context) (kv.Tx, error) {
	if ctx.Value(inForeground{}) == nil && ctx.Done() != nil {
		return nil, errStalled
	}
	return s.Store.Begin(ctx)
}

func (s stalledStore) Load(at kv.Snapshot, pairs []kv.Pair) error {
	err := s.Store.Load(at, pairs)
	close(s.loaded)
	<-s.resume
	return errors.Join(err, errStalled)
}

func makeFormatFixture(t *testing.T, name string, key []byte) {
	dir := t.TempDir()
	writeSettled(t, dir, key)

	store, err := local.Open(kv.Options{Dir: dir, Key: key, SpillBytes: 4 << 10})
	succeed(t, err)
	stalled := stalledStore{store, make(chan struct{}), make(chan struct{})}
	db, err := openOver(stalled)
	succeed(t, err)
	defer db.Close()
	ctx, conn := context.WithValue(t.Context(), inForeground{}, true), db.Conn()
	_, err = conn.Exec(ctx, string(formatFile(t, "unsettled.sql")))
	succeed(t, err)

	built := make(chan error, 1)
	go func() {
		_, err := db.Exec(ctx, "CREATE INDEX unfinished ON numbers (n)")
		built <- err
	}()
	defer close(stalled.resume)
	select {
	case <-stalled.loaded:
	case err := <-built:
		t.Fatalf("the build ended, with error %v", err)
	}
	_, err = conn.Exec(ctx, "BEGIN; UPDATE numbers SET n = 0 WHERE n <= 100") // it spills, and never commits
	succeed(t, err)

	snapshot, err := store.Snapshot()
	succeed(t, err)
	defer snapshot.Close()
	var saved bytes.Buffer
	succeed(t, backup.Write(ctx, snapshot, key, &saved))
	succeed(t, os.WriteFile(filepath.Join(formatFolder, name+".backup"), saved.Bytes(), 0o600))
	succeed(t, os.WriteFile(filepath.Join(formatFolder, name+".zip"), zipOpenFolder(t, dir), 0o600))
}

func writeSettled(t *testing.T, dir string, key []byte) {
	db, err := sett.Open(dir, keyOptions(key)...)
	succeed(t, err)
	exec(t, db, string(formatFile(t, "settled.sql")))
	for n, v := range everyKindOfValue() {
		exec(t, db, "INSERT INTO kinds VALUES (?, ?)", n, v)
	}
	// These use up the spaces of one byte.
	exec(t, db, "BEGIN;"+strings.Repeat("CREATE TABLE brief (a); DROP TABLE brief;", 192)+"COMMIT")
	exec(t, db, "CREATE TABLE files (name TEXT PRIMARY KEY, body BLOB)")
	exec(t, db, "INSERT INTO files VALUES ('chunked', ?)", chunkedValue())
	succeed(t, db.Queue("mail").Put(t.Context(), "claimed", time.Unix(1, 0)))
	_, err = db.Queue("mail").Claim(t.Context(), time.Microsecond)
	succeed(t, err)
	exec(t, db, "VACUUM")
	succeed(t, db.Close())
}

// zipOpenFolder copies the files as a kill would leave them, but for most of a log's unwritten end.
func zipOpenFolder(t *testing.T, dir string) []byte {
	files, err := os.ReadDir(dir)
	succeed(t, err)
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for _, file := range files {
		if !file.Type().IsRegular() { // the owner's socket
			continue
		}
		data, err := os.ReadFile(filepath.Join(dir, file.Name()))
		succeed(t, err)
		if filepath.Ext(file.Name()) == ".mem" {
			data = data[:len(bytes.TrimRight(data, "\x00"))+4096]
		}
		member, err := w.Create(file.Name())
		succeed(t, err)
		_, err = member.Write(data)
		succeed(t, err)
	}
	succeed(t, w.Close())
	return archive.Bytes()
}
