package sqltests

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/settdb/sett"
	_ "github.com/settdb/sett/ext/etcd"
	"github.com/settdb/sett/internal/etcdtest"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/testhook"
)

func TestRegressionFilesDealtToThreeNodes(t *testing.T) {
	endpoints := strings.Join(etcdtest.Start(t, 3).Endpoints(), ",")
	var clusters atomic.Int64
	var dealt [3]atomic.Int64
	t.Cleanup(func() {
		if counts := []int64{dealt[0].Load(), dealt[1].Load(), dealt[2].Load()}; clusters.Load() > 10 && slices.Max(counts) > 2*slices.Min(counts) {
			t.Errorf("the nodes' shares of the statements are %v", counts)
		}
	})
	forEachFile(t, "testdata", func(t *testing.T, path string) {
		dir, d := t.TempDir(), &dealer{dealt: &dealt}
		secret, archive := filepath.Join(dir, "secret"), filepath.Join(dir, "archive")
		if err := errors.Join(os.WriteFile(secret, []byte(strings.Repeat("s", 32)), 0o600), os.Mkdir(archive, 0o700)); err != nil {
			t.Fatal(err)
		}
		open := func(dsn string) (_ *sett.DB, err error) {
			_, options, _ := strings.Cut(dsn, "?")
			options += fmt.Sprintf("&cluster=etcd://%s/file%d&listen=127.0.0.1:0&lease=1m&max_lag=1m&secret_file=%s&archive=%s",
				endpoints, clusters.Add(1), url.QueryEscape(secret), url.QueryEscape("file://"+filepath.ToSlash(archive)))
			for i := range 3 {
				node, err := sett.Open("file:" + url.PathEscape(filepath.Join(dir, fmt.Sprint("node", i))) + "?" + options)
				if err != nil {
					return nil, errors.Join(err, d.Close())
				}
				d.nodes = append(d.nodes, node)
			}
			return testhook.Wrap(d).(*sett.DB), nil
		}
		if summary, err := Run(t.Context(), Options{Output: t.Output(), open: &open}, path); err != nil || summary.Failed > 0 {
			t.Errorf("%d failed; error: %v", summary.Failed, err)
		}
	})
}

// A dealer is a database whose sessions give each statement to the next node. The runner calls no other methods than these.
type dealer struct {
	session.Database
	nodes []*sett.DB
	dealt *[3]atomic.Int64
}

func (d *dealer) Connect() session.Session {
	s := &dealtSession{dealer: d}
	for _, node := range d.nodes {
		s.all = append(s.all, session.Of(node.Conn()).(session.Resumable))
	}
	s.Resumable = s.all[0]
	return s
}

// Close begins with the replicas, which spares the cluster two handovers.
func (d *dealer) Close() (err error) {
	for i := range d.nodes {
		err = errors.Join(err, d.nodes[len(d.nodes)-1-i].Close())
	}
	return err
}

// A dealtSession stays on a node while it has a transaction or temporary objects there. It takes its pragmas and counters along.
type dealtSession struct {
	session.Resumable
	dealer *dealer
	all    []session.Resumable
	at     int
}

// Prepare is the first call of each record.
func (s *dealtSession) Prepare(ctx context.Context, text string) (session.Statement, error) {
	if state := s.State(); !s.Status().InTransaction && !state.Temporary {
		s.at = (s.at + 1) % len(s.all)
		s.Resumable = s.all[s.at]
		if err := s.Adopt(state); err != nil {
			return nil, err
		}
	}
	s.dealer.dealt[s.at].Add(1)
	return s.Resumable.Prepare(ctx, text)
}

func (s *dealtSession) Close() (err error) {
	for _, each := range s.all {
		err = errors.Join(err, each.Close())
	}
	return err
}
