// Package redisclient reads the sorted sets of a Redis server, which others may be changing meanwhile. It writes nothing there.
//
//	for piece, err := range client.Keys() { ... }   // the first piece of each key
//	piece, err = client.Next(piece)                 // while piece.More()
//
// This package is the inside of the sett command and may change.
package redisclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/settdb/sett/internal/sqlerr"
)

const (
	timeout = 30 * time.Second // for connecting, and for each reply
	// The server is asked for about this many at a time, so that its other clients do not wait long.
	keysAtOnce, membersAtOnce = 100, 1000
	// firstCursor starts a scan, and is the one that its last reply gives.
	firstCursor = "0"
)

// A Client is one connection.
type Client struct {
	conn     redis.Conn
	stopWait func() bool
	// exactExpiry says that the server has PEXPIRETIME, which came with Redis 7.
	exactExpiry bool
	// InCluster says that the server holds only a share of its cluster's keys.
	InCluster bool
}

// Dial connects and logs in. The end of the context ends the connection.
func Dial(ctx context.Context, a Address) (*Client, error) {
	conn, err := redis.DialContext(ctx, "tcp", a.hostPort, redis.DialUseTLS(a.secure),
		redis.DialConnectTimeout(timeout), redis.DialReadTimeout(timeout), redis.DialWriteTimeout(timeout))
	if err != nil {
		return nil, err
	}
	c := &Client{conn: conn, stopWait: context.AfterFunc(ctx, func() { _ = conn.Close() })}
	if err := c.start(a); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close ends the connection.
func (c *Client) Close() {
	c.stopWait()
	_ = c.conn.Close()
}

func (c *Client) start(a Address) error {
	if err := c.logIn(a); err != nil {
		return err
	}
	if a.database != 0 {
		if _, err := c.ask("SELECT", a.database); err != nil {
			return err
		}
	}
	replies, err := c.exchange([]any{"PEXPIRETIME", ""}, []any{"INFO", "cluster"})
	if err != nil {
		return err
	}
	_, c.exactExpiry = replies[0].(int64)
	info, _ := replies[1].([]byte)
	c.InCluster = strings.Contains(string(info), "cluster_enabled:1")
	return nil
}

func (c *Client) logIn(a Address) error {
	command := []any{"AUTH", a.password}
	if a.user != "" {
		command = []any{"AUTH", a.user, a.password}
	} else if a.password == "" {
		return nil
	}
	replies, err := c.exchange(command)
	if err != nil {
		return err
	}
	if _, refused := replies[0].(redis.Error); refused { // whose words may quote the password
		return errors.New("the server refused the user or the password")
	}
	return nil
}

// exchange sends commands at once, and returns a reply for each. That of a refused one is a redis.Error.
func (c *Client) exchange(commands ...[]any) (replies []any, err error) {
	defer sqlerr.Catch(&err) // redigo allocates whatever length a reply claims
	for _, command := range commands {
		if err := c.conn.Send(command[0].(string), command[1:]...); err != nil {
			return nil, err
		}
	}
	replies, err = redis.Values(c.conn.Do(""))
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the server closed the connection")
	}
	return replies, err
}

func (c *Client) ask(command ...any) (any, error) {
	replies, err := c.exchange(command)
	if err != nil {
		return nil, err
	}
	if refusal, ok := replies[0].(redis.Error); ok {
		return nil, fmt.Errorf("%s: %w", command[0], refusal)
	}
	return replies[0], nil
}

// A Member is one of a sorted set's.
type Member struct {
	Name  string
	Score float64
}

// The values of Piece.Type that are no other kind of value.
const (
	SortedSet = "zset"
	// Changed stands for a key that was deleted, or changed its type, while it was read.
	Changed = "none"
)

// A Piece is some of a key's members, and what the key was just after they were read. Several pieces may hold the same member.
type Piece struct {
	Key, Type string
	Members   []Member
	// Deadline is the Unix millisecond at which the key expires, or zero.
	Deadline int64
	cursor   string
}

// More reports whether the set has another piece.
func (p Piece) More() bool { return p.Type == SortedSet && p.cursor != firstCursor }

// Keys yields the first piece of each key, once. It misses none that is there from its start to its end.
func (c *Client) Keys() iter.Seq2[Piece, error] {
	return func(yield func(Piece, error) bool) {
		seen := map[string]bool{}
		for cursor, more := firstCursor, true; more; more = cursor != firstCursor {
			var pieces []Piece
			var err error
			if cursor, pieces, err = c.scanKeys(cursor, seen); err != nil {
				yield(Piece{}, err)
				return
			}
			for _, piece := range pieces {
				if !yield(piece, nil) {
					return
				}
			}
		}
	}
}

func (c *Client) scanKeys(cursor string, seen map[string]bool) (next string, pieces []Piece, _ error) {
	reply, err := c.ask("SCAN", cursor, "COUNT", keysAtOnce)
	if err != nil {
		return "", nil, err
	}
	next, keys, err := readPage(reply)
	if err != nil {
		return "", nil, fmt.Errorf("SCAN: %w", err)
	}
	for _, key := range keys {
		if !seen[key] {
			seen[key], pieces = true, append(pieces, Piece{Key: key, cursor: firstCursor})
		}
	}
	return next, pieces, c.advance(pieces)
}

// Next returns the piece that follows one.
func (c *Client) Next(p Piece) (Piece, error) {
	pieces := []Piece{p}
	err := c.advance(pieces)
	return pieces[0], err
}

// advance replaces each piece with the one at its cursor.
func (c *Client) advance(pieces []Piece) error {
	if len(pieces) == 0 {
		return nil
	}
	const commandsEach = 3
	expiry := "PTTL"
	if c.exactExpiry {
		expiry = "PEXPIRETIME"
	}
	var commands [][]any
	for _, p := range pieces {
		commands = append(commands, []any{"ZSCAN", p.Key, p.cursor, "COUNT", membersAtOnce}, []any{expiry, p.Key}, []any{"TYPE", p.Key})
	}
	replies, err := c.exchange(commands...)
	if err != nil {
		return err
	}
	for i := range pieces {
		own := replies[i*commandsEach:]
		if err := c.fill(&pieces[i], own[0], own[1], own[2]); err != nil {
			return fmt.Errorf("key %.60q: %w", pieces[i].Key, err)
		}
	}
	return nil
}

func (c *Client) fill(p *Piece, page, expiry, kind any) (err error) {
	refusal, _ := page.(redis.Error)
	wasSet, first := !strings.HasPrefix(string(refusal), "WRONGTYPE"), p.cursor == firstCursor
	var words []string
	if wasSet {
		if p.cursor, words, err = readPage(page); err != nil {
			return fmt.Errorf("ZSCAN: %w", err)
		}
	}
	if p.Deadline, err = redis.Int64(expiry, nil); err != nil {
		return err
	}
	if p.Type, err = redis.String(kind, nil); err != nil {
		return err
	}
	const noExpiry, noKey = -1, -2
	switch {
	case first && !wasSet && p.Type != SortedSet: // it is another kind of value
	case !wasSet, p.Type != SortedSet, p.Deadline == noKey, first && len(words) == 0 && !p.More():
		p.Type = Changed
	case p.Deadline == noExpiry:
		p.Deadline = 0
	case !c.exactExpiry:
		p.Deadline += min(time.Now().UnixMilli(), math.MaxInt64-p.Deadline)
	}
	p.Members, err = readMembers(words)
	return err
}

var errMalformed = errors.New("the reply is not one that Redis gives")

// readPage reads a reply of SCAN or ZSCAN.
func readPage(reply any) (cursor string, words []string, err error) {
	parts, err := redis.Values(reply, nil)
	if err == nil && len(parts) != 2 {
		err = errMalformed
	}
	if err != nil {
		return "", nil, err
	}
	cursor, err = redis.String(parts[0], nil)
	words, err = redis.Strings(parts[1], err)
	return cursor, words, err
}

func readMembers(words []string) (members []Member, _ error) {
	for pair := range slices.Chunk(words, 2) {
		score, err := strconv.ParseFloat(pair[len(pair)-1], 64)
		if len(pair) != 2 || err != nil || math.IsNaN(score) {
			return nil, fmt.Errorf("ZSCAN: %w", errMalformed)
		}
		members = append(members, Member{pair[0], score})
	}
	return members, nil
}
