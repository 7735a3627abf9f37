package function

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/settdb/sett/internal/function/chars"
	"github.com/settdb/sett/internal/function/jsondoc"
	"github.com/settdb/sett/internal/value"
)

// A jsonFamily is the functions that give JSON in one form: json_set and the like give
// text, and jsonb_set and the like give JSONB. All of them take both.
type jsonFamily struct {
	prefix string
	form   jsondoc.Form
	// finish gives JSON text that was put together from SQL values in the family's form.
	finish func(*chars.Builder) (value.Value, error)
}

var (
	textFamily   = jsonFamily{"json", jsondoc.Element.JSON, finishText}
	binaryFamily = jsonFamily{"jsonb", jsondoc.Element.JSONB, finishBinary}
)

func finishText(b *chars.Builder) (value.Value, error) { return b.Result(value.JSON) }

func finishBinary(b *chars.Builder) (value.Value, error) {
	text, err := finishText(b)
	if err != nil {
		return value.Null, err
	}
	document, err := jsondoc.Parse(text.Text())
	if err != nil {
		return value.Null, err
	}
	return document.JSONB()
}

func jsonScalars() []entry[Scalar] {
	return slices.Concat(textFamily.scalars(), binaryFamily.scalars(), []entry[Scalar]{
		pure("json_type", 1, 2, ofDocument(atPath(jsonType))),
		pure("json_array_length", 1, 2, ofDocument(atPath(jsonArrayLength))),
		pure("json_valid", 1, 2, jsonValid),
		unary("json_error_position", jsonErrorPosition),
		pure("json_pretty", 1, 2, ofDocument(jsonPretty)),
		pure("->", 2, 2, ofDocument(arrow(jsondoc.Element.JSON))),
		pure("->>", 2, 2, ofDocument(arrow(plainValue))),
		pure("json_quote", 1, 1, jsonQuote),
	})
}

func (f jsonFamily) scalars() []entry[Scalar] {
	return []entry[Scalar]{
		pure(f.prefix, 1, 1, ofDocument(atPath(f.form))),
		pure(f.prefix+"_extract", 0, many, f.extract()),
		pure(f.prefix+"_remove", 0, many, ofDocument(f.remove)),
		pure(f.prefix+"_patch", 2, 2, ofDocument(f.patch)),
		f.editor("_set", jsondoc.Set),
		f.editor("_insert", jsondoc.Insert),
		f.editor("_replace", jsondoc.Replace),
		f.editor("_array_insert", jsondoc.ArrayInsert),
		pure(f.prefix+"_array", 0, many, f.array),
		pure(f.prefix+"_object", 0, many, f.object),
	}
}

func jsonTables() []entry[Table] {
	return []entry[Table]{
		textFamily.table("_each", false), textFamily.table("_tree", true),
		binaryFamily.table("_each", false), binaryFamily.table("_tree", true),
	}
}

func (f jsonFamily) table(suffix string, recursive bool) entry[Table] {
	stream := func(args []value.Value) (Cursor, error) {
		if len(args) == 0 || args[0].IsNull() {
			return new(rowList), nil
		}
		document, err := jsondoc.Document(args[0])
		switch {
		case err != nil:
			return nil, err
		case len(args) == 1:
			return document.Walk("$", recursive, f.form)
		case args[1].IsNull():
			return new(rowList), nil
		}
		return document.Walk(args[1].Text(), recursive, f.form)
	}
	name := f.prefix + suffix
	return entry[Table]{name, 0, 2, &Table{Name: name, Columns: jsondoc.Columns(), Stream: stream}}
}

// A documentBody computes a scalar from a document and the arguments after it.
type documentBody func(document jsondoc.Element, args []value.Value) (value.Value, error)

func ofDocument(f documentBody) body {
	return func(args []value.Value) (value.Value, error) {
		if len(args) == 0 || args[0].IsNull() {
			return value.Null, nil
		}
		document, err := jsondoc.Document(args[0])
		if err != nil {
			return value.Null, err
		}
		return f(document, args[1:])
	}
}

// atPath applies f to the element at a path, or to the root if no path is given.
func atPath(f func(jsondoc.Element) (value.Value, error)) documentBody {
	return func(document jsondoc.Element, args []value.Value) (value.Value, error) {
		if len(args) == 0 {
			return f(document)
		}
		if args[0].IsNull() {
			return value.Null, nil
		}
		e, err := document.Find(args[0].Text())
		if e == "" {
			return value.Null, err
		}
		return f(e)
	}
}

func arrow(f func(jsondoc.Element) (value.Value, error)) documentBody {
	apply := atPath(f)
	return func(document jsondoc.Element, args []value.Value) (value.Value, error) {
		if args[0].IsNull() {
			return value.Null, nil
		}
		return apply(document, []value.Value{value.Text(jsondoc.ArrowPath(args[0]))})
	}
}

func plainValue(e jsondoc.Element) (value.Value, error) {
	v, err := e.Value(jsondoc.Element.JSON)
	return v.Plain(), err
}

func jsonType(e jsondoc.Element) (value.Value, error) { return value.Text(e.Type()), nil }

func jsonArrayLength(e jsondoc.Element) (value.Value, error) {
	length, err := e.ArrayLength()
	return value.Int(int64(length)), err
}

func jsonValid(args []value.Value) (value.Value, error) {
	const allowJSON, allowJSON5, allowApparentJSONB, allowJSONB, allFlags = 1, 2, 4, 8, 15
	flags := int64(allowJSON)
	if len(args) == 2 {
		flags = args[1].Int()
	}
	if flags < 1 || flags > allFlags {
		return value.Null, errors.New("FLAGS parameter to json_valid() must be between 1 and 15")
	}
	if args[0].IsNull() {
		return value.Null, nil
	}
	if e, ok := jsondoc.Binary(args[0]); ok {
		return value.Bool(flags&allowApparentJSONB != 0 || flags&allowJSONB != 0 && e.Fault() == 0), nil
	}
	isJSON, isJSON5 := jsondoc.Check(args[0].Text())
	return value.Bool(isJSON && flags&allowJSON != 0 || isJSON5 && flags&allowJSON5 != 0), nil
}

func jsonErrorPosition(v value.Value) value.Value {
	if e, ok := jsondoc.Binary(v); ok {
		return value.Int(int64(e.Fault()))
	}
	return value.Int(int64(jsondoc.TextFault(v.Text())))
}

func jsonPretty(document jsondoc.Element, args []value.Value) (value.Value, error) {
	if len(args) == 0 || args[0].IsNull() {
		return document.Pretty("    ")
	}
	return document.Pretty(chars.BeforeZero(args[0].Text()))
}

func (f jsonFamily) extract() body {
	one := ofDocument(atPath(func(e jsondoc.Element) (value.Value, error) { return e.Value(f.form) }))
	several := ofDocument(f.extractArray)
	return func(args []value.Value) (value.Value, error) {
		switch len(args) {
		case 0, 1:
			return value.Null, nil
		case 2:
			return one(args)
		}
		return several(args)
	}
}

func (f jsonFamily) extractArray(document jsondoc.Element, paths []value.Value) (value.Value, error) {
	var b chars.Builder
	separator := "["
	for _, path := range paths {
		if path.IsNull() {
			return value.Null, nil
		}
		e, err := document.Find(path.Text())
		if err != nil {
			return value.Null, err
		}
		b.Add(separator)
		cmp.Or(e, jsondoc.Null).Write(&b)
		separator = ","
	}
	b.Add("]")
	return f.finish(&b)
}

func (f jsonFamily) remove(document jsondoc.Element, paths []value.Value) (_ value.Value, err error) {
	for _, path := range paths {
		if path.IsNull() || chars.BeforeZero(path.Text()) == "$" {
			return value.Null, nil
		}
		if document, err = document.Edit(jsondoc.Remove, path.Text(), ""); err != nil {
			return value.Null, err
		}
	}
	return f.form(document)
}

func (f jsonFamily) patch(document jsondoc.Element, args []value.Value) (value.Value, error) {
	return ofDocument(func(patch jsondoc.Element, _ []value.Value) (value.Value, error) {
		patched, err := document.Patch(patch)
		if err != nil {
			return value.Null, err
		}
		return f.form(patched)
	})(args)
}

// editor defines a function of a document and pairs of a path and a value.
func (f jsonFamily) editor(suffix string, how jsondoc.Edit) entry[Scalar] {
	edit := ofDocument(func(document jsondoc.Element, pairs []value.Value) (value.Value, error) {
		for ; len(pairs) > 0; pairs = pairs[2:] {
			if pairs[0].IsNull() {
				continue
			}
			replacement, err := jsondoc.FromValue(pairs[1])
			if err != nil {
				return value.Null, err
			}
			if document, err = document.Edit(how, pairs[0].Text(), replacement); err != nil {
				return value.Null, err
			}
		}
		return f.form(document)
	})
	name := f.prefix + suffix
	return pure(name, 0, many, func(args []value.Value) (value.Value, error) {
		if len(args) > 0 && len(args)%2 == 0 {
			return value.Null, fmt.Errorf("%s() needs an odd number of arguments", name)
		}
		return edit(args)
	})
}
