package planner

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/redis"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/plan"
	"github.com/settdb/sett/planner/settings"
	"github.com/settdb/sett/planner/zcommand"
)

// Writes reports whether a statement needs the writers' turn.
func Writes(statement parser.Statement) bool {
	switch s := statement.(type) {
	case *parser.Select:
		return false
	case *parser.Command:
		return zcommand.EffectOf(s) != redis.Reads
	case *parser.Explain:
		return s.Analyze && Writes(s.Statement)
	case *parser.Pragma:
		_, inHeader := headerPragmas[catalog.FoldName(string(s.Name.Name))]
		return s.Arg != nil && (inHeader || same(s.Name.Name, droppedFeedsPragma))
	default:
		return true
	}
}

// CancelPragma ends what another session is doing. The engine carries it out, so it has no plan.
const CancelPragma = "cancel_session"

// WaitForArchivePragma returns once the archive has all earlier commits. The engine carries it out too.
const WaitForArchivePragma = "wait_for_archive"

// headerPragmas read and set the numbers that are stored with the schema.
var headerPragmas = map[string]catalog.Number{
	"user_version": catalog.UserVersion, "application_id": catalog.ApplicationID, "schema_version": catalog.SchemaVersion,
}

// pragma plans a PRAGMA that writes, or else a query of its table. The connection has already taken any setting from it.
func (p *planner) pragma(s *parser.Pragma) (plan.Node, []plan.Column, error) {
	in, err := scopeOf(s.Name.Schema)
	if err != nil {
		return nil, nil, err
	}
	name := catalog.FoldName(string(s.Name.Name))
	switch which, inHeader := headerPragmas[name]; {
	case !slices.Contains(knownPragmas(), name):
		return nil, nil, sqlerr.Unknown("pragma", string(s.Name.Name), knownPragmas())
	case inHeader && s.Arg != nil && in == catalog.Temp:
		return nil, nil, sqlerr.Unsupported("a " + name + " of the temporary database")
	case name == RemoveExpiredPragma, name == CancelPragma, name == WaitForArchivePragma,
		name != optimizePragma && settings.Tunes(name) && settings.TuningColumns(name, s.Arg != nil) == nil:
		return nothingToDo(), nil, nil
	case inHeader && s.Arg != nil:
		n, err := headerNumber(*s.Arg)
		if err != nil {
			return nil, nil, fmt.Errorf("PRAGMA %s takes an integer, not %q", name, *s.Arg)
		}
		return &plan.Define{Label: "Set " + name, SetNumbers: map[catalog.Number]int64{which: n}}, nil, nil
	case name == droppedFeedsPragma && s.Arg != nil:
		define, err := putDroppedFeeds(*s.Arg)
		return define, nil, err
	}
	arg, database := &parser.Literal{}, &parser.Literal{}
	if s.Arg != nil {
		arg = textLiteral(*s.Arg)
	}
	if s.Name.Schema != "" {
		database = textLiteral(string(s.Name.Schema))
	}
	source := parser.Source{Table: &parser.TableName{Name: parser.Name("pragma_" + name)}, IsCall: true, Args: []parser.Expr{arg, database}}
	return p.selectStatement(&parser.Select{Core: &parser.Core{Columns: []parser.ResultColumn{{Star: true}}, From: &parser.From{First: source}}})
}

// headerNumber also reads hexadecimal, in which an application's id is usually written.
func headerNumber(text string) (int64, error) {
	if digits, isHex := strings.CutPrefix(strings.ToLower(text), "0x"); isHex {
		return strconv.ParseInt(digits, 16, 64)
	}
	return strconv.ParseInt(text, 10, 64)
}
