//go:build linux

package allatonce

import (
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// cutPower ends a victim, and replaces the disk by what a power cut would have left of it:
// a copy of the image, made while the victim is stopped and the kernel writes nothing.
// Mounting the copy replays ext4's journal, as a restart does.
func (d *disk) cutPower(p *process, dir string, random *rand.Rand) error {
	if err := p.stop(); err != nil {
		return err
	}
	// The kernel writes back when it likes, but left alone it would hardly ever do so in a victim's short life.
	if oneIn(random, 2) {
		if err := writeBackParts(dir, random); err != nil {
			return err
		}
	}
	if !oneIn(random, 3) {
		if err := d.commitJournal(); err != nil {
			return err
		}
	}
	survivor := d.image() + ".cut"
	if err := d.copyImage(survivor); err != nil {
		return err
	}
	p.kill()
	if err := errors.Join(d.unmount(), os.Rename(survivor, d.image())); err != nil {
		return err
	}
	return d.mount()
}

// writeBackParts writes some files of a folder to the disk, in whole or in part, and leaves the others in the cache.
func writeBackParts(dir string, random *rand.Rand) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if !entry.Type().IsRegular() || oneIn(random, 3) {
			continue
		}
		file, err := os.Open(filepath.Join(dir, entry.Name()))
		if err != nil {
			return err
		}
		const span = 8 << 20                                                                        // about the size of a full log
		start, length := pick(random, 0, random.Int64N(span)), pick(random, 0, random.Int64N(span)) // Length 0 reaches to the end.
		err = unix.SyncFileRange(int(file.Fd()), start, length, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// commitJournal does what any other program's sync would. It makes the names and sizes of all files durable, but not their contents.
func (d *disk) commitJournal() error {
	root, err := os.Open(d.mountPoint)
	if err != nil {
		return err
	}
	defer root.Close()
	now := time.Now()
	return errors.Join(os.Chtimes(d.mountPoint, now, now), root.Sync())
}

// copyImage copies again if the device was written to meanwhile, since no power cut leaves a mixture of two moments.
func (d *disk) copyImage(to string) error {
	for {
		before, err := d.awaitIdle()
		if err != nil {
			return err
		}
		if err := copySparsely(d.image(), to); err != nil {
			return err
		}
		if after, err := d.awaitIdle(); err != nil || after == before {
			return err
		}
	}
}

// A writeCount has a device's numbers of completed writes and discards.
type writeCount struct{ writes, discards string }

// awaitIdle returns the count at a time when no request is in flight.
func (d *disk) awaitIdle() (writeCount, error) {
	const writes, inFlight, discards = 4, 8, 11 // the columns of a block device's statistics
	for ; ; time.Sleep(time.Millisecond) {
		stat, err := os.ReadFile(filepath.Join("/sys/block", d.device, "stat"))
		if err != nil {
			return writeCount{}, err
		}
		columns := strings.Fields(string(stat))
		if columns[writes] == "0" {
			return writeCount{}, errors.New("the loop device does not count its writes, though mounting it made some")
		}
		if columns[inFlight] == "0" {
			return writeCount{columns[writes], columns[discards]}, nil
		}
	}
}

func copySparsely(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	defer target.Close()
	for end := int64(0); ; {
		start, err := source.Seek(end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) { // No data is left.
			return target.Truncate(diskSize)
		} else if err != nil {
			return err
		}
		if end, err = source.Seek(start, unix.SEEK_HOLE); err != nil {
			return err
		}
		if _, err := io.Copy(io.NewOffsetWriter(target, start), io.NewSectionReader(source, start, end-start)); err != nil {
			return err
		}
	}
}
