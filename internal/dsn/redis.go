package dsn

import (
	"bytes"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Redis says where a database serves Redis's protocol. If Address is empty, it does not.
type Redis struct {
	// Network is "unix" or "tcp".
	Network, Address string
	// Password is nil if clients need none.
	Password *Password
}

// A Password holds only a digest, so nothing that prints a Config can show the password itself.
type Password struct{ digest [sha256.Size]byte }

// Matches takes a time that says nothing of the password, not even of its length.
func (p *Password) Matches(attempt string) bool {
	digest := sha256.Sum256([]byte(attempt))
	return subtle.ConstantTimeCompare(digest[:], p.digest[:]) == 1
}

// longestPassword leaves room in the small request that a client may send before it has authenticated.
const longestPassword = 4096

func (r *Redis) setAddress(text string) (err error) {
	if path, isUnix := strings.CutPrefix(text, "unix:"); isUnix && path != "" {
		r.Network = "unix"
		r.Address, err = filepath.Abs(path) // the process may change its working folder before it takes over
		return err
	}
	// The text is not repeated in an error, since a Redis URL would have a password in it.
	colon := strings.LastIndexByte(text, ':')
	if _, err := strconv.ParseUint(text[colon+1:], 10, 16); err != nil || colon < 1 || strings.ContainsAny(text, "/@") {
		return errors.New("it takes unix:PATH or HOST:PORT, such as 127.0.0.1:6379")
	}
	r.Network, r.Address = "tcp", text
	return nil
}

func (r *Redis) readPassword(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return withoutPath(err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, 2*longestPassword))
	if err != nil {
		return withoutPath(err)
	}
	text = bytes.TrimRight(bytes.TrimPrefix(text, []byte("\ufeff")), "\r\n")
	if len(text) == 0 || len(text) > longestPassword || bytes.ContainsAny(text, "\r\n") {
		return fmt.Errorf("%s must hold a password on one line, of at most %d bytes", path, longestPassword)
	}
	r.Password = &Password{sha256.Sum256(text)}
	return nil
}

// withoutPath is for someone who has given the password itself in place of its file.
func withoutPath(err error) error {
	if failed, ok := errors.AsType[*os.PathError](err); ok {
		err = failed.Err
	}
	return fmt.Errorf("cannot read the file: %w", err)
}

func (r *Redis) check() error {
	switch {
	case r.Network == "tcp" && r.Password == nil:
		return errors.New("DSN option redis: a TCP address needs redis_password_file, even on loopback")
	case r.Network == "" && r.Password != nil:
		return errors.New("DSN option redis_password_file has no use without the option redis")
	}
	return nil
}
