package repl

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

func (s *shell) setOutput(ctx context.Context, args []string) error {
	if len(args) == 0 || args[0] == "stdout" {
		return s.closeOutput()
	}
	if err := s.checkTarget(ctx, args[0]); err != nil {
		return err
	}
	file, err := os.OpenFile(args[0], os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	err = s.closeOutput()
	s.out, s.outFile = newOutput(file), file
	return err
}

// closeOutput goes back to standard output.
func (s *shell) closeOutput() error {
	file := s.outFile
	s.out, s.outFile, s.oncePath = newOutput(s.options.Stdout), nil, ""
	if file == nil {
		return nil
	}
	return file.Close()
}

func (s *shell) setOnce(ctx context.Context, args []string) error {
	err := s.checkTarget(ctx, args[0])
	if err == nil {
		s.oncePath = args[0]
	}
	return err
}

// checkTarget refuses a file to write that sqlite3 takes for a program or a flag, or that lies among the database's own.
func (s *shell) checkTarget(ctx context.Context, name string) error {
	if name == "" || strings.ContainsAny(name[:1], "|-") {
		return fmt.Errorf("expected the name of a file, not %q", name)
	}
	var database string
	err := s.conn.QueryRow(ctx, "SELECT file FROM pragma_database_list WHERE name = 'main'").Scan(&database)
	own, _ := os.Stat(database)
	if folder, _ := os.Stat(filepath.Dir(name)); os.SameFile(own, folder) {
		return fmt.Errorf("%s is inside the database's folder: choose another place", name)
	}
	return err
}

// withOutput runs a statement or a command, into the file of .once if one is waiting.
func (s *shell) withOutput(ctx context.Context, run func(context.Context) error) error {
	path := s.oncePath
	if path == "" {
		return s.out.flushAfter(run(ctx))
	}
	s.oncePath = ""
	return replaceFile(ctx, path, func(ctx context.Context, file io.Writer) error {
		usual, once := s.out, newOutput(file)
		s.out = once
		err := run(ctx)
		if s.out == once { // a script that was read may have used .output
			s.out = usual
		}
		return once.flushAfter(err)
	})
}

// replaceFile gives a path what write writes, whole or not at all, in a file that only its
// owner can read. A device, a pipe or the process's own output, which cannot be replaced, is written directly.
func replaceFile(ctx context.Context, path string, write func(context.Context, io.Writer) error) error {
	info, err := os.Stat(path)
	for _, stream := range []*os.File{os.Stdout, os.Stderr} {
		if own, _ := stream.Stat(); os.SameFile(info, own) {
			return write(ctx, stream)
		}
	}
	if err == nil && !info.Mode().IsRegular() {
		device, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(ctx, device), device.Close())
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	ctx, stop := untilSignal(ctx)
	defer stop()
	temp, err := os.CreateTemp(filepath.Dir(path), ".sett-partial-")
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		cause.Path = path
	}
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	defer temp.Close()
	if err := write(ctx, temp); err != nil {
		return err
	}
	if err := errors.Join(temp.Sync(), temp.Close()); err != nil {
		return err
	}
	if err := os.Rename(temp.Name(), path); err != nil || runtime.GOOS == "windows" { // which cannot sync a folder
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// untilSignal turns the signals that would kill a script into a cancellation, so that work can clear up after itself.
func untilSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
}
