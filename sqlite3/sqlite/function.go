package sqlite

import (
	"database/sql/driver"
	"fmt"
	"time"

	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/govalue"
	"github.com/settdb/sett/internal/sqldriver"
	"github.com/settdb/sett/internal/value"
)

// A FunctionContext is passed to a program's functions, and holds nothing.
type FunctionContext struct{}

// scalar is the type of FunctionImpl.Scalar.
type scalar = func(ctx *FunctionContext, args []driver.Value) (driver.Value, error)

// A FunctionImpl describes a scalar function, or else an aggregate one.
type FunctionImpl struct {
	// NArgs is how many arguments it takes, or negative for any number.
	NArgs int32
	// Deterministic says that the result depends on the arguments alone. Only such a function can be part of an index.
	Deterministic bool
	// Scalar gets and returns nil, int64, float64, string and []byte. It may also return a bool, or a time.Time for its Unix seconds.
	Scalar func(ctx *FunctionContext, args []driver.Value) (driver.Value, error)
	// MakeAggregate is called for each group.
	MakeAggregate func(ctx FunctionContext) (AggregateFunction, error)
	// VolatileArgs promises that the function keeps no argument. It gets copies all the same.
	VolatileArgs bool
}

// A definedName is a function's or a collation's.
type definedName struct{ kind, name string }

func (d *Driver) define(kind, name string, add func(*function.Set)) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	key := definedName{kind, name}
	if d.definitions[key] != nil {
		return fmt.Errorf("a %s named %q is already registered", kind, name)
	} else if d.definitions == nil {
		d.definitions = map[definedName]func(*function.Set){}
	}
	d.definitions[key] = add
	return nil
}

// RegisterFunction defines a function for the connections that d opens from now on.
func (d *Driver) RegisterFunction(name string, impl *FunctionImpl) error {
	if impl == nil || impl.Scalar == nil && impl.MakeAggregate == nil {
		return fmt.Errorf("cannot register %s: it has neither Scalar nor MakeAggregate", name)
	}
	f := *impl
	least, variadic, stability := max(int(f.NArgs), 0), f.NArgs < 0, function.Volatile
	if f.Deterministic {
		stability = function.Immutable
	}
	return d.define("function", name, func(set *function.Set) {
		if f.Scalar == nil {
			set.AddAggregate(name, least, variadic, true, f.startAggregate)
			return
		}
		set.Add(name, least, variadic, stability, func(args []value.Value) (value.Value, error) {
			return resultOf(f.Scalar(&FunctionContext{}, argumentsOf(args)))
		})
	})
}

// RegisterScalarFunction is RegisterFunction for a scalar function.
func (d *Driver) RegisterScalarFunction(name string, nArg int32, f scalar) error {
	return d.RegisterFunction(name, &FunctionImpl{NArgs: nArg, Scalar: f})
}

// RegisterDeterministicScalarFunction is RegisterFunction for a scalar function that is Deterministic.
func (d *Driver) RegisterDeterministicScalarFunction(name string, nArg int32, f scalar) error {
	return d.RegisterFunction(name, &FunctionImpl{NArgs: nArg, Scalar: f, Deterministic: true})
}

// RegisterCollationUtf8 defines a collation as RegisterFunction does a function. compare must be a total order that never changes.
func (d *Driver) RegisterCollationUtf8(name string, compare func(left, right string) int) error {
	if err := function.CheckCollation(name, compare); err != nil {
		return fmt.Errorf("cannot register %s: %w", name, err)
	}
	return d.define("collation", name, func(set *function.Set) { set.AddCollation(name, compare) })
}

// RegisterFunction calls the registered driver's method of that name.
func RegisterFunction(name string, impl *FunctionImpl) error {
	return registered.RegisterFunction(name, impl)
}

// RegisterScalarFunction calls the registered driver's method of that name.
func RegisterScalarFunction(name string, nArg int32, f scalar) error {
	return registered.RegisterScalarFunction(name, nArg, f)
}

// RegisterDeterministicScalarFunction calls the registered driver's method of that name.
func RegisterDeterministicScalarFunction(name string, nArg int32, f scalar) error {
	return registered.RegisterDeterministicScalarFunction(name, nArg, f)
}

// RegisterCollationUtf8 calls the registered driver's method of that name.
func RegisterCollationUtf8(name string, compare func(left, right string) int) error {
	return registered.RegisterCollationUtf8(name, compare)
}

// MustRegisterFunction panics where RegisterFunction fails.
func MustRegisterFunction(name string, impl *FunctionImpl) { must(RegisterFunction(name, impl)) }

// MustRegisterScalarFunction panics where RegisterScalarFunction fails.
func MustRegisterScalarFunction(name string, nArg int32, f scalar) {
	must(RegisterScalarFunction(name, nArg, f))
}

// MustRegisterDeterministicScalarFunction panics where RegisterDeterministicScalarFunction fails.
func MustRegisterDeterministicScalarFunction(name string, nArg int32, f scalar) {
	must(RegisterDeterministicScalarFunction(name, nArg, f))
}

// MustRegisterCollationUtf8 panics where RegisterCollationUtf8 fails.
func MustRegisterCollationUtf8(name string, compare func(left, right string) int) {
	must(RegisterCollationUtf8(name, compare))
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func argumentsOf(args []value.Value) []driver.Value {
	converted := make([]driver.Value, len(args))
	for i, arg := range args {
		converted[i] = arg.Any()
	}
	return converted
}

func resultOf(result driver.Value, err error) (value.Value, error) {
	if err != nil {
		return value.Null, sqldriver.Verbatim(err)
	}
	if bytes, ok := result.([]byte); ok && bytes == nil {
		result = []byte{}
	}
	return govalue.ToSQL(result, &govalue.TimeFormat{Unit: time.Second})
}
