package resp

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/redcon"

	"github.com/settdb/sett/internal/redis"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
)

// nilArray is Redis's nil where a list was expected. redcon.AppendNull gives the one for a single value.
const nilArray = "*-1\r\n"

// A reply turns the rows of a command into what Redis answers.
type reply struct {
	out  []byte
	rows *session.Rows
	args int // how many the command was given
	// most bounds the length of out[start:], unless it is zero.
	start   int
	most    int64
	tooLong bool
}

// A shape appends a whole reply.
type shape func(*reply)

// shapeOf returns the shape of a command's replies.
func shapeOf(name string) shape {
	switch name {
	case "ZMSCORE", "ZRANGE", "ZREVRANGE", "ZRANGEBYSCORE", "ZREVRANGEBYSCORE", "ZRANGEBYLEX", "ZREVRANGEBYLEX",
		"ZPOPMIN", "ZPOPMAX", "ZCLAIM", "ZUNION", "ZINTER", "ZDIFF", "KEYS":
		return (*reply).list
	case "ZRANDMEMBER":
		return (*reply).draw
	case "ZSCAN", "SCAN":
		return (*reply).page
	case "ZRANK", "ZREVRANK", "BZPOPMIN", "BZPOPMAX":
		return (*reply).row
	case "ZMPOP", "BZMPOP":
		return (*reply).popped
	case "TYPE", "RENAME":
		return (*reply).status
	}
	return (*reply).single
}

func (r *reply) err() error {
	if r.tooLong {
		return fmt.Errorf("the reply is longer than %d bytes, which the DSN option memory allows: ask for a part at a time", r.most)
	}
	return r.rows.Err()
}

func (r *reply) next() bool {
	r.tooLong = r.most > 0 && int64(len(r.out)-r.start) > r.most
	return !r.tooLong && r.rows.Next()
}

func (r *reply) single() {
	if r.rows.Next() {
		r.value(0)
	} else {
		r.out = redcon.AppendNull(r.out)
	}
}

func (r *reply) status() {
	if r.rows.Next() {
		r.out = redcon.AppendString(r.out, r.rows.Value(0).Text())
	} else {
		r.out = redcon.AppendNull(r.out)
	}
}

// list gives the values of all rows in one array.
func (r *reply) list() {
	start, values := len(r.out), 0
	for r.next() {
		r.values(0)
		values += len(r.rows.Columns)
	}
	r.insertLength(start, values)
}

func (r *reply) draw() {
	if r.args == 1 {
		r.single()
	} else {
		r.list()
	}
}

// page gives the cursor that says there is no more, and then all there is.
func (r *reply) page() {
	r.out = redcon.AppendBulkString(redcon.AppendArray(r.out, 2), "0")
	r.list()
}

// row gives a row of several columns as an array, or nil.
func (r *reply) row() {
	switch {
	case len(r.rows.Columns) == 1:
		r.single()
	case r.rows.Next() && !r.rows.Value(0).IsNull():
		r.out = redcon.AppendArray(r.out, len(r.rows.Columns))
		r.values(0)
	default:
		r.out = append(r.out, nilArray...)
	}
}

// popped gives rows of (key, member, score) as [key, [[member, score], ...]], or nil.
func (r *reply) popped() {
	if !r.rows.Next() {
		r.out = append(r.out, nilArray...)
		return
	}
	r.out = redcon.AppendArray(r.out, 2)
	r.value(0)
	start, members := len(r.out), 0
	for more := true; more; more = r.next() {
		r.out = redcon.AppendArray(r.out, 2)
		r.values(1)
		members++
	}
	r.insertLength(start, members)
}

// insertLength puts an array's header before its items, which had to be counted first.
func (r *reply) insertLength(at, length int) {
	var room [24]byte
	r.out = slices.Insert(r.out, at, redcon.AppendArray(room[:0], length)...)
}

func (r *reply) values(firstColumn int) {
	for column := firstColumn; column < len(r.rows.Columns); column++ {
		r.value(column)
	}
}

func (r *reply) value(column int) {
	switch v := r.rows.Value(column); v.Kind() {
	case value.KindNull:
		r.out = redcon.AppendNull(r.out)
	case value.KindInt:
		r.out = redcon.AppendInt(r.out, v.Int())
	case value.KindReal:
		var room [32]byte
		r.out = redcon.AppendBulk(r.out, appendScore(room[:0], v.Real()))
	default:
		r.out = redcon.AppendBulkString(r.out, v.Text())
	}
}

// appendScore writes what C's %.17g does, as Redis 7.0 does. That reads back exactly.
func appendScore(text []byte, score float64) []byte {
	switch {
	case math.IsInf(score, 1):
		return append(text, "inf"...)
	case math.IsInf(score, -1):
		return append(text, "-inf"...)
	case math.Abs(score) < 1<<53 && score == math.Trunc(score):
		return strconv.AppendInt(text, int64(score), 10)
	}
	return strconv.AppendFloat(text, score, 'g', 17, 64)
}

func (c *client) replyOK()                  { c.out = redcon.AppendOK(c.out) }
func (c *client) replyError(text string)    { c.out = redcon.AppendError(c.out, text) }
func (c *client) replyInt(n int)            { c.out = redcon.AppendInt(c.out, int64(n)) }
func (c *client) replyArray(length int)     { c.out = redcon.AppendArray(c.out, length) }
func (c *client) replyStatus(status string) { c.out = redcon.AppendString(c.out, status) }

func (c *client) replyTexts(texts ...string) {
	for _, text := range texts {
		c.out = redcon.AppendBulkString(c.out, text)
	}
}

// replyFailure answers with an error of the database. A command that the end of the server or of the
// connection has stopped gets no answer, nor does any after it: a client then knows to connect again.
func (c *client) replyFailure(ctx context.Context, command string, err error) {
	refusal, isRefusal := errors.AsType[*redis.Refusal](err)
	switch {
	case ctx.Err() != nil:
		c.leaving = true
	case isRefusal:
		c.replyError("ERR " + refusal.Reply(command))
	case errors.Is(err, sqlerr.ErrReadOnly):
		c.replyError("READONLY " + err.Error())
	case errors.Is(err, sqlerr.ErrBusy):
		c.replyError("BUSY " + err.Error())
	default:
		c.replyError("ERR " + err.Error())
	}
}

func wrongArity(command string) string {
	return fmt.Sprintf("%s for '%s' command", redis.WrongArity, strings.ToLower(command))
}

// longestExcerpt is how much of a client's own words an error repeats.
const longestExcerpt = 128

func excerpt(word string, most int) string { return word[:min(len(word), most)] }

func unknownCommand(words []string) string {
	var args string
	for _, word := range words[1:] {
		if len(args) >= longestExcerpt {
			break
		}
		args += "'" + excerpt(word, longestExcerpt-len(args)) + "' "
	}
	return fmt.Sprintf("unknown command '%s', with args beginning with: %s", excerpt(words[0], longestExcerpt), args)
}
