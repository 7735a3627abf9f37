package clusterload

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/cluster/coord"
	"github.com/settdb/sett/internal/etcdtest"
)

// dsnVariable makes the test's program a node, which lives until its input ends.
const dsnVariable = "SETT_CLUSTERLOAD_DSN"

func TestMain(m *testing.M) {
	dsn := os.Getenv(dsnVariable)
	if dsn == "" {
		os.Exit(m.Run())
	}
	db, err := sett.Open(dsn)
	if err == nil {
		_, err = db.Exec(context.Background(), "CREATE TABLE IF NOT EXISTS writes (id INTEGER PRIMARY KEY)")
	}
	if fmt.Println(err); err == nil {
		_, _ = io.Copy(io.Discard, os.Stdin)
		_ = db.Close() // only the time that it takes is of interest
	}
}

// startPrimary returns once a node in another process has written.
func (c *cluster) startPrimary() (_ *exec.Cmd, input io.Closer) {
	program, err := os.Executable()
	must(c.t, err)
	process := exec.CommandContext(c.t.Context(), program)
	process.Env, process.Stderr = append(os.Environ(), dsnVariable+"="+c.dsn(c.t.TempDir(), "")), os.Stderr
	etcdtest.DieWithTest(process)
	input, inputErr := process.StdinPipe()
	output, outputErr := process.StdoutPipe()
	must(c.t, errors.Join(inputErr, outputErr, process.Start()))
	if line, _ := bufio.NewReader(output).ReadString('\n'); line != "<nil>\n" {
		c.t.Fatalf("the primary did not start: %s", line)
	}
	return process, input
}

// BenchmarkFailover gives the time from a primary's end until a write on another node succeeds, with the default lease.
func BenchmarkFailover(b *testing.B) {
	c := newCluster(b, 3)
	for _, end := range []string{"killed", "closed"} {
		b.Run(end, func(b *testing.B) {
			var gaps []float64
			for b.Loop() {
				primary, input := c.startPrimary()
				writer, other := c.node(""), c.node("")
				const insert = "INSERT INTO writes VALUES (NULL)"
				run(b, writer, insert)
				time.Sleep(rand.N(coord.DefaultLease / 4)) // so that the end falls anywhere between two renewals

				began := time.Now()
				if end == "killed" {
					must(b, primary.Process.Kill())
				}
				_ = input.Close()
				_ = primary.Wait() // so that no write reaches the old primary
				_, err := writer.Exec(b.Context(), insert)
				for errors.Is(err, sett.ErrCommitUnknown) {
					_, err = writer.Exec(b.Context(), insert)
				}
				gaps = append(gaps, time.Since(began).Seconds())
				must(b, errors.Join(err, writer.Close(), other.Close()))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(gaps), "median-s")
			b.ReportMetric(slices.Max(gaps), "longest-s")
			b.ReportMetric(slices.Max(gaps)/coord.DefaultLease.Seconds(), "longest/lease")
		})
	}
}
