package sett

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/govalue"
	"github.com/settdb/sett/internal/value"
)

// WithAggregate lets SQL call an aggregate function, which is a window function too.
//
// start is a Go function without parameters that returns the state of one group, usually a pointer. That has these
// methods, whose parameters and results are converted as for WithFunction:
//
//	Step(arguments)     adds a row, and may return an error
//	Value() result      gives the result so far, and may also return an error. More steps may follow.
//	Inverse(arguments)  takes back the oldest row. Without it, a window whose start moves begins a new state.
//
// A row is passed over if a parameter that cannot hold NULL would get it. One goroutine at a time uses a state.
func WithAggregate(name string, start any) Option {
	return register("aggregate", name, func(set *function.Set, times *govalue.TimeFormat) error {
		constructor := reflect.ValueOf(start)
		if err := checkFunctionName(name); err != nil {
			return err
		} else if constructor.Kind() != reflect.Func || constructor.IsNil() || constructor.Type().NumIn() != 0 || constructor.Type().NumOut() != 1 {
			return fmt.Errorf("a %T is not a function without parameters that returns a state", start)
		}
		state := constructor.Type().Out(0)
		step, inverse, result := govalue.MethodOf(state, "Step"), govalue.MethodOf(state, "Inverse"), govalue.MethodOf(state, "Value")
		switch {
		case step == nil || result == nil || result.NumIn() > 0:
			return fmt.Errorf("a %s lacks the method Step, or Value without parameters", state)
		case step.NumOut() > 1 || step.NumOut() == 1 && step.Out(0) != govalue.ErrorType:
			return errors.New("its Step returns something other than an error")
		case inverse != nil && inverse != step:
			return errors.New("its Step and Inverse differ in type")
		}
		if err := errors.Join(checkParameters(step), checkResults(result)); err != nil {
			return err
		}
		set.AddAggregate(name, govalue.RequiredParameters(step), step.IsVariadic(), true, func() (function.Accumulator, error) {
			state := constructor.Call(nil)[0]
			accumulator := goAccumulator{goFunction{state.MethodByName("Step"), times}, goFunction{state.MethodByName("Value"), times}}
			if inverse == nil {
				return accumulator, nil
			}
			return goSlider{accumulator, goFunction{state.MethodByName("Inverse"), times}}, nil
		})
		return nil
	})
}

type goAccumulator struct{ step, value goFunction }

func (a goAccumulator) Step(args []value.Value) error {
	_, err := a.step.call(args)
	return err
}

func (a goAccumulator) Result() (value.Value, error) { return a.value.call(nil) }

type goSlider struct {
	goAccumulator
	inverse goFunction
}

func (s goSlider) Inverse(args []value.Value) error {
	_, err := s.inverse.call(args)
	return err
}
