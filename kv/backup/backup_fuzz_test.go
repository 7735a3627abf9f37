package backup

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
)

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// A recorder is a store that only notes what is put in it.
type recorder struct {
	kv.Store
	pairs []kv.Pair
}

type recordingTx struct {
	kv.Tx
	of *recorder
}

func (r *recorder) Begin(context.Context) (kv.Tx, error) { return recordingTx{of: r}, nil }

func (tx recordingTx) Put(key, value []byte) error {
	tx.of.pairs = append(tx.of.pairs, kv.Pair{Key: bytes.Clone(key), Value: bytes.Clone(value)})
	return nil
}

func (recordingTx) Commit() error   { return nil }
func (recordingTx) Rollback() error { return nil }

func pairsOf(ctx context.Context, backup, key []byte) ([]kv.Pair, error) {
	reader, err := NewReader(bytes.NewReader(backup), key)
	if err != nil {
		return nil, err
	}
	r := new(recorder)
	err = reader.CopyTo(ctx, r)
	return r.pairs, err
}

// framed gives any content the right checksums, in frames of any size.
func framed(tb testing.TB, content, key []byte, frameSize int) []byte {
	var backup bytes.Buffer
	frames, err := newFrameWriter(&backup, key, nil)
	check(tb, err)
	for part := range slices.Chunk(content, frameSize) {
		check(tb, errors.Join(frames.write(part), frames.flush()))
	}
	check(tb, frames.end())
	return backup.Bytes()
}

// withChecksums mends the checksum of each whole frame, so that malformed headers and ciphertext are reached.
func withChecksums(backup []byte) []byte {
	backup = bytes.Clone(backup)
	var f frames
	for rest := backup[min(len(backup), len(backupMagic)):]; len(rest) >= 8; {
		end := 4 + uint64(binary.BigEndian.Uint32(rest))
		if end+4 > uint64(len(rest)) {
			break
		}
		f.add(rest[:end])
		binary.BigEndian.PutUint32(rest[end:], f.sum)
		rest = rest[end+4:]
	}
	return backup
}

// modelPairs reads a backup's content as docs/storage.md describes it.
func modelPairs(content []byte) (pairs []kv.Pair, ok bool) {
	for len(content) > 0 {
		var parts [2][]byte
		for i := range parts {
			length, n := binary.Uvarint(content)
			if n <= 0 || length > uint64(len(content)-n) {
				return nil, false
			}
			parts[i], content = content[n:][:length], content[n:][length:]
		}
		if key := parts[0]; len(key) == 0 || len(key) > kv.MaxKeySize || key[0] < kv.MinKeyByte {
			return nil, false
		}
		pairs = append(pairs, kv.Pair{Key: parts[0], Value: parts[1]})
	}
	return pairs, true
}

func checkBackupRefusal(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, sqlerr.ErrCorrupt) && !errors.Is(err, sqlerr.ErrKey) &&
		!strings.Contains(err.Error(), "not a backup") && !strings.Contains(err.Error(), "needs a newer Sett") {
		t.Fatalf("unexpected kind of error: %v", err)
	}
}

// FuzzBackup takes any bytes as a backup, with their own checksums and with mended ones, and
// as a sound backup's content. That must give the model's pairs, and nothing once it is changed or cut.
func FuzzBackup(f *testing.F) {
	secret := bytes.Repeat([]byte{7}, 16)
	for i, content := range []string{
		"", "\x01a\x00", "\x02ab\x03xyz\x01\xff\x01\x00", "\x01a", "\x01a\x05x",
		"\x01a\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", // a value of 2^64-1 bytes
		"\x01a\xff\xff\xff\xff\xff\xff\xff\xff\xff\x7f", // a length past 64 bits
		"\x00\x00", // an empty key
		"\x01\x01\x08\x00\x00\x00\x00\x00\x00\x00\x01", // the store's own undo record
		"\x81\x80\x02a", // a key past the limit
	} {
		f.Add([]byte(content), i%2 == 0, uint8(i), uint16(7*i))
	}
	f.Add(framed(f, []byte("\x01a\x01b"), nil, 3), false, uint8(0), uint16(0))
	f.Add(framed(f, []byte("\x01a\x01b"), secret, 3), true, uint8(0), uint16(0))

	f.Fuzz(func(t *testing.T, data []byte, encrypted bool, frameSize uint8, damageAt uint16) {
		var key []byte
		if encrypted {
			key = secret
		}
		for _, backup := range [][]byte{data, withChecksums(data)} {
			if _, err := pairsOf(t.Context(), backup, key); err != nil {
				checkBackupRefusal(t, err)
			}
		}

		backup := framed(t, data, key, int(frameSize)+1)
		got, err := pairsOf(t.Context(), backup, key)
		want, ok := modelPairs(data)
		if !ok {
			if !errors.Is(err, sqlerr.ErrCorrupt) {
				t.Fatalf("malformed content: got error %v", err)
			}
			return
		}
		check(t, err)
		if !slices.EqualFunc(want, got, func(a, b kv.Pair) bool { return bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Value, b.Value) }) {
			t.Fatalf("got pairs %v, want %v", got, want)
		}

		at := int(damageAt) % len(backup)
		changed := bytes.Clone(backup)
		changed[at] ^= 1 << (frameSize % 8)
		for how, damaged := range map[string][]byte{"changed": changed, "cut": backup[:at], "extended": append(backup, changed[at])} {
			_, err := pairsOf(t.Context(), damaged, key)
			if err == nil {
				t.Fatalf("a backup that was %s (byte %d) is accepted", how, at)
			}
			checkBackupRefusal(t, err)
		}
	})
}
