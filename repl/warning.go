package repl

import (
	"context"
	"fmt"
	"io"
	"log/slog"
)

// dropWarnings is a log handler that prints what a DROP took along: rows of other
// tables, or a change feed's events. The database logs other things too, some of them
// from the background, and those would only garble the prompt.
type dropWarnings struct{ stderr io.Writer }

func (dropWarnings) Enabled(_ context.Context, level slog.Level) bool { return level == slog.LevelWarn }
func (w dropWarnings) WithAttrs([]slog.Attr) slog.Handler             { return w }
func (w dropWarnings) WithGroup(string) slog.Handler                  { return w }

func (w dropWarnings) Handle(_ context.Context, record slog.Record) error {
	for attr := range record.Attrs {
		if attr.Key == "dropped" {
			_, err := fmt.Fprintln(w.stderr, "Warning:", escape(record.Message))
			return err
		}
	}
	return nil
}
