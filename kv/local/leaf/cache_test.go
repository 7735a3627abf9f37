package leaf

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/settdb/sett/internal/effort"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local/writebuf"
)

const keyCount = 20_000

// keyOf numbers keys in order. Some share more than the bytes that heads hold, and some are prefixes of others.
func keyOf(n int) []byte {
	return fmt.Appendf(nil, "k%03d and a long middle %03d%s", n/400, n%400/2, strings.Repeat("\x00", n%2))
}

// A tree is the model: each key's versions, oldest first, and all writes in order.
type tree struct {
	versions [keyCount][]version
	writes   [][]writebuf.Write // those of timestamp i+1
}

type version struct {
	ts    uint64
	entry writebuf.Entry
}

func (m *tree) now() uint64 { return uint64(len(m.writes)) }

func (m *tree) get(n int, ts uint64) writebuf.Entry {
	for _, v := range slices.Backward(m.versions[n]) {
		if v.ts <= ts {
			return v.entry
		}
	}
	return writebuf.Entry{Kind: writebuf.Absent}
}

// write changes the keys from low up to high, and tells the cache. An empty value deletes them.
func (m *tree) write(c *Cache, low, high int, value string) {
	e := writebuf.Entry{Value: []byte(value)}
	if value == "" {
		e.Kind = writebuf.Absent
	}
	var batch []writebuf.Write
	for n := low; n < min(high, keyCount); n++ {
		batch = append(batch, writebuf.NewWrite(keyOf(n), e, 0))
		m.versions[n] = append(m.versions[n], version{m.now() + 1, e})
	}
	m.writes = append(m.writes, batch)
	c.Apply(m.now(), [][]writebuf.Write{batch})
}

// fill offers the cache the keys from low up to high as they were at ts.
func (m *tree) fill(c *Cache, low, high int, ts uint64) {
	run := new(Run)
	for n := low; n < min(high, keyCount); n++ {
		if e := m.get(n, ts); e.Live() {
			run.Append(keyOf(n), e)
		}
	}
	c.Add(NewFill(kv.Range{Start: keyOf(low), End: keyOf(min(high, keyCount))}, run, ts, false),
		func(newest uint64) ([][]writebuf.Write, bool) { return m.writes[ts:newest], true })
}

func leavesOf(c *Cache) (leaves []*Leaf) {
	for l := c.directory.seek(nil, true).after(); l != nil; l = c.directory.seek(l.first(), true).after() {
		leaves = append(leaves, l)
	}
	return leaves
}

func checkShape(t *testing.T, c *Cache) {
	t.Helper()
	size, end := c.past.size, []byte(nil)
	for _, l := range leavesOf(c) {
		if l.Keys.Empty() || bytes.Compare(l.Keys.Start, end) < 0 {
			t.Fatalf("a leaf has the range %q, after one that ends at %q", l.Keys, end)
		}
		size, end = size+l.size(), l.Keys.End
	}
	if size != c.Size() || size > c.limit {
		t.Fatalf("the leaves take %d bytes; the cache says %d, and its limit is %d", size, c.Size(), c.limit)
	}
}

// checkLeaf compares the keys near the n-th with the model's, and checks that the leaf is the one asked for.
func checkLeaf(t *testing.T, m *tree, l *Leaf, n int, reverse bool, ts uint64) {
	t.Helper()
	if key := keyOf(n); reverse && (bytes.Compare(key, l.Keys.Start) <= 0 || bytes.Compare(key, l.Keys.End) > 0) || !reverse && !l.Keys.Holds(key) {
		t.Fatalf("a seek of %q (reverse: %v) gave the range %q", key, reverse, l.Keys)
	}
	for near := max(n-20, 0); near < min(n+20, keyCount); near++ {
		if key := keyOf(near); l.Keys.Holds(key) {
			got := writebuf.Entry{Kind: writebuf.Absent}
			if i := l.Search(key); i < l.Len() && bytes.Equal(l.key(i), key) {
				_, got = l.At(i)
			}
			checkEntry(t, key, ts, got, m.get(near, ts))
		}
	}
}

func checkEntry(t *testing.T, key []byte, ts uint64, got, want writebuf.Entry) {
	t.Helper()
	if got.Kind != want.Kind || !bytes.Equal(got.Value, want.Value) {
		t.Fatalf("%q at %d is %.20q (live: %v), want %.20q (live: %v)", key, ts, got.Value, got.Live(), want.Value, want.Live())
	}
}

func TestWhatTheCacheKnowsIsRightAtEveryTimestamp(t *testing.T) {
	for _, limit := range []int64{30 << 10, 1 << 20, 1 << 30} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			t.Parallel()
			c, m, random := New(limit, 0), new(tree), rand.New(rand.NewPCG(1, uint64(limit)))
			m.write(c, 0, keyCount, strings.Repeat("v", 300))
			known, mostLeaves, n := 0, 0, 0
			for step := range effort.Pick(10_000, 30_000, 200_000) {
				if n = min(max(n+random.IntN(41)-20, 0), keyCount-1); random.IntN(10) == 0 {
					n = random.IntN(keyCount)
				}
				length, ts := 1+random.IntN(1<<random.IntN(8)), m.now()-min(m.now()-1, uint64(random.IntN(1<<random.IntN(7))))
				switch choice := random.IntN(100); {
				case choice < 15:
					m.write(c, n, n+length, strings.Repeat(fmt.Sprint(step), 1+random.IntN(1<<random.IntN(9))))
				case choice < 22:
					m.write(c, n, n+length, "")
				case choice < 45:
					m.fill(c, n, n+length, ts)
				case choice == 45:
					c.Drop(kv.Range{Start: keyOf(n), End: keyOf(min(n+length, keyCount))})
					if _, stays := c.Get(keyOf(n), m.now()); stays {
						t.Fatalf("key %d is known after a drop", n)
					}
				case choice < 75:
					c.load([][]byte{keyOf(n), keyOf(n)[:n%4], []byte("z")}) // must cope with any key
					if got, ok := c.Get(keyOf(n), ts); ok {
						known++
						checkEntry(t, keyOf(n), ts, got, m.get(n, ts))
					}
				default:
					reverse := random.IntN(2) == 0
					if l := c.Seek(keyOf(n), reverse, ts, Sought); l != nil {
						known++
						checkLeaf(t, m, l, n, reverse, ts)
					}
				}
				if step%200 == 0 {
					checkShape(t, c)
					mostLeaves = max(mostLeaves, len(leavesOf(c)))
				}
			}
			if known < 200 || limit == 1<<30 && mostLeaves < 3*pageSize {
				t.Errorf("the test shows little: the cache answered %d times, and had at most %d leaves", known, mostLeaves)
			}
			c.Drop(kv.Range{Start: keyOf(0), End: keyOf(keyCount)})
			if c.Size() != 0 {
				t.Errorf("%d bytes are left after all is dropped", c.Size())
			}
		})
	}
}

func TestAQueuesDeletedKeysEndUpInOneLeaf(t *testing.T) {
	c, m := New(1<<30, 0), new(tree)
	m.fill(c, 0, keyCount, 0)
	m.write(c, 0, keyCount, "job")
	for n := range keyCount - 10 {
		key := keyOf(0)
		for c.Seek(key, false, m.now(), Sought).Len() == 0 {
			key = c.Seek(key, false, m.now(), Sought).Keys.End
		}
		m.write(c, n, n+1, "")
	}
	if leaves := leavesOf(c); len(leaves) != 1 {
		t.Errorf("%d leaves hold the last ten jobs", len(leaves))
	}
}

func TestAScanThatACommitHasOvertakenStillFindsItsLeaf(t *testing.T) {
	c, m := New(1<<30, 0), new(tree)
	m.write(c, 0, 50, "old")
	m.fill(c, 0, 50, 1)
	for n := range 20 {
		m.write(c, n, n+1, "")
		c.Seek(keyOf(0), false, m.now(), Sought)
	}
	for ts := uint64(1); ts <= m.now(); ts++ {
		l := c.Seek(keyOf(10), false, ts, Sought)
		if l == nil {
			t.Fatalf("no leaf at %d", ts)
		}
		checkLeaf(t, m, l, 10, false, ts)
	}
}

func TestLeavesThatAreOnlyWrittenDoNotGrowTheCache(t *testing.T) {
	c, m := New(1<<30, 0), new(tree)
	m.fill(c, 0, keyCount, 0)
	for n := 0; n < keyCount; n += 100 {
		m.write(c, n, n+100, "never read")
	}
	if c.Size() > 4*fullWeight {
		t.Errorf("the cache takes %d bytes", c.Size())
	}
}
