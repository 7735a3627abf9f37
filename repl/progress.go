package repl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
)

const (
	progressDelay    = 300 * time.Millisecond // quick work shows no bar
	progressInterval = 100 * time.Millisecond
	barWidth         = 20
	eraseLine        = "\r\x1b[K"
)

// A progress is a bar on a terminal. A nil one does nothing.
type progress struct {
	done, total atomic.Int64
	stop        func()
}

// startProgress shows how much of total is done, or a count of bytes if total is not
// positive. Close it before writing anything else.
func (s *shell) startProgress(label string, total int64) *progress {
	if !isTerminal(s.stderr) {
		return nil
	}
	p := &progress{}
	p.total.Store(total)
	p.stop = showStatus(s.stderr, func() string {
		total := p.total.Load()
		if total <= 0 {
			return label + " " + humanize.Bytes(uint64(p.done.Load()))
		}
		return bar(label, float64(p.done.Load())/float64(total))
	})
	return p
}

// Write counts the bytes as done.
func (p *progress) Write(data []byte) (int, error) {
	if p != nil {
		p.done.Add(int64(len(data)))
	}
	return len(data), nil
}

// set is for work that counts by itself, and learns its total as it goes.
func (p *progress) set(done, total int64) {
	if p != nil {
		p.done.Store(done)
		p.total.Store(total)
	}
}

// Close erases the bar. It may be called twice.
func (p *progress) Close() {
	if p != nil {
		p.stop()
	}
}

// watch lets read have the rest of a file, with a progress bar, until the context ends.
func (s *shell) watch(ctx context.Context, label string, file *os.File, read func(io.Reader) error) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.IsDir() {
		return errors.New("this is a folder, not a file")
	}
	bar := s.startProgress(label, info.Size())
	defer bar.Close()
	// This ends the wait for a silent pipe. A regular file has no deadlines, and never waits.
	defer context.AfterFunc(ctx, func() { _ = file.SetReadDeadline(time.Now()) })()
	return read(io.TeeReader(contextReader{ctx, file}, bar))
}

type contextReader struct {
	ctx context.Context
	r   io.Reader
}

func (c contextReader) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	return n, cmp.Or(c.ctx.Err(), err)
}

func bar(label string, fraction float64) string {
	fraction = min(max(fraction, 0), 1)
	filled := int(fraction * barWidth)
	return fmt.Sprintf("%s%s %3d%% %s", strings.Repeat("█", filled), strings.Repeat("░", barWidth-filled), int(fraction*100), label)
}

// showStatus keeps what status returns on the terminal's last line, until stop is called.
func showStatus(terminal io.Writer, status func() string) (stop func()) {
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		shown := ""
		for wait := progressDelay; ; wait = progressInterval {
			select {
			case <-stopping:
				if shown != "" {
					fmt.Fprint(terminal, eraseLine)
				}
				return
			case <-time.After(wait):
			}
			if text := status(); text != shown {
				line := newCell(textCell, strings.ReplaceAll(text, "\n", " ")).text
				fmt.Fprint(terminal, eraseLine, line[:fitting(line, terminalWidth(terminal)-1)]) // a second row would not be erased
				shown = text
			}
		}
	}()
	return sync.OnceFunc(func() {
		close(stopping)
		<-stopped
	})
}

// showIndexBuild follows a build from a connection of its own. One that holds the
// writers' turn, as in a transaction, is not visible from there, and shows its time.
func (s *shell) showIndexBuild(ctx context.Context) (stop func()) {
	start, text := time.Now(), ""
	measured := false
	return showStatus(s.stderr, func() string {
		var name string
		var done float64
		err := s.db.QueryRow(ctx, "SELECT name, progress FROM sett_indexes WHERE state = 'building'").Scan(&name, &done)
		if err == nil {
			text, measured = bar("Building "+name, done), true
		} else if !measured {
			text = fmt.Sprint("Building the index: ", time.Since(start).Truncate(time.Second))
		}
		return text
	})
}
