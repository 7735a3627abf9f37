package backup

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
)

// A backup is backupMagic and then frames: a length, that many bytes, and a checksum of
// the whole backup so far. The first frame holds the version and, if the rest is
// encrypted, a salt. The last one holds no data, so that a cut backup is known as one.
// In version 2, which only an Envelope writes, the digest of a label comes before the salt.
const (
	backupMagic   = "SETT-BACKUP\n"
	backupVersion = 1
	labelVersion  = 2
	saltSize      = 32
	frameData     = 64 << 10
	maxFrame      = frameData + 16 // with AES-GCM's tag
)

// frames is the state that a backup's writer and reader share.
type frames struct {
	sum    uint32
	cipher cipher.AEAD // nil in the clear
	count  uint64
	label  []byte // its digest, or nil
}

func (f *frames) add(data []byte) {
	f.sum = crc32.Update(f.sum, crc32.MakeTable(crc32.Castagnoli), data)
}

// encryptWith derives a key for this backup alone, so that frames can be numbered from one.
func (f *frames) encryptWith(key, salt []byte) error {
	derived, err := hkdf.Key(sha256.New, key, salt, backupMagic+string(f.label), 32)
	if err != nil {
		return err
	}
	block, err := aes.NewCipher(derived)
	if err == nil {
		f.cipher, err = cipher.NewGCM(block)
	}
	return err
}

func (f *frames) nextNonce() []byte {
	f.count++
	return binary.BigEndian.AppendUint64(make([]byte, 4, 12), f.count)
}

type frameWriter struct {
	frames
	to          io.Writer
	data, frame []byte
	err         error
}

func newFrameWriter(to io.Writer, key, label []byte) (*frameWriter, error) {
	w := &frameWriter{frames: frames{label: label}, to: to, data: []byte{backupVersion}}
	if label != nil {
		w.data = append([]byte{labelVersion}, label...)
	}
	var salt []byte
	if key != nil {
		salt = make([]byte, saltSize)
		_, _ = rand.Read(salt) // it never fails
	}
	w.data = append(w.data, salt...)
	_, w.err = io.WriteString(to, backupMagic)
	if err := w.flush(); err != nil || key == nil {
		return w, err
	}
	return w, w.encryptWith(key, salt)
}

func (w *frameWriter) write(data []byte) error {
	for len(data) > 0 && w.err == nil {
		n := min(len(data), frameData-len(w.data))
		if w.data, data = append(w.data, data[:n]...), data[n:]; len(w.data) == frameData {
			_ = w.flush()
		}
	}
	return w.err
}

func (w *frameWriter) flush() error {
	if w.err != nil {
		return w.err
	}
	if w.cipher != nil {
		w.data = w.cipher.Seal(w.data[:0], w.nextNonce(), w.data, nil)
	}
	w.frame = append(binary.BigEndian.AppendUint32(w.frame[:0], uint32(len(w.data))), w.data...)
	w.add(w.frame)
	w.frame, w.data = binary.BigEndian.AppendUint32(w.frame, w.sum), w.data[:0]
	_, w.err = w.to.Write(w.frame)
	return w.err
}

func (w *frameWriter) end() error {
	if len(w.data) > 0 {
		_ = w.flush()
	}
	return w.flush()
}

// A frameReader gives a frame's data only after checking it, and io.EOF only after the last frame.
type frameReader struct {
	frames
	from          io.Reader
	frame, unread []byte
	err           error
}

// ErrNotBackup refuses bytes that do not start as a backup does.
var ErrNotBackup = errors.New("this is not a backup of Sett")

func damagedBackup(how string) error {
	return fmt.Errorf("the backup of the %w: %s", sqlerr.ErrCorrupt, how)
}

func newFrameReader(from io.Reader, key []byte) (*frameReader, error) {
	if err := kv.CheckEncryptionKey(key); err != nil {
		return nil, err
	}
	magic, err := io.ReadAll(io.LimitReader(from, int64(len(backupMagic))))
	if err != nil {
		return nil, err
	}
	if string(magic) != backupMagic {
		return nil, ErrNotBackup
	}
	r := &frameReader{from: from, frame: make([]byte, maxFrame+crc32.Size)}
	header, err := r.next()
	if len(header) > sha256.Size && header[0] == labelVersion {
		r.label = slices.Clone(header[1:][:sha256.Size])
		header = slices.Delete(header, 1, 1+sha256.Size)
	}
	switch {
	case err != nil:
		return nil, err
	case len(header) > 0 && header[0] > backupVersion && r.label == nil:
		return nil, fmt.Errorf("the backup has version %d, and needs a newer Sett", header[0])
	case len(header) == 1:
		return r, nil
	case len(header) != 1+saltSize:
		return nil, damagedBackup("its header is malformed")
	case key == nil:
		return nil, fmt.Errorf("%w: the backup is encrypted, and none was given", sqlerr.ErrKey)
	}
	return r, r.encryptWith(key, header[1:])
}

func (r *frameReader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 && r.err == nil {
		if r.unread, r.err = r.next(); r.err == nil && len(r.unread) == 0 {
			if _, r.err = io.ReadFull(r.from, r.frame[:1]); r.err == nil {
				r.err = damagedBackup("bytes follow its end")
			}
		}
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, r.err
}

func (r *frameReader) next() ([]byte, error) {
	if err := r.readFull(r.frame[:4]); err != nil {
		return nil, err
	}
	r.add(r.frame[:4])
	length := binary.BigEndian.Uint32(r.frame)
	if length > maxFrame {
		return nil, damagedBackup("a length is out of range")
	}
	if err := r.readFull(r.frame[:length+crc32.Size]); err != nil {
		return nil, err
	}
	data := r.frame[:length]
	if r.add(data); binary.BigEndian.Uint32(r.frame[length:]) != r.sum {
		return nil, damagedBackup("a checksum does not match")
	}
	if r.cipher == nil {
		return data, nil
	}
	data, err := r.cipher.Open(data[:0], r.nextNonce(), data, nil)
	switch {
	case err == nil:
		return data, nil
	case r.count == 1:
		return nil, fmt.Errorf("%w: it is not the backup's", sqlerr.ErrKey)
	}
	return nil, damagedBackup("it was altered")
}

func (r *frameReader) readFull(p []byte) error {
	_, err := io.ReadFull(r.from, p)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return damagedBackup("it is cut short")
	}
	return err
}
