package systest

import (
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"iter"
	"strconv"
	"testing"

	"github.com/settdb/sett"
)

// A replica is a table made from its feed alone, by the rows' first column.
type replica struct {
	rows map[int64][]any
	seq  int64
}

// rowOfJSON reads a feed's row as docs/indexes.md describes it.
func rowOfJSON(text string, columns []string) (row []any) {
	var object map[string]any
	decoder := json.NewDecoder(bytes.NewReader([]byte(text)))
	decoder.UseNumber()
	if err := decoder.Decode(&object); err != nil {
		panic(err)
	}
	for _, column := range columns {
		v := object[column]
		switch wrapped := v.(type) {
		case json.Number:
			var err error
			if v, err = wrapped.Int64(); err != nil {
				v, _ = strconv.ParseFloat(wrapped.String(), 64) // out of range is infinite
			}
		case map[string]any:
			if digits, ok := wrapped["blob"].(string); ok {
				v = must(hex.DecodeString(digits))
			} else {
				v = string(must(hex.DecodeString(wrapped["text"].(string))))
			}
		}
		row = append(row, v)
	}
	return row
}

// catchUp applies and acknowledges a feed, whose every old row must be the one that the replica has.
func (r *replica) catchUp(t *testing.T, db *sett.DB, feed string, columns ...string) {
	t.Helper()
	if r.rows == nil {
		r.rows = map[int64][]any{}
	}
	for _, change := range query(t, db, "SELECT seq, old, new FROM "+feed) {
		if r.seq++; change[0] != r.seq {
			t.Fatalf("change %v comes where %d is due", change, r.seq)
		}
		if text, ok := change[1].(string); ok {
			old := rowOfJSON(text, columns)
			if !sameBits(old, r.rows[old[0].(int64)]) {
				t.Fatalf("change %v replaces %v", change, r.rows[old[0].(int64)])
			}
			delete(r.rows, old[0].(int64))
		}
		if text, ok := change[2].(string); ok {
			row := rowOfJSON(text, columns)
			r.rows[row[0].(int64)] = row
		}
	}
	exec(t, db, "DELETE FROM "+feed+" WHERE seq <= ?", r.seq)
}

func (r *replica) compare(t *testing.T, want [][]any) {
	t.Helper()
	for _, row := range want {
		if got := r.rows[row[0].(int64)]; !sameBits(row, got) {
			t.Fatalf("the feed gives %#v for %#v", got, row)
		}
	}
	if len(r.rows) != len(want) {
		t.Fatalf("the feed gives %d rows, want %d", len(r.rows), len(want))
	}
}

func TestFeedHoldsEveryValueExactlyAndEveryKindOfChange(t *testing.T) {
	db := openDB(t, ":memory:")
	exec(t, db, `CREATE TABLE parent (id INTEGER PRIMARY KEY); INSERT INTO parent VALUES (0), (1), (2);
		CREATE TABLE t (v, "a ""b""" REFERENCES parent ON DELETE CASCADE ON UPDATE CASCADE, u UNIQUE); CREATE CHANGEFEED f ON t`)
	for i, v := range awkward {
		exec(t, db, "INSERT INTO t VALUES (?, ?, ?)", v, i%3, i)
	}
	copied := replica{}
	for _, change := range []string{
		"", "DELETE FROM parent WHERE id = 0", "UPDATE parent SET id = 9 WHERE id = 1", "REPLACE INTO t VALUES (1, 2, 5)",
		"INSERT INTO t VALUES (1, 2, 4) ON CONFLICT (u) DO UPDATE SET v = 'upserted'", "DELETE FROM t",
	} {
		exec(t, db, change)
		copied.catchUp(t, db, "f", "rowid", "v", `a "b"`, "u")
		copied.compare(t, query(t, db, "SELECT rowid, * FROM t"))
	}
}

func TestChangesWaitsForCommitsAndEndsWithAReason(t *testing.T) {
	db := openDB(t, ":memory:")
	exec(t, db, `CREATE TABLE t (id INTEGER PRIMARY KEY); CREATE CHANGEFEED "my feed" ON t; INSERT INTO t VALUES (1)`)
	ctx, cancel := context.WithCancel(t.Context())
	next, stop := iter.Pull2(db.Changes(ctx, "my feed"))
	defer stop()
	if c, err, _ := next(); err != nil || c.Seq != 1 || c.Op != "insert" || c.Old != nil || string(c.New) != `{"id":1}` {
		t.Fatalf("the first change is %+v, %v", c, err)
	}
	written := make(chan error)
	go func() {
		_, err := db.Exec(ctx, `BEGIN; INSERT INTO t VALUES (2); ROLLBACK; DELETE FROM "my feed"; DELETE FROM t`)
		written <- err
	}()
	if c, err, _ := next(); errors.Join(err, <-written) != nil || c.Seq != 2 || c.Op != "delete" || c.New != nil {
		t.Fatalf("the second change is %+v, %v", c, err)
	}
	go cancel()
	if _, err, _ := next(); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled wait gave %v", err)
	}

	var errs []error
	for c, err := range db.Changes(t.Context(), "my feed") {
		if errs = append(errs, err); c.Seq == 2 { // not acknowledged, so it comes again
			exec(t, db, `DROP CHANGEFEED "my feed"; CREATE CHANGEFEED "my feed" ON t`)
		}
	}
	if len(errs) != 2 || errs[0] != nil {
		t.Fatalf("the loop ran with %v", errs)
	}
	wantError(t, errs[1], "has been dropped")
}
