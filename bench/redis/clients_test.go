package redis_test

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

const settPassword = "sesame"

// buildSett returns the path of the command.
func buildSett(t testing.TB) string {
	program := filepath.Join(t.TempDir(), "sett")
	build := exec.Command("go", "build", "-o", program, "./cmd/sett")
	build.Dir = "../.."
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return program
}

// startSett runs sett -serve on a new folder and a free port of the loopback interface, and returns its address.
func startSett(t testing.TB, program string) string {
	dir := t.TempDir()
	passwordFile := filepath.Join(dir, "password")
	if err := os.WriteFile(passwordFile, []byte(settPassword+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	server := exec.Command(program, "-serve", filepath.Join(dir, "db")+"?redis=127.0.0.1:0&redis_password_file="+passwordFile)
	log, err := server.StderrPipe()
	if err = errors.Join(err, server.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := errors.Join(server.Process.Signal(syscall.SIGTERM), server.Wait()); err != nil {
			t.Error(err)
		}
	})
	lines := bufio.NewReader(log)
	first, _ := lines.ReadString('\n')
	go func() {
		for err := error(nil); err == nil; _, err = lines.ReadString('\n') {
			continue
		}
	}()
	address := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(first)
	if address == "" {
		t.Fatalf("sett -serve says %q", first)
	}
	return address
}

// runTool returns what redis-cli or redis-benchmark prints. Both always get an address, so neither looks for a server of its own.
func runTool(t testing.TB, name, address, input string, args ...string) string {
	t.Helper()
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		t.Fatal(err)
	}
	tool := exec.CommandContext(t.Context(), findProgram(t, name), append([]string{"-h", host, "-p", port, "-a", settPassword}, args...)...)
	var stderr strings.Builder
	tool.Stdin, tool.Stderr = strings.NewReader(input), &stderr
	output, err := tool.Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s%s", name, args, err, output, &stderr)
	}
	return string(output)
}

func TestClientsWorkUnchanged(t *testing.T) {
	address := startSett(t, buildSett(t))
	t.Run("redis-cli", func(t *testing.T) { testRedisCLI(t, address) })
	t.Run("redis-benchmark", func(t *testing.T) { testRedisBenchmark(t, address) })
	t.Run("go-redis", func(t *testing.T) { testGoRedis(t, &redis.Options{Addr: address, Password: settPassword}) })
	t.Run("go-redis-unix", func(t *testing.T) { testGoRedis(t, &redis.Options{Addr: serveSett(t, ":memory:")}) })
}

func testRedisCLI(t *testing.T, address string) {
	for _, c := range []struct{ args, input, want string }{
		{"ZADD cli 1.5 ann 2 bob", "", "2\n"},
		{"--no-raw ZRANGE cli 0 0 WITHSCORES", "", "1) \"ann\"\n2) \"1.5\"\n"},
		{"--no-raw GET cli", "", "(error) ERR unknown command 'GET', with args beginning with: 'cli' \n"},
		{"", "MULTI\nZINCRBY cli 1 \"two words\"\nZCARD cli\nEXEC\n", "OK\nQUEUED\nQUEUED\n1\n3\n"},
		{"--scan --pattern cl*", "", "cli\n"},
		{"--pipe", strings.Repeat("ZINCRBY piped 1 n\r\n", 5000), "errors: 0, replies: 5000\n"},
		{"ZSCORE piped n", "", "5000\n"},
	} {
		if got := runTool(t, "redis-cli", address, c.input, strings.Fields(c.args)...); !strings.HasSuffix(got, c.want) {
			t.Errorf("redis-cli %s prints %q, want %q", c.args, got, c.want)
		}
	}
}

// redis-benchmark exits with a failure if any reply is an error.
func testRedisBenchmark(t *testing.T, address string) {
	for _, c := range []struct {
		args  string
		rates int
	}{
		{"-t zadd,zpopmin -r 100", 2}, {"-t ping", 2}, {"-P 10 ZINCRBY counted 1 n", 1}, {"ZRANGE counted 0 9 WITHSCORES", 1},
	} {
		if got := runTool(t, "redis-benchmark", address, "", strings.Fields("-q -n 1000 "+c.args)...); strings.Count(got, "requests per second") != c.rates {
			t.Errorf("redis-benchmark %s prints %q", c.args, got)
		}
	}
	if got := runTool(t, "redis-cli", address, "", "ZCOUNT", "counted", "1000", "+inf"); got != "1\n" {
		t.Error("some of 1000 increments are missing")
	}
}

func testGoRedis(t *testing.T, options *redis.Options) {
	client, ctx := redis.NewClient(options), t.Context()
	defer client.Close()
	expect := func(command redis.Cmder, want string) {
		t.Helper()
		if _, got, _ := strings.Cut(command.String(), ": "); got != want {
			t.Errorf("%v, want %s", command, want)
		}
	}
	expect(client.ZAdd(ctx, "go", redis.Z{Score: 0.1, Member: "ann"}, redis.Z{Score: 2, Member: "bob"}, redis.Z{Score: 3, Member: "cat"}), "3")
	expect(client.ZRangeWithScores(ctx, "go", 0, 1), "[{0.1 ann} {2 bob}]")
	expect(client.ZRankWithScore(ctx, "go", "bob"), "{1 2}")
	expect(client.ZScore(ctx, "go", "absent"), "redis: nil")
	expect(client.ZRankWithScore(ctx, "go", "absent"), "redis: nil")
	expect(client.Expire(ctx, "go", time.Hour), "true")
	expect(client.Type(ctx, "go"), "zset")
	expect(client.BZPopMax(ctx, 0, "absent", "go"), "&{{3 cat} go}")
	if key, members, err := client.ZMPop(ctx, "min", 1, "go").Result(); err != nil || key != "go" || !slices.Equal(members, []redis.Z{{Score: 0.1, Member: "ann"}}) {
		t.Error(key, members, err)
	}
	if keys, cursor, err := client.Scan(ctx, 0, "go*", 10).Result(); err != nil || cursor != 0 || !slices.Equal(keys, []string{"go"}) {
		t.Error(keys, cursor, err)
	}
	if commands, err := client.Command(ctx).Result(); err != nil || !commands["zscore"].ReadOnly {
		t.Error(err)
	}

	if _, err := client.Pipelined(ctx, func(p redis.Pipeliner) error {
		for i := range 2000 {
			p.ZAdd(ctx, "piped-go", redis.Z{Member: fmt.Sprint(i)})
		}
		return nil
	}); err != nil {
		t.Error(err)
	}
	expect(client.ZCard(ctx, "piped-go"), "2000")

	increment := func(tx *redis.Tx) error {
		score, err := tx.ZScore(ctx, "go", "bob").Result()
		if err == nil {
			_, err = tx.TxPipelined(ctx, func(p redis.Pipeliner) error {
				return p.ZAdd(ctx, "go", redis.Z{Score: score + 1, Member: "bob"}).Err()
			})
		}
		return err
	}
	var all sync.WaitGroup
	for range 20 {
		all.Go(func() {
			var err error = redis.TxFailedErr
			for errors.Is(err, redis.TxFailedErr) {
				err = client.Watch(ctx, increment, "go")
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	expect(client.ZScore(ctx, "go", "bob"), "22")
}
