// Package sqltext helps to print syntax trees and plans as text.
//
// This package is internal and may change.
package sqltext

import (
	"fmt"
	"strings"
)

// Join prints items with a separator between them.
func Join[T fmt.Stringer](items []T, separator string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = item.String()
	}
	return strings.Join(texts, separator)
}

// When returns text if the condition holds, and otherwise nothing.
func When(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
