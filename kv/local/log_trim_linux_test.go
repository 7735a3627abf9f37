package local

import (
	"strings"
	"syscall"
	"testing"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
)

func TestTheLogOutlastsAShortageOfDescriptors(t *testing.T) {
	s, value := openLogged(t, kv.Options{Dir: t.TempDir(), NoSync: true}), strings.Repeat("v", 50_000)
	var limit syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	restore := func() { check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) }
	defer restore()
	check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 64, Max: limit.Max}))

	var refusal error
	commits := 0
	for ; commits < 1000; commits++ {
		tx := begin(t, s)
		putRange(t, tx, 'a', commits, commits+1, value)
		if refusal = tx.Commit(); refusal != nil {
			break
		}
	}
	fails(t, "a commit", refusal, sqlerr.ErrFull)
	equal(t, "the log's start", origin, s.Log().Span().Trimmed)
	equal(t, "the log is large enough to be dropped", true, s.Log().Span().Bytes >= leastWorthDropping)

	restore()
	commitEach(t, s, 0, 1, value)
	equal(t, "entries", commits+1, len(readLog(t, s, origin.Number)))
}
