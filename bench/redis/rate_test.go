package redis_test

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// BenchmarkBesideRedis has redis-benchmark drive sett -serve and redis-server in turn, with eight clients over loopback TCP.
// Both sync each write before they answer. Each iteration is one run against each, and the medians are reported: use -benchtime 3x.
func BenchmarkBesideRedis(b *testing.B) {
	const members = 100_000
	ours := startSett(b, buildSett(b))
	port := freePort(b)
	theirs := "127.0.0.1:" + port
	startRedisAt(b, port, settPassword, "--appendonly", "yes", "--appendfsync", "always", "--auto-aof-rewrite-percentage", "0",
		"--hz", "10", "--zset-max-listpack-entries", "128") // the last two are Redis's defaults

	var load strings.Builder
	for i := range members {
		fmt.Fprintf(&load, "ZADD board %d m:%012d\r\n", i*7919%members, i) // as redis-benchmark writes __rand_int__
	}
	for _, address := range []string{ours, theirs} {
		runTool(b, "redis-cli", address, load.String(), "--pipe")
	}
	for _, workload := range []struct {
		name     string
		requests int
		args     string
	}{
		{"ZSCORE", 50_000, "ZSCORE board m:__rand_int__"},
		{"ZRANK", 50_000, "ZRANK board m:__rand_int__"},
		{"ZRANGE", 50_000, "ZREVRANGE board 0 9 WITHSCORES"},
		{"ZADD", 10_000, "ZADD board __rand_int__ m:__rand_int__"},
		{"ZADD-pipelined", 32_000, "-P 16 ZADD board __rand_int__ m:__rand_int__"},
	} {
		b.Run(workload.name, func(b *testing.B) {
			args := strings.Fields(fmt.Sprintf("--csv -c 8 -r %d -n %d %s", members, workload.requests, workload.args))
			var ourRates, theirRates []float64
			for b.Loop() {
				ourRates = append(ourRates, rateIn(b, runTool(b, "redis-benchmark", ours, "", args...)))
				theirRates = append(theirRates, rateIn(b, runTool(b, "redis-benchmark", theirs, "", args...)))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(ourRates), "sett/s")
			b.ReportMetric(median(theirRates), "redis/s")
			b.ReportMetric(median(ourRates)/median(theirRates), "ratio")
		})
	}
}

func median(rates []float64) float64 { return slices.Sorted(slices.Values(rates))[len(rates)/2] }

func rateIn(b *testing.B, csv string) float64 {
	rate, err := strconv.ParseFloat(strings.Trim(regexp.MustCompile(`"[0-9.]+"`).FindString(csv), `"`), 64)
	if err != nil {
		b.Fatalf("no rate in %q", csv)
	}
	return rate
}
