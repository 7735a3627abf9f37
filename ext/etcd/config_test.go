package etcd

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/settdb/sett/internal/cluster/coord"
	ct "github.com/settdb/sett/internal/cluster/coord/coordtest"
	"github.com/settdb/sett/internal/etcdtest"
	"github.com/settdb/sett/internal/porttest"
)

func file(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	ct.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestBadOptionsAreRefused(t *testing.T) {
	absent := filepath.Join(t.TempDir(), "absent")
	for want, spoil := range map[string]func(*coord.Options){
		"at least one":     func(o *coord.Options) { o.Endpoints = nil },
		`"nowhere" is not`: func(o *coord.Options) { o.Endpoints = []string{"nowhere"} },
		`":1" is not`:      func(o *coord.Options) { o.Endpoints = []string{":1"} },
		"must not be":      func(o *coord.Options) { o.Name = "" },
		`"a/b"`:            func(o *coord.Options) { o.Name = "a/b" },
		"above zero":       func(o *coord.Options) { o.Budget = -1 },
		"and its key":      func(o *coord.Options) { o.CertFile = absent },
		"TLS files":        func(o *coord.Options) { o.CAFile = absent },
		"PEM":              func(o *coord.Options) { o.CertFile, o.KeyFile = file(t, "text"), file(t, "text") },
		"a password file":  func(o *coord.Options) { o.User = "u" },
		"the password":     func(o *coord.Options) { o.User, o.PasswordFile = "u", absent },
		"is empty":         func(o *coord.Options) { o.User, o.PasswordFile = "u", file(t, "\n") },
	} {
		options := coord.Options{Endpoints: []string{porttest.FreeAddress(t)}, Name: "test"}
		spoil(&options)
		_, err := coord.Dial(t.Context(), "etcd", options)
		mentions(t, err, want)
	}
}

// unreachable asks until the error names a cause, which a slow machine may not get to at the first try.
func unreachable(t *testing.T, c coord.Coordinator) error {
	t.Helper()
	for wait := 100 * time.Millisecond; ; wait *= 2 {
		ctx, cancel := context.WithTimeout(t.Context(), wait)
		_, err := c.End(ctx)
		cancel()
		ct.Is(t, err, coord.ErrUnreachable)
		ct.Is(t, err, context.DeadlineExceeded)
		if !strings.Contains(err.Error(), "no member has answered") || wait > time.Minute {
			return err
		}
	}
}

func TestAServerThatHangsUpIsNamed(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	ct.Must(t, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	cluster := clusterAt(t, longLease, listener.Addr().String())
	mentions(t, unreachable(t, cluster.Connect()), listener.Addr().String())
	cluster.Options.User, cluster.Options.PasswordFile = "user", file(t, "password")
	mentions(t, unreachable(t, cluster.Connect()), listener.Addr().String())
}

func TestFailuresPrintNothing(t *testing.T) {
	var printed bytes.Buffer
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^TestAServerThatHangsUpIsNamed$")
	child.Stderr = &printed
	if output, err := child.Output(); err != nil || !bytes.Contains(output, []byte("--- PASS")) || printed.Len() > 0 {
		t.Errorf("error: %v\nstdout: %s\nstderr: %s", err, output, &printed)
	}
}

// selfSigned returns the files of a certificate for loopback that is its own authority.
func selfSigned(t *testing.T) (certFile, keyFile string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	ct.Must(t, err)
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	template.Subject.CommonName = rand.Text()
	cert, certErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, keyErr := x509.MarshalPKCS8PrivateKey(key)
	ct.Must(t, errors.Join(certErr, keyErr))
	return file(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}))),
		file(t, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
}

// leadAndFollow uses each kind of request.
func leadAndFollow(t *testing.T, cluster ct.Cluster) (coord.Coordinator, coord.Term) {
	t.Helper()
	c := cluster.Found()
	term, reader, self := ct.Lead(t, c, "a"), ct.NewReader(t, c, 10), coord.Member{Node: coord.Node{ID: "a"}}
	for number := uint64(11); number <= 12; number++ {
		ct.Append(t, term, ct.Commit(number))
		reader.Expect(ct.Commit(number))
	}
	ct.Must(t, term.Trim(ct.Context(t), 11))
	c.Announce(self)
	ct.AwaitMembers(t, c, self)
	return c, term
}

func TestTLS(t *testing.T) {
	serverCert, serverKey := selfSigned(t)
	clientCert, clientKey := selfSigned(t)
	cluster := clusterAt(t, longLease, porttest.FreeAddress(t))
	cluster.Options.CAFile, cluster.Options.CertFile, cluster.Options.KeyFile = serverCert, clientCert, clientKey
	config, err := configure(cluster.Options)
	ct.Must(t, err)
	cluster.Options.Endpoints = etcdtest.StartTLS(t, config.TLS,
		"--cert-file", serverCert, "--key-file", serverKey, "--client-cert-auth", "--trusted-ca-file", clientCert).Endpoints()
	leadAndFollow(t, cluster)

	distrustful, anonymous, plain := cluster, cluster, clusterAt(t, longLease, cluster.Options.Endpoints...)
	distrustful.Options.CAFile = clientCert
	mentions(t, unreachable(t, distrustful.Connect()), "unknown authority")
	anonymous.Options.CertFile, anonymous.Options.KeyFile = "", ""
	mentions(t, unreachable(t, anonymous.Connect()), cluster.Options.Endpoints[0])
	mentions(t, unreachable(t, plain.Connect()), cluster.Options.Endpoints[0])
}

func TestUsers(t *testing.T) {
	servers := etcdtest.Start(t, 1, "--bcrypt-cost=4")
	ctx, admin := ct.Context(t), servers.Client(0)
	did := func(_ any, err error) { t.Helper(); ct.Must(t, err) }
	for _, name := range []string{"root", "sett"} {
		did(admin.RoleAdd(ctx, name))
		did(admin.UserAdd(ctx, name, name+" password"))
		did(admin.UserGrantRole(ctx, name, name))
	}
	did(admin.RoleGrantPermission(ctx, "sett", "/sett/test/", clientv3.GetPrefixRangeEnd("/sett/test/"), clientv3.PermissionType(clientv3.PermReadWrite)))
	did(admin.AuthEnable(ctx))

	cluster := clusterAt(t, longLease, servers.Endpoints()...)
	_, err := cluster.Connect().End(ctx)
	ct.Is(t, err, rpctypes.ErrUserEmpty)
	cluster.Options.User, cluster.Options.PasswordFile = "sett", file(t, "wrong")
	_, err = cluster.Connect().End(ctx)
	ct.Is(t, err, rpctypes.ErrAuthFailed)

	cluster.Options.PasswordFile = file(t, "sett password\n")
	c, term := leadAndFollow(t, cluster)
	// A restart of etcd forgets every login.
	servers.Kill(0)
	servers.Restart(0)
	ct.Append(t, term, ct.Commit(13))
	ct.Must(t, term.Resign(ctx))
	ct.Equal(t, ct.End(t, c), 13)

	cluster.Options.Name = "another"
	_, err = cluster.Connect().End(ctx)
	ct.Is(t, err, rpctypes.ErrPermissionDenied)
}
