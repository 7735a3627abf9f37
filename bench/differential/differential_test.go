package differential

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var (
	statements = flag.Int("statements", 10000, "how many statements to generate")
	firstSeed  = flag.Uint64("seed", 1, "the seed of the first database; each later one takes the next")
	scripts    = flag.String("scripts", "", "a folder in which to leave, for each difference, the SQL that leads to it")
)

const statementsPerSeed = 500

func TestSettAgreesWithSQLite(t *testing.T) { playTrials(t, newTrial) }

func TestCompatAgreesWithSQLite(t *testing.T) { playTrials(t, newCompatTrial) }

func playTrials(t *testing.T, start func(*testing.T, uint64, map[kind]*tally, map[string]int) *trial) {
	tallies := map[kind]*tally{defining: {}, reading: {}, writing: {}, returning: {}, ending: {}}
	uses := map[string]int{}
	for i := range uint64((*statements + statementsPerSeed - 1) / statementsPerSeed) {
		seed := *firstSeed + i
		t.Run(fmt.Sprint("seed_", seed), func(t *testing.T) { start(t, seed, tallies, uses).play() })
	}
	for _, k := range slices.Sorted(maps.Keys(tallies)) {
		n := tallies[k]
		t.Logf("%s: %d compared, %d succeeded, %d gave or changed rows; %d more passed the memory limit",
			when(k == defining, "definitions")+string(k), n.compared, n.succeeded, n.withRows, n.tooLarge)
		if len(n.codes) > 0 {
			t.Logf("	their failures by extended code: %v", n.codes)
		}
	}
	// Parties that all refuse a statement, or all find nothing, agree too easily.
	for _, k := range []kind{reading, writing} {
		if n := tallies[k]; n.withRows < n.compared*2/5 {
			t.Errorf("only %d of %d %s gave or changed rows", n.withRows, n.compared, k)
		}
	}
	// So do parties that leave their indexes alone.
	for _, form := range []string{
		"INCLUDE", "LOCAL", "GLOBAL", "RANKED", "ASYNC", "UNIQUE", "partial", "expression",
		"some partitions", "all partitions", "partial upsert", "expression upsert", "trigger", "generated column", "JSONB",
	} {
		if t.Logf("%s: used by %d statements", form, uses[form]); uses[form] < *statements/2000 {
			t.Errorf("too few statements used the form %s", form)
		}
	}
}

func TestJSONFunctionsAgreeWithSQLite(t *testing.T) {
	tr, n := newCompatTrial(t, *firstSeed, nil, nil), tally{}
	for range *statements / 2 {
		n.add(tr.compare(tr.readJSON()))
	}
	if t.Logf("%d compared, %d succeeded", n.compared, n.succeeded); n.succeeded < n.compared/2 {
		t.Error("too few succeeded")
	}
}

type tally struct {
	compared, succeeded, withRows, tooLarge int
	codes                                   map[int]int
}

// A trial is one seed's statements, on new databases.
type trial struct {
	*testing.T
	*generator
	seed    uint64
	parties []party // SQLite is last
	tallies map[kind]*tally
	uses    map[string]int // how many statements used each form of table or index
	history []string
}

func newTrial(t *testing.T, seed uint64, tallies map[kind]*tally, uses map[string]int) *trial {
	tr := &trial{T: t, generator: newGenerator(seed), seed: seed, tallies: tallies, uses: uses}
	tr.openParties("_foreign_keys=on", "")
	return tr
}

// newCompatTrial leaves foreign keys off, as SQLite's default has them, for some seeds.
func newCompatTrial(t *testing.T, seed uint64, tallies map[kind]*tally, uses map[string]int) *trial {
	tr := &trial{T: t, generator: newGenerator(seed), seed: seed, tallies: tallies, uses: uses}
	tr.compat = true
	foreignKeys := when(seed%5 != 0, "_foreign_keys=on")
	tr.openParties(foreignKeys, "&compat=sqlite"+when(foreignKeys != "", "&"+foreignKeys))
	return tr
}

func (tr *trial) openParties(sqliteOptions, settOptions string) {
	add := func(p party, err error) {
		if err != nil {
			tr.Fatal(err)
		}
		tr.Cleanup(func() { _ = p.close() })
		tr.parties = append(tr.parties, p)
	}
	add(openSett("Sett", ":memory:?optimizer=on"+settOptions+when(tr.seed%4 == 0, "&memory=64KiB"))) // so that sorts and groupings spill
	add(openSett("Sett without its optimizer", ":memory:?optimizer=off"+settOptions))
	add(openSQLite(":memory:?" + sqliteOptions))
}

func (tr *trial) play() {
	left := statementsPerSeed
	for s := range tr.statements() {
		a, compared := tr.compare(s)
		tr.tallies[s.kind].add(a, compared)
		if s.applied != nil && compared && !a.Failed {
			s.applied()
		}
		if s.kind != defining && s.kind != ending && compared && !a.Failed {
			tr.countUses(s)
		}
		if s.kind != reading && (!s.apart || a.Failed) { // a failure may have rolled a transaction back
			tr.compareTables(s.table)
		}
		if left--; left == 0 {
			break
		}
	}
	tr.compareTables(nil)
	tr.compare(statement{kind: reading, sql: "PRAGMA integrity_check"})
}

var (
	indexRead      = regexp.MustCompile(`\b(i\d+) on `)
	somePartitions = regexp.MustCompile(`\d of \d partitions`)
	allPartitions  = regexp.MustCompile(`all \d partitions`)
)

// countUses notes the forms that a statement's plan reads, those that its upsert names, and those of the table that it writes.
func (tr *trial) countUses(s statement) {
	a, err := tr.parties[0].query(tr.Context(), statement{sql: "EXPLAIN " + s.sql, args: s.args})
	if err != nil {
		tr.Fatalf("EXPLAIN %s: %v", s.sql, err)
	}
	plan := list(a.Rows)
	used := map[string]bool{"some partitions": somePartitions.MatchString(plan), "all partitions": allPartitions.MatchString(plan)}
	for _, match := range indexRead.FindAllStringSubmatch(plan, -1) {
		for _, trait := range tr.traits[match[1]] {
			used[trait] = true
		}
	}
	used["JSONB"], used["trigger"] = strings.Contains(s.sql, "jsonb"), strings.Contains(plan, "Trigger ")
	if s.table != nil {
		used["generated column"] = len(s.table.writable()) < len(s.table.columns)
		for _, x := range s.table.uniques {
			if strings.Contains(s.sql, " ON CONFLICT "+x.target()+" DO ") {
				used["partial upsert"], used["expression upsert"] = x.where != nil, x.hasExpressions()
			}
		}
	}
	for form, is := range used {
		tr.uses[form] += btoi(is)
	}
}

func (n *tally) add(a answer, compared bool) {
	n.compared, n.tooLarge = n.compared+btoi(compared), n.tooLarge+btoi(!compared)
	n.succeeded += btoi(compared && !a.Failed)
	n.withRows += btoi(len(a.Rows) > 0 || a.Affected > 0)
	if a.Code != 0 {
		if n.codes == nil {
			n.codes = map[int]int{}
		}
		n.codes[a.Code]++
	}
}

// compareTables compares the rows that a write to one table, or if that is nil to any, can reach.
func (tr *trial) compareTables(written *table) {
	for _, t := range tr.tables {
		if written == nil || t == written || t.parent != nil {
			a, _ := tr.compare(statement{kind: reading, sql: fmt.Sprintf("SELECT %s AS k, * FROM %s", t.key[0], t.name), table: t})
			t.rows = len(a.Rows)
		}
	}
}

// compare returns SQLite's answer, unless the statement needs more memory than Sett was given.
func (tr *trial) compare(s statement) (want answer, compared bool) {
	answers, errs := make([]answer, len(tr.parties)), make([]error, len(tr.parties))
	for i, p := range tr.parties {
		answers[i], errs[i] = p.run(context.Background(), s) // with one that can end, SQLite's driver starts a goroutine for each row
		if tr.compat && errs[i] != nil {
			answers[i].Code = codeOf(errs[i])
		}
		switch message := fmt.Sprint(errs[i], errors.Unwrap(errs[i])); {
		case i == 0 && strings.Contains(message, "memory limit of 65536 bytes"):
			return answer{}, false
		case strings.Contains(message, "internal error"), strings.Contains(message, "corrupt"):
			tr.Fatalf("%s: %s\n%s", p.name, s.sql, message)
		}
	}
	line := s.sql + ";" + when(s.args != nil, " -- "+list(each(s.args, spell)))
	if s.kind != reading {
		tr.history = append(tr.history, line)
	}
	last := len(answers) - 1
	for i, got := range answers[:last] {
		if got.equal(answers[last]) {
			continue
		}
		tr.Errorf("%s\n%s differs (-SQLite +Sett); errors: %v\n%.1500s", line, tr.parties[i].name, errs, cmp.Diff(answers[last], got))
		tr.saveScript(line)
		if s.kind != reading || s.table != nil {
			tr.Fatalf("the databases differ since: %s", tr.history[len(tr.history)-1])
		}
		break
	}
	return answers[last], true
}

func (a answer) equal(b answer) bool {
	return a.Failed == b.Failed && a.Code == b.Code && a.Affected == b.Affected && slices.Equal(a.Columns, b.Columns) && slices.Equal(a.Rows, b.Rows)
}

func (tr *trial) saveScript(last string) {
	if *scripts == "" {
		return
	}
	path := filepath.Join(*scripts, fmt.Sprintf("%d_%d.sql", tr.seed, len(tr.history)))
	if err := os.WriteFile(path, []byte(strings.Join(tr.history, "\n")+"\n"+last+"\n"), 0o600); err != nil {
		tr.Error(err)
	}
	tr.Log(path)
}
