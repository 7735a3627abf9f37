// Package s3test gives tests a real S3 server, SeaweedFS, and a proxy that makes the way to it unreliable.
//
//	server := s3test.Start(t)                        // skips unless SETT_SERVERS=1
//	proxy := s3test.NewProxy(t, server.URL)
//	proxy.Inflict(s3test.Randomly(seed, 0.2))        // a fifth of the requests meet a fault
//	s3test.Setenv(t, proxy.URL)                      // ext/s3 now goes through the proxy
//	url := "s3://" + s3test.Bucket + "/some/prefix"
//
// Everything listens on loopback only.
package s3test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/settdb/sett/internal/porttest"
)

// The identity that tests use, and the bucket that the server starts with.
const (
	AccessKey = "SETTTESTACCESSKEY"
	SecretKey = "sett-test-secret-key"
	Region    = "us-east-1"
	Bucket    = "archive"
)

const adminKey = "SETTTESTADMINKEY"

// A Server is a running SeaweedFS.
type Server struct {
	URL string
	// Client goes straight to the server, for a test that wants to look at what is stored.
	Client *minio.Core
}

// Start runs the program weed from PATH until the test ends. It skips the test unless SETT_SERVERS=1.
func Start(t testing.TB) *Server {
	t.Helper()
	if os.Getenv("SETT_SERVERS") != "1" {
		t.Skip("this test starts SeaweedFS: set SETT_SERVERS=1, and put weed on PATH")
	}
	dir, err := os.MkdirTemp("", "weed") //nolint:usetesting // A path in t.TempDir may be too long for a socket.
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	// Tests do not act as the administrator, for whom SeaweedFS makes any bucket that is missing.
	identities := fmt.Sprintf(`{"identities": [
		{"name": "admin", "actions": ["Admin"], "credentials": [{"accessKey": %q, "secretKey": %[3]q}]},
		{"name": "test", "actions": ["Read", "Write", "List"], "credentials": [{"accessKey": %[2]q, "secretKey": %[3]q}]}]}`,
		adminKey, AccessKey, SecretKey)
	check(t, os.WriteFile(filepath.Join(dir, "s3.json"), []byte(identities), 0o600))
	log, err := os.Create(filepath.Join(dir, "log"))
	check(t, err)
	defer log.Close()

	command := exec.Command("weed", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
		"-master.telemetry=false", "-master.peers=none", "-volume.max=100",
		"-s3", "-s3.config=s3.json", "-s3.iam=false", "-s3.port.iceberg=0",
		"-s3.localSocket="+filepath.Join(dir, "s3.sock"), "-filer.localSocket="+filepath.Join(dir, "filer.sock"))
	ports := map[string]string{}
	for _, part := range []string{"s3", "master", "volume", "filer"} {
		port, grpcPort := porttest.FreePort(t), porttest.FreePort(t)
		ports[part] = port
		command.Args = append(command.Args, "-"+part+".port="+port, "-"+part+".port.grpc="+grpcPort)
		// No flag moves this socket, and a killed server leaves it behind.
		t.Cleanup(func() { _ = os.Remove(fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%s.sock", part, grpcPort)) })
	}
	// SeaweedFS takes identities and settings from the environment, so it gets none.
	command.Dir, command.Env, command.Stdout, command.Stderr = dir, []string{}, log, log
	endWithThisProcess(command)
	check(t, command.Start())
	running, exited := context.WithCancel(context.Background())
	go func() {
		_ = command.Wait() // It only ever ends by a kill or a failure, and its log says which.
		exited()
	}()
	t.Cleanup(func() {
		_ = command.Process.Kill() // It may have ended already.
		<-running.Done()
	})

	s := &Server{URL: "http://127.0.0.1:" + ports["s3"]}
	if err := s.awaitWrites(running, t); err != nil {
		text, _ := os.ReadFile(log.Name())
		t.Fatalf("SeaweedFS did not start: %v\n%s", err, text)
	}
	return s
}

// awaitWrites makes the bucket, and waits until it takes an object. The port answers some time before that.
func (s *Server) awaitWrites(running context.Context, t testing.TB) error {
	transport, err := minio.DefaultTransport(false)
	check(t, err)
	t.Cleanup(transport.CloseIdleConnections)
	s.Client, err = minio.NewCore(s.URL, &minio.Options{
		Creds: credentials.NewStaticV4(adminKey, SecretKey, ""), Region: Region, Transport: transport, MaxRetries: 1,
	})
	check(t, err)
	ctx, cancel := context.WithTimeout(running, 3*time.Minute)
	defer cancel()
	write := func() error {
		_, err := s.Client.PutObject(ctx, Bucket, "ready", strings.NewReader("yes"), 3, "", "", minio.PutObjectOptions{})
		return err
	}
	for _, step := range []func() error{
		func() error {
			if exists, err := s.Client.BucketExists(ctx, Bucket); exists || err != nil {
				return err
			}
			return s.Client.MakeBucket(ctx, Bucket, minio.MakeBucketOptions{})
		},
		write,
		write, // SeaweedFS takes one write at once, and holds up the next until it is some 15 s old.
		func() error { return s.Client.RemoveObject(ctx, Bucket, "ready", minio.RemoveObjectOptions{}) },
	} {
		for err := step(); err != nil; err = step() {
			select {
			case <-ctx.Done():
				return err
			case <-time.After(100 * time.Millisecond):
			}
		}
	}
	return nil
}

// Setenv points ext/s3 at an endpoint, with the test's identity, in this process and in those that it starts.
// It also hides the AWS variables and files of whoever runs the tests.
func Setenv(t testing.TB, endpoint string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	absent := filepath.Join(t.TempDir(), "absent")
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", absent)
	t.Setenv("AWS_CONFIG_FILE", absent)
	t.Setenv("AWS_ENDPOINT_URL", endpoint)
	t.Setenv("AWS_REGION", Region)
	t.Setenv("AWS_ACCESS_KEY_ID", AccessKey)
	t.Setenv("AWS_SECRET_ACCESS_KEY", SecretKey)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
