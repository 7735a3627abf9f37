package value_test

import (
	"errors"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/internal/value/valuetest"
)

func TestOperatorsGiveSQLitesResults(t *testing.T) {
	unary := map[string]func(value.Value) value.Value{"negate": value.Negate, "~": value.BitNot}
	binary := map[string]func(a, b value.Value) value.Value{
		"+": value.Add, "-": value.Subtract, "*": value.Multiply, "/": value.Divide, "%": value.Remainder,
		"&": value.BitAnd, "|": value.BitOr, "<<": value.ShiftLeft, ">>": value.ShiftRight,
	}
	valuetest.Check(t, "testdata/operators.txt", func(name string, in []value.Value) ([]value.Value, error) {
		switch {
		case name == "||":
			v, err := value.Concat(in[0], in[1])
			return []value.Value{v}, err
		case len(in) == 1:
			return []value.Value{unary[name](in[0])}, nil
		}
		return []value.Value{binary[name](in[0], in[1])}, nil
	})
}

func TestConversionsGiveSQLitesResults(t *testing.T) {
	valuetest.Check(t, "testdata/conversions.txt", func(name string, in []value.Value) ([]value.Value, error) {
		switch how, declared, _ := strings.Cut(name, " "); how {
		case "cast":
			return []value.Value{value.Cast(in[0], value.AffinityOf(declared))}, nil
		case "store":
			return []value.Value{value.AffinityOf(declared).Apply(in[0])}, nil
		}
		return []value.Value{value.Bool(in[0].Truth())}, nil
	})
}

func TestComparisonsAndFoldedTextGiveSQLitesOrder(t *testing.T) {
	valuetest.Check(t, "testdata/comparisons.txt", func(name string, in []value.Value) ([]value.Value, error) {
		c := value.CollationNamed(name)
		order := value.Compare(in[0], in[1], c)
		if in[0].Kind() == value.KindText && in[1].Kind() == value.KindText {
			if folded := strings.Compare(c.Fold(in[0].Text()), c.Fold(in[1].Text())); folded != order {
				t.Errorf("%s: %q and %q compare as %d, but folded as %d", c, in[0].Text(), in[1].Text(), order, folded)
			}
		}
		return []value.Value{value.Int(int64(order))}, nil
	})
}

func TestIntegersBecomeRealsExactlyWhenTheyOverflow(t *testing.T) {
	edges := []int64{0, 1, -1, 2, -2, 1 << 31, 1 << 32, -1 << 32, 3037000499, 3037000500, math.MaxInt64, math.MinInt64}
	operators := map[string]struct {
		ours  func(a, b value.Value) value.Value
		exact func(z, x, y *big.Int) *big.Int
	}{"+": {value.Add, (*big.Int).Add}, "-": {value.Subtract, (*big.Int).Sub}, "*": {value.Multiply, (*big.Int).Mul}}
	for name, op := range operators {
		for _, x := range edges {
			for _, y := range edges {
				got, want := op.ours(value.Int(x), value.Int(y)), op.exact(new(big.Int), big.NewInt(x), big.NewInt(y))
				if want.IsInt64() && !got.Equal(value.Int(want.Int64())) || !want.IsInt64() && got.Kind() != value.KindReal {
					t.Errorf("%d %s %d = %s, exactly %s", x, name, y, got.SQL(), want)
				}
			}
		}
	}
}

func TestLiteralOfARealOfAnyMagnitudeReadsBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for exponent := -1074; exponent <= 1024; exponent++ {
		for _, fraction := range []float64{1, -1 - random.Float64(), math.Nextafter(1, 0), math.Copysign(0, -1)} {
			want := value.Real(math.Ldexp(fraction, exponent))
			if got, _ := value.ParseNumber(want.SQL()); !got.Equal(want) {
				t.Fatalf("%b is written %s and read as %b", want.Real(), want.SQL(), got.Real())
			}
		}
	}
}

func TestLiteralsKeepEveryByte(t *testing.T) {
	got := []string{value.Null.SQL(), value.Text("it's").SQL(), value.Text("a\x00").SQL(), value.Text("\xff").SQL(), value.Blob("").SQL()}
	want := []string{"NULL", "'it''s'", "CAST(X'6100' AS TEXT)", "CAST(X'FF' AS TEXT)", "X''"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyAWholeNumeralParses(t *testing.T) {
	for _, text := range []string{"", " 1", "1 ", ".", "-", "1e", "0x1", "1_0", "Inf", "1\x00"} {
		if v, ok := value.ParseNumber(text); ok {
			t.Errorf("%q parsed as %s", text, v.SQL())
		}
	}
}

func TestAffinityFollowsTheFirstRuleThatATypeMeets(t *testing.T) {
	for declared, want := range map[string]value.Affinity{
		"": value.AffinityBlob, "FLOATING POINT": value.AffinityInteger, "VarChar(9)": value.AffinityText,
		"BLOB TEXT": value.AffinityText, "REAL BLOB": value.AffinityBlob, "double": value.AffinityReal,
		"STRING": value.AffinityNumeric,
	} {
		if got := value.AffinityOf(declared); got != want {
			t.Errorf("AffinityOf(%q) = %d, want %d", declared, got, want)
		}
	}
}

func TestComparisonsConvertOnlyWhereSQLiteDoes(t *testing.T) {
	for _, c := range []struct {
		left, right value.Affinity
		in, want    value.Value
	}{
		{value.AffinityText, value.AffinityReal, value.Text("1"), value.Int(1)},
		{value.AffinityInteger, value.AffinityNone, value.Real(1), value.Real(1)},
		{value.AffinityNone, value.AffinityText, value.Int(1), value.Text("1")},
		{value.AffinityText, value.AffinityBlob, value.Int(1), value.Int(1)},
		{value.AffinityNone, value.AffinityNone, value.Text("1"), value.Text("1")},
	} {
		if got := value.ComparisonAffinity(c.left, c.right).ForComparison(c.in); !got.Equal(c.want) {
			t.Errorf("affinities %d and %d turn %s into %s, want %s", c.left, c.right, c.in.SQL(), got.SQL(), c.want.SQL())
		}
	}
}

func TestConcatRefusesTooLongText(t *testing.T) {
	if testing.Short() {
		t.Skip("needs 500 MB")
	}
	half := value.Text(strings.Repeat("x", value.MaxSize/2+1))
	if _, err := value.Concat(half, half); !errors.Is(err, value.ErrTooBig) {
		t.Errorf("got %v", err)
	}
}
