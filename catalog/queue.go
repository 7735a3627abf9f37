package catalog

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
)

// A queue is a sorted set whose members are jobs. What a member cannot hold lies in three built-in
// tables. Their names start with "sqlite_" because that is the one prefix that no user's table can have.
const (
	// JobsTable holds the payload, the count of attempts and the last error of each job that has any.
	JobsTable = "sqlite_jobs"
	// DeadJobsTable holds the jobs that have used up their attempts.
	DeadJobsTable = "sqlite_dead_jobs"
	// QueuesTable holds the policy of each queue that has one.
	QueuesTable = "sqlite_queues"
)

// ReceiptSet names the sorted set that has a receipt for each claimed job of a queue.
func ReceiptSet(queue string) string { return "sett:claims:" + queue }

// ReceiptName is a job's member in that set. It has a fixed length, so that a job which only just fits in a key can be claimed.
func ReceiptName(job string) string {
	digest := sha256.Sum256([]byte(job))
	return hex.EncodeToString(digest[:16])
}

// JobRows returns the keys of a queue's rows in JobsTable.
func JobRows(queue string) kv.Range {
	return kv.PrefixRange(KeyPart{}.Append(layout.Jobs.Prefix(), value.Text(queue)))
}

// HasJobState reports whether any member of a sorted set has a receipt or a row in JobsTable, which must go when it does.
func HasJobState(r kv.Reader, set string) (bool, error) {
	for _, keys := range []kv.Range{JobRows(set), SetMembers(ReceiptSet(set))} {
		cursor := r.Scan(keys, false)
		found, err := cursor.Next(), cursor.Err()
		if cursor.Close(); found || err != nil {
			return found, err
		}
	}
	return false, nil
}

// CheckNoKeyToJobs refuses a foreign key to JobsTable, whose rows go with their jobs where no such key would see it.
func (t *Table) CheckNoKeyToJobs() error {
	for _, key := range t.ForeignKeys {
		if SameName(key.Parent, JobsTable) {
			return fmt.Errorf("table %s cannot refer to %s: refer to the job itself, as %s (key, member)", t.Name, JobsTable, SetsTable)
		}
	}
	return nil
}

// NeedsFormat2 reports whether release 1 would mishandle a database with this row. It would drop a payload, pass
// over a policy and hide a dead job. A bare count of attempts is harmless, so a plain claim raises no version.
func (t *Table) NeedsFormat2(row []value.Value) bool {
	const payload = 2
	return row != nil && (t.ID == layout.DeadJobs || t.ID == layout.Queues || t.ID == layout.Jobs && !row[payload].IsNull())
}

func queueTables() []*Table {
	queue := Column{ID: 1, Name: "queue", Type: "TEXT", NotNull: true}
	jobColumns := func(more ...Column) []Column {
		return append([]Column{
			queue,
			{ID: 2, Name: "job", Type: "TEXT", NotNull: true},
			{ID: 3, Name: "payload", Type: "ANY"},
			{ID: 4, Name: "attempts", Type: "INTEGER", NotNull: true, Default: "0"},
			{ID: 5, Name: "error", Type: "TEXT"},
		}, more...)
	}
	const jobColumnsSQL = "queue TEXT, job TEXT, payload ANY, attempts INTEGER NOT NULL DEFAULT 0, error TEXT"
	return []*Table{{
		Object:  Object{Name: JobsTable, ID: layout.Jobs, SQL: "CREATE TABLE sqlite_jobs (" + jobColumnsSQL + ", PRIMARY KEY (queue, job)) STRICT"},
		Columns: jobColumns(),
		Key:     []KeyPart{{Column: 0}, {Column: 1}},
		Strict:  true,
	}, {
		Object: Object{
			Name: DeadJobsTable, ID: layout.DeadJobs,
			SQL: "CREATE TABLE sqlite_dead_jobs (" + jobColumnsSQL + ", died REAL NOT NULL, PRIMARY KEY (queue, job)) STRICT",
		},
		Columns: jobColumns(Column{ID: 6, Name: "died", Type: "REAL", NotNull: true}),
		Key:     []KeyPart{{Column: 0}, {Column: 1}},
		Strict:  true,
	}, {
		Object: Object{
			Name: QueuesTable, ID: layout.Queues,
			SQL: "CREATE TABLE sqlite_queues (queue TEXT PRIMARY KEY, max_attempts INTEGER NOT NULL DEFAULT 0 CHECK (max_attempts >= 0), " +
				"backoff REAL NOT NULL DEFAULT 0 CHECK (backoff >= 0), max_backoff REAL NOT NULL DEFAULT 0 CHECK (max_backoff >= 0)) STRICT",
		},
		Columns: []Column{
			queue,
			{ID: 2, Name: "max_attempts", Type: "INTEGER", NotNull: true, Default: "0"},
			{ID: 3, Name: "backoff", Type: "REAL", NotNull: true, Default: "0"},
			{ID: 4, Name: "max_backoff", Type: "REAL", NotNull: true, Default: "0"},
		},
		Key:    []KeyPart{{Column: 0}},
		Checks: []Check{{SQL: "max_attempts >= 0"}, {SQL: "backoff >= 0"}, {SQL: "max_backoff >= 0"}},
		Strict: true,
	}}
}
