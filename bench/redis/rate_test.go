package redis_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/settdb/sett/internal/porttest"
)

const (
	rateClients = 8
	rateMembers = 100_000
	// randomNumber is what redis-benchmark replaces with twelve digits.
	randomNumber = "__rand_int__"
)

// A workload is one command, sent so many times in all, in pipelines of some depth.
type workload struct {
	name            string
	requests, depth int
	command         string
}

// BenchmarkBesideRedis drives sett -serve and redis-server in turn, with eight clients over loopback TCP. Both sync
// each write before they answer. Each iteration is a short turn for each, since a shared machine's speed changes from
// one second to the next. The rates are over all turns together, so that stalls count too: use -benchtime 30x.
func BenchmarkBesideRedis(b *testing.B) {
	ours, port := startSett(b, buildSett(b)), porttest.FreePort(b)
	theirs := "127.0.0.1:" + port
	startRedisAt(b, port, settPassword, "--appendonly", "yes", "--appendfsync", "always", "--auto-aof-rewrite-percentage", "0",
		"--hz", "10", "--zset-max-listpack-entries", "128") // the last two are Redis's defaults

	var load strings.Builder
	for i := range rateMembers {
		fmt.Fprintf(&load, "ZADD board %d m:%012d\r\n", i*7919%rateMembers, i)
	}
	for _, address := range []string{ours, theirs} {
		runTool(b, "redis-cli", address, load.String(), "--pipe")
	}
	for _, w := range []workload{
		{"ZSCORE", 16_000, 1, "ZSCORE board m:" + randomNumber},
		{"ZRANK", 16_000, 1, "ZRANK board m:" + randomNumber},
		{"ZREVRANGE", 16_000, 1, "ZREVRANGE board 0 9 WITHSCORES"},
		{"ZADD", 4_000, 1, "ZADD board " + randomNumber + " m:" + randomNumber},
		{"ZADD-pipelined", 12_800, 16, "ZADD board " + randomNumber + " m:" + randomNumber},
	} {
		for _, client := range []struct {
			name string
			rate func(*testing.B, string) float64
		}{{"go-redis", w.rateOfGoRedis}, {"redis-benchmark", w.rateOfRedisBenchmark}} {
			b.Run(w.name+"/"+client.name, func(b *testing.B) {
				var ourTime, theirTime float64 // for one command of each turn
				for b.Loop() {
					ourTime += 1 / client.rate(b, ours)
					theirTime += 1 / client.rate(b, theirs)
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(float64(b.N)/ourTime, "sett/s")
				b.ReportMetric(float64(b.N)/theirTime, "redis/s")
				b.ReportMetric(theirTime/ourTime, "ratio")
			})
		}
	}
}

func (w workload) rateOfRedisBenchmark(b *testing.B, address string) float64 {
	args := fmt.Sprintf("--csv -c %d -r %d -n %d -P %d %s", rateClients, rateMembers, w.requests, w.depth, w.command)
	csv := runTool(b, "redis-benchmark", address, "", strings.Fields(args)...)
	rate, err := strconv.ParseFloat(strings.Trim(regexp.MustCompile(`"[0-9.]+"`).FindString(csv), `"`), 64)
	if err != nil {
		b.Fatalf("no rate in %q", csv)
	}
	return rate
}

// rateOfGoRedis uses RESP2 with both servers, so that it parses the same replies.
func (w workload) rateOfGoRedis(b *testing.B, address string) float64 {
	client := redis.NewClient(&redis.Options{Addr: address, Password: settPassword, Protocol: 2})
	defer client.Close()
	words, started := strings.Fields(w.command), time.Now()
	var all sync.WaitGroup
	for range rateClients {
		all.Go(func() {
			var err error
			for sent := 0; sent < w.requests/rateClients && err == nil; sent += w.depth {
				if w.depth == 1 {
					err = client.Do(b.Context(), withRandomNumbers(words)...).Err()
					continue
				}
				pipeline := client.Pipeline()
				for range w.depth {
					pipeline.Do(b.Context(), withRandomNumbers(words)...)
				}
				_, err = pipeline.Exec(b.Context())
			}
			if err != nil {
				b.Error(err)
			}
		})
	}
	all.Wait()
	return float64(w.requests) / time.Since(started).Seconds()
}

func withRandomNumbers(words []string) []any {
	args := make([]any, len(words))
	for i, word := range words {
		if start, isRandom := strings.CutSuffix(word, randomNumber); isRandom {
			word = fmt.Sprintf("%s%012d", start, rand.IntN(rateMembers))
		}
		args[i] = word
	}
	return args
}
