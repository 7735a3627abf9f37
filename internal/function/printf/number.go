package printf

import (
	"math"
	"strconv"
	"strings"

	"github.com/settdb/sett/internal/value/decimal"
)

// sign returns what precedes a number. Of the flags + and space, the last one counts.
func (d directive) sign(negative bool) string {
	if negative {
		return "-"
	}
	if i := strings.LastIndexAny(d.flags, "+ "); i >= 0 {
		return d.flags[i : i+1]
	}
	return ""
}

func (p *printer) integer(d directive, n int64) {
	var sign, radix, digits string
	switch d.verb {
	case 'u':
		digits = strconv.FormatUint(uint64(n), 10)
	case 'o':
		radix, digits = "0", strconv.FormatUint(uint64(n), 8)
	case 'x':
		radix, digits = "0x", strconv.FormatUint(uint64(n), 16)
	case 'X':
		radix, digits = "0X", strings.ToUpper(strconv.FormatUint(uint64(n), 16))
	case 'p':
		radix, digits = "0x", strings.ToUpper(strconv.FormatUint(uint64(n), 16))
	default:
		sign, digits = d.sign(n < 0), strings.TrimPrefix(strconv.FormatInt(n, 10), "-")
	}
	if d.verb == 'r' {
		digits += ordinalSuffix(n)
	}
	if d.has('0') {
		d.precision = max(d.precision, d.width-len(sign))
	}
	grouped := d.has(',') && radix == "" && d.verb != 'r'
	if !d.has('#') || n == 0 {
		radix = ""
	}
	spell := func() string {
		padded := zeros(d.precision-len(digits)) + digits
		if grouped {
			return groupThousands(padded)
		}
		return padded
	}
	size := int64(max(d.precision, len(digits)))
	if grouped {
		size += (size - 1) / 3
	}
	if !p.out.Reserve(size) {
		return
	}
	p.pad(d, len(radix)+len(sign)+int(size), func() {
		if p.out.Add(radix, sign); d.precision <= len(digits) {
			p.out.Add(spell())
		} else {
			p.out.AddLater(size, func(out *strings.Builder) { out.WriteString(spell()) })
		}
	})
}

func zeros(n int) string { return strings.Repeat("0", max(n, 0)) }

func ordinalSuffix(n int64) string {
	n = max(n%100, -(n % 100))
	if n/10 == 1 || n%10 > 3 {
		return "th"
	}
	return [...]string{"th", "st", "nd", "rd"}[n%10]
}

func groupThousands(digits string) string {
	var b strings.Builder
	for i := range len(digits) {
		if i > 0 && (len(digits)-i)%3 == 0 {
			b.WriteByte(',')
		}
		b.WriteByte(digits[i])
	}
	return b.String()
}

func (p *printer) real(d directive, f float64) {
	const defaultPrecision, greatestPrecision = 6, 100_000_000
	sign := d.sign(f < 0)
	if math.IsInf(f, 0) && !d.has('0') {
		p.text(d, sign+"Inf")
		return
	}
	if d.precision = min(d.precision, greatestPrecision); d.precision < 0 {
		d.precision = defaultPrecision
	}
	n := d.round(f)
	if d.verb == 'f' && d.has('#') && d.sign(false) == "" && n.Point <= -d.precision {
		sign = "" // rather than -0.00
	}
	digits := d.spell(n)
	if !d.has('0') || d.left {
		p.text(d, sign+digits)
		return
	}
	p.out.Add(sign)
	p.out.Repeat("0", d.width-len(sign)-len(digits))
	p.out.Add(digits)
}

// round returns the digits of f that the verb shows.
func (d directive) round(f float64) decimal.Number {
	limit := 16
	if d.has('!') {
		limit = 20
	}
	switch {
	case math.IsInf(f, 0):
		return decimal.Number{Digits: "9", Point: 1000}
	case d.verb == 'f':
		return decimal.Fixed(f, d.precision, limit)
	case d.verb == 'e' || d.verb == 'E':
		return decimal.Significant(f, d.precision+1, limit)
	}
	return decimal.Significant(f, max(d.precision, 1), limit)
}

// spell lays out digits with a point, and an exponent if the verb calls for one.
func (d directive) spell(n decimal.Number) string {
	places, scientific, trim := d.precision, d.verb != 'f', d.has('!')
	if d.verb == 'g' || d.verb == 'G' {
		significant := max(d.precision, 1)
		places, scientific, trim = significant-1, n.Point < -3 || n.Point > significant, !d.has('#')
		if !scientific {
			places = significant - n.Point
		}
	}
	exponent := ""
	if scientific {
		exponent, n.Point = "e"+decimal.Exponent(n.Point-1), 1
		if d.verb == 'E' || d.verb == 'G' {
			exponent = strings.ToUpper(exponent)
		}
	}
	whole, fraction := n.Split()
	if d.has(',') {
		whole = groupThousands(whole)
	}
	fraction = fraction[:min(places, len(fraction))]
	if !trim {
		fraction += zeros(places - len(fraction))
	} else if fraction = strings.TrimRight(fraction, "0"); fraction == "" && d.has('!') {
		fraction = "0"
	}
	if fraction != "" || !trim && (d.has('#') || d.has('!')) {
		whole += "."
	}
	return whole + fraction + exponent
}
