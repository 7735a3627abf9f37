package resp

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

// info gives the sections that are named, or all. It has the fields that clients look at as they connect, and reads no key.
func (c *client) info(_ context.Context, asked []string) {
	s := c.server
	sections := []struct{ name, fields string }{
		{"Server", fmt.Sprintf("redis_version:%s server_name:sett redis_mode:standalone process_id:%d uptime_in_seconds:%d",
			redisVersion, os.Getpid(), time.Since(s.started)/time.Second)},
		{"Clients", fmt.Sprintf("connected_clients:%d maxclients:%d blocked_clients:%d", s.connected.Load(), s.limits.clients, s.blocked.Load())},
		{"Memory", "maxmemory:0 maxmemory_policy:noeviction"},
		{"Persistence", "loading:0"},
		{"Stats", fmt.Sprintf("total_connections_received:%d", s.accepted.Load())},
		{"Replication", "role:master connected_slaves:0"},
		{"Cluster", "cluster_enabled:0"},
	}
	var texts []string
	for _, section := range sections {
		if len(asked) == 0 || slices.ContainsFunc(asked, func(word string) bool {
			return slices.Contains([]string{keyword(section.name), "ALL", "DEFAULT", "EVERYTHING"}, keyword(word))
		}) {
			texts = append(texts, "# "+section.name+"\r\n"+strings.ReplaceAll(section.fields, " ", "\r\n")+"\r\n")
		}
	}
	c.replyTexts(strings.Join(texts, "\r\n"))
}
