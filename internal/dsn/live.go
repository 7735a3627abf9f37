package dsn

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/settdb/sett/internal/govalue"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/settings"
)

// Live holds the options that say how a folder is shared with other processes.
type Live struct {
	// NoSocket makes an owner serve nobody.
	NoSocket bool
	// Attach joins the process that has the folder, where otherwise the opening would fail.
	Attach bool
	// LockTimeout is how long the opening waits for the folder.
	LockTimeout time.Duration
	// Shell says that the opener is the shell.
	Shell bool
	// Service says that the opener is there for the sake of others. It counts as a
	// program even if it is a shell or read-only, and so yields the folder to nobody.
	Service bool

	// attachGiven and syncGiven say that the name has those options.
	attachGiven, syncGiven bool
}

// ForShell gives a configuration the shell's defaults.
func (c *Config) ForShell(serves bool) {
	c.Live.Shell, c.Live.Service = true, c.Live.Service || serves
	c.Live.Attach = c.Live.Attach || !c.Live.attachGiven
}

func (l *Live) set(name, text string) (err error) {
	switch name {
	case "socket":
		l.NoSocket = text == "off"
	case "attach":
		l.Attach, l.attachGiven = text == "on", true
	default:
		if l.LockTimeout, err = time.ParseDuration(text); err == nil && l.LockTimeout < 0 {
			err = errors.New("it must not be negative")
		}
		return err
	}
	return oneOf(text, "on", "off")
}

// guestOptions are the parts of a Config that the owner of a database needs, to run another process's sessions. What
// is zero is left out, and an unknown field is refused. So two releases agree unless one asks for what the other lacks.
type guestOptions struct {
	Pragmas         json.RawMessage
	MemoryLimit     int64
	Slow            time.Duration
	WorkingDir      string         `json:",omitzero"`
	Imitates        govalue.Driver `json:",omitzero"`
	ReadOnly        bool           `json:",omitzero"`
	BeginsImmediate bool           `json:",omitzero"`
	NeedsSync       bool           `json:",omitzero"`
	Archive         string         `json:",omitzero"`
	Cluster         string         `json:",omitzero"`
	LocalReads      bool           `json:",omitzero"`
}

// GuestOptions returns what an attaching process tells the owner.
func (c *Config) GuestOptions() string {
	workingDir, _ := os.Getwd() // without one, the owner's serves
	// A reader asks nothing of commits, and a shell takes the database as it is unless it is told otherwise.
	needsSync := c.NeedsSync && !c.ReadOnly && (!c.Live.Shell || c.Live.syncGiven)
	return encode(guestOptions{
		json.RawMessage(EncodePragmas(c.Settings, c.Tuning)), c.MemoryLimit, c.Slow, workingDir, c.Imitates, c.ReadOnly, c.BeginsImmediate, needsSync,
		c.archiveOfGuest(),
		c.Cluster.Name, c.Cluster.LocalReads,
	})
}

// ParseGuest is the inverse of GuestOptions.
func ParseGuest(text string) (c Config, err error) {
	var o guestOptions
	if err := decode(text, &o); err != nil {
		return c, err
	}
	if o.MemoryLimit < leastMemoryLimit || o.Imitates > govalue.Modernc {
		return c, errors.New("the client's options are out of range")
	}
	c = Config{
		MemoryLimit: o.MemoryLimit, Slow: o.Slow, WorkingDir: o.WorkingDir, Imitates: o.Imitates,
		ReadOnly: o.ReadOnly, BeginsImmediate: o.BeginsImmediate, NeedsSync: o.NeedsSync, Cluster: Cluster{Name: o.Cluster, LocalReads: o.LocalReads},
	}
	if o.Archive != "" {
		if err := c.Archive.set("archive", o.Archive); err != nil {
			return c, err
		}
	}
	c.Settings, c.Tuning, err = DecodePragmas(string(o.Pragmas))
	return c, err
}

// pragmas are a session's settings on their way to another process. A tuning pragma's value is an integer or a word.
type pragmas struct {
	Settings json.RawMessage
	Numbers  map[string]int64  `json:",omitempty"`
	Words    map[string]string `json:",omitempty"`
}

// EncodePragmas returns all that pragmas have set, as text. It leaves out the program's functions.
func EncodePragmas(s settings.Settings, tuning settings.Tuning) string {
	s.Functions = nil
	var set, unset map[string]json.RawMessage
	_, _ = decode(encode(s), &set), decode(encode(settings.Settings{}), &unset) // which cannot fail on what encode has made
	for name, zero := range unset {
		if bytes.Equal(set[name], zero) {
			delete(set, name)
		}
	}
	p := pragmas{json.RawMessage(encode(set)), map[string]int64{}, map[string]string{}}
	for name, v := range tuning {
		if v.Kind() == value.KindInt {
			p.Numbers[name] = v.Int()
		} else {
			p.Words[name] = v.Text()
		}
	}
	return encode(p)
}

// DecodePragmas is the inverse of EncodePragmas.
func DecodePragmas(text string) (s settings.Settings, tuning settings.Tuning, err error) {
	var p pragmas
	if err = decode(text, &p); err == nil {
		err = decode(string(p.Settings), &s)
	}
	if err == nil && s.KeyRules > settings.SQLiteKeyRules {
		err = errors.New("the client's key_rules are out of range")
	}
	tuning = settings.Tuning{}
	for name, n := range p.Numbers {
		tuning[name] = value.Int(n)
	}
	for name, word := range p.Words {
		tuning[name] = value.Text(word)
	}
	return s, tuning, err
}

func encode[T any](plain T) string {
	text, _ := json.Marshal(plain) // numbers, text and switches always have a form
	return string(text)
}

func decode[T any](text string, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader([]byte(text)))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return fmt.Errorf("%w: the database's owner does not know all of the client's settings: %w", errors.ErrUnsupported, err)
	}
	return nil
}
