// Package redis_test compares Sett's sorted-set commands with a real Redis.
package redis_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// findProgram skips the test without one of Redis's programs, except in CI.
func findProgram(t testing.TB, name string) string {
	program, err := exec.LookPath(name)
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	return program
}

// startRedis runs a server that only this test can reach.
func startRedis(t testing.TB) *redis.Client { return startRedisAt(t, "0", "") }

// startRedisAt also opens a port of the loopback interface, unless that is 0.
func startRedisAt(t testing.TB, port, password string, options ...string) *redis.Client {
	t.Helper()
	dir := t.TempDir()
	socket := filepath.Join(dir, "s")
	// Sets of up to eight members get one of Redis's two encodings, and larger ones the other.
	server := exec.CommandContext(t.Context(), findProgram(t, "redis-server"), "--bind", "127.0.0.1", "--port", port, "--requirepass", password,
		"--unixsocket", socket, "--unixsocketperm", "700",
		"--dir", dir, "--save", "", "--loglevel", "warning", "--zset-max-listpack-entries", "8",
		"--hz", "500") // so that short timeouts end on time
	server.Args = append(server.Args, options...)
	var log strings.Builder
	server.Stdout, server.Stderr = &log, &log
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = server.Wait() // the test's context has killed it
		if t.Failed() {
			t.Log(log.String())
		}
	})

	client := redis.NewClient(&redis.Options{
		Network: "unix", Addr: socket, Password: password, Protocol: 2, ReadTimeout: time.Minute, MaxRetries: -1, DisableIdentity: true,
	})
	t.Cleanup(func() { client.Close() })
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		_, err := os.Stat(socket)
		if err == nil {
			err = client.Ping(t.Context()).Err()
		}
		if err == nil {
			return client
		}
		if time.Now().After(deadline) {
			t.Fatalf("redis-server did not start: %v", err)
		}
	}
}
