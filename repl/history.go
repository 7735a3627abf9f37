package repl

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const historyLimit = 1000

// A history is a file of entries, each a quoted string on one line. readline's
// own file would be readable by all, and would split an entry of several lines.
type history struct{ path string }

func (h history) open() (*os.File, error) {
	return os.OpenFile(h.path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
}

// load returns the latest entries, oldest first.
func (h history) load() ([]string, error) {
	if h.path == "" {
		return nil, nil
	}
	file, err := h.open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(file)
	if err != nil {
		return nil, err
	}
	var entries []string
	for line := range strings.Lines(string(text)) {
		if entry, err := strconv.Unquote(strings.TrimSpace(line)); err == nil {
			entries = append(entries, entry)
		}
	}
	latest := entries[max(0, len(entries)-historyLimit):]
	if len(entries) > 2*historyLimit { // rarely, as it can drop another shell's newest entry
		return latest, h.replace(latest)
	}
	return latest, nil
}

func (h history) add(entry string) error {
	if h.path == "" {
		return nil
	}
	file, err := h.open()
	if err != nil {
		return err
	}
	return writeEntries(file, entry)
}

func (h history) replace(entries []string) error {
	temp, err := os.CreateTemp(filepath.Dir(h.path), filepath.Base(h.path))
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	if err := writeEntries(temp, entries...); err != nil {
		return err
	}
	return os.Rename(temp.Name(), h.path)
}

// writeEntries writes once, so that two shells cannot mix their lines, and closes the file.
func writeEntries(file *os.File, entries ...string) error {
	var text []byte
	for _, entry := range entries {
		text = append(strconv.AppendQuote(text, entry), '\n')
	}
	_, err := file.Write(text)
	return errors.Join(err, file.Close())
}
