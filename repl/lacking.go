package repl

import (
	"regexp"
	"strings"

	"github.com/settdb/sett/internal/redis"
)

var (
	firstWord = regexp.MustCompile(`^\w+`)
	// sqlSetting matches how other databases set their options, which has nothing to do with Redis.
	sqlSetting = regexp.MustCompile(`(?i)^set\s+(@|names\s|(session\s+|global\s+|local\s+)?[\w.]+\s*(=|\sto\s))`)
)

// refuseLacking returns an error that says what to use instead, if text starts with a Redis command that Sett lacks.
func refuseLacking(text string) error {
	err := redis.Lacking(strings.ToUpper(firstWord.FindString(text)))
	if err != nil && sqlSetting.MatchString(text) {
		return nil
	}
	return err
}
