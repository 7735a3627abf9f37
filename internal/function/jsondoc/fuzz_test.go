package jsondoc_test

import (
	"encoding/binary"
	"encoding/json"
	"strings"
	"testing"

	"github.com/settdb/sett/internal/function/jsondoc"
	"github.com/settdb/sett/internal/value"
)

// FuzzJSONB gives any blob to all that reads JSONB. Nothing may panic, and a well-formed blob
// must be readable, and stay well formed when it is edited.
func FuzzJSONB(f *testing.F) {
	for _, text := range []string{
		`null`, `[true,false,-1,0x1F,1.5e3,.5,5.,inf]`, `{"a":{"b":[1,[2,{}]],"\u0061":"\n"},'c':'\x41"\'',a:null}`,
		`{"a":["` + strings.Repeat("x", 300) + `"]}`,
	} {
		e, err := jsondoc.Parse(text)
		if err != nil {
			f.Fatal(err)
		}
		f.Add([]byte(e), "$.a[0]")
		f.Add([]byte(e), `$."a".b[#-1].c`)
		f.Add([]byte(text), "$[#]")
	}
	for _, blob := range malformed {
		f.Add([]byte(blob), "$.a")
	}
	f.Add([]byte("\xfb\x00\x00\x00\x00\x00\x00\x00\x04\xda\x00\x01\""), "$[0]") // headers wider than they need be
	f.Fuzz(func(t *testing.T, blob []byte, path string) {
		e, isBinary := jsondoc.Binary(value.Blob(string(blob)))
		if !isBinary {
			checkText(t, string(blob))
			return
		}
		sound := e.Fault() == 0
		_, jsonErr := e.JSON()
		_, prettyErr := e.Pretty(" ")
		_, lengthErr := e.ArrayLength()
		patched, patchErr := e.Patch(e)
		for _, err := range []error{jsonErr, prettyErr, lengthErr, patchErr, walk(e, "$")} {
			if sound && err != nil {
				t.Fatalf("a well-formed blob fails: %v", err)
			}
		}
		if sound && patched.Fault() != 0 {
			t.Fatalf("its patch with itself is malformed: %x", patched)
		}
		_ = walk(e, path) // the path may be bad
		for how := jsondoc.Remove; how <= jsondoc.ArrayInsert; how++ {
			edited, err := e.Edit(how, path, "\x137")
			if err == nil && sound && !strings.Contains(path, `\`) && len(path) < 1000 && edited.Fault() != 0 {
				t.Fatalf("edit %d gives malformed %x", how, edited)
			}
		}
	})
}

// checkText checks that any JSON5 becomes well-formed JSONB, and then text that encoding/json takes.
func checkText(t *testing.T, text string) {
	t.Helper()
	e, err := jsondoc.Parse(text)
	if (err != nil) != (jsondoc.TextFault(text) > 0) {
		t.Fatalf("parsing gives %v, but the fault is at %d", err, jsondoc.TextFault(text))
	}
	if err != nil || len(text) > 2000 { // which may be nested to the very limit, where Fault allows one level less
		return
	}
	if v, err := e.JSON(); err != nil || e.Fault() != 0 || !json.Valid([]byte(v.Text())) {
		t.Fatalf("it becomes %x, with a fault at %d, and then %q, %v", e, e.Fault(), v.Text(), err)
	}
}

func walk(e jsondoc.Element, path string) error {
	rows, err := e.Walk(path, true, jsondoc.Element.JSONB)
	for more := err == nil; more; {
		var row []value.Value
		row, err = rows.Next()
		more = row != nil
	}
	return err
}

var malformed = map[string]string{
	"a child longer than its array": "\x2b\x33\x31",
	"a size of 2^64-1":              "\x9b\xf7\xff\xff\xff\xff\xff\xff\xff\xff",
	"a header cut short":            "\x2b\xe7\x00",
	"a reserved kind":               "\x1b\x0d",
	"a label without a value":       "\x2c\x17a",
	"a number as a label":           "\x3c\x131\x00",
	"an empty number":               "\x1b\x03",
	"letters in a number":           "\x23ab",
	"a bare 0x":                     "\x240x",
	"a null with a payload":         "\x2b\x10\x00",
}

func TestMalformedJSONBIsRefused(t *testing.T) {
	const depth = 100_000
	var nested []byte
	for level := depth - 1; level >= 0; level-- {
		nested = binary.BigEndian.AppendUint32(append(nested, 0xeb), uint32(5*level))
	}
	check := func(name, blob string) {
		e, isBinary := jsondoc.Binary(value.Blob(blob))
		if !isBinary {
			t.Fatalf("%s does not look like JSONB", name)
		}
		if _, err := e.JSON(); err == nil || e.Fault() == 0 || walk(e, "$") == nil {
			t.Errorf("%s: as text it gives %v, its fault is at %d, and its walk gives %v", name, err, e.Fault(), walk(e, "$"))
		}
	}
	check("deep nesting", string(nested))
	for name, blob := range malformed {
		check(name, blob)
	}
}
