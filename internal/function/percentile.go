package function

import (
	"fmt"
	"math"
	"slices"

	"github.com/settdb/sett/internal/value"
)

func percentileAggregates() []entry[Aggregate] {
	define := func(args int, initial percentile) entry[Aggregate] {
		return aggregate(initial.name, args, args, func(value.Collation) Accumulator { return new(initial) })
	}
	return []entry[Aggregate]{
		define(1, percentile{name: "median", fraction: 0.5}),
		define(2, percentile{name: "percentile", whole: 100}),
		define(2, percentile{name: "percentile_cont", whole: 1}),
		define(2, percentile{name: "percentile_disc", whole: 1, discrete: true}),
	}
}

// A percentile finds the number that lies a fraction of the way through the sorted numbers.
// Between two of them it interpolates, or if it is discrete takes the lower.
type percentile struct {
	name     string
	whole    float64 // the second argument that stands for all the way
	discrete bool

	fraction    float64
	hasFraction bool
	numbers     []float64
	sorted      int // how many of the numbers are in order, from the first
}

func (p *percentile) Step(args []value.Value) error {
	if len(args) == 2 {
		if err := p.setFraction(args[1]); err != nil {
			return err
		}
	}
	switch v := args[0]; {
	case v.IsNull():
	case v.Kind() != value.KindInt && v.Kind() != value.KindReal:
		return fmt.Errorf("input to %s() is not numeric", p.name)
	case math.IsInf(v.Real(), 0):
		return fmt.Errorf("%s input to %s()", "Inf", p.name)
	default:
		p.numbers = append(p.numbers, v.Real())
	}
	return nil
}

func (p *percentile) setFraction(v value.Value) error {
	const tolerance = 0.001
	v = value.AffinityNumeric.Apply(v)
	switch fraction := v.Real() / p.whole; {
	case v.Kind() != value.KindInt && v.Kind() != value.KindReal || fraction < 0 || fraction > 1:
		return fmt.Errorf("the fraction argument to %s() is not between 0.0 and %.1f", p.name, p.whole)
	case !p.hasFraction:
		p.fraction, p.hasFraction = fraction, true
	case math.Abs(fraction-p.fraction) > tolerance:
		return fmt.Errorf("the fraction argument to %s() is not the same for all input rows", p.name)
	}
	return nil
}

// sort puts the numbers in order. A window adds only a few between two results, and those are merged in.
func (p *percentile) sort() {
	if p.sorted == 0 {
		slices.Sort(p.numbers)
	} else {
		added := slices.Sorted(slices.Values(p.numbers[p.sorted:]))
		for i, number := range slices.Backward(added) {
			at, _ := slices.BinarySearch(p.numbers[:p.sorted], number)
			copy(p.numbers[at+i+1:], p.numbers[at:p.sorted])
			p.numbers[at+i], p.sorted = number, at
		}
	}
	p.sorted = len(p.numbers)
}

func (p *percentile) Inverse(args []value.Value) error {
	if !args[0].IsNull() {
		p.sort()
		if at, found := slices.BinarySearch(p.numbers, args[0].Real()); found {
			p.numbers, p.sorted = slices.Delete(p.numbers, at, at+1), p.sorted-1
		}
	}
	return nil
}

func (p *percentile) Result() (value.Value, error) {
	if len(p.numbers) == 0 {
		return value.Null, nil
	}
	p.sort()
	position := p.fraction * float64(len(p.numbers)-1)
	below, share := math.Modf(position)
	low := p.numbers[int(below)]
	if p.discrete || share == 0 {
		return value.Real(low), nil
	}
	// The conversion keeps the product from being fused with the sum, which would round it differently.
	return value.Real(low + float64((p.numbers[int(below)+1]-low)*share)), nil
}
