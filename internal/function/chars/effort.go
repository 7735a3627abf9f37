package chars

import "fmt"

const (
	// MaxPatternSize bounds the bytes of a pattern.
	MaxPatternSize = 50_000
	// A pattern up to shortPattern bytes takes linear time, whatever the text.
	shortPattern = 64
	// A longer one gets baseSteps, and stepsPerByte for each byte of the text.
	baseSteps, stepsPerByte = 30_000_000, 4
)

var (
	errLongPattern = fmt.Errorf("pattern too complex: the limit is %d bytes", MaxPatternSize)
	errSlowPattern = fmt.Errorf("pattern too complex for this text: the limit is %d steps, and %d for each byte of the text",
		baseSteps, stepsPerByte)
)

// An Effort bounds the matching of a pattern, which cannot be interrupted, and
// at worst takes the product of the lengths of the pattern and the text.
type Effort struct {
	steps   int64
	bounded bool
}

// NewEffort returns the effort that one match may take, or refuses the pattern outright.
func NewEffort(pattern, text string) (Effort, error) {
	if len(pattern) > MaxPatternSize {
		return Effort{}, errLongPattern
	}
	return Effort{baseSteps + stepsPerByte*int64(len(text)), len(pattern) > shortPattern}, nil
}

// Spend counts bytes of the pattern that were read in a failed attempt.
func (e *Effort) Spend(steps int) error {
	if e.steps -= int64(steps); e.steps < 0 && e.bounded {
		return errSlowPattern
	}
	return nil
}
