package clusterload

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/settdb/sett"
)

// A contender is something whose rate is measured.
type contender struct {
	name    string
	clients int
	do      func(ctx context.Context, random *rand.Rand) error
}

// compare runs the contenders in turn, once for each iteration, so that all meet the same noise. It reports
// each one's median rate, and for all but the first the median of its ratio to the first.
func compare(b *testing.B, turn time.Duration, contenders ...contender) {
	for _, c := range contenders {
		c.rate(b, turn) // to warm it
	}
	rates, ratios := make([][]float64, len(contenders)), make([][]float64, len(contenders))
	for round := 0; b.Loop(); round++ {
		for i, c := range contenders {
			rates[i] = append(rates[i], c.rate(b, turn))
			ratios[i] = append(ratios[i], rates[i][round]/rates[0][round])
		}
	}
	b.ReportMetric(0, "ns/op")
	for i, c := range contenders {
		if b.ReportMetric(median(rates[i]), c.name+"/s"); i > 0 {
			b.ReportMetric(median(ratios[i]), c.name+"/"+contenders[0].name)
		}
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func (c contender) rate(b *testing.B, turn time.Duration) float64 {
	var done atomic.Int64
	var over atomic.Bool
	var clients sync.WaitGroup
	began := time.Now()
	time.AfterFunc(turn, func() { over.Store(true) })
	for range c.clients {
		clients.Go(func() {
			count, random := int64(0), rand.New(rand.NewPCG(rand.Uint64(), 0))
			for ; !over.Load(); count++ {
				if err := c.do(context.Background(), random); err != nil {
					b.Error(err)
					return
				}
			}
			done.Add(count)
		})
	}
	clients.Wait()
	return float64(done.Load()) / time.Since(began).Seconds()
}

// atLeader has the nodes talk to etcd's leader, so that a peer which does so too gets the same service.
func atLeader(b *testing.B) (_ *cluster, leader int) {
	c := newCluster(b, 3)
	leader = c.Leader()
	c.endpoints = c.endpoints[leader : leader+1]
	return c, leader
}

func BenchmarkReads(b *testing.B) {
	const rows = 100_000
	c, _ := atLeader(b)
	lone, folder := open(b, b.TempDir()), b.TempDir()
	fillAccounts(b, lone, rows)
	fillAccounts(b, c.node(""), rows)
	local, latest := open(b, c.dsn(folder, "&reads=local")), open(b, c.dsn(folder, ""))
	lookUp := func(db *sett.DB) func(context.Context, *rand.Rand) error {
		return func(ctx context.Context, random *rand.Rand) error {
			var name string
			return db.QueryRow(ctx, "SELECT name FROM accounts WHERE id = ?", 1+random.IntN(rows)).Scan(&name)
		}
	}
	for _, clients := range []int{1, 64} {
		b.Run(fmt.Sprint("readers=", clients), func(b *testing.B) {
			compare(b, 100*time.Millisecond,
				contender{"lone", clients, lookUp(lone)}, contender{"local", clients, lookUp(local)}, contender{"latest", clients, lookUp(latest)})
		})
	}
}

// Each write replaces one of ten thousand values of 100 bytes. The nodes share this process, and all apply each commit.
func BenchmarkWrites(b *testing.B) {
	const keys = 10_000
	value := strings.Repeat("v", 100)
	c, leader := atLeader(b)
	nodes, client := []*sett.DB{c.node("")}, c.Client(leader)
	run(b, nodes[0], "CREATE TABLE pairs (key INTEGER PRIMARY KEY, value TEXT)")
	put := func(ctx context.Context, random *rand.Rand) error {
		_, err := client.Put(ctx, fmt.Sprint("/peer/", random.IntN(keys)), value)
		return err
	}
	write := func(db *sett.DB) func(context.Context, *rand.Rand) error {
		return func(ctx context.Context, random *rand.Rand) error {
			_, err := db.Exec(ctx, "INSERT OR REPLACE INTO pairs VALUES (?, ?)", random.IntN(keys), value)
			return err
		}
	}
	for _, size := range []int{3, 10} {
		for _, clients := range []int{1, 64} {
			b.Run(fmt.Sprintf("nodes=%d/writers=%d", size, clients), func(b *testing.B) {
				for len(nodes) < size {
					nodes = append(nodes, c.node(""))
				}
				compare(b, 250*time.Millisecond,
					contender{"put", clients, put}, contender{"primary", clients, write(nodes[0])}, contender{"replica", clients, write(nodes[1])})
			})
		}
	}
}
