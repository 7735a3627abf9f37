package function

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/settdb/sett/internal/value"
)

// many is the most arguments that any function takes.
const many = 1000

// An entry is a function with the numbers of arguments that it takes.
type entry[F any] struct {
	name        string
	least, most int
	function    *F
}

type registry[F any] map[string]entry[F]

func newRegistry[F any](groups ...[]entry[F]) registry[F] {
	r := registry[F]{}
	for _, e := range slices.Concat(groups...) {
		r[e.name] = e
	}
	return r
}

func (r registry[F]) find(name string, args int) (*F, error) {
	e, ok := r[value.Lower(name)]
	if !ok {
		return nil, nil
	}
	if err := e.checkArguments(args); err != nil {
		return nil, err
	}
	return e.function, nil
}

func (e entry[F]) checkArguments(args int) error {
	if e.least <= args && args <= e.most {
		return nil
	}
	takes := fmt.Sprint(e.least)
	if e.most > e.least {
		takes = fmt.Sprint(e.least, " to ", e.most)
	}
	return fmt.Errorf("wrong number of arguments to function %s(): it takes %s, not %d", e.name, takes, args)
}

var (
	scalars = sync.OnceValue(func() registry[Scalar] {
		return newRegistry(coreScalars(), textScalars(), encodingScalars(), patternScalars(),
			mathScalars(), timeScalars(), jsonScalars())
	})
	aggregates = sync.OnceValue(func() registry[Aggregate] {
		return newRegistry(allAggregates(), jsonAggregates(), percentileAggregates())
	})
	tables = sync.OnceValue(func() registry[Table] { return newRegistry(jsonTables()) })
)

// FindScalar returns the scalar function of a name in any case, or nil if there is
// none. It fails if that function does not take this number of arguments.
// With one argument, min and max are aggregates.
func FindScalar(name string, args int) (*Scalar, error) {
	if isExtreme(name) && args == 1 {
		return nil, nil
	}
	return scalars().find(name, args)
}

// FindAggregate is like [FindScalar]. count(*) is count with no arguments.
// With several arguments, min and max are scalars.
func FindAggregate(name string, args int) (*Aggregate, error) {
	if isExtreme(name) && args > 1 {
		return nil, nil
	}
	return aggregates().find(name, args)
}

// FindTable is like [FindScalar].
func FindTable(name string, args int) (*Table, error) { return tables().find(name, args) }

func isExtreme(name string) bool {
	name = value.Lower(name)
	return name == "min" || name == "max"
}

// Names returns the names of all functions, sorted.
func Names() []string {
	names := slices.Collect(maps.Keys(scalars()))
	names = slices.AppendSeq(names, maps.Keys(aggregates()))
	names = slices.AppendSeq(names, maps.Keys(tables()))
	slices.Sort(names)
	return slices.Compact(names)
}

// A body computes a scalar from its arguments alone.
type body func(args []value.Value) (value.Value, error)

func scalar(name string, least, most int, stability Stability, call func(*Env, []value.Value) (value.Value, error)) entry[Scalar] {
	return entry[Scalar]{name, least, most, &Scalar{Name: name, Stability: stability, Call: call}}
}

// pure defines an immutable scalar.
func pure(name string, least, most int, f body) entry[Scalar] {
	return scalar(name, least, most, Immutable, func(_ *Env, args []value.Value) (value.Value, error) {
		return f(args)
	})
}

// strict defines an immutable scalar that is NULL if any argument is.
func strict(name string, least, most int, f body) entry[Scalar] {
	return scalar(name, least, most, Immutable, func(_ *Env, args []value.Value) (value.Value, error) {
		if slices.ContainsFunc(args, value.Value.IsNull) {
			return value.Null, nil
		}
		return f(args)
	})
}

// unary defines a strict scalar of one argument that cannot fail.
func unary(name string, f func(value.Value) value.Value) entry[Scalar] {
	return strict(name, 1, 1, func(args []value.Value) (value.Value, error) { return f(args[0]), nil })
}

func constant(name string, v value.Value) entry[Scalar] {
	return pure(name, 0, 0, func([]value.Value) (value.Value, error) { return v, nil })
}
