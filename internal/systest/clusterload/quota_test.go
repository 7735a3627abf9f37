package clusterload

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// Under etcd's own compaction, its file must hold what is written in two periods of retention, and in the second or two
// that a commit waits for the archive. So that run is paced, as the manual says that a quota must be sized to the rate.
// Under etcd_compact the budget bounds the file, whatever the rate.
func TestEtcdStaysWithinItsQuota(t *testing.T) {
	const rowSize, rows = 64 << 10, 16
	quota := sized(12<<20, 64<<20)
	for name, how := range map[string]struct {
		etcdFlags []string
		options   string
		pause     time.Duration // after each row
	}{
		"etcd compacts": {
			etcdFlags: []string{"--auto-compaction-mode=periodic", "--auto-compaction-retention=" + sized("1s", "5s")},
			pause:     sized(40*time.Millisecond, 25*time.Millisecond),
		},
		"the primary compacts": {options: "&etcd_compact=on"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, sized(1, 3), append(how.etcdFlags, fmt.Sprint("--quota-backend-bytes=", quota))...)
			options := fmt.Sprint(longLease, how.options, "&etcd_budget=", max(quota/4, 4<<20)>>20, "MiB")
			primary := c.node(options)
			run(t, primary, "CREATE TABLE files (id INTEGER PRIMARY KEY, data BLOB)")
			replica, gauge := c.node(options), newGauge(c)

			random, want := rand.NewChaCha8([32]byte{}), make([][]byte, rows)
			for i := 1; i*rowSize <= 3*quota; i++ {
				want[i%rows] = make([]byte, rowSize)
				_, _ = random.Read(want[i%rows]) // it never fails
				run(t, primary, "INSERT OR REPLACE INTO files VALUES (?, ?)", i%rows, want[i%rows])
				time.Sleep(how.pause)
				if i%4 == 0 {
					gauge.read()
				}
				if i*rowSize%quota == 0 {
					gauge.defragment()
				}
			}

			t.Logf("%d MiB were written, and etcd's file had at most %.1f of %d MiB", 3*quota>>20, float64(gauge.largest)/(1<<20), quota>>20)
			alarms, err := gauge.members[0].AlarmList(t.Context())
			if must(t, err); gauge.largest >= int64(quota) || len(alarms.Alarms) > 0 {
				t.Errorf("etcd has reached its quota, and its alarms are %v", alarms.Alarms)
			}
			for id := range want {
				var got []byte
				if must(t, replica.QueryRow(t.Context(), "SELECT data FROM files WHERE id = ?", id).Scan(&got)); !bytes.Equal(got, want[id]) {
					t.Errorf("the replica's row %d is not what was last written", id)
				}
			}
		})
	}
}

// A gauge keeps the largest size that any member's file has had. A file shrinks only when it is defragmented.
type gauge struct {
	t       testing.TB
	members []*clientv3.Client
	largest int64
}

func newGauge(c *cluster) *gauge {
	g := &gauge{t: c.t}
	for i := range c.Endpoints() {
		g.members = append(g.members, c.Client(i))
	}
	return g
}

func (g *gauge) read() {
	for _, member := range g.members {
		status, err := member.Status(g.t.Context(), member.Endpoints()[0])
		must(g.t, err)
		g.largest = max(g.largest, status.DbSize)
	}
}

func (g *gauge) defragment() {
	for _, member := range g.members {
		_, err := member.Defragment(g.t.Context(), member.Endpoints()[0])
		must(g.t, err)
	}
}
