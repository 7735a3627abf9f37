package plan

import (
	"fmt"
	"strings"

	"github.com/settdb/sett/internal/sqltext"
)

// String returns the expression as SQL, cut short if it is long.
func (e *Expr) String() string {
	const longest = 100
	text := e.describe()
	if len(text) > longest {
		return strings.ToValidUTF8(text[:longest], "") + "..."
	}
	return text
}

func (e *Expr) describe() string {
	if e.Source != nil {
		return e.Source.String()
	}
	switch e.Op {
	case OpConst:
		return e.Value.SQL()
	case OpSlot, OpStored:
		return e.Name
	case OpCompare:
		return fmt.Sprintf("%s %s %s", e.Args[0], e.Cmp, e.Args[1])
	case OpRowCompare:
		var l, r []*Expr
		for _, pair := range e.Args {
			l, r = append(l, pair.Args[0]), append(r, pair.Args[1])
		}
		return fmt.Sprintf("(%s) %s (%s)", sqltext.Join(l, ", "), e.Cmp, sqltext.Join(r, ", "))
	case OpPrecedes:
		pairs, _ := e.Deciding()
		keys := make([]SortKey, len(pairs))
		for i, pair := range pairs {
			keys[i] = SortKey{Expr: pair.Args[0], Desc: pair.Cmp == Gt}
		}
		return "before the row by " + sqltext.Join(keys, ", ")
	case OpIn:
		return fmt.Sprintf("%s IN (%s)", e.Args[0], sqltext.Join(e.Args[1:], ", "))
	case OpAnd:
		return describeAll(e.Args)
	case OpOr:
		return sqltext.Join(e.Args, " OR ")
	case OpNot:
		return fmt.Sprintf("NOT (%s)", e.Args[0])
	case OpFits:
		return "whether the list fits in memory"
	case OpIsTrue:
		return e.Args[0].String()
	default:
		return "..."
	}
}

func describeAll(conditions []*Expr) string {
	texts := make([]string, len(conditions))
	for i, condition := range conditions {
		if texts[i] = condition.String(); condition.Op == OpOr {
			texts[i] = "(" + texts[i] + ")"
		}
	}
	return strings.Join(texts, " AND ")
}

func (s *Scan) String() string {
	table := s.Index.Table.Name
	table += sqltext.When(s.Alias != table && s.Alias != "", " AS "+s.Alias)
	ranged := len(s.Bounds) > 0 || s.Pattern != nil
	var text string
	switch onIndex := s.Index.Name + " on " + table; {
	case s.Index.HoldsRows() && len(s.Narrowed) == 0:
		text = "Full scan " + table
	case s.Index.HoldsRows() && s.IsGet():
		text = "Primary key get " + table
	case s.Index.HoldsRows():
		text = "Primary key range " + table
	case len(s.Narrowed) == 0:
		text = "Index scan " + onIndex
	case ranged:
		text = "Index range " + onIndex
	default:
		text = "Index lookup " + onIndex
	}
	return text + sqltext.When(len(s.Narrowed) > 0, " ("+describeAll(s.Narrowed)+")") +
		sqltext.When(s.Reverse, ", reverse") + sqltext.When(s.IndexOnly, ", index only") + sqltext.When(s.ByRank, ", seek by rank") +
		sqltext.When(s.Check != nil, ", each entry checked against its row") + s.describePartitions()
}

func (s *Scan) describePartitions() string {
	switch all, read := s.Index.Table.Partitions, s.partitionsRead(); {
	case all == 0:
		return ""
	case !s.Index.Local:
		return ", global"
	case read == 1:
		return fmt.Sprintf(", 1 of %d partitions", all)
	case read < all:
		return fmt.Sprintf(", up to %d of %d partitions", read, all)
	default:
		return fmt.Sprintf(", all %d partitions", all)
	}
}

func (k SortKey) String() string { return k.Expr.String() + sqltext.When(k.Desc, " DESC") }

func (k JoinKey) String() string {
	if k.MatchNull {
		return fmt.Sprintf("%s IS %s", k.Left, k.Right)
	}
	return fmt.Sprintf("%s = %s", k.Left, k.Right)
}

func (k JoinKind) String() string { return [...]string{"", " (left)", " (full)"}[k] }

func (n *Limit) String() string {
	var parts []string
	switch at := n.Positions; {
	case at != nil && at.Center != nil:
		parts = append(parts, fmt.Sprintf("positions within %s of a row", at.Radius))
	case at != nil:
		parts = append(parts, fmt.Sprintf("positions %s to %s", at.First, at.Last))
	}
	if n.Count != nil {
		parts = append(parts, "limit "+n.Count.String())
	}
	if n.Offset != nil {
		parts = append(parts, "offset "+n.Offset.String())
	}
	if n.Rank != nil {
		parts = append(parts, "zrank()")
	}
	text := strings.Join(parts, ", ")
	return strings.ToUpper(text[:1]) + text[1:] + sqltext.When(n.Walked != "", ", walking the join because "+n.Walked)
}

func (n *Aggregate) String() string {
	if len(n.Keys) == 0 {
		return "Aggregate"
	}
	return "Group by " + sqltext.Join(n.Keys, ", ") + sqltext.When(n.Presorted, ", in index order")
}

func (n *Sort) String() string {
	return "Sort by " + sqltext.Join(n.Keys, ", ") + sqltext.When(n.Top, ", top rows only")
}

func (n *HashJoin) String() string {
	text := "Hash join" + n.Kind.String() + sqltext.When(len(n.Keys) > 0, " on "+sqltext.Join(n.Keys, " AND "))
	if n.Condition != nil {
		text += " where " + n.Condition.String()
	}
	return text + sqltext.When(n.Kept, ", built once")
}

func (n *Window) String() string {
	return "Window" + sqltext.When(len(n.Partition) > 0, " partition by "+sqltext.Join(n.Partition, ", ")) +
		sqltext.When(len(n.Order) > 0, " order by "+sqltext.Join(n.Order, ", "))
}

func (n *Ranking) String() string {
	counted := ", counted for each row"
	if n.Consecutive {
		counted = ", counted for the first row"
	}
	return n.Window.String() + counted
}

func (n *Fetch) String() string { return "Fetch rows of " + n.Table.Name }

func (n *Count) String() string { return "Count by rank: " + n.Scan.String() }

func (n *Choice) String() string { return "Choice by parameters" }

func (n *Values) String() string { return "Values" }

func (n *Generate) String() string { return "Function " + n.Func.Name }

func (n *Filter) String() string { return "Filter " + n.Condition.String() }

func (n *Project) String() string { return "Project " + sqltext.Join(n.Exprs, ", ") }

func (n *LoopJoin) String() string { return "Loop join" + n.Kind.String() }

func (n *Distinct) String() string { return "Distinct" }

func (n *Concat) String() string { return n.Label }

func (n *SetOperation) String() string { return n.Op[:1] + strings.ToLower(n.Op[1:]) }

func (n *Recursion) String() string { return "Recursion" }

func (n *Materialize) String() string { return "Materialize once" }

func (n *Insert) String() string { return "Insert into " + n.Target.Table.Name }

func (n *Update) String() string { return "Update " + n.Target.Table.Name }

func (n *Delete) String() string { return "Delete from " + n.Target.Table.Name }

func (n *Verify) String() string { return "Verify foreign keys" }

func (n *OrphanCheck) String() string { return "Judge the children of dropped tables" }

func (n *Define) String() string { return n.Label }

func (n *IndexReport) String() string { return "Report on indexes" }

func (n *Analyze) String() string { return "Analyze" }

func (n *IntegrityCheck) String() string { return "Integrity check" }
