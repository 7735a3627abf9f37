package lsm

import (
	"fmt"
	"math"
	"os"
	"reflect"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/pb"
	"github.com/dgraph-io/badger/v4/skl"
	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/ristretto/v2/z"
)

// This file holds every private detail of Badger that Sett relies on: the formats of its
// files, the places from which it logs, and the fields that it does not export. None of them is
// promised by Badger, so Open refuses any version but the one that they were checked against.
// To move to another, check each against its source, and then run the long forms of the tests.

const (
	badgerModule    = "github.com/dgraph-io/badger/v4"
	verifiedVersion = "v4.9.6"
)

var checkBadgerVersion = sync.OnceValue(func() error {
	build, _ := debug.ReadBuildInfo()
	return checkDependencies(build)
})

// checkDependencies accepts a program that does not list Badger, as one built without modules does not.
func checkDependencies(build *debug.BuildInfo) error {
	if build == nil {
		return nil
	}
	for _, module := range build.Deps {
		if module.Path != badgerModule {
			continue
		}
		if module.Replace != nil {
			module = module.Replace
		}
		if module.Path != badgerModule || module.Version != verifiedVersion {
			return fmt.Errorf("this program is built with %s %s, and Sett is verified only with Badger %s: "+
				"require that version with `go get %s@%[3]s`, or add `replace %[4]s => %[4]s %[3]s` to go.mod",
				module.Path, module.Version, verifiedVersion, badgerModule)
		}
	}
	return nil
}

// The formats of the files. wal.go and manifest.go say how these parts are laid out.
const (
	// An entry's flags, in a log and in a table.
	flagDeleted    = 0x01
	flagInCommit   = 0x40
	flagEndsCommit = 0x80
	noExpiry       = 0
	// commitKey is the key of the entry that ends a commit. That entry goes to the log alone. Its
	// value is the commit's timestamp in decimal, and a replay passes over one whose value is "0". Badger's
	// replay drops the rest of the log at any other that follows no entries, or entries of another timestamp.
	commitKey = "!badger!txn"

	logSuffix      = ".mem"
	valueLogSuffix = ".vlog"
	keyIDSize      = 8
	timestampSize  = 8 // at the end of a key
	walHeaderSize  = keyIDSize + 12

	manifestMagicSize  = 8
	manifestHeaderSize = 8 // of each record: a length and a checksum
	registryHeaderSize = 28

	// EntryOverhead is about the most that an entry takes in a memtable besides its key and value.
	EntryOverhead = skl.MaxNodeSize
	// MaxWriteSize bounds one write, as Badger bounds a transaction.
	MaxWriteSize = MemtableSize*15/100 - 4*EntryOverhead
	// memtableSlack is the room that a memtable has beyond MemtableSize, for the write that fills it. More
	// would end the process. Its log is a sparse file of twice MemtableSize, which Badger never reuses.
	memtableSlack = 2 * int64(MaxWriteSize)
)

// dataKeyLife is long enough that Badger never replaces the key of its files. It would do so inside any flush,
// and end the process if it could not store the new one. It takes the lack of a key for one made in 1970, and
// writes in the clear if that would still be valid, so the life must be shorter than the time since.
func dataKeyLife() time.Duration { return time.Since(time.Unix(0, 0)) / 2 }

var tableName = regexp.MustCompile(`\d+\.sst\b`)

var storeFileName = regexp.MustCompile(`^(\d+\.(sst|mem|vlog)|MANIFEST(-REWRITE)?|(REWRITE-)?KEYREGISTRY|DISCARD|LOCK|` + logMarker + `|` + vacuumMarker + `)$`)

// tableNamedIn finds the file in an error of Badger's, which has no fields and no cause.
func tableNamedIn(err error) string {
	names := tableName.FindAllString(err.Error(), -1)
	if len(names) == 0 || !strings.Contains(err.Error(), "while creating table") {
		return ""
	}
	return names[len(names)-1]
}

// The messages that Badger logs at the moments when Sett has to step in. It calls its logger
// on the goroutine that does the work, with no lock held, and it survives a runtime.Goexit
// there. One before a table loses that table's builder for the life of the process: some
// megabytes, and with encryption some goroutines.
const (
	// A compaction has merged the entries of one new table, and is about to create its file. The
	// second argument counts them. An error in creating the file is dropped, and the table with it.
	saidBeforeTable = "[%d] LOG Compact. Added %d keys. Skipped %d keys. Iteration took: %v"
	// Flatten has finished one compaction, and is about to choose the next.
	saidAfterCompaction = "%d compactor(s) succeeded. One or more tables from level %d compacted.\n"
	// A flush has failed. Badger tries it again each second, for ever.
	saidAfterFailedFlush = "error flushing memtable to disk: %v, retrying"
)

// A listener is Badger's logger. Badger's other complaints come back as errors too.
type listener struct{ tree *Tree }

func (l listener) Debugf(format string, args ...any) {
	if format == saidBeforeTable && !l.tree.mayCreateTable(args[1].(uint64)) {
		runtime.Goexit()
	}
}

func (l listener) Infof(format string, _ ...any) {
	if format == saidAfterCompaction {
		runtime.Goexit()
	}
}

func (l listener) Errorf(format string, args ...any) {
	if format == saidAfterFailedFlush && !l.tree.mayRetryFlush(args[0].(error)) {
		runtime.Goexit()
	}
}

func (listener) Warningf(string, ...any) {}

// internals points at the private fields of one open Badger.
type internals struct {
	db *badger.DB

	memtablesLock *sync.RWMutex
	flushEnded    *sync.Cond    // on that lock
	active        reflect.Value // the memtable that takes writes
	queued        reflect.Value // those that wait to be flushed, or whose table is not yet in level 0

	levels [levelCount]level
	nextID *atomic.Uint64 // of a table

	manifestLock  *sync.Mutex
	manifestFile  **os.File
	manifestState *badger.Manifest // Badger changes it before the file, and not back if the write fails
}

// A level holds one reference to each of its tables. Dropping a table's last one empties and deletes its file.
type level struct {
	*sync.RWMutex
	tables *[]*table.Table // in level 0 oldest first, and elsewhere in the order of their keys
	size   *int64
}

// A memtable points into one of Badger's. Badger touches the active one only inside a write, so between those
// Sett may append to its log and its entries. That leaves out its note of its highest timestamp, which only MaxVersion reads.
//
// The log's mapping is shared, and its descriptor stays open for writing at any offset. Badger keeps no copy of
// either's bytes, and a flush reads only the entries. With a key, each entry's key and value are one stream of AES-CTR.
type memtable struct {
	entries  *skl.Skiplist // dropping its last reference deletes its log
	list     skipList      // inside entries
	capacity *int64        // a write that finds the entries or the log this large starts a new memtable
	file     *z.MmapFile   // of its log; nil in memory
	length   *uint32       // of what has been written to that
	secret   *pb.DataKey   // that encrypts it, or nil
}

// A skipList points into one of Badger's. Its nodes, keys and values lie in one arena, which never moves or
// grows, and they refer to each other by offsets. A key ends with its timestamp, inverted and big-endian.
// A value starts with the flags, the caller's meta byte, and the expiry as a varint.
//
// Readers load the links, the height and a node's value atomically, and take no lock. They treat every node as
// one of full height, so the arena must have EntryOverhead bytes from the start of each.
type skipList struct {
	arena  []byte
	used   *atomic.Uint32 // bytes of the arena
	height *atomic.Int32  // of the highest node but the head
	head   node
}

// The layout of a node, whose numbers are in the machine's own byte order.
const (
	nodeValueAt   = 0  // 64 bits: the value's size above its offset
	nodeKeyAt     = 8  // 32 bits: the key's offset
	nodeKeySizeAt = 12 // 16 bits
	nodeHeightAt  = 14 // 16 bits
	nodeLinksAt   = 16 // as many as its height

	linkSize      = 4
	maxHeight     = 20
	nodeAlignment = 8

	// roomForHead is enough for an empty list.
	roomForHead = 2 * int64(EntryOverhead)
)

func skipListOf(entries *skl.Skiplist) skipList {
	list := reflect.ValueOf(entries)
	arena := field(list, "arena")
	s := skipList{arena: *pointerTo[[]byte](arena, "buf"), used: pointerTo[atomic.Uint32](arena, "n"), height: pointerTo[atomic.Int32](list, "height")}
	s.head = node(field(list, "head").Pointer() - reflect.ValueOf(s.arena).Pointer())
	return s
}

func field(owner reflect.Value, name string) reflect.Value {
	f := reflect.Indirect(owner).FieldByName(name)
	return reflect.NewAt(f.Type(), f.Addr().UnsafePointer()).Elem()
}

func pointerTo[T any](owner reflect.Value, name string) *T {
	return field(owner, name).Addr().Interface().(*T)
}

func internalsOf(db *badger.DB) *internals {
	root := reflect.ValueOf(db)
	controller, manifest := field(root, "lc"), field(root, "manifest")
	in := &internals{
		db:            db,
		memtablesLock: pointerTo[sync.RWMutex](root, "lock"),
		flushEnded:    *pointerTo[*sync.Cond](root, "flushCond"),
		active:        field(root, "mt"),
		queued:        field(root, "imm"),
		nextID:        pointerTo[atomic.Uint64](controller, "nextFileID"),
		manifestLock:  pointerTo[sync.Mutex](manifest, "appendLock"),
		manifestFile:  pointerTo[*os.File](manifest, "fp"),
		manifestState: pointerTo[badger.Manifest](manifest, "manifest"),
	}
	// Badger would now and then replace the manifest by a summary, in which the last compaction could not be undone.
	*pointerTo[int](manifest, "deletionsRewriteThreshold") = math.MaxInt
	for i := range in.levels {
		handler := field(controller, "levels").Index(i)
		in.levels[i] = level{
			pointerTo[sync.RWMutex](handler, "RWMutex"), pointerTo[[]*table.Table](handler, "tables"), pointerTo[int64](handler, "totalSize"),
		}
	}
	return in
}

// reserveIDsUpTo keeps Badger from giving a new table the id of one that is gone.
func (in *internals) reserveIDsUpTo(id uint64) { in.nextID.Store(max(in.nextID.Load(), id+1)) }

func entriesOf(mt reflect.Value) *skl.Skiplist { return *pointerTo[*skl.Skiplist](mt, "sl") }

// activeMemtable reports false if Badger has none, which is how a failure to create a log leaves it.
func (in *internals) activeMemtable() (_ memtable, exists bool) {
	in.memtablesLock.RLock()
	defer in.memtablesLock.RUnlock()
	if in.active.IsNil() {
		return memtable{}, false
	}
	m := memtable{entries: entriesOf(in.active), capacity: &pointerTo[badger.Options](in.active, "opt").MemTableSize}
	m.list = skipListOf(m.entries)
	if wal := field(in.active, "wal"); !wal.IsNil() {
		m.file, m.length = *pointerTo[*z.MmapFile](wal, "MmapFile"), pointerTo[uint32](wal, "writeAt")
		m.secret = *pointerTo[*pb.DataKey](wal, "dataKey")
	}
	return m, true
}

// detachMemtable gives Badger a memtable with no entries, no log and no capacity. Its next
// write then creates a new log, and its Close has nothing to flush.
func (in *internals) detachMemtable() {
	in.memtablesLock.Lock()
	defer in.memtablesLock.Unlock()
	empty := reflect.New(in.active.Type().Elem())
	*pointerTo[*skl.Skiplist](empty, "sl") = skl.NewSkiplist(roomForHead)
	in.active.Set(empty)
}

// holds reports whether a memtable is active or queued. It needs memtablesLock.
func (in *internals) holds(m memtable) bool {
	if !in.active.IsNil() && entriesOf(in.active) == m.entries {
		return true
	}
	for _, mt := range in.queued.Seq2() {
		if entriesOf(mt) == m.entries {
			return true
		}
	}
	return false
}

// retainTables returns a level's tables, with a new reference to each.
func (l level) retainTables() []*table.Table {
	l.RLock()
	defer l.RUnlock()
	return retain(*l.tables)
}

// edit changes a level's tables or its size. The size is all that Flatten chooses by.
func (l level) edit(change func(tables *[]*table.Table, size *int64)) {
	l.Lock()
	defer l.Unlock()
	change(l.tables, l.size)
}

// compactOnce merges some tables of a level into the next: from level 0, the oldest that overlap
// each other, and from any other, the one whose newest entry is oldest.
//
// Badger has no call for that. Flatten compacts the first level whose size is above zero, again
// and again while there are two such. So the levels above are made to look empty, the last one
// to look occupied, and the listener stops Flatten after its first round.
func (in *internals) compactOnce(from int) (err error) {
	disguise := func(sign int64) {
		const hidden = -1 << 60 // it stays below zero whatever is flushed meanwhile
		for _, l := range in.levels[:from] {
			l.edit(func(_ *[]*table.Table, size *int64) { *size += sign * hidden })
		}
		in.levels[levelCount-1].edit(func(_ *[]*table.Table, size *int64) { *size += sign })
	}
	disguise(+1)
	defer disguise(-1)
	var flatten sync.WaitGroup
	flatten.Go(func() { err = in.db.Flatten(1) })
	flatten.Wait()
	return err
}

func retain(tables []*table.Table) []*table.Table {
	for _, t := range tables {
		t.IncrRef()
	}
	return slices.Clone(tables)
}

func (l level) has(id uint64) bool {
	l.RLock()
	defer l.RUnlock()
	return slices.ContainsFunc(*l.tables, func(t *table.Table) bool { return t.ID() == id })
}
