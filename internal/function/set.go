package function

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/settdb/sett/internal/value"
)

// A Set holds the functions and collations that a program adds. A nil one is empty.
//
// Several functions may have one name. A call gets the latest that takes its number of arguments.
type Set struct {
	functions  []entry[Added]
	collations map[value.Collation]Comparer
}

// An Added is a program's function. One of its fields is set.
type Added struct {
	Scalar    *Scalar
	Aggregate *Aggregate
}

// Clone returns a set that may be added to.
func (s *Set) Clone() *Set {
	if s == nil {
		return &Set{}
	}
	return &Set{slices.Clone(s.functions), maps.Clone(s.collations)}
}

// Including returns a set that also has those functions and collations of another that s lacks. If there are none, that is s itself.
func (s *Set) Including(other *Set) *Set {
	both := s.Clone()
	had := len(both.functions) + len(both.collations)
	for _, added := range other.functions {
		if !slices.ContainsFunc(both.functions, func(e entry[Added]) bool {
			return e.name == added.name && e.least == added.least && e.most == added.most
		}) {
			both.functions = append(both.functions, added)
		}
	}
	if both.collations == nil {
		both.collations = map[value.Collation]Comparer{}
	}
	for name, compare := range other.collations {
		if both.collations[name] == nil {
			both.collations[name] = compare
		}
	}
	if len(both.functions)+len(both.collations) == had {
		return s
	}
	return both
}

// Add defines a scalar function of least arguments or, if it is variadic, more. f may panic.
func (s *Set) Add(name string, least int, variadic bool, stability Stability, f func(args []value.Value) (value.Value, error)) {
	s.add(name, least, variadic, Added{Scalar: &Scalar{Name: distinctName(name), Stability: stability, InOrder: true, Call: guardScalar(name, f)}})
}

// AddAggregate is Add for an aggregate function, which is also a window function if windowed. The accumulators that
// start returns may keep their arguments, and may panic. They may be Sliders and Finishers.
func (s *Set) AddAggregate(name string, least int, variadic, windowed bool, start func() (Accumulator, error)) {
	guarded := func(value.Collation) Accumulator { return startGuarded(name, start) }
	s.add(name, least, variadic, Added{Aggregate: &Aggregate{Name: distinctName(name), NoWindow: !windowed, New: guarded}})
}

func (s *Set) add(name string, least int, variadic bool, f Added) {
	most := least
	if variadic {
		most = many
	}
	name = value.Lower(name)
	s.functions = slices.DeleteFunc(s.functions, func(e entry[Added]) bool { return e.name == name && e.least == least && e.most == most })
	s.functions = append(s.functions, entry[Added]{name, least, most, &f})
}

// distinctName quotes a name that a built-in function has too. The planner knows some of those by their
// names, and must not read a range of an index for a like() that the program has given another meaning.
func distinctName(name string) string {
	if name = value.Lower(name); slices.Contains(Names(), name) {
		return strconv.Quote(name)
	}
	return name
}

// Find returns the function of a name in lower case, or a zero Added if there is none.
// It fails if there are some, but none takes this number of arguments.
func (s *Set) Find(name string, args int) (_ Added, err error) {
	if s == nil {
		return Added{}, nil
	}
	for _, e := range slices.Backward(s.functions) {
		if e.name != name {
			continue
		}
		if err = e.checkArguments(args); err == nil {
			return *e.function, nil
		}
	}
	return Added{}, err
}

// Names returns the functions' names, sorted.
func (s *Set) Names() (names []string) {
	if s == nil {
		return nil
	}
	for _, e := range s.functions {
		names = append(names, e.name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// A Comparer returns -1, 0 or +1 as text a comes before b, equals it, or comes after it.
type Comparer func(a, b string) (int, error)

// CheckCollation returns an error unless AddCollation can take these arguments.
func CheckCollation(name string, compare func(a, b string) int) error {
	switch {
	case value.CollationNamed(name).IsBuiltIn():
		return errors.New("a built-in collation has that name")
	case compare == nil:
		return errors.New("it is not a Go function")
	}
	return nil
}

// AddCollation defines an order of text, and replaces any of that name.
func (s *Set) AddCollation(name string, compare func(a, b string) int) {
	if s.collations == nil {
		s.collations = map[value.Collation]Comparer{}
	}
	s.collations[value.CollationNamed(name)] = guardComparer(name, compare)
}

// Comparer returns the function of a collation that is not built in, or nil.
func (s *Set) Comparer(c value.Collation) Comparer {
	if s == nil {
		return nil
	}
	return s.collations[c]
}

// CollationNames returns the names of the built-in collations, and then those of the set's, sorted.
func (s *Set) CollationNames() []string {
	var added []string
	if s != nil {
		for c := range s.collations {
			added = append(added, c.String())
		}
	}
	slices.Sort(added)
	return append([]string{value.Binary.String(), value.NoCase.String(), value.RTrim.String()}, added...)
}

// Absent stands in for a function that a stored definition calls, but this program has not added.
func Absent(name, caller string) *Scalar {
	return pure(name, 0, many, func([]value.Value) (value.Value, error) {
		return value.Null, fmt.Errorf("no such function: %s, which %s calls: the program must register it", name, caller)
	}).function
}
