// Package bench holds what needs a peer: benchmarks beside SQLite and bare Badger,
// and tests that compare Sett's answers with SQLite's and Redis's. It is a module
// of its own, so that no peer enters Sett's go.mod.
package bench
