package sqltests

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// An edit replaces the lines from first to last, but for the comments among them.
// With last just before first, it only inserts.
type edit struct {
	first, last int
	lines       []string
}

func countEdit(rec *record, count int64) edit {
	old := rec.header.words()[2]
	header := strings.Replace(rec.header.text, old, strconv.FormatInt(count, 10), 1)
	return edit{rec.header.number, rec.header.number, []string{header}}
}

func resultEdit(rec *record, lines []string) edit {
	e := edit{rec.lastLine + 1, rec.lastLine, lines}
	if len(rec.results) > 0 {
		e.first = rec.results[0].number
	}
	if !rec.hasDivider {
		e.lines = slices.Concat([]string{divider}, lines)
	}
	return e
}

// edited returns the file's text after edits, which are in the order of their lines.
func (f *file) edited(edits []edit) string {
	lineEnd := "\n"
	if strings.HasSuffix(f.lines[0], "\r\n") {
		lineEnd = "\r\n"
	}
	var out []string
	next := 0
	for _, e := range edits {
		out = append(out, f.lines[next:e.first-1]...)
		if n := len(out); n > 0 && !strings.HasSuffix(out[n-1], "\n") {
			out = append(out, lineEnd)
		}
		if e.first == 1 && strings.HasPrefix(f.lines[0], byteOrderMark) {
			out = append(out, byteOrderMark)
		}
		for _, text := range e.lines {
			out = append(out, text+lineEnd)
		}
		for _, text := range f.lines[e.first-1 : e.last] {
			if isComment(text) {
				out = append(out, text)
			}
		}
		next = e.last
	}
	return strings.Join(append(out, f.lines[next:]...), "")
}

// replaceFile leaves either the old text or the new, whatever stops it.
func replaceFile(path, text string) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	old, err := os.Stat(path)
	if err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(path), ".rewrite")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.WriteString(text)
	if err := errors.Join(err, temp.Chmod(old.Mode()), temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}
