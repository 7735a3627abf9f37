package cluster

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/settdb/sett/internal/archive/bucket/buckettest"
	"github.com/settdb/sett/internal/effort"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
)

// A ledger is the model. Each transaction raises a counter, and stores its own name under the new count. So
// a lost commit, one that counts twice, and two primaries at once all leave a name in the wrong place.
type ledger struct {
	t     *testing.T
	names atomic.Int64
	// answered is the highest count that any writer or reader has been given.
	answered atomic.Int64

	mu        sync.Mutex
	committed map[int64]string
	refused   map[string]bool
}

func countIn(r kv.Reader) (int64, error) {
	text, _, err := r.Get([]byte("count"))
	count, _ := strconv.ParseInt(string(text), 10, 64)
	return count, err
}

// check holds a count against the highest that had been answered when its reader began.
func (l *ledger) check(what string, count, before int64) {
	if count < before {
		l.t.Errorf("%s saw the count %d, after %d had been answered", what, count, before)
	}
	for seen := l.answered.Load(); seen < count && !l.answered.CompareAndSwap(seen, count); {
		seen = l.answered.Load()
	}
}

func (l *ledger) transact(store kv.Store, random *rand.Rand) {
	before, name := l.answered.Load(), fmt.Sprint("name", l.names.Add(1))
	tx, err := store.Begin(l.t.Context())
	if err != nil {
		return
	}
	count, err := countIn(tx)
	pairs := []string{"count", fmt.Sprint(count + 1), fmt.Sprint("entry", count+1), name}
	if random.IntN(8) == 0 {
		pairs = append(pairs, bulk("padding", 20)...)
	}
	for pair := range slices.Chunk(pairs, 2) {
		err = errors.Join(err, tx.Put([]byte(pair[0]), []byte(pair[1])))
	}
	if err != nil || random.IntN(4) == 0 {
		if tx.Rollback() == nil && err == nil {
			l.check("a rollback", count, before)
		}
		err = sqlerr.ErrTxDone
	} else if err = tx.Commit(); err == nil {
		l.check("a commit", count, before)
		l.check("a commit", count+1, before)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case err == nil && l.committed[count+1] != "":
		l.t.Errorf("two commits have the count %d", count+1)
	case err == nil:
		l.committed[count+1] = name
	case !errors.Is(err, sqlerr.ErrCommitUnknown):
		l.refused[name] = true
	}
}

// use works on a node until that closes.
func (l *ledger) use(n *Node, random *rand.Rand) {
	var local int64
	for ; n.life.Err() == nil; time.Sleep(time.Millisecond) {
		if term, _ := n.terms.get(); term != nil && term.Store != nil && random.IntN(4) > 0 {
			l.transact(term.Store, random)
			continue
		}
		before := l.answered.Load()
		latest := random.IntN(2) == 0 && n.Barrier(l.t.Context()) == nil
		snapshot, err := n.Store().Snapshot()
		if err != nil {
			continue
		}
		count, err := countIn(snapshot)
		if snapshot.Close(); err != nil {
			continue
		}
		if count < local {
			l.t.Errorf("a node went back from the count %d to %d", local, count)
		}
		if local = count; latest {
			l.check("a read", count, before)
		}
	}
}

func (l *ledger) size() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.committed)
}

func TestRandomFaultsLoseNoCommitAndServeNothingStale(t *testing.T) {
	t.Parallel()
	for seed := range effort.Pick[uint64](1, 2, 8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newWorld(t)
			w.timeout, w.coord.Lease, w.keeper.Keep = time.Second/2, 40*time.Millisecond, time.Second/2
			if seed%2 == 1 {
				w.key = []byte("0123456789abcdef")
			}
			random, l := rand.New(rand.NewPCG(seed, 0)), &ledger{t: t, committed: map[int64]string{}, refused: map[string]bool{}}
			var users sync.WaitGroup
			machines := []*machine{w.machine(), w.machine(), w.machine()}
			start := func(m *machine) {
				node := m.open().Node
				for range 3 {
					own := rand.New(rand.NewPCG(seed, random.Uint64()))
					users.Go(func() { l.use(node, own) })
				}
			}
			defer users.Wait()
			for _, m := range machines {
				defer func() {
					if m.Node != nil {
						_ = m.Close()
					}
				}()
				start(m)
			}
			for range effort.Pick(8, 12, 60) {
				w.strike(machines, random, start)
				before := l.size()
				eventually(t, "writes go on", func() bool { return l.size() > before+2 })
			}
			for _, m := range machines {
				must(t, m.Close())
			}
			users.Wait()
			content := w.start().latest()
			for _, m := range machines {
				equal(t, m.open().latest(), content)
			}
			count, _ := strconv.ParseInt(content["count"], 10, 64)
			equal(t, count >= l.answered.Load(), true)
			for i := int64(1); i <= count; i++ {
				if name, want := content[fmt.Sprint("entry", i)], l.committed[i]; name == "" || l.refused[name] || want != "" && name != want {
					t.Errorf("entry %d is %q (refused: %t), and %q was committed there", i, name, l.refused[name], want)
				}
			}
		})
	}
}

// strike brings about one fault, more often than not on the primary, and ends it.
func (w *world) strike(machines []*machine, random *rand.Rand, start func(*machine)) {
	m, length := machines[random.IntN(len(machines))], time.Duration(random.IntN(100))*time.Millisecond
	if aimed := random.IntN(2) == 0; aimed {
		for _, other := range machines {
			if term, _ := other.terms.get(); term != nil && term.Store != nil {
				m = other
			}
		}
	}
	switch fault := random.IntN(8); fault {
	case 0:
		m.link.Cut()
	case 1, 2:
		m.link.Stall()
		w.service.Depose()
	case 3:
		faults := rand.New(rand.NewPCG(random.Uint64(), 0))
		w.bucket.SetFaults(func(string, string) buckettest.Fault { return buckettest.Fault(faults.IntN(int(buckettest.Late) + 1)) })
	case 4:
		m.Recheck()
	case 5:
		must(w.t, m.Close())
		start(m)
	default:
		m.die()
		if m.link = w.service.Link(); fault == 7 {
			must(w.t, os.RemoveAll(m.opts.Store.Dir))
		}
		start(m)
	}
	time.Sleep(length)
	m.link.Heal()
	w.bucket.SetFaults(nil)
	w.bucket.LandLate()
}
