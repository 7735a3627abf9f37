package plan

import "github.com/settdb/sett/internal/value"

// A Reach is how far beyond a row a window must have read, before it can give that row's results.
type Reach struct {
	Rows int
	// Groups counts groups of peers, starting with the row's own.
	Groups int
	// All says that only the end of the partition will do.
	All bool
}

// Reach returns the furthest that any of the window's calls looks ahead.
func (n *Window) Reach() (all Reach) {
	for _, call := range n.Calls {
		r := call.reach()
		all = Reach{max(all.Rows, r.Rows), max(all.Groups, r.Groups), all.All || r.All}
	}
	return all
}

func (c *WindowCall) reach() Reach {
	switch c.Name {
	case "row_number", "rank", "dense_rank":
		return Reach{}
	case "percent_rank", "cume_dist", "ntile":
		return Reach{All: true}
	case "lag", "lead":
		distance, known := 1, true
		if len(c.Args) > 1 {
			distance, known = smallCount(c.Args[1])
		}
		if c.Name == "lag" {
			distance = 0
		}
		return Reach{Rows: distance, All: !known}
	}
	ahead, known := 0, true
	if end := c.Frame.End; end.Side > 0 {
		ahead, known = smallCount(end.Offset)
		known = known && c.Frame.Unit != "RANGE"
	}
	if c.Frame.Unit == "ROWS" {
		return Reach{Rows: ahead, All: !known}
	}
	return Reach{Groups: 1 + ahead, All: !known}
}

// smallCount returns the value of e, if that is a constant integer that is neither negative nor huge.
func smallCount(e *Expr) (int, bool) {
	if e == nil || e.Op != OpConst || e.Value.Kind() != value.KindInt || e.Value.Int() < 0 || e.Value.Int() > 1<<20 {
		return 0, false
	}
	return int(e.Value.Int()), true
}
