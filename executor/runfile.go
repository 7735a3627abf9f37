package executor

import (
	"bufio"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/settdb/sett/internal/merge"
)

// A runFile is a temporary file of sorted runs, which it merges. It is encrypted with a
// key that only this process has, since the rows may come from an encrypted database.
type runFile struct {
	file   *os.File
	cipher cipher.Block
	writer *bufio.Writer
	ends   []int64 // of each run

	merging merge.Merger[*run]
}

// A run reads one sorted part of the file, as a merge.Source.
type run struct {
	reader      *bufio.Reader
	key, record []byte
}

func newRunFile() (*runFile, error) {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // it never fails
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp("", "sett-sort-")
	if err != nil {
		return nil, fmt.Errorf("making a temporary file for a sort: %w", err)
	}
	_ = os.Remove(file.Name()) // where an open file can go, a killed process leaves none
	f := &runFile{file: file, cipher: block}
	f.writer = bufio.NewWriterSize(cipher.StreamWriter{S: f.keystream(0), W: file}, 64<<10)
	return f, nil
}

func (f *runFile) keystream(run int) cipher.Stream {
	iv := make([]byte, aes.BlockSize)
	binary.BigEndian.PutUint64(iv, uint64(run))
	return cipher.NewCTR(f.cipher, iv)
}

// write leaves any error to endRun.
func (f *runFile) write(key, record []byte) {
	for _, part := range [][]byte{key, record} {
		_, _ = f.writer.Write(binary.AppendUvarint(f.writer.AvailableBuffer(), uint64(len(part))))
		_, _ = f.writer.Write(part)
	}
}

func (f *runFile) endRun() error {
	if err := f.writer.Flush(); err != nil {
		return fmt.Errorf("writing a sort's temporary file: %w", err)
	}
	end, err := f.file.Seek(0, io.SeekCurrent)
	f.ends = append(f.ends, end)
	f.writer.Reset(cipher.StreamWriter{S: f.keystream(len(f.ends)), W: f.file})
	return err
}

func (f *runFile) startMerge() error {
	var start int64
	f.merging.Reset(len(f.ends), false)
	for number, end := range f.ends {
		section := cipher.StreamReader{S: f.keystream(number), R: io.NewSectionReader(f.file, start, end-start)}
		f.merging.Add(&run{reader: bufio.NewReader(section)})
		start = end
	}
	return f.merging.Start()
}

func (f *runFile) close() {
	_ = f.file.Close() // nothing in it is needed any more
	_ = os.Remove(f.file.Name())
}

func (r *run) Advance() (key []byte, ok bool, err error) {
	if _, err := r.reader.Peek(1); errors.Is(err, io.EOF) {
		return nil, false, nil
	}
	for _, part := range []*[]byte{&r.key, &r.record} {
		size, err := binary.ReadUvarint(r.reader)
		if err == nil {
			*part = slices.Grow((*part)[:0], int(size))[:size]
			_, err = io.ReadFull(r.reader, *part)
		}
		if err != nil {
			return nil, false, fmt.Errorf("reading a sort's temporary file: %w", err)
		}
	}
	return r.key, true, nil
}
