package systest

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/effort"
)

// folderImage returns a folder's files. Taken from an open database, it is what a kill leaves.
func folderImage(dir string) map[string][]byte {
	files := map[string][]byte{}
	for _, file := range must(os.ReadDir(dir)) {
		if !file.Type().IsRegular() { // the socket of an open database
			continue
		}
		data := must(os.ReadFile(filepath.Join(dir, file.Name())))
		if len(data) >= 1<<20 { // made large in advance
			data = data[:len(bytes.TrimRight(data, "\x00"))+1024]
		}
		files[file.Name()] = data
	}
	return files
}

// damageOne flips a bit of a file, cuts it short or removes it.
func damageOne(files map[string][]byte, random *rand.Rand) (name, how string) {
	names := slices.Sorted(maps.Keys(files))
	name = names[random.IntN(len(names))]
	for tries := 0; len(files[name]) < 100 && tries < 3; tries++ { // most of a database is in its tables
		name = names[random.IntN(len(names))]
	}
	data := bytes.Clone(files[name])
	switch kind := random.IntN(5); {
	case kind == 0 || len(data) == 0:
		delete(files, name)
		return name, "removed"
	case kind == 1:
		files[name] = data[:random.IntN(len(data))]
		return name, fmt.Sprint("cut to ", len(files[name]))
	}
	at := random.IntN(len(data))
	data[at] ^= 1 << random.IntN(8)
	files[name] = data
	return name, fmt.Sprint("flipped at ", at)
}

func TestADamagedCopyGivesAnErrorOrTheRightAnswer(t *testing.T) {
	const batches, batchSize = 20, 100
	copies := effort.Pick(5, 20, 50)
	for i, option := range []string{"", keyOption(t, testKey)} {
		dir := t.TempDir()
		db := openDB(t, dir+option)
		exec(t, db, "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT UNIQUE)")
		for batch := range batches {
			exec(t, db, series+"INSERT INTO t (v) SELECT 'row ' || (? + i) FROM n", batchSize, batch*batchSize)
			if batch == batches/2 {
				db.Close()
				db = openDB(t, dir+option)
			}
		}
		killed := folderImage(dir)
		db.Close()
		for state, files := range map[string]map[string][]byte{"closed": folderImage(dir), "killed": killed} {
			random, refused := rand.New(rand.NewPCG(uint64(len(files)), uint64(i))), 0
			for range copies {
				files, copied := maps.Clone(files), t.TempDir()
				name, how := damageOne(files, random)
				for name, data := range files {
					if err := os.WriteFile(filepath.Join(copied, name), data, 0o600); err != nil {
						t.Fatal(err)
					}
				}
				db, err := sett.Open(copied + option)
				if err != nil {
					refused++
					if named := strings.Contains(err.Error(), name); !named && !errors.Is(err, sett.ErrCorrupt) {
						t.Errorf("%s, %s %s: %v", state, name, how, err)
					}
					continue
				}
				rows := int(query(t, db, "SELECT count(*) FROM t")[0][0].(int64))
				lostTail := filepath.Ext(name) == ".mem" && rows%batchSize == 0 &&
					(strings.HasPrefix(how, "cut") || how != "removed" && rows >= (batches-2)*batchSize)
				if rows != batches*batchSize && !lostTail {
					t.Errorf("%s, %s %s: %d rows", state, name, how, rows)
				}
				wantRows(t, db, fmt.Sprintf("SELECT count(*) FROM t WHERE id <= %d AND v = 'row ' || id", rows), []any{rows})
				wantRows(t, db, "PRAGMA integrity_check", []any{"ok"})
				db.Close()
			}
			if refused == 0 {
				t.Errorf("no damage to a %s database was refused", state)
			}
		}
	}
}
