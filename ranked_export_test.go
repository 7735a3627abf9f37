package sett

// KeysRead lets tests count what a handle's calls read.
func (tx *Tx) KeysRead() int64 { return tx.conn.tx.reader.KeysRead() }
