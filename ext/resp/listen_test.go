package resp

import (
	"bytes"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/dsn"
	"github.com/settdb/sett/internal/live"
	"github.com/settdb/sett/internal/ownertest"
)

func TestTCPNeedsThePassword(t *testing.T) {
	var log bytes.Buffer
	name := ":memory:?slow=0s&redis=127.0.0.1:0&redis_password_file=" + passwordFile(t, password+"\r\n")
	db := must(sett.Open(name, sett.WithLogger(slog.New(slog.NewTextHandler(&log, nil)))))
	defer db.Close()
	address := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(log.String())

	c := dial(t, "tcp", address)
	c.talk(`PING => -NOAUTH Authentication required.
		MULTI => -NOAUTH Authentication required.
		INFO => -NOAUTH Authentication required.
		HELLO 2 => -NOAUTH HELLO must be called with the client already authenticated...
		AUTH open => -WRONGPASS invalid username-password pair or user is disabled.
		HELLO 2 AUTH default open => -WRONGPASS...`)
	c.send("ZADD z 1 a", "ZADD z 1 b")
	c.expect("-NOAUTH...", "-NOAUTH...")
	c.write(string(encode("AUTH", "root", password)) + "DBSIZE\n" + string(encode("AUTH", password)) + "DBSIZE\n")
	c.expect("-WRONGPASS...", "-NOAUTH...", "+OK", ":0")

	c = dial(t, "tcp", address)
	c.write(string(encode("HELLO", "2", "AUTH", "default", password)) + "ZADD z 1 a\n")
	c.expect("*14 server redis...", ":1")

	check(t, db.Close())
	if shown := log.String() + fmt.Sprintf("%+v", must(dsn.Parse(name)).Redis.Password); strings.Contains(shown, "sesame") {
		t.Errorf("the password shows in %s", shown)
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	file, taken := passwordFile(t, password), open(t, ":memory:")
	for options, reason := range map[string]string{
		"redis=127.0.0.1:0":                      "needs redis_password_file",
		"redis=127.0.0.1:0&compat=sqlite":        "needs redis_password_file",
		"redis=":                                 "unix:PATH or HOST:PORT",
		"redis=unix:":                            "unix:PATH or HOST:PORT",
		"redis=:0":                               "unix:PATH or HOST:PORT",
		"redis=redis://:sesame@127.0.0.1:0":      "unix:PATH or HOST:PORT",
		"redis_password_file=" + file:            "without the option redis",
		"redis=unix:" + file:                     "not a socket",
		"redis=unix:" + taken.socket:             "in use",
		"redis=unix:" + strings.Repeat("s", 200): "at most 103 bytes",

		"redis=127.0.0.1:0&redis_password_file=sesame":                             "cannot read the file",
		"redis=127.0.0.1:0&redis_password_file=" + passwordFile(t, "\n"):           "a password on one line",
		"redis=127.0.0.1:0&redis_password_file=" + passwordFile(t, "open\nsesame"): "a password on one line",
	} {
		if _, err := sett.Open(":memory:?" + options); err == nil || !strings.Contains(err.Error(), reason) || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%s gives %v, want %q", options, err, reason)
		}
	}
	taken.dial().talk("PING => +PONG")

	dir := t.TempDir()
	if _, err := sett.Open(dir + "?redis=unix:" + taken.socket); err == nil {
		t.Fatal("two databases share an address")
	}
	check(t, ownertest.Start(t).Open(dir)) // the folder has been let go
}

func TestWithoutThisPackageTheOptionSaysWhatToImport(t *testing.T) {
	defer func() { live.ServeRedis = serve }()
	live.ServeRedis = nil
	if _, err := sett.Open(":memory:?redis=unix:" + socketPath(t)); err == nil || !strings.Contains(err.Error(), `import _ "github.com/settdb/sett/ext/resp"`) {
		t.Error(err)
	}
}

func TestASocketIsItsUsersAloneAndGoesWithTheDatabase(t *testing.T) {
	s := open(t, ":memory:")
	if mode := must(os.Stat(s.socket)).Mode().Perm(); mode != 0o600 {
		t.Errorf("its mode is %v", mode)
	}
	check(t, s.Close())
	if _, err := os.Stat(s.socket); err == nil {
		t.Error("it is still there")
	}

	listener := must(listen(dsn.Redis{Network: "unix", Address: s.socket})).(privateListener)
	listener.sameUser = func(*net.UnixConn) bool { return false }
	server := start(nil, dsn.Config{}, listener, standardLimits)
	s.dial().expect("-ERR only the user of the server may connect to this socket", "closed")
	check(t, server.Close())
}

func TestOpenersInOneProcessShareAnAddress(t *testing.T) {
	dir := t.TempDir()
	first := open(t, dir)
	name := dir + "?redis=unix:" + first.socket
	second := must(sett.Open(name))
	defer second.Close()
	if _, err := sett.Open(name + "&redis_password_file=" + passwordFile(t, password)); err == nil {
		t.Error("a password was taken and not asked for")
	}
	first.dial().talk("ZADD z 1 a => :1")
	check(t, first.Close())
	first.dial().talk("ZCARD z => :1")
}

func TestAnAttachedProcessServesOnceItTakesOver(t *testing.T) {
	for _, killed := range []bool{false, true} {
		socket := socketPath(t)
		name := filepath.Join(t.TempDir(), "db") + "?attach=on&redis=unix:" + socket
		old := ownertest.Start(t)
		check(t, old.Open(name))
		db := must(sett.Open(name))
		c := dial(t, "unix", socket)
		c.send("ZADD z 1 a", "ZADD z 2 b", "INFO server")
		if c.expect(":1", ":1"); !strings.Contains(c.read(), fmt.Sprintf("process_id:%d\r\n", old.ID())) {
			t.Error("the owner does not serve")
		}
		if killed {
			old.Kill()
		} else {
			check(t, old.Close(name))
		}
		c.expect("closed")
		for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
			if conn, err := net.Dial("unix", socket); err == nil {
				check(t, conn.Close())
				break
			}
		}
		dial(t, "unix", socket).talk("ZRANGE z 0 -1 => *2 a b")
		check(t, db.Close())
	}
}

func TestAShellThatServesYieldsToNoProgram(t *testing.T) {
	dir, socket := t.TempDir(), socketPath(t)
	check(t, ownertest.Start(t).OpenAsShell(dir+"?redis=unix:"+socket))
	if db, err := sett.Open(dir); err == nil {
		db.Close()
		t.Fatal("it has yielded")
	}
	dial(t, "unix", socket).talk("PING => +PONG")
}
