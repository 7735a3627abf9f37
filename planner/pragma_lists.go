package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/function/chars"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/introspect"
	"github.com/settdb/sett/planner/settings"
)

// optimizePragma lists the work that SQLite finds to do. Sett measures its tables by itself, so it lists none.
const optimizePragma = "optimize"

// listPragma returns the columns and rows of a pragma that gives a fixed list, and nil for any other.
// Programs read most of these to learn whether they may use a feature.
func (p *planner) listPragma(name string) (columns []string, rows [][]value.Value) {
	switch name {
	case "function_list":
		return []string{"name", "builtin", "type", "enc", "narg", "flags"}, p.functionList()
	case "collation_list":
		for i, collation := range p.Functions.CollationNames() {
			rows = append(rows, []value.Value{value.Int(int64(i)), value.Text(collation)})
		}
		return []string{"seq", "name"}, rows
	case "compile_options":
		return []string{name}, sortedTexts(p.compileOptions())
	case "module_list":
		return []string{"name"}, sortedTexts(function.TableNames())
	case optimizePragma:
		return []string{name}, nil
	case "pragma_list":
		return []string{"name"}, sortedTexts(knownPragmas())
	}
	return nil, nil
}

func knownPragmas() []string {
	return slices.Concat(
		[]string{"function_list", "collation_list", "compile_options", "module_list", "pragma_list", "integrity_check", "quick_check", "foreign_key_check"},
		[]string{droppedFeedsPragma, RemoveExpiredPragma, CancelPragma, WaitForArchivePragma}, slices.Collect(maps.Keys(headerPragmas)), measuredPragmas, settings.Pragmas(), introspect.Pragmas())
}

func sortedTexts(texts []string) (rows [][]value.Value) {
	for _, text := range slices.Sorted(slices.Values(texts)) {
		rows = append(rows, []value.Value{value.Text(text)})
	}
	return rows
}

// compileOptions are those with which SQLite would have Sett's features and limits.
func (p *planner) compileOptions() []string {
	options := []string{
		"ENABLE_MATH_FUNCTIONS", "ENABLE_PERCENTILE", "ENABLE_UPDATE_DELETE_LIMIT", "OMIT_ATTACH", "OMIT_LOAD_EXTENSION", "OMIT_UTF16", "OMIT_VIRTUALTABLE", "THREADSAFE=1",
		fmt.Sprint("DEFAULT_PAGE_SIZE=", settings.PageSize), fmt.Sprint("MAX_COLUMN=", MaxColumns), fmt.Sprint("MAX_EXPR_DEPTH=", parser.MaxDepth),
		fmt.Sprint("MAX_FUNCTION_ARG=", many), fmt.Sprint("MAX_LENGTH=", value.MaxSize), fmt.Sprint("MAX_LIKE_PATTERN_LENGTH=", chars.MaxPatternSize),
		fmt.Sprint("MAX_SQL_LENGTH=", parser.MaxSize), fmt.Sprint("MAX_VARIABLE_NUMBER=", parser.MaxParams),
	}
	if !p.Compat {
		options = append(options, "DEFAULT_FOREIGN_KEYS")
	}
	return options
}

func (p *planner) functionList() (rows [][]value.Value) {
	all := append(p.Functions.Signatures(), function.Signature{Name: "zrank", BuiltIn: true})
	addOperator := func(name string, takes arity, isWindow bool) {
		for args := takes.least; args <= takes.most; args++ {
			if takes.most == many {
				all = append(all, function.Signature{Name: name, Args: -1, BuiltIn: true, Deterministic: true})
				return
			}
			all = append(all, function.Signature{Name: name, Args: args, BuiltIn: true, Aggregate: isWindow, Deterministic: !isWindow})
		}
	}
	for name, takes := range lazyFunctions {
		addOperator(name, takes, false)
	}
	for name, takes := range windowFunctions {
		addOperator(name, takes, true)
	}
	slices.SortFunc(all, func(a, b function.Signature) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Args, b.Args), btoi(b.BuiltIn)-btoi(a.BuiltIn))
	})
	for _, f := range all {
		const deterministic, innocuous = 0x800, 0x200000 // SQLite's flags
		kind := "s"
		if f.NoWindow {
			kind = "a"
		} else if f.Aggregate {
			kind = "w"
		}
		flags := deterministic*btoi(f.Deterministic) | innocuous*btoi(f.BuiltIn)
		rows = append(rows, []value.Value{
			value.Text(f.Name), value.Bool(f.BuiltIn), value.Text(kind), value.Text("utf8"), value.Int(int64(f.Args)), value.Int(int64(flags)),
		})
	}
	return rows
}
