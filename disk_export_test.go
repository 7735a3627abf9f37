package sett

// WithFreeSpace puts a test's answer in place of the file system's.
func WithFreeSpace(free func() (int64, error)) Option {
	return func(c *config) { c.store.FreeSpace = free }
}
