package redisclient

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

// An Address says how to reach one database of a Redis server.
type Address struct {
	hostPort       string
	database       int
	secure         bool
	user, password string
}

var (
	scheme = regexp.MustCompile(`(?i)^rediss?:/`)
	// A password ends at the last @, so that one with a / or a # in it is never taken for a host, and shown.
	wholeURL = regexp.MustCompile(`(?is)^redis(s?)://(?:(.*)@)?(\[[0-9a-z:.%]+\]|[0-9a-z._-]+)(?::([0-9]+))?(?:/([0-9]*))?$`)
	secrets  = regexp.MustCompile(`(?i)(rediss?:/*)[^\n]*@|([?&]password=)\S*`)
)

// IsURL reports whether text is meant as a Redis URL.
func IsURL(text string) bool { return scheme.MatchString(text) }

// HidePasswords returns text with stars in place of the user and the password of a Redis URL, even of one that is malformed.
func HidePasswords(text string) string {
	return secrets.ReplaceAllStringFunc(text, func(found string) string {
		if parts := secrets.FindStringSubmatch(found); parts[1] != "" {
			return parts[1] + "***@"
		}
		return found[:len("?password=")] + "***"
	})
}

// HideQuotedPasswords is HidePasswords for just those parts of a message that repeat what was typed.
func HideQuotedPasswords(message, typed string) string {
	for _, secret := range secrets.FindAllString(typed, -1) {
		hidden, quoted := HidePasswords(secret), strconv.Quote(secret)
		message = strings.NewReplacer(secret, hidden, quoted[1:len(quoted)-1], hidden).Replace(message)
	}
	return message
}

// ParseURL reads redis://[[USER:]PASSWORD@]HOST[:PORT][/DB], or rediss://... for TLS. Its errors quote nothing of the text.
func ParseURL(text string) (a Address, err error) {
	parts := wholeURL.FindStringSubmatch(text)
	if parts == nil {
		return a, errors.New("a Redis URL is redis://[[USER:]PASSWORD@]HOST[:PORT][/DB]")
	}
	secure, login, host, port, database := parts[1], parts[2], parts[3], cmp.Or(parts[4], "6379"), cmp.Or(parts[5], "0")
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return a, errors.New("the port of a Redis URL is from 1 to 65535")
	}
	if a.database, err = strconv.Atoi(database); err != nil {
		return a, errors.New("the database number of the Redis URL is too large")
	}
	a.hostPort, a.secure = net.JoinHostPort(strings.Trim(host, "[]"), port), secure != ""
	user, password, hasUser := strings.Cut(login, ":")
	if !hasUser { // as redis-cli reads it
		user, password = "", user
	}
	if a.user, err = url.PathUnescape(user); err == nil {
		a.password, err = url.PathUnescape(password)
	}
	if err != nil {
		return a, errors.New("a % in the user or the password of a Redis URL is written %25")
	}
	return a, nil
}

// String leaves out the user and the password.
func (a Address) String() string {
	start := "redis://"
	if a.secure {
		start = "rediss://"
	}
	return start + a.hostPort + "/" + strconv.Itoa(a.database)
}
