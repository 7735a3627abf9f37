package repl

import (
	"errors"
	"regexp"

	"github.com/settdb/sett/repl/redisclient"
)

// importLine matches a dot command with a Redis URL, or an import whose dot was forgotten. SQL may hold such a URL as data, and is left alone.
var importLine = regexp.MustCompile(`(?im)^\s*(\.|import\s).*rediss?:.*$`)

// hideImportPasswords returns what was typed as it may be kept or shown again.
func hideImportPasswords(entry string) string {
	return importLine.ReplaceAllStringFunc(entry, redisclient.HidePasswords)
}

// withoutPasswords rewords an error that quotes the Redis URL of a dot command's line, as one does that takes it for a file or a flag.
func withoutPasswords(err error, line string) error {
	if err == nil {
		return nil
	}
	if hidden := redisclient.HideQuotedPasswords(err.Error(), line); hidden != err.Error() {
		return errors.New(hidden)
	}
	return err
}
