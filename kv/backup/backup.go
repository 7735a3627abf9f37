// Package backup is the format of a backup: every key and value of one state of a store, in key
// order, each after its length as a varint. That stream is cut into frames with checksums, so
// that a backup which is changed or cut short is refused. It depends on no implementation of the store.
//
// This package is the engine's inside and may change.
package backup

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"

	"github.com/settdb/sett/kv"
)

// commitSize is about how many bytes of a backup go into one transaction.
const commitSize = 256 << 10

// Write writes every key and value that from holds, encrypted unless key is nil.
func Write(ctx context.Context, from kv.Reader, key []byte, to io.Writer) error {
	frames, err := newFrameWriter(to, key, nil)
	if err != nil {
		return err
	}
	return writePairs(ctx, from, frames)
}

func writePairs(ctx context.Context, from kv.Reader, frames *frameWriter) error {
	cursor := from.Direct().Scan(kv.Range{Start: []byte{kv.MinKeyByte}, End: bytes.Repeat([]byte{0xff}, kv.MaxKeySize+1)}, false)
	defer cursor.Close()
	var length []byte
	for cursor.Next() {
		value, err := cursor.Value()
		if err != nil {
			return err
		}
		for _, part := range [][]byte{cursor.Key(), value} {
			length = binary.AppendUvarint(length[:0], uint64(len(part)))
			if err := errors.Join(ctx.Err(), frames.write(length), frames.write(part)); err != nil {
				return err
			}
		}
	}
	if err := cursor.Err(); err != nil {
		return err
	}
	return frames.end()
}

// A Reader reads one backup.
type Reader struct{ frames *frameReader }

// NewReader reads a backup's header. The key may be nil if the backup is not encrypted.
func NewReader(from io.Reader, key []byte) (Reader, error) {
	frames, err := newFrameReader(from, key)
	return Reader{frames}, err
}

// CopyTo puts the backup's keys in a store, in many transactions. After an error the store holds a part of them.
func (r Reader) CopyTo(ctx context.Context, s kv.Store) error {
	in := bufio.NewReader(r.frames)
	for {
		tx, err := s.Begin(ctx)
		if err != nil {
			return err
		}
		var key, value bytes.Buffer
		for size := 0; err == nil && size < commitSize; {
			if err = readPair(in, &key, &value); err == nil {
				size += key.Len() + value.Len()
				err = tx.Put(key.Bytes(), value.Bytes())
			}
		}
		if errors.Is(err, io.EOF) {
			return tx.Commit()
		}
		if err != nil {
			return errors.Join(err, tx.Rollback())
		}
		if err := tx.Commit(); err != nil {
			return err
		}
	}
}

// Check reads the backup to its end, and keeps nothing.
func (r Reader) Check() error {
	in := bufio.NewReader(r.frames)
	var key, value bytes.Buffer
	for {
		if err := readPair(in, &key, &value); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// readPair returns io.EOF only between pairs. The buffers grow with the bytes that
// arrive, not with the lengths that the backup claims.
func readPair(in *bufio.Reader, key, value *bytes.Buffer) error {
	if _, err := in.Peek(1); err != nil {
		return err
	}
	if err := readPart(in, key, kv.MaxKeySize); err != nil {
		return err
	}
	if kv.CheckFirstByte(key.Bytes()) != nil {
		return damagedBackup("a key is malformed")
	}
	return readPart(in, value, math.MaxInt64)
}

func readPart(in *bufio.Reader, part *bytes.Buffer, limit uint64) error {
	start, err := in.Peek(binary.MaxVarintLen64)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	length, n := binary.Uvarint(start)
	if n <= 0 || length > limit {
		return damagedBackup("a row's length is malformed")
	}
	_, _ = in.Discard(n) // they are buffered
	part.Reset()
	if _, err = io.CopyN(part, in, int64(length)); errors.Is(err, io.EOF) {
		return damagedBackup("it ends inside a row")
	}
	return err
}
