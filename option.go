package sett

import (
	"errors"
	"log/slog"

	"github.com/settdb/sett/internal/dsn"
	"github.com/settdb/sett/internal/session"
)

// An Option gives Open what a DSN cannot hold.
type Option func(*config)

// WithKey encrypts the database and its backups with AES. The key is 16, 24 or 32
// random bytes, not a password. A database keeps the key that it was made with.
func WithKey(key []byte) Option {
	// Never nil, so that a key that failed to load is refused, not taken for none.
	return func(c *config) { c.parsed.Store.Key = append([]byte{}, key...) }
}

// WithLogger gives logger a warning for each statement that takes longer than the DSN's slow
// option allows, one for each transaction that holds the writers' turn for longer, and the
// errors of background work. Arguments are never logged.
//
// It also warns, at the commit, of a drop that has cascaded into other tables or discarded a change
// feed's events. Such a record has the attributes "dropped", a name, and "rows", a count.
//
// Where a store is shared, its background errors go to the logger of the DB that opened it.
func WithLogger(logger *slog.Logger) Option {
	return func(c *config) { c.parsed.Store.Logger = logger }
}

func init() {
	session.AsShell = func(serves bool) any { return Option(func(c *config) { c.parsed.ForShell(serves) }) }
}

// A config is a data source name with its options applied.
type config struct {
	// parsed is not embedded, because its fields would then be part of the API, through Option.
	parsed  dsn.Config
	refusal error // why an Option cannot be applied
}

func configure(name string, options []Option) (dsn.Config, error) {
	parsed, err := dsn.Parse(name)
	c := config{parsed: parsed}
	for _, option := range options {
		option(&c)
	}
	return c.parsed, errors.Join(err, c.refusal)
}
