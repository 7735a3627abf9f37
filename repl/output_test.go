package repl

import (
	"bufio"
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestScoresHaveTheFewestDigits(t *testing.T) {
	for score, want := range map[float64]string{
		0: "0", 5: "5", -0.1: "-0.1", 21000000: "21000000", 1893456000.25: "1893456000.25",
		1e-4: "0.0001", 9e-5: "9e-05", 1e16: "10000000000000000", 1e17: "1e+17", -1.5e300: "-1.5e+300",
		math.Inf(1): "inf", math.Inf(-1): "-inf",
	} {
		if got := scoreText(score); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestTerminalGetsControlCharactersEscaped(t *testing.T) {
	var screen strings.Builder
	out := output{w: bufio.NewWriter(&screen), terminal: true}
	if err := out.writeLine("\x1b[2J\r\x00\x7f \u009b\u202e \xff é😀\ufffd\"\\\t\n"); err != nil {
		t.Fatal(err)
	}
	want := `\x1b[2J\r\x00\x7f \u009b\u202e \xff ` + "é😀\ufffd\"\\\t\n\n"
	if diff := cmp.Diff(want, screen.String()); diff != "" {
		t.Error(diff)
	}
}
