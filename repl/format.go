package repl

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
)

// A format is the user's choice of how rows look. What is not chosen depends on the output.
type format struct {
	mode      string  // empty for a table on a terminal and a list elsewhere
	header    *bool   // nil for a header on tables only
	null      *string // nil for NULL in a terminal's tables, and nothing elsewhere
	unguarded bool    // CSV cells may be formulas
}

// Modes returns the names of the output modes.
func Modes() []string { return []string{"table", "list", "csv", "json", "markdown", "line"} }

func (f format) modeOn(out *output) string {
	switch {
	case f.mode != "":
		return f.mode
	case out.terminal:
		return "table"
	}
	return "list"
}

func checkMode(mode string) error {
	if slices.Contains(Modes(), mode) {
		return nil
	}
	return fmt.Errorf("%w; the modes are %s", sqlerr.Unknown("mode", mode, Modes()), strings.Join(Modes(), ", "))
}

// A printer prints the rows of one result, in one mode.
type printer interface {
	row(values []any) error
	// end follows the last row. If the result is not complete, its statement has failed.
	end(complete bool) error
}

// A result is what every printer needs.
type result struct {
	out     *output
	columns []string
	header  bool
	null    string
	scores  bool // its reals are those of a sorted-set command
}

func (f format) newPrinter(out *output, columns []string, scores bool) printer {
	mode := f.modeOn(out)
	r := result{out: out, columns: columns, header: mode == "table", scores: scores}
	if f.header != nil {
		r.header = *f.header
	}
	if f.null != nil {
		r.null = *f.null
	} else if mode == "table" && out.terminal {
		r.null = "NULL"
	}
	switch mode {
	case "table":
		return newTablePrinter(r)
	case "csv":
		return &delimitedPrinter{result: r, separator: ",", quote: csvQuoter(!f.unguarded)}
	case "json":
		return newJSONPrinter(r)
	case "markdown":
		return &markdownPrinter{result: r}
	case "line":
		return &linePrinter{result: r}
	}
	return &delimitedPrinter{result: r, separator: "|", quote: func(text string) string { return text }}
}

func (r result) text(v any) string {
	switch v := v.(type) {
	case int64:
		return strconv.FormatInt(v, 10)
	case float64:
		if r.scores {
			return scoreText(v)
		}
		return value.Real(v).Text()
	case string:
		return v
	case []byte:
		return string(v)
	}
	return r.null
}

// scoreText gives the fewest digits that read back as f.
func scoreText(f float64) string {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return "inf"
	case math.IsInf(f, -1):
		return "-inf"
	case size == 0 || 1e-4 <= size && size < 1e17:
		return strconv.FormatFloat(f, 'f', -1, 64)
	}
	return strconv.FormatFloat(f, 'e', -1, 64)
}

func (s *shell) setMode(_ context.Context, args []string) error {
	args, unguarded := cutFlag(args, "unguarded")
	if len(args) == 0 && !unguarded {
		return s.out.writeLine("current output mode: " + s.format.modeOn(s.out))
	}
	if len(args) != 1 || unguarded && !strings.EqualFold(args[0], "csv") {
		return errUsage
	}
	mode := strings.ToLower(args[0])
	if err := checkMode(mode); err != nil {
		return err
	}
	s.format.mode, s.format.unguarded = mode, unguarded || s.options.Unguarded
	return nil
}

func (s *shell) setHeaders(_ context.Context, args []string) error {
	on, err := parseSwitch(args[0])
	if err == nil {
		s.format.header = &on
	}
	return err
}

func (s *shell) setNullValue(_ context.Context, args []string) error {
	s.format.null = &args[0]
	return nil
}
