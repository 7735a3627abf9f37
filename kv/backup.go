package kv

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"github.com/settdb/sett/kv/lsm"
)

// Backup writes every key and value that from holds, encrypted unless key is nil.
func Backup(ctx context.Context, from Reader, key []byte, to io.Writer) error {
	frames, err := newFrameWriter(to, key)
	if err != nil {
		return err
	}
	cursor := from.Direct().Scan(Range{Start: []byte{MinKeyByte}, End: bytes.Repeat([]byte{0xff}, MaxKeySize+1)}, false)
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

// Restore makes a store of a backup. It builds it beside opts.Dir, and moves it
// there only when the whole backup has been read and accept has returned nil.
func Restore(ctx context.Context, opts Options, backup io.Reader, accept func(Store) error) error {
	if opts.Dir == "" {
		return errors.New("a backup is restored to a folder, not to memory")
	}
	target, err := filepath.Abs(opts.Dir)
	if err != nil {
		return err
	}
	if linked, err := filepath.EvalSymlinks(target); err == nil {
		target = linked
	}
	if files, err := os.ReadDir(target); len(files) > 0 || isWorkingFolder(target) || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: %s is in the way, and a restore overwrites nothing", fs.ErrExist, opts.Dir)
	}
	frames, err := newFrameReader(backup, opts.Key)
	if err != nil {
		return err
	}
	parent := filepath.Dir(target)
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return err
	}
	if opts.Dir, err = os.MkdirTemp(parent, "."+filepath.Base(target)+".restoring-"); err != nil {
		return err
	}
	defer os.RemoveAll(opts.Dir)
	opts.NoSync = true // closing syncs
	s, err := open(opts)
	if err != nil {
		return err
	}
	defer s.Close() // if the caller's reader panics
	if err = putPairs(ctx, s, frames); err == nil {
		err = accept(s)
	}
	if err := errors.Join(err, s.Close()); err != nil {
		return err
	}
	return moveFolder(opts.Dir, target)
}

func isWorkingFolder(dir string) bool {
	working, _ := os.Stat(".")
	info, _ := os.Stat(dir)
	return os.SameFile(working, info)
}

func putPairs(ctx context.Context, s Store, frames io.Reader) error {
	in := bufio.NewReader(frames)
	for {
		tx, err := s.Begin(ctx)
		if err != nil {
			return err
		}
		var key, value bytes.Buffer
		for size := 0; err == nil && size < loadBatch; {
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

// readPair returns io.EOF only between pairs. The buffers grow with the bytes that
// arrive, not with the lengths that the backup claims.
func readPair(in *bufio.Reader, key, value *bytes.Buffer) error {
	if _, err := in.Peek(1); err != nil {
		return err
	}
	if err := readPart(in, key, MaxKeySize); err != nil {
		return err
	}
	if checkFirstByte(key.Bytes()) != nil {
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

// moveFolder replaces nothing but an empty folder.
func moveFolder(from, to string) error {
	if info, err := os.Lstat(to); err == nil && info.IsDir() {
		if err := os.Remove(to); err != nil {
			return err
		}
	}
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return lsm.SyncFolder(filepath.Dir(to))
}
