package parser

// As in SQLite, TRANSACTION may be followed by a label that means nothing.

// Begin starts a transaction.
type Begin struct {
	Mode     string `parser:"'BEGIN' @('DEFERRED' | 'IMMEDIATE' | 'EXCLUSIVE')? ('TRANSACTION' (Identifier | Quoted | String)?)?"`
	ReadOnly bool   `parser:"('READ' @'ONLY')?"`
}

func (c cursor) begin() *Begin {
	offset, begin := c.offset(), need[Begin](c)
	if begin.ReadOnly && begin.Mode != "" && begin.Mode != "DEFERRED" {
		panic(refusal(offset, "a transaction cannot be both %s and READ ONLY", begin.Mode))
	}
	return begin
}

func (b *Begin) String() string { return words("BEGIN", b.Mode, when(b.ReadOnly, "READ ONLY")) }

// Commit is COMMIT or END.
type Commit struct{}

func (c cursor) commit() *Commit {
	c.expect("COMMIT", "END")
	if c.accept("TRANSACTION") && isName(c.Peek()) {
		c.Next()
	}
	return &Commit{}
}

func (*Commit) String() string { return "COMMIT" }

// Rollback undoes all since a savepoint, or the whole transaction if To is "".
type Rollback struct {
	To Name `parser:"'ROLLBACK' ('TRANSACTION' (Identifier | Quoted | String)?)? ('TO' 'SAVEPOINT'? @@)?"`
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
