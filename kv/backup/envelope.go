package backup

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
)

// ErrLabel refuses a stream that is whole, but was written for another place.
var ErrLabel = errors.New("it was written under another name, or by another database")

// An Envelope puts a backup, or any other bytes, in a backup's frames, and binds them to a label.
// The archive's label for an object says whose it is and what it is called. A labelled
// backup is still a backup: NewReader takes it whatever its label.
type Envelope struct {
	Key   []byte // or nil
	Label string
}

func (e Envelope) digest() []byte {
	digest := sha256.Sum256([]byte(e.Label))
	return digest[:]
}

// Write writes a backup of all that from holds.
func (e Envelope) Write(ctx context.Context, from kv.Reader, to io.Writer) error {
	frames, err := newFrameWriter(to, e.Key, e.digest())
	if err != nil {
		return err
	}
	return writePairs(ctx, from, frames)
}

// Check reads and checks a stream's header, and returns a reader of the whole stream.
func (e Envelope) Check(from io.Reader) (io.Reader, error) {
	var header bytes.Buffer
	_, err := e.open(io.TeeReader(from, &header))
	return io.MultiReader(&header, from), err
}

func (e Envelope) open(from io.Reader) (*frameReader, error) {
	frames, err := newFrameReader(from, e.Key)
	switch {
	case err != nil:
		return nil, err
	case !bytes.Equal(frames.label, e.digest()):
		return nil, ErrLabel
	case e.Key != nil && frames.cipher == nil:
		return nil, fmt.Errorf("%w: one was given, and it is not encrypted", sqlerr.ErrKey)
	}
	return frames, nil
}

// Seal returns data in frames.
func (e Envelope) Seal(data []byte) ([]byte, error) {
	var sealed bytes.Buffer
	sealed.Grow(len(data) + len(data)/1024 + 256)
	frames, err := newFrameWriter(&sealed, e.Key, e.digest())
	if err != nil {
		return nil, err
	}
	err = errors.Join(frames.write(data), frames.end())
	return sealed.Bytes(), err
}

// Unseal returns what Seal was given, which must be no longer than limit.
func (e Envelope) Unseal(from io.Reader, limit int64) ([]byte, error) {
	frames, err := e.open(from)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(frames, limit+1))
	if int64(len(data)) > limit {
		return nil, damagedBackup("it is too long")
	}
	return data, err
}
