package systest

import (
	"archive/zip"
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/settdb/sett"
)

// Each fixture is an archive and its folder. The archive has an empty checkpoint and database.sql as its log.
// The folder is as a kill would leave it, with the commits of writeFormat2Fixture waiting in its own log.
func TestFormat2Archive(t *testing.T) {
	for name, key := range map[string][]byte{"plain": nil, "encrypted": []byte("a key of 32 bytes, for fixtures.")} {
		folderZip, archiveZip := filepath.Join(format2Folder, name+"-archived.zip"), filepath.Join(format2Folder, name+"-archive.zip")
		if *remakeFormat2 {
			makeArchiveFixture(t, folderZip, archiveZip, key)
		}
		t.Run(name, func(t *testing.T) {
			a := archived{dir: unzip(t, folderZip), url: fileURL(unzip(t, archiveZip))}
			restoreAndRead := func(read func(*testing.T, *sett.DB)) {
				dir := t.TempDir()
				must(sett.RestoreArchive(t.Context(), dir, sett.ArchiveSource{URL: a.url, History: 1}, keyOptions(key)...))
				db := openFormat2(t, dir, keyOptions(key)...)
				defer db.Close()
				read(t, db)
				wantRows(t, db, "PRAGMA integrity_check", []any{"ok"})
			}
			restoreAndRead(readFormat2Fixture)
			runAndClose(t, a.dsn("archive_keep=36500d"), "PRAGMA wait_for_archive", keyOptions(key)...)
			restoreAndRead(readWrittenFormat2Fixture)
		})
	}
}

func makeArchiveFixture(t *testing.T, folderZip, archiveZip string, key []byte) {
	a := newArchived(t)
	sending := openHere(t, a.dsn(), keyOptions(key)...)
	must(sending.Exec(t.Context(), "PRAGMA wait_for_archive"))
	db := openFormat2(t, a.dir, keyOptions(key)...)
	exec(t, db, string(must(os.ReadFile(filepath.Join(format2Folder, "database.sql")))))
	succeed(t, db.Close())
	succeed(t, sending.Close())

	var zipped bytes.Buffer
	w := zip.NewWriter(&zipped)
	succeed(t, w.AddFS(os.DirFS(a.folder)))
	succeed(t, w.Close())
	succeed(t, os.WriteFile(archiveZip, zipped.Bytes(), 0o600))

	db = openFormat2(t, a.dir, keyOptions(key)...)
	defer db.Close()
	writeFormat2Fixture(t, db)
	succeed(t, os.WriteFile(folderZip, zipOpenFolder(t, a.dir), 0o600))
}
