package kv

import (
	"fmt"
	"log/slog"
	"strings"

	"github.com/dgraph-io/badger/v4"
)

// badgerLogger passes on Badger's errors and warnings, which come from its flushes and compactions.
type badgerLogger struct{ to *slog.Logger }

func newBadgerLogger(to *slog.Logger) badger.Logger {
	if to == nil {
		return nil
	}
	return badgerLogger{to}
}

func (l badgerLogger) Errorf(format string, args ...any) {
	l.to.Error("storage failed", "error", strings.TrimSpace(fmt.Sprintf(format, args...)))
}

func (l badgerLogger) Warningf(format string, args ...any) {
	l.to.Warn("storage warns", "warning", strings.TrimSpace(fmt.Sprintf(format, args...)))
}

func (badgerLogger) Infof(string, ...any)  {}
func (badgerLogger) Debugf(string, ...any) {}
