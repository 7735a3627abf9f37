package resp

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/redcon"

	"github.com/settdb/sett/internal/redis"
)

// A command is either the database's, and has a shape, or is the connection's own, and has a handler.
type command struct {
	redis.Command
	shape  shape
	handle handler
	// subcommands is nil unless the first argument names one.
	subcommands []redis.Command
	// forStrangers says that it needs no password, and immediate that MULTI does not queue it.
	forStrangers, immediate bool
}

// A handler takes the words after the command's name, and appends one reply.
type handler func(*client, context.Context, []string)

var (
	commands       []*command
	commandsByName = map[string]*command{}
)

const many = math.MaxInt

var help = redis.Command{Name: "HELP"}

var subcommands = map[string][]redis.Command{
	"CLIENT": {
		{Name: "ID"}, {Name: "INFO"}, {Name: "GETNAME"}, {Name: "SETNAME", Usage: "name", Least: 1, Most: 1},
		{Name: "SETINFO", Usage: "LIB-NAME|LIB-VER value", Least: 2, Most: 2}, help,
	},
	"COMMAND": {
		{Name: "COUNT"}, {Name: "LIST"}, {Name: "INFO", Usage: "[name ...]", Most: many}, {Name: "DOCS", Usage: "[name ...]", Most: many}, help,
	},
}

// The list cannot be the variable's initial value, because COMMAND refers to it.
func init() {
	own := func(name string, least, most int, handle handler, summary string) *command {
		return &command{
			Command: redis.Command{Name: name, Least: least, Most: most, Summary: summary}, handle: handle,
			forStrangers: slices.Contains([]string{"AUTH", "HELLO", "QUIT"}, name),
			immediate:    slices.Contains([]string{"MULTI", "EXEC", "DISCARD", "WATCH", "QUIT"}, name),
			subcommands:  subcommands[name],
		}
	}
	commands = []*command{
		own("MULTI", 0, 0, (*client).startMulti, "Start to queue commands"),
		own("EXEC", 0, 0, (*client).exec, "Run the queued commands in one transaction"),
		own("DISCARD", 0, 0, (*client).discard, "Drop the queued commands"),
		own("WATCH", 1, many, (*client).watch, "Have EXEC run nothing if one of the sets changes"),
		own("UNWATCH", 0, 0, (*client).unwatch, "Forget the watched sets"),
		own("PING", 0, many, (*client).ping, "Give PONG, or the argument"),
		own("ECHO", 1, 1, (*client).echo, "Give the argument"),
		own("AUTH", 1, many, (*client).auth, "Give the password"),
		own("HELLO", 0, many, (*client).hello, "Agree on version 2 of the protocol"),
		own("SELECT", 1, 1, (*client).selectDatabase, "Choose database 0, the only one"),
		own("CLIENT", 1, many, (*client).clientCommand, "Name or describe this connection"),
		own("COMMAND", 0, many, (*client).describeCommands, "Describe the commands"),
		own("INFO", 0, many, (*client).info, "Describe the server"),
		own("QUIT", 0, many, (*client).quit, "Close the connection"),
	}
	for _, form := range redis.Commands() {
		commands = append(commands, &command{Command: form, shape: shapeOf(form.Name)})
	}
	for _, c := range commands {
		commandsByName[c.Name] = c
	}
}

// lookUp returns nil for an unknown name.
func lookUp(name string) *command {
	var upper [32]byte
	return commandsByName[string(redis.AppendUpper(upper[:0], excerpt(name, len(upper))))]
}

// keyword returns a word in upper case, cut short if it is too long to be a keyword.
func keyword(word string) string { return string(redis.AppendUpper(nil, excerpt(word, 32))) }

// arity counts the name too. If more words may follow, it is negative.
func (c *command) arity() int {
	if c.Least == c.Most {
		return c.Least + 1
	}
	return -c.Least - 1
}

// takes checks only the arity, as Redis does before it queues a command.
func (c *command) takes(words []string) bool {
	return len(words) == c.Least+1 || len(words) > c.Least+1 && c.Least != c.Most
}

// subcommandMistake returns what is wrong with the words' subcommand, or "".
func (c *command) subcommandMistake(words []string) string {
	if c.subcommands == nil || len(words) < 2 {
		return ""
	}
	name, args := keyword(words[1]), len(words)-2
	switch i := slices.IndexFunc(c.subcommands, func(sub redis.Command) bool { return sub.Name == name }); {
	case i < 0:
		return fmt.Sprintf("unknown subcommand '%s'. Try %s HELP.", excerpt(words[1], longestExcerpt), c.Name)
	case args < c.subcommands[i].Least || args > c.subcommands[i].Most:
		return wrongArity(c.Name + "|" + name)
	}
	return ""
}

func (c *client) replyHelp(command string) {
	c.replyArray(len(subcommands[command]))
	for _, sub := range subcommands[command] {
		c.replyStatus(strings.TrimSpace(command + " " + sub.Name + " " + sub.Usage))
	}
}

// keys returns the positions of the first and the last key, which is negative if it counts from the end.
// It leaves out those after numkeys.
func (c *command) keys() (first, last int) {
	if c.Name == "WATCH" {
		return 1, -1
	}
	usage := strings.Fields(c.BriefUsage())
	for i, word := range usage {
		if word == "..." {
			return first, i - len(usage)
		} else if !slices.Contains([]string{"key", "newkey", "source", "destination"}, word) {
			break
		}
		first, last = 1, i+1
	}
	return first, last
}

func (c *command) flags() (flags []string) {
	for _, flag := range []struct {
		name string
		has  bool
	}{
		{"write", c.Effect != redis.Reads}, {"readonly", c.shape != nil && c.Effect == redis.Reads}, {"blocking", c.Effect == redis.Blocks},
		{"no_auth", c.forStrangers}, {"movablekeys", strings.Contains(c.Usage, "numkeys")},
	} {
		if flag.has {
			flags = append(flags, flag.name)
		}
	}
	return flags
}

func (c *command) group() string {
	switch {
	case c.shape == nil:
		return "connection"
	case c.Name[0] == 'Z' || c.Effect == redis.Blocks:
		return "sorted-set"
	}
	return "generic"
}

func (c *client) describeCommands(_ context.Context, args []string) {
	if len(args) == 0 {
		args = []string{"INFO"}
	}
	asked := commands
	if len(args) > 1 {
		asked = nil
		for _, name := range args[1:] {
			asked = append(asked, lookUp(name))
		}
	}
	switch keyword(args[0]) {
	case "INFO":
		c.replyArray(len(asked))
		for _, command := range asked {
			c.replyInfoOf(command)
		}
	case "DOCS":
		asked = slices.DeleteFunc(slices.Clone(asked), func(command *command) bool { return command == nil })
		c.replyArray(2 * len(asked))
		for _, command := range asked {
			c.replyTexts(strings.ToLower(command.Name))
			c.replyArray(6)
			c.replyTexts("summary", command.Summary, "since", redisVersion, "group", command.group())
		}
	case "HELP":
		c.replyHelp("COMMAND")
	case "COUNT":
		c.replyInt(len(commands))
	default:
		c.replyArray(len(commands))
		for _, command := range commands {
			c.replyTexts(strings.ToLower(command.Name))
		}
	}
}

func (c *client) replyInfoOf(command *command) {
	if command == nil {
		c.out = redcon.AppendNull(c.out)
		return
	}
	c.replyArray(10)
	c.replyTexts(strings.ToLower(command.Name))
	c.replyInt(command.arity())
	flags := command.flags()
	c.replyArray(len(flags))
	for _, flag := range flags {
		c.replyStatus(flag)
	}
	first, last := command.keys()
	c.replyInt(first)
	c.replyInt(last)
	c.replyInt(first) // the step is 1 if there are keys
	for range 4 {     // categories, tips, key specifications and subcommands
		c.replyArray(0)
	}
}
