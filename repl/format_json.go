package repl

import (
	"encoding/json"
	"math"
	"strings"

	"golang.org/x/text/encoding/charmap"
)

// A jsonPrinter prints an array of objects, one on a line.
type jsonPrinter struct {
	result
	keys []string
	held string // the latest line, until it is known whether a comma or a bracket ends it
}

func newJSONPrinter(r result) *jsonPrinter {
	p := &jsonPrinter{result: r}
	for _, name := range r.columns {
		p.keys = append(p.keys, jsonString(name)+":")
	}
	return p
}

func (p *jsonPrinter) row(values []any) error {
	start := "[{"
	if p.held != "" {
		if err := p.out.writeLine(p.held + ","); err != nil {
			return err
		}
		start = "{"
	}
	members := make([]string, len(values))
	for i, v := range values {
		members[i] = p.keys[i] + p.value(v)
	}
	p.held = start + strings.Join(members, ",") + "}"
	return nil
}

// end leaves the array of a failed statement open, so that no reader takes it for the whole.
func (p *jsonPrinter) end(complete bool) error {
	switch {
	case complete && p.held == "":
		return p.out.writeLine("[]")
	case complete:
		return p.out.writeLine(p.held + "]")
	case p.held != "":
		return p.out.writeLine(p.held)
	}
	return nil
}

func (p *jsonPrinter) value(v any) string {
	switch v := v.(type) {
	case nil:
		return "null"
	case float64:
		text := scoreText(v)
		if math.IsInf(v, 0) {
			return strings.Replace(text, "inf", "1e999", 1)
		}
		if !p.scores && !strings.ContainsAny(text, ".e") {
			text += ".0"
		}
		return text
	case string:
		return jsonString(v)
	case []byte:
		characters, _ := charmap.ISO8859_1.NewDecoder().Bytes(v) // every byte has a character
		return jsonString(string(characters))
	}
	return p.text(v)
}

func jsonString(text string) string {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // any string can be encoded
	return strings.TrimSuffix(b.String(), "\n")
}
