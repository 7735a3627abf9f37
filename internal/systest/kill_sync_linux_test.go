package systest

import (
	"os"
	process "os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// A kill leaves the system's cache whole, so it cannot show a missing sync. The order of system calls can.

var (
	// strace splits a call in two lines if another thread's falls within it.
	tracedCall  = regexp.MustCompile(`^(\d+) +(<\.\.\. \w+ resumed>)?(.*?)( <unfinished \.\.\.>)?$`)
	tracedMap   = regexp.MustCompile(`^mmap\(.*MAP_SHARED, \d+<(.*)>, 0\) += (0x\w+)`)
	tracedSync  = regexp.MustCompile(`^msync\((0x\w+), \d+, MS_SYNC\) += 0`)
	tracedEvent = regexp.MustCompile(`^write\(1<.*>, "(\w+) (\d+) (\d+)\\n"`)
)

// A syncAudit follows a victim's system calls. A step is durable once a sync of the
// write-ahead log has ended that began after the step's last statement.
type syncAudit struct {
	mapped  map[string]string  // a file by its address
	waiting map[tracedStep]int // the line at which each began to commit
	durable map[tracedStep]bool

	answers, syncs, early int
}

type tracedStep struct{ worker, n string }

func auditSyncs(trace string) syncAudit {
	a := syncAudit{mapped: map[string]string{}, waiting: map[tracedStep]int{}, durable: map[tracedStep]bool{}}
	type call struct {
		text string
		line int
	}
	calls := map[string]call{} // by thread
	for line, text := range strings.Split(strings.TrimSpace(trace), "\n") {
		parts := tracedCall.FindStringSubmatch(text)
		thread, resumed, unfinished := parts[1], parts[2] != "", parts[4] != ""
		c := call{parts[3], line}
		if resumed {
			c = call{calls[thread].text + c.text, calls[thread].line}
		} else if told := tracedEvent.FindStringSubmatch(c.text); told != nil {
			a.hear(event(told[1]), tracedStep{told[2], told[3]}, line)
		}
		if calls[thread] = c; !unfinished {
			a.finish(c.text, c.line)
		}
	}
	return a
}

func (a *syncAudit) hear(what event, s tracedStep, line int) {
	switch {
	case what == committing:
		a.waiting[s] = line
	case what == acknowledged:
		a.answers++
		fallthrough
	case what == observed && s.n != "0":
		if !a.durable[s] {
			a.early++
		}
	}
}

func (a *syncAudit) finish(call string, began int) {
	if mapping := tracedMap.FindStringSubmatch(call); mapping != nil {
		a.mapped[mapping[2]] = mapping[1]
	}
	if sync := tracedSync.FindStringSubmatch(call); sync != nil && filepath.Ext(a.mapped[sync[1]]) == ".mem" {
		a.syncs++
		for s, line := range a.waiting {
			if line < began {
				a.durable[s] = true
				delete(a.waiting, s)
			}
		}
	}
}

func traceVictim(t *testing.T, s scenario, sync string, steps int) syncAudit {
	t.Helper()
	trace := filepath.Join(t.TempDir(), "trace")
	v := victim{Scenario: s.name, DSN: newTrial(t, s).dir + "?sync=" + sync, Steps: steps}
	// A slow sync lets commits pile up behind it, and leaves time for an answer to overtake it.
	child := v.command(t, "strace", "--follow-forks", "--seccomp-bpf", "--decode-fds=path", "--output="+trace,
		"--trace=mmap,msync,write", "--inject=msync:delay_enter=2ms")
	if err := child.Run(); err != nil {
		t.Fatal(err)
	}
	audit := auditSyncs(string(must(os.ReadFile(trace))))
	if want := steps * len(s.roles); audit.answers != want {
		t.Fatalf("the trace shows %d answers of %d", audit.answers, want)
	}
	t.Logf("sync=%s: %d answers, %d syncs of the log, %d told early", sync, audit.answers, audit.syncs, audit.early)
	return audit
}

func TestNoCommitIsAnsweredOrSeenBeforeItsSync(t *testing.T) {
	if _, err := process.LookPath("strace"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("strace is not installed")
	}
	for name, steps := range map[string]int{"small": 30, "group": 20, "spill": 3} {
		t.Run(name, func(t *testing.T) {
			if audit := traceVictim(t, scenarioNamed(name), "full", steps); audit.early > 0 {
				t.Errorf("a commit was answered or seen before its sync, %d times", audit.early)
			}
		})
	}
	t.Run("the audit fails with sync=off", func(t *testing.T) {
		if audit := traceVictim(t, scenarioNamed("small"), "off", 30); audit.early < audit.answers {
			t.Errorf("only %d of %d answers were found early", audit.early, audit.answers)
		}
	})
}
