//go:build linux

package systest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// A shortage takes a resource away from a running database, and later gives it back.
// Space and inodes go to ballast: files beside the database, on the test's own disk.
type shortage struct {
	Of strike
	// Spare is how many mebibytes, inodes or descriptors are left. Mebibytes count beyond the
	// database's reserve, but if Spare is zero then the reserve is taken too.
	Spare  int
	Length time.Duration
	// Burst, if not zero, is how long descriptors are held at a time, with pauses as long.
	Burst time.Duration
}

func planShortage(of strike, random *rand.Rand) *shortage {
	s := &shortage{Of: of, Length: 200*time.Millisecond + upTo(random, time.Second)}
	if oneIn(random, 2) {
		s.Spare = 1 + random.IntN(pick(random, 4, 40))
	}
	if of == noDescriptors && oneIn(random, 2) {
		s.Burst = time.Millisecond + upTo(random, 30*time.Millisecond)
	}
	return s
}

// takesReserve reports whether the process may die of it: Badger writes through mapped
// files, where a full disk is SIGBUS, and Sett can only keep its own writes from filling one.
func (s *shortage) takesReserve() bool { return s != nil && s.Of == noSpace && s.Spare == 0 }

// during calls work while the database in dir suffers the shortage.
func (s *shortage) during(dir string, work func()) {
	tell(event{Kind: shortageBegins})
	switch s.Of {
	case noSpace:
		must(s.takeSpace(dir))
		work()
		must(removeBallast(dir))
	case noInodes:
		must(s.takeInodes(dir))
		work()
		must(removeBallast(dir))
	default:
		s.withoutDescriptors(work)
	}
	tell(event{Kind: shortageEnded})
}

func ballastBeside(dir string) string { return filepath.Join(filepath.Dir(dir), "ballast") }

func removeBallast(dir string) error { return os.RemoveAll(ballastBeside(dir)) }

func (s *shortage) takeSpace(dir string) error {
	file, err := os.Create(ballastBeside(dir))
	if err != nil {
		return err
	}
	defer file.Close()
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil {
		return err
	}
	size := int64(diskSize) // A request that is too large still takes all that there is.
	if !s.takesReserve() {
		size = int64(disk.Bavail)*disk.Bsize - reserveOf(dir) - int64(s.Spare)<<20
	}
	if err := unix.Fallocate(int(file.Fd()), 0, 0, max(size, 1)); !errors.Is(err, unix.ENOSPC) {
		return err
	}
	return nil
}

// reserveOf is the reserve as docs/durability.md gives it: 20 MiB, twice the logs, and a copy of the tables.
func reserveOf(dir string) int64 {
	reserve := int64(20 << 20)
	files, _ := os.ReadDir(dir) // Badger deletes files at any time, and one that is gone needs no reserve.
	for _, file := range files {
		var stat unix.Stat_t
		if unix.Stat(filepath.Join(dir, file.Name()), &stat) != nil {
			continue
		}
		switch filepath.Ext(file.Name()) {
		case ".mem":
			reserve += 2 * 512 * stat.Blocks
		case ".sst":
			reserve += stat.Size
		}
	}
	return reserve
}

func (s *shortage) takeInodes(dir string) error {
	ballast := ballastBeside(dir)
	if err := os.Mkdir(ballast, 0o700); err != nil {
		return err
	}
	for i := 0; ; i++ {
		var disk unix.Statfs_t
		if err := unix.Statfs(dir, &disk); err != nil || disk.Ffree <= uint64(s.Spare) {
			return err
		}
		// The database may take the last inode first.
		if err := os.WriteFile(filepath.Join(ballast, fmt.Sprint(i)), nil, 0o600); err != nil && !errors.Is(err, unix.ENOSPC) {
			return err
		}
	}
}

// limitDescriptors sets the limit that is usual for a service, so that taking them all is quick.
func limitDescriptors() error {
	return unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 1024, Max: 1024})
}

// withoutDescriptors also takes those that the database frees meanwhile, as a flood of connections would.
func (s *shortage) withoutDescriptors(work func()) {
	var held []int
	giveBack := func(count int) {
		for ; count > 0 && len(held) > 0; count-- {
			must(unix.Close(held[len(held)-1]))
			held = held[:len(held)-1]
		}
	}
	take := func() {
		for fd, err := unix.Dup(unix.Stdin); err == nil; fd, err = unix.Dup(unix.Stdin) {
			held = append(held, fd)
		}
		giveBack(s.Spare)
	}
	take()
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	for start := time.Now(); ; {
		select {
		case <-done:
			giveBack(len(held))
			return
		case <-time.After(500 * time.Microsecond):
		}
		if s.Burst > 0 && time.Since(start)/s.Burst%2 == 1 {
			giveBack(len(held))
		} else {
			take()
		}
	}
}
