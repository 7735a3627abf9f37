package systest

import (
	"runtime"
	"strconv"
	"strings"
	"testing"
)

// Each phase is run for the numbers from 0 up, which stand in place of #, before the next starts.
var schemaWorkloads = map[string][]string{
	"tables and indexes": {
		"CREATE TABLE t# (id INTEGER PRIMARY KEY, k); CREATE INDEX i# ON t# (k); CREATE INDEX a# ON t# (k) ASYNC",
		"DROP INDEX i#",
		"DROP TABLE t#",
	},
	"views and alterations": {
		"CREATE TABLE t# (a, b); CREATE VIEW v# AS SELECT a FROM t#",
		"ALTER TABLE t# RENAME a TO c; ALTER TABLE t# DROP b; ALTER TABLE t# ADD d; ALTER TABLE t# RENAME TO u#",
		"DROP VIEW v#",
	},
	"feeds": {
		"CREATE TABLE t# (a); CREATE CHANGEFEED f# ON t#; INSERT INTO t# VALUES (1)",
		"DROP CHANGEFEED f#",
		"CREATE CHANGEFEED f# ON t#",
	},
	"foreign keys": {
		"CREATE TABLE c# (p REFERENCES p# ON DELETE CASCADE); CREATE TABLE p# (id INTEGER PRIMARY KEY)",
		"DROP TABLE p#",
		"DROP TABLE c#",
	},
	"temporary objects": {
		"CREATE TEMP TABLE t# (a UNIQUE); CREATE TEMP VIEW v# AS SELECT a FROM t#",
		"DROP TABLE t#",
	},
}

func TestSchemaChangesAllocateAndReadInProportionToTheirNumber(t *testing.T) {
	const few, factor = 60, 10
	for name, phases := range schemaWorkloads {
		for manner, around := range map[string][2]string{"each alone": {}, "in one transaction": {"BEGIN", "COMMIT"}} {
			t.Run(name+" "+manner, func(t *testing.T) {
				small, large := costsOfPhases(t, phases, around, few), costsOfPhases(t, phases, around, factor*few)
				for i, phase := range phases {
					// The maps grow a little deeper, and background work reads a few keys.
					if a, b := small[i], large[i]; b.bytes > 2*factor*a.bytes || b.keys > 2*factor*(a.keys+5*few) {
						t.Errorf("%s: %d cost %+v, and %d times as many %+v", phase, few, a, factor, b)
					}
				}
			})
		}
	}
}

type phaseCost struct{ bytes, keys int64 }

func costsOfPhases(t *testing.T, phases []string, around [2]string, n int) (costs []phaseCost) {
	db := openDB(t, ":memory:")
	conn := openConn(t, db)
	spent := func() phaseCost {
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		return phaseCost{int64(memory.TotalAlloc), db.Stats().KeysRead}
	}
	for _, phase := range phases {
		before := spent()
		exec(t, conn, around[0])
		for i := range n {
			exec(t, conn, strings.ReplaceAll(phase, "#", strconv.Itoa(i)))
		}
		exec(t, conn, around[1])
		after := spent()
		costs = append(costs, phaseCost{after.bytes - before.bytes, after.keys - before.keys})
	}
	return costs
}
