package repl

import (
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestHistoryKeepsTheLatestEntriesWholeAndPrivate(t *testing.T) {
	h := history{filepath.Join(t.TempDir(), "history")}
	for _, count := range []int{1, 2 * historyLimit} {
		var added []string
		for i := range count {
			added = append(added, "SELECT '\\n', -- \"\n\t"+strconv.Itoa(i)+";")
			if err := h.add(added[i]); err != nil {
				t.Fatal(err)
			}
		}
		for range 2 { // the first load may trim the file
			got, err := h.load()
			if diff := cmp.Diff(added[max(0, count-historyLimit):], got); err != nil || diff != "" {
				t.Fatal(err, diff)
			}
		}
		info, err := os.Stat(h.path)
		if err != nil {
			t.Fatal(err)
		}
		if runtime.GOOS != "windows" && info.Mode() != 0o600 || info.Size() > 40*historyLimit {
			t.Errorf("the file has mode %v and %d bytes", info.Mode(), info.Size())
		}
	}
}
