package executor

import "github.com/settdb/sett/internal/value"

// This file keeps a statement within its memory limit.
//
// Each operator that holds rows counts their bytes in an account, and the machine sums the accounts. Some
// operators can spill, which here means moving rows to a temporary file: a sort does so once the statement
// has used half of the limit. Others, such as DISTINCT, cannot, and fail the statement when the sum passes
// the whole limit. An operator must release its account when it lets go of its rows.

// entryOverhead is about what a map or queue spends on an entry besides its contents.
const entryOverhead = 48

// An account is one operator's share of the statement's memory.
type account struct {
	m     *machine
	what  string
	bytes int64
}

// add counts memory that the operator can move to a file.
func (a *account) add(bytes int) {
	a.bytes += int64(bytes)
	a.m.memory += int64(bytes)
}

// shouldSpill leaves half of the limit to the operators that cannot spill. An
// operator that holds next to nothing gains nothing by spilling.
func (a *account) shouldSpill() bool {
	return a.m.memory > a.m.MemoryLimit/2 && a.bytes > a.m.MemoryLimit/16
}

// hold counts memory that the operator cannot do without.
func (a *account) hold(bytes int) {
	if a.add(bytes); a.m.memory > a.m.MemoryLimit {
		a.m.failf("%s needs more than the memory limit of %d bytes: raise it with memory= in the DSN", a.what, a.m.MemoryLimit)
	}
}

func (a *account) release() {
	a.m.memory -= a.bytes
	a.bytes = 0
}

func sizeOf(values []value.Value) (bytes int) {
	for _, v := range values {
		bytes += v.Size()
	}
	return bytes
}
