//go:build linux

package allatonce

import (
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

var (
	seed       = flag.Uint64("seed", 1, "chooses the order of the strikes, their moments and the mixture of the work")
	strikeList = flag.String("strikes", "kill=1,cut=2,space=1,inodes=1,descriptors=1", "how many strikes of each kind")
	duration   = flag.Duration("duration", 0, "repeat the strikes for this long, so that their numbers are proportions")
	syncList   = flag.String("sync", "full,off", "the sync modes to take turns with")
	cacheList  = flag.String("caches", "48KiB,256MiB,0", "the sizes of the cache of leaves to take turns with")
	without    = flag.String("without", "", "features that are not to run, such as vacuum,backups")
	dsnOptions = flag.String("options", "", "more options for the DSN, such as memory=1MiB&optimizer=off")
	patience   = flag.Duration("watchdog", 2*time.Minute, "how long a victim may live before it counts as hung")
)

func TestAllAtOnce(t *testing.T) { newHarness(t).playAll(t) }

func (h *harness) playAll(t *testing.T) {
	running, deck := runningFeatures(t), strikeDeck(t)
	if slices.ContainsFunc(deck, strike.needsDisk) {
		t.Run("disk", func(t *testing.T) { h.mountDisk(t) })
	}
	if h.disk == nil {
		deck = slices.DeleteFunc(deck, strike.needsDisk)
	}
	if len(deck) == 0 {
		t.Skip("no strike is left to make")
	}
	rand.New(rand.NewPCG(*seed, 0)).Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	if testing.Short() {
		deck = deck[:min(len(deck), 3)] // one for each cache
	}
	h.turnover = len(deck)/2 + 1
	defer func() { t.Logf("seed %d: %v", *seed, &h.summary) }()

	// Each kind of strike alternates between the sync modes. The caches take turns too, in an order
	// that shifts with each pass through the deck, so that each kind of strike meets each of them.
	modes, caches, made := strings.Split(*syncList, ","), strings.Split(*cacheList, ","), map[strike]int{}
	for i := 0; *duration == 0 && i < len(deck) || time.Since(h.summary.started) < *duration; i++ {
		kind, random := deck[i%len(deck)], rand.New(rand.NewPCG(*seed, uint64(i+1)))
		h.database.Sync = syncMode(modes[(int(*seed%2)+slices.Index(strikes, kind)+made[kind])%len(modes)])
		h.database.LeafCache = caches[(i%len(deck)+i/len(deck))%len(caches)]
		made[kind]++
		r, started := planRound(i+1, kind, running, random), time.Now()
		if err := h.play(t.Context(), &r, random); err != nil {
			t.Fatalf("seed %d, %v:\n%v", *seed, r, err)
		}
		if testing.Verbose() { // Without -v, a failure would print all rounds before it.
			t.Logf("%v (%.1f s)", r, time.Since(started).Seconds())
		}
	}
}

// newHarness leaves its scratch folder behind if the test fails, which t.TempDir would not.
func newHarness(t *testing.T) *harness {
	scratch, err := os.MkdirTemp("", "sett-systest-") //nolint:usetesting // See above.
	if err != nil {
		t.Fatal(err)
	}
	h := &harness{scratch: scratch, patience: *patience, summary: newSummary()}
	h.database = database{Dir: filepath.Join(scratch, "db"), Keep: *archiveKeep, Options: *dsnOptions}
	t.Cleanup(func() {
		if h.disk != nil && t.Failed() {
			report(t, h.keepFolder("db"))
		}
		if h.disk != nil {
			report(t, h.disk.close())
		}
		if !t.Failed() {
			report(t, os.RemoveAll(scratch))
			return
		}
		t.Logf("%s keeps the database as it is now (db), as the strike left it (struck), its backups and its archive; the key of an encrypted one is %q",
			scratch, encryptionKey)
	})
	return h
}

func report(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}

// mountDisk moves the database's place to a disk of its own, or else skips.
func (h *harness) mountDisk(t *testing.T) {
	var err error
	if h.disk, err = newDisk(h.scratch); err == nil {
		h.database.Dir = filepath.Join(h.disk.mountPoint, "db")
		return
	}
	const message = "no power cuts, and no shortages of space or inodes: %v"
	if os.Getenv("CI") == "true" {
		t.Fatalf(message, err)
	}
	t.Skipf(message, err)
}

func splitList(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}

func runningFeatures(t *testing.T) []feature {
	running := slices.Clone(features)
	for _, name := range splitList(*without) {
		i := slices.IndexFunc(running, func(f feature) bool { return f.name == name })
		if i < 0 {
			t.Fatalf("-without: there is no feature %q to leave out", name)
		}
		running = slices.Delete(running, i, i+1)
	}
	return running
}

// strikeDeck has each strike as often as the flag says.
func strikeDeck(t *testing.T) (deck []strike) {
	for _, item := range splitList(*strikeList) {
		name, number, _ := strings.Cut(item, "=")
		count, err := strconv.ParseUint(number, 10, 20)
		if err != nil || !slices.Contains(strikes, strike(name)) {
			t.Fatalf("-strikes: %q is not KIND=COUNT, with a kind from %v", item, strikes)
		}
		deck = append(deck, slices.Repeat([]strike{strike(name)}, int(count))...)
	}
	return deck
}
