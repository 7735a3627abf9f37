// Package resp serves a Sett database's sorted sets to Redis's clients, in Redis's protocol RESP2.
//
// A program imports it for its side effect, and names an address in its data source name:
//
//	import _ "github.com/settdb/sett/ext/resp"
//
//	db, err := sett.Open("game?redis=unix:/run/game/redis.sock")
//
// The server runs until the database is closed. A Unix socket lets in only the program's own user. A TCP address,
// such as 127.0.0.1:6379, needs the option redis_password_file too. docs/redis-protocol.md has the commands and the limits.
package resp

import "github.com/settdb/sett/internal/live"

// Each client has a goroutine and a session (client.go). It parses what has arrived (request.go), runs that
// (pipeline.go, multi.go, connection.go), gathers the replies (reply.go), and sends them with one write (sender.go).
// It never waits for its socket while it holds a snapshot or the writers' turn.

func init() { live.ServeRedis = serve }
