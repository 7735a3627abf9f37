package sett

// An Option gives Open what a DSN cannot hold.
type Option func(*config)

// WithKey encrypts the database and its backups with AES. The key is 16, 24 or 32
// random bytes, not a password. A database keeps the key that it was made with.
func WithKey(key []byte) Option {
	// Never nil, so that a key that failed to load is refused, not taken for none.
	return func(c *config) { c.store.Key = append([]byte{}, key...) }
}
