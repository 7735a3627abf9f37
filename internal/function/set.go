package function

import (
	"fmt"
	"maps"
	"slices"

	"github.com/settdb/sett/internal/value"
)

// A Set holds the scalar functions that a program adds. A nil one is empty.
type Set struct{ scalars registry[Scalar] }

// Clone returns a set that may be added to.
func (s *Set) Clone() *Set {
	if s == nil {
		return &Set{}
	}
	return &Set{maps.Clone(s.scalars)}
}

// Add defines a function of least arguments or, if it is variadic, more. It replaces any of that name.
func (s *Set) Add(name string, least int, variadic bool, stability Stability, f func(args []value.Value) (value.Value, error)) {
	most := least
	if variadic {
		most = many
	}
	if s.scalars == nil {
		s.scalars = registry[Scalar]{}
	}
	name = value.Lower(name)
	s.scalars[name] = scalar(name, least, most, stability, func(_ *Env, args []value.Value) (value.Value, error) { return f(args) })
	s.scalars[name].function.InOrder = true
}

// Find is like [FindScalar].
func (s *Set) Find(name string, args int) (*Scalar, error) {
	if s == nil {
		return nil, nil
	}
	return s.scalars.find(name, args)
}

// Names returns the functions' names, sorted.
func (s *Set) Names() []string {
	if s == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(s.scalars))
}

// Absent stands in for a function that a stored definition calls, but this program has not added.
func Absent(name, caller string) *Scalar {
	return pure(name, 0, many, func([]value.Value) (value.Value, error) {
		return value.Null, fmt.Errorf("no such function: %s, which %s calls: the program must register it", name, caller)
	}).function
}
