package sqlite

import (
	"database/sql/driver"

	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/sqldriver"
	"github.com/settdb/sett/internal/value"
)

// An AggregateFunction is the state of an aggregate or window function in one group.
type AggregateFunction interface {
	// Step takes in a row.
	Step(ctx *FunctionContext, rowArgs []driver.Value) error
	// WindowInverse takes back the oldest row, as a window's frame moves on.
	WindowInverse(ctx *FunctionContext, rowArgs []driver.Value) error
	// WindowValue returns the result for the rows so far.
	WindowValue(ctx *FunctionContext) (driver.Value, error)
	// Final is called when the state will no longer be used.
	Final(ctx *FunctionContext)
}

// An aggregator is the program's state in the form that the executor asks for.
type aggregator struct{ state AggregateFunction }

func (f *FunctionImpl) startAggregate() (function.Accumulator, error) {
	state, err := f.MakeAggregate(FunctionContext{})
	if err != nil {
		return nil, sqldriver.Verbatim(err)
	}
	return aggregator{state}, nil
}

func (a aggregator) Step(args []value.Value) error {
	return sqldriver.Verbatim(a.state.Step(&FunctionContext{}, argumentsOf(args)))
}

func (a aggregator) Inverse(args []value.Value) error {
	return sqldriver.Verbatim(a.state.WindowInverse(&FunctionContext{}, argumentsOf(args)))
}

func (a aggregator) Result() (value.Value, error) {
	return resultOf(a.state.WindowValue(&FunctionContext{}))
}

func (a aggregator) Finish() { a.state.Final(&FunctionContext{}) }
