package executor

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"
)

// labels gives texts byte strings that sort as a function sorts the texts, one text at a time, without ever
// changing a label that it has given. Texts that compare equal share a label.
//
// It keeps the texts in order, and gives a new one a label between those of its neighbours. A label is a fraction
// whose digits are 64-bit numbers, so there is always room: between 0.5 and 0.6 comes 0.55. Taking the middle every
// time would lengthen the labels by a bit for each text of a sorted input. So a label lies only a short
// step from its newer neighbour, which leaves room for two thousand million more in that direction.
type labels struct {
	blocks [][]labelled // none is empty, and each is short enough to insert into
	count  int
}

type labelled struct {
	text, label string
	number      int // in the order of arrival, from 1
}

const (
	longestLabelBlock = 256
	labelDigitSize    = 8
	labelStep         = 1 << 32
)

func (l *labels) of(text string, compare func(a, b string) int) (label string, isNew bool) {
	if l.count == 0 {
		l.blocks = [][]labelled{nil}
	}
	// The text belongs in the first block that does not end before it, or else in the last.
	b, _ := slices.BinarySearchFunc(l.blocks[:len(l.blocks)-1], text, func(block []labelled, text string) int {
		return compare(block[len(block)-1].text, text)
	})
	block := l.blocks[b]
	at, found := slices.BinarySearchFunc(block, text, func(known labelled, text string) int { return compare(known.text, text) })
	if found {
		return block[at].label, false
	}
	var below, above labelled
	if at > 0 {
		below = block[at-1]
	} else if b > 0 {
		below = l.blocks[b-1][len(l.blocks[b-1])-1]
	}
	if at < len(block) {
		above = block[at]
	} else if b+1 < len(l.blocks) { // only a function that contradicts itself leads here
		above = l.blocks[b+1][0]
	}
	l.count++
	label = labelBetween(below.label, above.label, below.number > above.number)
	block = slices.Insert(block, at, labelled{strings.Clone(text), label, l.count})
	if l.blocks[b] = block; len(block) > longestLabelBlock {
		half := len(block) / 2
		l.blocks = slices.Replace(l.blocks, b, b+1, slices.Clone(block[:half]), slices.Clone(block[half:]))
	}
	return label, true
}

// labelBetween takes an empty label for no bound. Its result never ends in a zero digit, below which nothing would fit.
func labelBetween(below, above string, nearBelow bool) string {
	var label []byte
	for {
		isFree := below == "" && above == ""
		var low, high uint64
		low, below = cutDigit(below, 0)
		high, above = cutDigit(above, math.MaxUint64)
		half := (high - low) / 2
		switch {
		case isFree:
			return string(binary.BigEndian.AppendUint64(label, half))
		case half > 0 && nearBelow:
			return string(binary.BigEndian.AppendUint64(label, low+min(half, labelStep)))
		case half > 0:
			return string(binary.BigEndian.AppendUint64(label, high-min(half, labelStep)))
		case low < high: // whatever follows the lower digit is less than above
			above = ""
		}
		label = binary.BigEndian.AppendUint64(label, low)
	}
}

func cutDigit(label string, ifNone uint64) (digit uint64, rest string) {
	if label == "" {
		return ifNone, ""
	}
	return binary.BigEndian.Uint64([]byte(label[:labelDigitSize])), label[labelDigitSize:]
}
