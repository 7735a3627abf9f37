//go:build linux

package clusterfaults

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/etcdtest"
	"github.com/settdb/sett/internal/porttest"
)

var (
	faultCount = flag.Int("faults", 12, "how many faults there are in all")
	seed       = flag.Uint64("seed", 1, "fixes the faults, their lengths and each client's choices, but not how processes interleave")
	only       = flag.String("only", "", "a regular expression for the names of the faults to choose from")
	watchdog   = flag.Duration("watchdog", time.Minute, "how long the cluster may take to work again before it counts as hung")
)

const (
	size = 3 // nodes, and members of etcd
	// faultsPerRound bounds a history, since porcupine's memory grows with the square of its length.
	faultsPerRound = 25
	// longestFault is twice the lease, so that about half of the faults that could end a term do.
	longestFault = 2 * time.Second
	overlapOneIn = 5 // of the faults have the next one begin before they end
)

func TestAClusterKeepsItsPromisesThroughFaults(t *testing.T) {
	etcdtest.Need(t)
	wanted, random := regexp.MustCompile(*only), rand.New(rand.NewPCG(*seed, 0))
	kinds := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return !wanted.MatchString(f.name) })
	if len(kinds) == 0 {
		t.Fatalf("no fault matches %q", *only)
	}
	// Every kind has its turn before any has a second.
	var deck []fault
	for len(deck) < *faultCount {
		random.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
		deck = append(deck, kinds...)
	}
	total := tally{}
	for i, dealt := range slices.Collect(slices.Chunk(deck[:*faultCount], faultsPerRound)) {
		if !t.Run(fmt.Sprint("round ", i+1), func(t *testing.T) { newRound(t, i, total).play(dealt) }) {
			return
		}
	}
	t.Logf("seed %d: %v", *seed, total)
}

// A tally counts what happened, by name.
type tally map[string]int

// A round is one cluster's life.
type round struct {
	t      *testing.T
	seed   uint64
	random *rand.Rand
	tally  tally
	folder string
	key    []byte // nil unless the database is encrypted

	etcd    *etcdtest.Servers
	nodes   []*node
	lives   int // how many processes have been started
	history history

	mu       sync.Mutex
	story    []string // the faults so far
	failures []string
}

func newRound(t *testing.T, number int, total tally) *round {
	r := &round{t: t, seed: *seed<<16 + uint64(number), tally: total, etcd: etcdtest.Start(t, size)}
	r.random = rand.New(rand.NewPCG(r.seed, 0))
	r.folder = must(os.MkdirTemp("", "sett-cluster-")) //nolint:usetesting // it is kept after a failure
	if number%2 == 1 {
		r.key = bytes.Repeat([]byte{7}, 32)
	}
	secret, archive := filepath.Join(r.folder, "secret"), filepath.Join(r.folder, "archive")
	mustDo(os.WriteFile(secret, bytes.Repeat([]byte("s"), 32), 0o600))
	mustDo(os.Mkdir(archive, 0o700))
	for i := range size {
		listen := porttest.FreeAddress(t)
		front := etcdtest.NewProxy(t, listen)
		n := &node{round: r, name: fmt.Sprint("node", i), address: front.Address(), fromNodes: front.Link}
		var endpoints []string
		for j := range size { // each node starts at a member of its own
			proxy := etcdtest.NewProxy(t, r.etcd.Endpoints()[(i+j)%size])
			endpoints, n.toEtcd = append(endpoints, proxy.Address()), append(n.toEtcd, proxy.Link)
		}
		n.folder = filepath.Join(r.folder, n.name)
		n.dsn = fmt.Sprintf("%s?cluster=etcd://%s/faults&listen=%s&advertise=%s&secret_file=%s&archive=file://%s&slow=1h&lease=1s&etcd_compact=on",
			n.folder, strings.Join(endpoints, ","), listen, n.address, secret, archive)
		r.nodes = append(r.nodes, n)
	}
	t.Cleanup(func() {
		for _, n := range r.nodes {
			n.end(syscall.SIGKILL)
		}
		if t.Failed() {
			t.Logf("seed %d: the folders and the nodes' logs are in %s. The faults were:\n%s", *seed, r.folder, strings.Join(r.story, "\n"))
		} else {
			mustDo(os.RemoveAll(r.folder))
		}
	})
	return r
}

func (r *round) play(dealt []fault) {
	lone := must(sett.Open(r.nodes[0].folder, orders{Key: r.key}.options()...))
	must(lone.Exec(r.t.Context(), schema))
	mustDo(lone.Close())
	r.nodes[0].start() // which founds the cluster
	r.nodes[0].ask(askToRead)

	for r.recover() && len(dealt) > 0 {
		together := 1
		if len(dealt) > 1 && r.random.IntN(overlapOneIn) == 0 {
			together = 2
		}
		r.strike(dealt[:together])
		dealt = dealt[together:]
	}
	r.finish()
	r.check()
	for _, failure := range r.failures[:min(len(r.failures), 20)] {
		r.t.Error(failure)
	}
}

// strike makes faults happen at once, and ends them.
func (r *round) strike(together []fault) {
	primary := r.primary()
	if primary == nil {
		return
	}
	var ends []func()
	for i, f := range together {
		target := primary
		if f.spares {
			target = r.nodes[(slices.Index(r.nodes, primary)+1+r.random.IntN(size-1))%size]
		}
		if i > 0 && target.process != nil && target.process.expected.Load() || target.process == nil {
			// The first fault has taken that node already.
			target = r.nodes[(slices.Index(r.nodes, target)+1)%size]
		}
		time.Sleep(r.upTo(200 * time.Millisecond))
		r.tell("%s (%s)", f.name, target.name)
		r.tally["faults"]++
		ends = append(ends, f.begin(target))
	}
	began, length := now(), r.upTo(longestFault)
	if len(together) == 1 && together[0].deposes {
		r.await("another node takes over and writes", func() bool {
			return slices.ContainsFunc(r.nodes, func(n *node) bool { return n != primary && n.process.lastWrite.Load() > began })
		})
		length /= 5
	}
	time.Sleep(length)
	r.tell("healed")
	for _, end := range ends {
		end()
	}
}

// recover starts the nodes that are down, and reports whether all of them then read and write.
func (r *round) recover() bool {
	healed := now()
	for _, n := range r.nodes {
		if n.process == nil {
			n.start()
		}
	}
	return !slices.ContainsFunc(r.nodes, func(n *node) bool {
		return !r.await(n.name+" reads and writes again", func() bool { return min(n.process.lastWrite.Load(), n.process.lastRead.Load()) > healed })
	})
}

// primary returns nil if the round has failed.
func (r *round) primary() (primary *node) {
	r.await("sett_nodes names a primary", func() bool {
		address := r.nodes[0].ask(askPrimary)
		if i := slices.IndexFunc(r.nodes, func(n *node) bool { return n.address == address }); i >= 0 {
			primary = r.nodes[i]
		}
		return primary != nil
	})
	return primary
}

// finish stops the clients, lets every node catch up, and closes them. After a failure it has them print their goroutines.
func (r *round) finish() {
	for _, command := range []string{askToRest, askToRead} {
		for _, n := range r.nodes {
			if !r.failed() {
				n.ask(command)
			}
		}
	}
	for _, n := range r.nodes {
		if r.failed() {
			n.end(syscall.SIGQUIT)
		} else {
			n.beginClosing()()
		}
	}
}

// await reports false if the round fails first. It counts its own sleeps, so that a machine which stalls does not look like a hang.
func (r *round) await(what string, done func() bool) bool {
	const step = 10 * time.Millisecond
	for waited := time.Duration(0); !r.failed(); waited += step {
		if done() {
			return true
		}
		if waited > *watchdog {
			r.fail("gave up waiting until %s", what)
		}
		time.Sleep(step)
	}
	return false
}

func (r *round) upTo(most time.Duration) time.Duration {
	return time.Duration(r.random.Int64N(int64(most)))
}

const clockFormat = "15:04:05.000"

func stamped(format string, arguments []any) string {
	return time.Now().Format(clockFormat) + " " + fmt.Sprintf(format, arguments...)
}

func (r *round) tell(format string, arguments ...any) {
	r.story = append(r.story, stamped(format, arguments))
}

// fail may be called from any goroutine. The round then ends, but its history is still checked.
func (r *round) fail(format string, arguments ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failures = append(r.failures, stamped(format, arguments))
}

func (r *round) failed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.failures) > 0
}
