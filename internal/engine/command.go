package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/settdb/sett/internal/redis"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
)

// Planning a command takes far longer than running it. So a command that comes as words runs as the cached statement
// that is its shape, such as "ZADD ? ? ?" (internal/redis/shape.go). Only a very long one is planned each time.

// Command implements session.Session.
func (c *Conn) Command(ctx context.Context, words []string) (*session.Rows, error) {
	return c.rowsOf(c.command(ctx, words))
}

func (c *Conn) command(ctx context.Context, words []string) (*result, error) {
	form, err := formOf(words)
	if err != nil {
		return nil, err
	}
	s, args := c.shapeOf(form, words[1:])
	if s == nil {
		s = spelledOut(form, words[1:])
		s.usage = c.db.engine.named.of(s.text)
		return c.run(ctx, s, nil)
	}
	rows, err := c.run(ctx, s, args)
	if err == nil {
		rows.args = args
	} else if isMistake(err) {
		// A shape's mistakes are found before those of its parameters. The words themselves give the first, as Redis does.
		if first := c.plan(ctx, spelledOut(form, words[1:])); isMistake(first) {
			err = first
		}
	}
	return rows, err
}

// isMistake reports whether Redis would refuse the command too.
func isMistake(err error) bool {
	_, is := errors.AsType[*redis.Refusal](err)
	return is
}

func formOf(words []string) (form redis.Command, _ error) {
	if len(words) == 0 {
		return form, errors.New("a command needs a name")
	}
	for _, word := range words {
		if len(word) > value.MaxSize {
			return form, value.ErrTooBig
		}
	}
	var room [32]byte
	name := redis.AppendUpper(room[:0], words[0])
	form, known := redis.Lookup(string(name))
	if !known {
		return form, cmp.Or(redis.Lacking(string(name)), sqlerr.Unknown("command", words[0], parser.Commands()))
	}
	return form, nil
}

// shapeOf returns the cached statement for a command, with the values of its parameters, or nil.
func (c *Conn) shapeOf(form redis.Command, words []string) (_ *statement, args []value.Value) {
	if len(words) > mostSpareArgs {
		return nil, nil
	}
	var room [128]byte
	args, c.spareArgs = c.spareArgs[:0], nil
	text, ok := form.AppendShape(room[:0], words, func(word string) { args = append(args, value.Text(word)) })
	if !ok {
		return nil, nil
	}
	prepared, err := c.statements.prepare(string(text))
	if err != nil {
		return nil, nil
	}
	return prepared.(*statement), args
}

// spelledOut makes a statement that holds the words themselves. Its text, which the log of slow
// statements shows, is only the command's name, because the other words are arguments.
func spelledOut(form redis.Command, words []string) *statement {
	command := &parser.Command{Name: form.Name, Args: make([]parser.Word, len(words))}
	for i, word := range words {
		command.Args[i].Text = word
	}
	return newStatement(&parser.Parsed{Statement: command}, form.Name)
}
