//go:build linux

package allatonce

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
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

// during calls work while the database in dir suffers the shortage. That ends when work
// returns, or after its length, since an Open or a Close may wait for it to end.
func (s *shortage) during(dir string, work func()) {
	tell(event{Kind: shortageBegins})
	giveBack := func() { must(removeBallast(dir)) }
	switch s.Of {
	case noSpace:
		must(s.takeSpace(dir))
	case noInodes:
		must(s.takeInodes(dir))
	default:
		giveBack = s.takeDescriptors()
	}
	giveBack = sync.OnceFunc(giveBack)
	time.AfterFunc(s.Length, giveBack)
	work()
	giveBack()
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

// takeDescriptors goes on to take those that the database frees, as a flood of connections would.
func (s *shortage) takeDescriptors() (giveBack func()) {
	var held []int
	release := func(count int) {
		kept := max(0, len(held)-count)
		for _, fd := range held[kept:] {
			must(unix.Close(fd))
		}
		held = held[:kept]
	}
	take := func() {
		for fd, err := unix.Dup(unix.Stdin); err == nil; fd, err = unix.Dup(unix.Stdin) {
			held = append(held, fd)
		}
		release(s.Spare)
	}
	take()
	var flood sync.WaitGroup
	var over atomic.Bool
	flood.Go(func() {
		for start := time.Now(); !over.Load(); time.Sleep(500 * time.Microsecond) {
			if s.Burst > 0 && time.Since(start)/s.Burst%2 == 1 {
				release(len(held))
			} else {
				take()
			}
		}
		release(len(held))
	})
	return func() {
		over.Store(true)
		flood.Wait()
	}
}
