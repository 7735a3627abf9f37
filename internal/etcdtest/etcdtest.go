// Package etcdtest runs real etcd for tests, on free loopback ports, with proxies that can cut and delay each link.
//
//	servers := etcdtest.Start(t, 3)
//	toFirst := etcdtest.NewProxy(t, servers.Endpoints()[0])  // give a node toFirst.Address()
//	toFirst.Cut()
//	servers.Kill(servers.Leader())
package etcdtest

import (
	"context"
	"crypto/tls"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/settdb/sett/internal/porttest"
)

// Servers are the members of one etcd cluster. They stop when the test ends. Call their methods from the test's goroutine.
type Servers struct {
	t       testing.TB
	tls     *tls.Config
	members []*member
}

type member struct {
	endpoint, log string
	arguments     []string
	process       *exec.Cmd
	peers         Link
}

// Start starts etcd from PATH and waits until it works. It skips the test unless SETT_SERVERS=1.
// Elections take half of etcd's usual time, which also allows leases of one second. The flags can override that.
func Start(t testing.TB, members int, flags ...string) *Servers {
	t.Helper()
	return start(t, members, nil, flags)
}

// StartTLS starts one member that serves clients over TLS, as its flags must say. The configuration is for the test's own clients.
func StartTLS(t testing.TB, client *tls.Config, flags ...string) *Servers {
	t.Helper()
	return start(t, 1, client, flags)
}

// Need skips the test unless tests with servers were asked for.
func Need(t testing.TB) {
	t.Helper()
	if os.Getenv("SETT_SERVERS") != "1" {
		t.Skip("this starts etcd: ask for it with SETT_SERVERS=1")
	}
}

func start(t testing.TB, members int, client *tls.Config, flags []string) *Servers {
	t.Helper()
	Need(t)
	s, folder, scheme := &Servers{t: t, tls: client}, t.TempDir(), "http://"
	if client != nil {
		scheme = "https://"
	}
	var initial []string
	var byPeerURL sync.Map
	for i := range members {
		name := fmt.Sprint("member", i)
		m := &member{endpoint: porttest.FreeAddress(t), log: filepath.Join(folder, name+".log")}
		listen := porttest.FreeAddress(t)
		// Members name their own address in each request, so a connection can obey the links of both its ends.
		advertised := "http://" + newProxy(t, listen, &m.peers, func(request []byte) *Link {
			_, url, _ := strings.Cut(strings.ToLower(string(request)), "x-peerurls: ")
			url, _, _ = strings.Cut(url, "\r")
			if sender, named := byPeerURL.Load(url); named {
				return sender.(*Link)
			}
			return &m.peers
		}).Address()
		byPeerURL.Store(advertised, &m.peers)
		initial = append(initial, name+"="+advertised)
		m.arguments = append([]string{
			"--name", name, "--data-dir", filepath.Join(folder, name), "--heartbeat-interval=50", "--election-timeout=500", "--pre-vote",
			"--listen-client-urls", scheme + m.endpoint, "--advertise-client-urls", scheme + m.endpoint,
			"--listen-peer-urls", "http://" + listen, "--initial-advertise-peer-urls", advertised,
		}, flags...)
		s.members = append(s.members, m)
	}
	t.Cleanup(func() {
		for i := range s.members {
			s.Kill(i)
		}
	})
	for i, m := range s.members {
		m.arguments = append(m.arguments, "--initial-cluster", strings.Join(initial, ","))
		s.Restart(i)
	}
	for i := range s.members {
		s.Await(i)
	}
	return s
}

// Endpoints returns each member's HOST:PORT for clients.
func (s *Servers) Endpoints() (endpoints []string) {
	for _, m := range s.members {
		endpoints = append(endpoints, m.endpoint)
	}
	return endpoints
}

// Peers returns the link between a member and all the others.
func (s *Servers) Peers(member int) *Link { return &s.members[member].peers }

// Kill ends a member's process with no warning, if it runs.
func (s *Servers) Kill(member int) {
	if m := s.members[member]; m.process != nil {
		_ = m.process.Process.Kill() // it may have died by itself
		_ = m.process.Wait()
		m.process = nil
	}
}

// Restart starts a member that was killed, with the data that it had. It does not wait.
func (s *Servers) Restart(member int) {
	s.t.Helper()
	m := s.members[member]
	log, err := os.OpenFile(m.log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		s.t.Fatal(err)
	}
	defer log.Close()
	process := exec.CommandContext(context.Background(), "etcd", m.arguments...)
	process.Env, process.Stdout, process.Stderr = []string{}, log, log // etcd takes options from ETCD_ variables too
	DieWithTest(process)
	if err := process.Start(); err != nil {
		s.t.Fatalf("starting etcd, which is in Debian's package etcd-server: %v", err)
	}
	m.process = process
}

// Client returns a plain client of one member, which is closed when the test ends.
func (s *Servers) Client(member int) *clientv3.Client {
	s.t.Helper()
	client := s.connect(member)
	s.t.Cleanup(func() { _ = client.Close() })
	return client
}

func (s *Servers) connect(member int) *clientv3.Client {
	s.t.Helper()
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{s.members[member].endpoint}, TLS: s.tls, Logger: zap.NewNop()})
	if err != nil {
		s.t.Fatal(err)
	}
	return client
}

// ask gives a fresh client a short time, so that no wait between its attempts to connect holds a test up.
func (s *Servers) ask(member int, request func(context.Context, *clientv3.Client) error) error {
	client := s.connect(member)
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
	defer cancel()
	return request(ctx, client)
}

// attempts bounds a wait by its tries and not by the clock, so that a machine which stalls fails no test.
const attempts = 300

// Await returns once a member answers a linearizable read.
func (s *Servers) Await(member int) {
	s.t.Helper()
	var err error
	for range attempts {
		if err = s.ask(member, func(ctx context.Context, client *clientv3.Client) error {
			_, err := client.Get(ctx, "any")
			return err
		}); err == nil {
			return
		}
		time.Sleep(20 * time.Millisecond)
	}
	log, _ := os.ReadFile(s.members[member].log)
	s.t.Fatalf("etcd does not answer: %v\n%s", err, log[max(0, len(log)-3000):])
}

// Leader waits for a running member that takes itself for etcd's leader.
func (s *Servers) Leader() int {
	s.t.Helper()
	for range attempts {
		for i, m := range s.members {
			leads := false
			if m.process != nil && s.ask(i, func(ctx context.Context, client *clientv3.Client) error {
				status, err := client.Status(ctx, m.endpoint)
				leads = err == nil && status.Leader == status.Header.MemberId
				return err
			}) == nil && leads {
				return i
			}
		}
		time.Sleep(50 * time.Millisecond)
	}
	s.t.Fatal("etcd has no leader")
	return 0
}
