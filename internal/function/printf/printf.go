// Package printf is SQL's format function, whose verbs and rounding are SQLite's
// rather than C's or Go's.
//
//	format('%,d %s', 1234567, 'rows') -- 1,234,567 rows
//
// This package is internal to Sett and may change.
package printf

import (
	"math"
	"strings"
	"unicode/utf8"

	"github.com/settdb/sett/internal/function/chars"
	"github.com/settdb/sett/internal/value"
)

// Format fills the directives of format with args. A missing argument is NULL, and
// an unknown verb ends the output.
func Format(format string, args ...value.Value) (value.Value, error) {
	p := printer{args: args}
	for rest, more := chars.BeforeZero(format), true; more && !p.out.Failed(); {
		var literal string
		literal, rest, more = strings.Cut(rest, "%")
		p.out.Add(literal)
		if more && rest == "" {
			p.out.Add("%")
		}
		var d directive
		d, rest = p.parse(rest)
		more = p.print(d)
	}
	return p.out.Result(value.Text)
}

type printer struct {
	out  chars.Builder
	args []value.Value
}

// A directive is what follows a percent sign.
type directive struct {
	flags     string
	left      bool
	width     int
	precision int // negative if absent
	verb      byte
}

func (d directive) has(flag byte) bool { return strings.IndexByte(d.flags, flag) >= 0 }

func (p *printer) next() value.Value {
	if len(p.args) == 0 {
		return value.Null
	}
	v := p.args[0]
	p.args = p.args[1:]
	return v
}

func (p *printer) parse(s string) (d directive, rest string) {
	rest = strings.TrimLeft(s, "-+ #!0,")
	d = directive{flags: s[:len(s)-len(rest)], precision: -1}
	width, rest := p.count(rest)
	d.left = d.has('-') || width < 0
	d.width = int(max(width, -width, 0))
	if after, ok := strings.CutPrefix(rest, "."); ok {
		var precision int32
		precision, rest = p.count(after)
		d.precision = int(max(precision, -precision))
	}
	if rest = strings.TrimPrefix(strings.TrimPrefix(rest, "l"), "l"); rest != "" {
		d.verb, rest = rest[0], rest[1:]
	}
	return d, rest
}

// count reads a width or a precision. Large ones wrap around, as in SQLite.
func (p *printer) count(s string) (n int32, rest string) {
	if rest, ok := strings.CutPrefix(s, "*"); ok {
		return int32(p.next().Int()), rest
	}
	digits, rest := chars.CutDigits(s)
	for _, digit := range digits {
		n = n*10 + digit - '0'
	}
	return n & math.MaxInt32, rest
}

// print reports whether it knows the verb.
func (p *printer) print(d directive) bool {
	switch d.verb {
	case 'd', 'i', 'u', 'r', 'x', 'X', 'p', 'o':
		p.integer(d, p.next().Int())
	case 'f', 'e', 'E', 'g', 'G':
		p.real(d, p.next().Real())
	case 's', 'z':
		p.text(d, d.clip(p.next().Text()))
	case 'q', 'Q', 'w':
		p.quoted(d, p.next())
	case 'j', 'J':
		p.json(d, p.next())
	case 'c':
		p.character(d, p.next().Text())
	case '%':
		p.text(d, "%")
	case 'n':
	default:
		return false
	}
	return true
}

// pad surrounds what write adds, which is length columns wide, with spaces.
func (p *printer) pad(d directive, length int, write func()) {
	if !p.out.Reserve(int64(d.width)) {
		return
	}
	if d.left {
		write()
	}
	p.out.Repeat(" ", d.width-length)
	if !d.left {
		write()
	}
}

// text pads s to a width in bytes, or with the ! flag in characters.
func (p *printer) text(d directive, s string) {
	length := len(s)
	if d.has('!') {
		for i := range len(s) {
			if !utf8.RuneStart(s[i]) {
				length--
			}
		}
	}
	p.pad(d, length, func() { p.out.Add(s) })
}

// built pads what a builder holds.
func (p *printer) built(d directive, b *chars.Builder) {
	v, err := b.Result(value.Text)
	if err != nil {
		p.out.Fail(err)
	}
	p.text(d, v.Text())
}

// clip cuts s to a precision in bytes, or with the ! flag in characters.
func (d directive) clip(s string) string {
	s = chars.BeforeZero(s)
	if d.precision < 0 || d.precision >= len(s) {
		return s
	}
	if !d.has('!') {
		return s[:d.precision]
	}
	rest := s
	for range d.precision {
		_, rest = chars.Cut(rest)
	}
	return s[:len(s)-len(rest)]
}

func (p *printer) character(d directive, s string) {
	first, _ := chars.Cut(s[:min(len(s), utf8.UTFMax)])
	if first == "" {
		first = "\x00"
	}
	copies := max(d.precision, 1)
	p.pad(d, copies, func() { p.out.Repeat(first, copies) })
}

// quoted doubles the quotes in v. With the # flag, it also writes control
// characters as unistr() reads them.
func (p *printer) quoted(d directive, v value.Value) {
	s, quote, opening, closing := v.Text(), "'", "", ""
	switch {
	case v.IsNull() && d.verb == 'Q':
		s = "NULL"
	case v.IsNull():
		s = "(NULL)"
	case d.verb == 'Q':
		opening, closing = "'", "'"
	case d.verb == 'w':
		quote = `"`
	}
	s = d.clip(s)
	var b chars.Builder
	hasControl := strings.ContainsFunc(s, func(r rune) bool { return r < ' ' })
	if !d.has('#') || d.verb == 'w' || d.verb == 'Q' && !hasControl {
		b.Add(opening)
		b.AddReplaced(s, quote, quote+quote)
		b.Add(closing)
		p.built(d, &b)
		return
	}
	if d.verb == 'Q' {
		opening, closing = "unistr('", "')"
	}
	b.Add(opening)
	b.AddEscaped(s, chars.Unistr)
	b.Add(closing)
	p.built(d, &b)
}

func (p *printer) json(d directive, v value.Value) {
	var b chars.Builder
	switch {
	case d.verb == 'j':
		b.AddEscaped(d.clip(v.Text()), chars.JSON)
	case v.IsNull():
		b.Add("null")
	default:
		b.Add(`"`)
		b.AddEscaped(d.clip(v.Text()), chars.JSON)
		b.Add(`"`)
	}
	p.built(d, &b)
}
