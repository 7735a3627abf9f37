package function

import (
	"errors"

	"github.com/settdb/sett/internal/function/chars"
	"github.com/settdb/sett/internal/function/jsondoc"
	"github.com/settdb/sett/internal/value"
)

// addJSON appends an SQL value as JSON.
func addJSON(b *chars.Builder, v value.Value) {
	switch {
	case v.IsJSON() || v.Kind() == value.KindInt:
		b.Add(v.Text())
	case v.Kind() == value.KindReal:
		b.Add(realLiteral(v))
	case v.Kind() == value.KindText:
		b.Add(`"`)
		b.AddEscaped(v.Text(), chars.JSON)
		b.Add(`"`)
	case v.Kind() == value.KindBlob:
		if e, err := jsondoc.FromValue(v); err != nil {
			b.Fail(err)
		} else {
			e.Write(b)
		}
	default:
		b.Add("null")
	}
}

func addLabel(b *chars.Builder, label string) {
	addJSON(b, value.Text(label))
	b.Add(":")
}

func jsonQuote(args []value.Value) (value.Value, error) {
	var b chars.Builder
	addJSON(&b, args[0])
	return b.Result(value.JSON)
}

func (f jsonFamily) array(args []value.Value) (value.Value, error) {
	var b chars.Builder
	b.Add("[")
	for i, v := range args {
		if i > 0 {
			b.Add(",")
		}
		addJSON(&b, v)
	}
	b.Add("]")
	return f.finish(&b)
}

func (f jsonFamily) object(args []value.Value) (value.Value, error) {
	if len(args)%2 != 0 {
		return value.Null, errors.New("json_object() requires an even number of arguments")
	}
	var b chars.Builder
	b.Add("{")
	for i := 0; i < len(args); i += 2 {
		if args[i].Kind() != value.KindText {
			b.Fail(errors.New("json_object() labels must be TEXT"))
		}
		if i > 0 {
			b.Add(",")
		}
		addLabel(&b, args[i].Text())
		addJSON(&b, args[i+1])
	}
	b.Add("}")
	return f.finish(&b)
}

func jsonAggregates() []entry[Aggregate] {
	return []entry[Aggregate]{
		textFamily.group("_group_array", 1, "[", "]"), textFamily.group("_group_object", 2, "{", "}"),
		binaryFamily.group("_group_array", 1, "[", "]"), binaryFamily.group("_group_object", 2, "{", "}"),
	}
}

// A jsonGroup is json_group_array, or with a label before each value json_group_object.
type jsonGroup struct {
	list
	opening, closing string
	finish           func(*chars.Builder) (value.Value, error)
}

func (f jsonFamily) group(suffix string, args int, opening, closing string) entry[Aggregate] {
	return aggregate(f.prefix+suffix, args, args, func(value.Collation) Accumulator {
		return &jsonGroup{opening: opening, closing: closing, finish: f.finish}
	})
}

func lacksLabel(args []value.Value) bool { return len(args) == 2 && args[0].IsNull() }

func (g *jsonGroup) Step(args []value.Value) error {
	if lacksLabel(args) {
		return nil
	}
	var b chars.Builder
	if len(args) == 2 {
		addLabel(&b, chars.BeforeZero(args[0].Text()))
	}
	addJSON(&b, args[len(args)-1])
	item, err := b.Result(value.Text)
	if err != nil {
		return err
	}
	return g.push(",", item.Text())
}

func (g *jsonGroup) Inverse(args []value.Value) error {
	if !lacksLabel(args) {
		g.dropOldest()
	}
	return nil
}

func (g *jsonGroup) Result() (value.Value, error) {
	var b chars.Builder
	b.Add(g.opening, string(g.text), g.closing)
	return g.finish(&b)
}
