package parser

import "github.com/settdb/sett/internal/sqltext"

// Begin starts a transaction.
type Begin struct {
	Mode        string `parser:"'BEGIN' @('DEFERRED' | 'IMMEDIATE' | 'EXCLUSIVE')?"`
	ReadOnly    bool   // BEGIN [TRANSACTION] READ ONLY
	WithoutSync bool   // BEGIN [TRANSACTION] WITHOUT SYNC
}

func (c cursor) begin() *Begin {
	offset, begin := c.offset(), need[Begin](c)
	c.skipTransaction()
	begin.ReadOnly = c.accept("READ", "ONLY")
	begin.WithoutSync = !begin.ReadOnly && c.accept("WITHOUT", "SYNC")
	if begin.ReadOnly && begin.Mode != "" && begin.Mode != "DEFERRED" {
		panic(refusal(offset, "a transaction cannot be both %s and READ ONLY", begin.Mode))
	}
	return begin
}

// skipTransaction passes the optional word TRANSACTION, and the label that SQLite allows after it.
func (c cursor) skipTransaction() {
	if c.accept("TRANSACTION") && isName(c.Peek()) && !c.at("READ") && c.ahead(1).Value != "SYNC" {
		c.Next()
	}
}

func (b *Begin) String() string {
	return words("BEGIN", b.Mode, sqltext.When(b.ReadOnly, "READ ONLY"), sqltext.When(b.WithoutSync, "WITHOUT SYNC"))
}

// Commit is COMMIT or END.
type Commit struct{}

func (c cursor) commit() *Commit {
	c.expect("COMMIT", "END")
	c.skipTransaction()
	return &Commit{}
}

func (*Commit) String() string { return "COMMIT" }

// Rollback undoes all since a savepoint, or the whole transaction if To is "".
type Rollback struct {
	To Name `parser:"('TO' 'SAVEPOINT'? @@)?"`
}

func (c cursor) rollback() *Rollback {
	c.expect("ROLLBACK")
	c.skipTransaction()
	return need[Rollback](c)
}

func (r *Rollback) String() string { return words("ROLLBACK", clause("TO", optional(r.To))) }

// Savepoint marks a point to roll back to.
type Savepoint struct {
	Name Name `parser:"'SAVEPOINT' @@"`
}

func (s *Savepoint) String() string { return words("SAVEPOINT", s.Name.String()) }

// Release forgets a savepoint and those after it.
type Release struct {
	Name Name `parser:"'RELEASE' 'SAVEPOINT'? @@"`
}

func (r *Release) String() string { return words("RELEASE", r.Name.String()) }
