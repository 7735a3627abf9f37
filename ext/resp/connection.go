package resp

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/redcon"

	"github.com/settdb/sett/internal/redis"
	"github.com/settdb/sett/internal/value"
)

// This file has the commands with which a client connects. Clients match on some of their errors, so all are in Redis's words.

// redisVersion is the release whose commands these are. Clients choose what to send by it.
const redisVersion = "7.2.0"

// longestName bounds what a client says of itself.
const longestName = 1024

func (c *client) ping(_ context.Context, args []string) {
	switch len(args) {
	case 0:
		c.replyStatus("PONG")
	case 1:
		c.replyTexts(args[0])
	default:
		c.replyError("ERR " + wrongArity("PING"))
	}
}

func (c *client) echo(_ context.Context, args []string) { c.replyTexts(args[0]) }

func (c *client) quit(context.Context, []string) {
	c.leaving = true
	c.replyOK()
}

func (c *client) selectDatabase(_ context.Context, args []string) {
	if index, err := redis.Integer(value.Text(args[0])); err != nil {
		c.replyError("ERR " + redis.NotInteger)
	} else if index.Int() != 0 {
		c.replyError("ERR DB index is out of range")
	} else {
		c.replyOK()
	}
}

const onlyUser = "default"

func (c *client) auth(ctx context.Context, args []string) {
	user, password := onlyUser, args[len(args)-1]
	switch {
	case len(args) > 2:
		c.replyError("ERR " + redis.SyntaxError)
		return
	case len(args) == 2:
		user = args[0]
	case c.server.config.Redis.Password == nil:
		c.replyError("ERR AUTH <password> called without any password configured for the default user. Are you sure your configuration is correct?")
		return
	}
	if c.authenticate(ctx, user, password) {
		c.replyOK()
	}
}

// authenticate replies only if it fails.
func (c *client) authenticate(ctx context.Context, user, attempt string) bool {
	if password := c.server.config.Redis.Password; password != nil && !password.Matches(attempt) || user != onlyUser {
		c.replyError("WRONGPASS invalid username-password pair or user is disabled.")
		return false
	}
	c.admit(ctx)
	return true
}

// hello refuses RESP3 as Redis refuses a version that it lacks. A client then goes on in RESP2.
func (c *client) hello(ctx context.Context, args []string) {
	if len(args) > 0 {
		if version, err := redis.Integer(value.Text(args[0])); err != nil {
			c.replyError("ERR Protocol version is not an integer or out of range")
			return
		} else if version.Int() != 2 {
			c.replyError("NOPROTO unsupported protocol version")
			return
		}
		args = args[1:]
	}
	var credentials []string
	name := c.name
	for len(args) > 0 {
		switch option := keyword(args[0]); {
		case option == "AUTH" && len(args) >= 3:
			credentials, args = args[1:3], args[3:]
		case option == "SETNAME" && len(args) >= 2:
			name, args = args[1], args[2:]
		default:
			c.replyError(fmt.Sprintf("ERR Syntax error in HELLO option '%s'", excerpt(args[0], longestExcerpt)))
			return
		}
	}
	switch {
	case credentials != nil && !c.authenticate(ctx, credentials[0], credentials[1]):
	case !c.authenticated:
		c.replyError("NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO AUTH <user> <pass> " +
			"option can be used to authenticate the client and select the RESP protocol version at the same time")
	case c.setName(&c.name, name):
		c.replyArray(14)
		c.replyTexts("server", "redis", "version", redisVersion, "proto")
		c.replyInt(2)
		c.replyTexts("id")
		c.out = redcon.AppendInt(c.out, c.id)
		c.replyTexts("mode", "standalone", "role", "master", "modules")
		c.replyArray(0)
	}
}

// setName replies only if it fails.
func (c *client) setName(field *string, name string) bool {
	switch {
	case strings.ContainsFunc(name, func(r rune) bool { return r < '!' || r > '~' }):
		c.replyError("ERR Client names cannot contain spaces, newlines or special characters.")
	case len(name) > longestName:
		c.replyError(fmt.Sprintf("ERR Client names cannot be longer than %d bytes.", longestName))
	default:
		*field = strings.Clone(name)
		return true
	}
	return false
}

func (c *client) clientCommand(_ context.Context, args []string) {
	switch sub := keyword(args[0]); {
	case sub == "HELP":
		c.replyHelp("CLIENT")
	case sub == "ID":
		c.out = redcon.AppendInt(c.out, c.id)
	case sub == "GETNAME" && c.name == "":
		c.out = redcon.AppendNull(c.out)
	case sub == "GETNAME":
		c.replyTexts(c.name)
	case sub == "INFO":
		c.replyTexts(fmt.Sprintf("id=%d addr=%s laddr=%s name=%s age=%d db=0 user=%s resp=2 lib-name=%s lib-ver=%s\n",
			c.id, c.conn.RemoteAddr(), c.conn.LocalAddr(), c.name, time.Since(c.connected)/time.Second, onlyUser, c.library, c.libraryVersion))
	case sub == "SETNAME":
		if c.setName(&c.name, args[1]) {
			c.replyOK()
		}
	default:
		if field := map[string]*string{"LIB-NAME": &c.library, "LIB-VER": &c.libraryVersion}[keyword(args[1])]; field == nil {
			c.replyError(fmt.Sprintf("ERR Unrecognized option '%s'", excerpt(args[1], longestExcerpt)))
		} else if c.setName(field, args[2]) {
			c.replyOK()
		}
	}
}
