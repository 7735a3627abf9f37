package redis

import (
	"fmt"
	"strings"
)

// A Refusal is an error that Redis has too. Its text says more than Redis's does, such as which argument is at fault.
// A client of Redis's protocol may match on the text, so it gets Reply instead.
type Refusal struct{ reason, message string }

// The reasons that more than one command gives.
const (
	SyntaxError = "syntax error"
	NotInteger  = "value is not an integer or out of range"
	OutOfRange  = "value is out of range"
)

// The reasons to which Redis adds the command's name.
const (
	WrongArity        = "wrong number of arguments"
	NoInputKey        = "at least 1 input key is needed"
	invalidExpireTime = "invalid expire time"
)

// Refuse returns a Refusal with Redis's words as its reason, and a text of its own.
func Refuse(reason, format string, args ...any) *Refusal {
	return &Refusal{reason, fmt.Sprintf(format, args...)}
}

func (r *Refusal) Error() string { return r.message }

// Reply returns what Redis says after ERR.
func (r *Refusal) Reply(command string) string {
	switch r.reason {
	case WrongArity, NoInputKey:
		return fmt.Sprintf("%s for '%s' command", r.reason, strings.ToLower(command))
	case invalidExpireTime:
		return fmt.Sprintf("%s in '%s' command", r.reason, strings.ToLower(command))
	}
	return r.reason
}
