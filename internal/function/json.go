package function

import (
	"errors"
	"fmt"

	"github.com/settdb/sett/internal/function/chars"
	"github.com/settdb/sett/internal/function/jsondoc"
	"github.com/settdb/sett/internal/value"
)

func jsonScalars() []entry[Scalar] {
	return []entry[Scalar]{
		pure("json", 1, 1, ofDocument(atPath((*jsondoc.Node).JSON))),
		pure("json_type", 1, 2, ofDocument(atPath(jsonType))),
		pure("json_array_length", 1, 2, ofDocument(atPath(jsonArrayLength))),
		pure("json_valid", 1, 2, jsonValid),
		pure("json_pretty", 1, 2, ofDocument(jsonPretty)),
		pure("json_extract", 0, many, jsonExtract),
		pure("->", 2, 2, ofDocument(arrow((*jsondoc.Node).JSON))),
		pure("->>", 2, 2, ofDocument(arrow(plainValue))),
		pure("json_remove", 0, many, ofDocument(jsonRemove)),
		pure("json_patch", 2, 2, ofDocument(jsonPatch)),
		jsonEditor("json_set", jsondoc.Set),
		jsonEditor("json_insert", jsondoc.Insert),
		jsonEditor("json_replace", jsondoc.Replace),
		jsonEditor("json_array_insert", jsondoc.ArrayInsert),
		pure("json_quote", 1, 1, jsonQuote),
		pure("json_array", 0, many, jsonArray),
		pure("json_object", 0, many, jsonObject),
	}
}

func jsonTables() []entry[Table] {
	return []entry[Table]{jsonTable("json_each", false), jsonTable("json_tree", true)}
}

func jsonTable(name string, recursive bool) entry[Table] {
	stream := func(args []value.Value) (Cursor, error) {
		if len(args) == 0 || args[0].IsNull() {
			return new(rowList), nil
		}
		document, err := jsondoc.Parse(args[0].Text())
		switch {
		case err != nil:
			return nil, err
		case len(args) == 1:
			return document.Walk("$", recursive)
		case args[1].IsNull():
			return new(rowList), nil
		}
		return document.Walk(args[1].Text(), recursive)
	}
	return entry[Table]{name, 0, 2, &Table{Name: name, Columns: jsondoc.Columns(), Stream: stream}}
}

// A documentBody computes a scalar from a document and the arguments after it.
type documentBody func(document *jsondoc.Node, args []value.Value) (value.Value, error)

func ofDocument(f documentBody) body {
	return func(args []value.Value) (value.Value, error) {
		if len(args) == 0 || args[0].IsNull() {
			return value.Null, nil
		}
		document, err := jsondoc.Parse(args[0].Text())
		if err != nil {
			return value.Null, err
		}
		return f(&document, args[1:])
	}
}

// atPath applies f to the node at a path, or to the root if no path is given.
func atPath(f func(*jsondoc.Node) (value.Value, error)) documentBody {
	return func(document *jsondoc.Node, args []value.Value) (value.Value, error) {
		if len(args) == 0 {
			return f(document)
		}
		if args[0].IsNull() {
			return value.Null, nil
		}
		n, err := document.Find(args[0].Text())
		if n == nil {
			return value.Null, err
		}
		return f(n)
	}
}

func arrow(f func(*jsondoc.Node) (value.Value, error)) documentBody {
	return func(document *jsondoc.Node, args []value.Value) (value.Value, error) {
		if args[0].IsNull() {
			return value.Null, nil
		}
		return atPath(f)(document, []value.Value{value.Text(jsondoc.ArrowPath(args[0]))})
	}
}

func plainValue(n *jsondoc.Node) (value.Value, error) {
	v, err := n.Value()
	return v.Plain(), err
}

func jsonType(n *jsondoc.Node) (value.Value, error) { return value.Text(n.Type()), nil }

func jsonArrayLength(n *jsondoc.Node) (value.Value, error) {
	return value.Int(int64(n.ArrayLength())), nil
}

func jsonValid(args []value.Value) (value.Value, error) {
	const allowJSON, allowJSON5, allFlags = 1, 2, 15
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
	isJSON, isJSON5 := jsondoc.Check(args[0].Text())
	return value.Bool(isJSON && flags&allowJSON != 0 || isJSON5 && flags&allowJSON5 != 0), nil
}

func jsonPretty(document *jsondoc.Node, args []value.Value) (value.Value, error) {
	if len(args) == 0 || args[0].IsNull() {
		return document.Pretty("    ")
	}
	return document.Pretty(chars.BeforeZero(args[0].Text()))
}

func jsonExtract(args []value.Value) (value.Value, error) {
	switch len(args) {
	case 0, 1:
		return value.Null, nil
	case 2:
		return ofDocument(atPath((*jsondoc.Node).Value))(args)
	}
	return ofDocument(extractArray)(args)
}

func extractArray(document *jsondoc.Node, paths []value.Value) (value.Value, error) {
	elements := make([]jsondoc.Node, len(paths))
	for i, path := range paths {
		if path.IsNull() {
			return value.Null, nil
		}
		n, err := document.Find(path.Text())
		if err != nil {
			return value.Null, err
		}
		if n != nil {
			elements[i] = *n
		}
	}
	array := jsondoc.Array(elements)
	return array.JSON()
}

func jsonRemove(document *jsondoc.Node, paths []value.Value) (value.Value, error) {
	for _, path := range paths {
		if path.IsNull() || chars.BeforeZero(path.Text()) == "$" {
			return value.Null, nil
		}
		if err := document.Edit(jsondoc.Remove, path.Text(), jsondoc.Node{}); err != nil {
			return value.Null, err
		}
	}
	return document.JSON()
}

func jsonPatch(document *jsondoc.Node, args []value.Value) (value.Value, error) {
	return ofDocument(func(patch *jsondoc.Node, _ []value.Value) (value.Value, error) {
		document.Patch(*patch)
		return document.JSON()
	})(args)
}

// jsonEditor defines a function of a document and pairs of a path and a value.
func jsonEditor(name string, how jsondoc.Edit) entry[Scalar] {
	edit := ofDocument(func(document *jsondoc.Node, pairs []value.Value) (value.Value, error) {
		for ; len(pairs) > 0; pairs = pairs[2:] {
			if pairs[0].IsNull() {
				continue
			}
			replacement, err := jsondoc.FromValue(pairs[1])
			if err != nil {
				return value.Null, err
			}
			if err := document.Edit(how, pairs[0].Text(), replacement); err != nil {
				return value.Null, err
			}
		}
		return document.JSON()
	})
	return pure(name, 0, many, func(args []value.Value) (value.Value, error) {
		if len(args) > 0 && len(args)%2 == 0 {
			return value.Null, fmt.Errorf("%s() needs an odd number of arguments", name)
		}
		var documents []string
		for i, v := range args {
			if i == 0 || v.IsJSON() {
				documents = append(documents, v.Text())
			}
		}
		if err := jsondoc.CheckSize(documents...); err != nil {
			return value.Null, err
		}
		return edit(args)
	})
}
